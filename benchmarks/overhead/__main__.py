"""What a verdict costs in judgesvc, a bare gRPC handler and other judge libraries.

    uv run python -m benchmarks.overhead
    uv run python -m benchmarks.overhead --quick --only bare 'container*'

All ask one stand-in on loopback, which takes 50 ms.
Exit status: 1 if a bar was missed, 2 if a subject could not be measured.
"""

import argparse
import json
import os
import resource
import statistics
import sys
import traceback
from fnmatch import filter as matching
from pathlib import Path

import uvloop

from benchmarks.overhead import environments, processes, report
from benchmarks.overhead.subjects import PEER_OF, SUBJECTS, Round, Setting


def positive(text: str) -> float:
    if not 0 < (number := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError("must be above 0")
    return number


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help=f"of {', '.join(SUBJECTS)}")
    add("--rounds", type=int, help="rounds to take the median of (5)")
    add("--seconds", type=positive, help="timed seconds for each subject in a round (3)")
    add("--quick", action="store_true", help="one round of one second")
    add("--waiting", type=int, default=report.WAITING_CALLS, help="calls held in `waiting`")
    add("--json", type=Path, metavar="FILE", help="also write every round's figures here")
    options = parser.parse_args()
    if options.rounds is None:
        options.rounds = 1 if options.quick else 5
    options.seconds = options.seconds or (1 if options.quick else 3)
    if min(options.rounds, options.waiting) < 1:
        parser.error("--rounds and --waiting must be at least 1")
    chosen = set()
    for pattern in options.only:
        chosen.update(matching(SUBJECTS, pattern) or parser.error(f"no subject is {pattern!r}"))
    options.subjects = [name for name in SUBJECTS if name in chosen]
    return options


def allow_open_files(needed: int) -> None:
    """The stand-in and the sidecar inherit the limit, and hold a socket for each waiting call."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), hard))
    except ValueError:
        sys.exit(f"this needs {needed} open files: raise `ulimit -Hn`, or lower --waiting")


async def run(options: argparse.Namespace) -> dict[str, list[Round]]:
    """Subjects take turns, in new processes, so that a busy minute falls on all of them."""
    rounds: dict[str, list[Round]] = {name: [] for name in options.subjects}
    with processes.script("stand_in") as stand_in:
        setting = Setting(stand_in.address, options.seconds, options.waiting)
        for number in range(1, options.rounds + 1):
            for name in list(rounds):
                print(f"round {number} of {options.rounds}: {name}", file=sys.stderr)
                try:
                    rounds[name].append(await SUBJECTS[name](setting))
                except Exception:  # The other subjects' minutes are still worth reporting.
                    traceback.print_exc()
                    del rounds[name]
    return rounds


def main() -> int:
    options = arguments()
    if libraries := {PEER_OF[name][0] for name in options.subjects if name in PEER_OF}:
        for library in sorted(libraries):
            environments.install(library)
        environments.isolate()
    allow_open_files(1024 + options.waiting * ("waiting" in options.subjects))
    load_before = os.getloadavg()[0]
    rounds = uvloop.run(run(options))
    medians = {
        name: {key: statistics.median(each[key] for each in figures) for key in figures[0]}
        for name, figures in rounds.items()
    }
    print(
        f"Medians of {options.rounds} × {options.seconds:g} s, on {os.cpu_count()} cores with a"
        f" load of {load_before:.1f} at the start. CPU is per verdict.\n\n{report.render(medians)}"
    )
    if options.json:
        options.json.write_text(json.dumps(rounds, indent=1))
    if failed := [name for name in options.subjects if name not in rounds]:
        print(f"\nFailed, and left out: {', '.join(failed)}")
        return 2
    return any(bar.result == "missed" for bar in report.bars(medians))


if __name__ == "__main__":
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    sys.exit(main())
