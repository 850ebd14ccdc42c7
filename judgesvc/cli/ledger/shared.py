"""What the ledger's commands have in common."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from judgesvc.cli.command import Where
from judgesvc.cli.connect import connect
from judgesvc.cli.output import Column, Format, write_json, write_records
from judgesvc.core.errors import InvalidInput
from judgesvc.ledger.rubric import MAX_RUBRIC_CHARS, Rubric, parse_rubric
from judgesvc.v1.ledger_pb2_grpc import LedgerServiceStub

JSON_FORMATS = (Format.JSON, Format.JSONL)

app = typer.Typer(help="Run double-blind labelling.", no_args_is_help=True)

RubricArgument = Annotated[
    str,
    typer.Argument(
        metavar="[RUBRIC]",
        show_default=False,
        help="A rubric's name, or NAME@GENERATION. Unset: the only rubric.",
    ),
]
ItemArgument = Annotated[
    str, typer.Argument(help="The item's id in its file, its request id, or its ledger id.")
]
BatchOption = Annotated[
    str, typer.Option(metavar="NAME", show_default=False, help="Only this batch.")
]


@asynccontextmanager
async def ledger(where: Where) -> AsyncIterator[Any]:
    async with connect(where) as client:
        yield client.stub(LedgerServiceStub)


def read_rubric(path: Path) -> tuple[str, Rubric]:
    """The file's text, and the rubric that it holds."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_RUBRIC_CHARS + 1)
        return text, parse_rubric(text)
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8; save it as UTF-8") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def show(record: Mapping[str, Any], form: Format, columns: Sequence[Column | str] = ()) -> None:
    """Print one result: as an object in JSON, and otherwise as one row."""
    if form in JSON_FORMATS:
        write_json(record, form)
    else:
        write_records([flat(record)], form, columns)


def flat(record: Mapping[str, Any]) -> dict[str, Any]:
    """For a table: lists of names become one cell."""
    return {
        key: ", ".join(value) if isinstance(value, list) and _all_text(value) else value
        for key, value in record.items()
    }


def rows(records: Sequence[Mapping[str, Any]], form: Format, columns: Sequence[Any]) -> None:
    write_records(records if form in JSON_FORMATS else map(flat, records), form, columns)


def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4f}"


def _all_text(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)
