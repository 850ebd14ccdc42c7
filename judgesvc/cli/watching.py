"""What `anchors`, `estimate` and `tune` share: following progress, and laying out a report."""

from collections.abc import AsyncIterable, Iterable
from contextlib import ExitStack
from typing import Annotated, TypeVar

import typer
from rich.table import Table

from judgesvc.cli.output import plain, progress, stdout
from judgesvc.v1.watch_pb2 import DiagnoseDriftResponse, TuneJudgeResponse

News = TypeVar("News", DiagnoseDriftResponse, TuneJudgeResponse)

JudgeOption = Annotated[str, typer.Option(help="The judge. Unset: the only one.")]
SegmentOption = Annotated[str, typer.Option(help="Only this segment, such as lang=en.")]


async def results_of(call: AsyncIterable[News]) -> list[News]:
    """Show the progress messages, and return the others."""
    results, shown = [], None
    with ExitStack() as bars:
        async for news in call:
            if not news.HasField("progress"):
                results.append(news)
                continue
            step = news.progress
            if step.judge != shown:
                bars.close()
                shown = step.judge
                bar = bars.enter_context(progress(f"Grading with {shown}", step.total))
            bar.update(step.done, step.total)
    return results


def print_facts(title: str, facts: Iterable[tuple[str, object]]) -> None:
    """A fact without a value is left out."""
    stdout.print(plain(title), style="bold")
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in facts:
        if value:
            table.add_row(name, plain(value))
    with stdout.capture() as laid_out:
        stdout.print(table)
    for line in laid_out.get().splitlines():
        stdout.print(line.rstrip(), soft_wrap=True)
