"""`judgesvc check`: is the config sound, and does each sidecar speak the protocol?"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import msgspec
import typer

from judgesvc.cli.command import Exit, Where, command
from judgesvc.cli.connect import connect
from judgesvc.cli.output import Column, Format, FormatOption, note, write_records
from judgesvc.config.load import parse_config
from judgesvc.core.errors import InvalidInput
from judgesvc.v1 import check_pb2, check_pb2_grpc
from judgesvc.wire.verdicts import fault_from_proto

_EVERY_METHOD = {
    "bool": {"method": "pointwise-bool", "template": "answer-relevance"},
    "rubric": {"method": "pointwise-rubric", "template": "answer-relevance", "scale": [1, 5]},
    "reference": {"method": "reference"},
    "pairwise": {"method": "pairwise"},
}
_FIELDS = ("sidecar", "check", "ok", "reason", "status", "cause", "detail")

app = typer.Typer()


@command(app)
async def check(
    where: Where,
    url: Annotated[
        str | None, typer.Option(help="Check this container under every method, with no config.")
    ] = None,
    health_only: Annotated[
        bool, typer.Option("--health-only", help="Ask only /healthz, and spend no model call.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Check the config, and have each sidecar judge two tiny items. Exits 3 if one fails."""
    with _lone_container(url, where) as place:
        async with connect(place, grading=None) as client:
            request = check_pb2.CheckSidecarsRequest(health_only=health_only)
            reply = await client.stub(check_pb2_grpc.CheckServiceStub).CheckSidecars(request)
    records = [_record(finding) for finding in reply.findings]
    shown = [f for f in _FIELDS if form is Format.CSV or any(f in record for record in records)]
    write_records(records, form, [Column(field, style=_style) for field in shown])
    if failed := sum(not finding.ok for finding in reply.findings):
        note(f"{failed} of {len(records)} checks failed.")
        raise typer.Exit(Exit.FAULTED)
    note("Every check passed.")


@contextmanager
def _lone_container(url: str | None, where: Where) -> Iterator[Where]:
    """With a URL, stand in a config, and so a store, that leave nothing behind."""
    if url is None:
        yield where
        return
    if where.target:
        raise InvalidInput("--url checks a container from here; leave out --target")
    values = {"sidecars": {"container": {"url": url, "attempts": 1}}, "judges": _EVERY_METHOD}
    with TemporaryDirectory() as folder:
        parse_config(values, Path(folder))  # So that an error does not name the stand-in file.
        config = Path(folder, "judgesvc.yaml")
        config.write_text(json.dumps(values))
        yield Where(config)


def _record(finding: check_pb2.Finding) -> dict[str, Any]:
    record = {"sidecar": finding.sidecar, "check": finding.check, "ok": finding.ok}
    if finding.HasField("fault"):
        record |= msgspec.to_builtins(fault_from_proto(finding.fault))
        del record["type"]
    return record | {"detail": finding.detail}


def _style(record: Any) -> str:
    return "" if record["ok"] else "red"
