"""What claiming the next item costs among 100,000 items, against among 10,000.

uv run python -m benchmarks.claims [--store sqlite|postgres]

Both ledgers are open at once and take turns, so that a busy machine slows them alike. Exits 1 if
the larger one costs more than twice as much.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

from judgesvc.core.identity import OPERATOR
from judgesvc.ledger.intake import MAX_ITEMS_PER_CALL
from tests.ledger.team import ARBITER, ONE, TWO, Team, mixed, person, rubric, team_on
from tests.support.databases import PostgresServer

SIZES = (10_000, 100_000)
ROUNDS = 100
MAX_RATIO = 2

# As if one labeler had answered the first nine tenths, which all still wait for a second.
FAR_AHEAD = """INSERT INTO ledger_assignments
(id, task_id, item_id, person, team, duty, generation, swapped, served_at, answer)
SELECT id, id, item_id, :person, '', 'label', 1, false, 0, id FROM ledger_tasks
WHERE position > :done AND position <= :reached"""


async def fill(team: Team, size: int) -> None:
    await team.ledger.add_rubric(OPERATOR, rubric())
    for start in range(0, size, MAX_ITEMS_PER_CALL):
        await team.add(mixed(MAX_ITEMS_PER_CALL, start))


async def label(team: Team, name: str, answer: str) -> float:
    """Times all that the ClaimItem RPC does: the claim, and the count of the person's progress."""
    began = time.perf_counter()
    work = await team.claim(name)
    await team.ledger.progress(person(name))
    elapsed = time.perf_counter() - began
    await team.submit(name, work, answer)
    return elapsed


async def adjudicate(team: Team) -> float:
    began = time.perf_counter()
    case = await team.case()
    await team.ledger.case_progress(person(ARBITER))
    elapsed = time.perf_counter() - began
    await team.decide(case, "pass")
    return elapsed


async def measure(new_store: Callable[[Path], str]) -> dict[str, list[float]]:
    """The median seconds of each kind of claim, for each size."""
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with AsyncExitStack() as stack:
        teams = {}
        for size in SIZES:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            teams[size] = await stack.enter_async_context(team_on(new_store(folder), folder))
            print(f"importing {size:,} items", file=sys.stderr)
            await fill(teams[size], size)
        for _ in range(ROUNDS):
            for size, team in teams.items():
                times["first label"][size].append(await label(team, ONE, "pass"))
                times["second label"][size].append(await label(team, TWO, "fail"))
                times["dispute"][size].append(await adjudicate(team))
        for size, team in teams.items():
            pseudonym = (await team.ledger.describe_person(OPERATOR, ONE)).pseudonym
            await team.sql(FAR_AHEAD, person=pseudonym, done=ROUNDS, reached=size * 9 // 10)
        for _ in range(ROUNDS):
            for size, team in teams.items():
                times["far ahead"][size].append(await label(team, ONE, "pass"))
    return {kind: [statistics.median(each[n]) for n in SIZES] for kind, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "postgres"], help="unset: both")
    wanted = parser.parse_args().store
    worst = 0.0
    with ExitStack() as stack:
        stores: dict[str, Callable[[Path], str]] = {}
        if wanted != "postgres":
            stores["sqlite"] = lambda folder: f"sqlite:///{folder}/store.db"
        if wanted != "sqlite":
            server = stack.enter_context(PostgresServer(fsync=True))
            stores["postgres"] = lambda folder: server.create_database()
        print("store     claim         ms at 10,000  ms at 100,000  ratio")
        for store, new_store in stores.items():
            for kind, (small, large) in asyncio.run(measure(new_store)).items():
                worst = max(worst, large / small)
                print(
                    f"{store:<9} {kind:<12} {small * 1e3:>13.1f} {large * 1e3:>14.1f}"
                    f" {large / small:>6.2f}",
                    flush=True,
                )
    sys.exit(worst > MAX_RATIO)


if __name__ == "__main__":
    main()
