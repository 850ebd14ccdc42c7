"""How a result is shown in a table and in CSV."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from judgesvc.cli.output import Column, Format, RecordWriter, stdout
from judgesvc.cli.output.table import DETAIL
from judgesvc.core.vocabulary import OutcomeKind
from judgesvc.files import BadRow, Row

_WIDE_TERMINAL = 110
_SAMPLE_ROWS = 200
_COLOURS = {"pass": "green", "fail": "red", "abstained": "yellow", "fault": "magenta"}
CSV_COLUMNS = (
    *("id", "judge", "outcome", "pass", "score", "level", "winner"),
    *("reason", "missing", "status", "cause", "error", "explanation"),
    *("disclosure.model", "disclosure.prompt_sha", "disclosure.validated", "disclosure.kappa"),
    *("disclosure.swap_flip", "disclosure.validated_n", "disclosure.iaa", "disclosure.method"),
    *("disclosure.abstain_feature", "usage.input_tokens", "usage.output_tokens", "usage.cost"),
    *("cached", "eval_ver", "request_id", "recorded"),
)


def writer_for(
    form: Format, pairs: bool, preview: Sequence[Row | BadRow], to: Callable[[str], object]
) -> RecordWriter:
    if form is not Format.TABLE:
        return RecordWriter(form, CSV_COLUMNS, to=to)
    sample = [_texts(row) for row in preview[:_SAMPLE_ROWS]]
    # With no rows to measure, the texts share whatever room there is.
    room = 0 if sample else stdout.width
    titles = {"input": "question", "output": "answer A" if pairs else "answer"}
    if pairs:
        titles["output_b"] = "answer B"
    elif stdout.width >= _WIDE_TERMINAL and any(texts["references"] for texts in sample):
        titles["references"] = "reference"
    columns = [
        Column("id", shorten=True, width=0 if sample else 12, style=lambda _: "dim"),
        *(Column(key, title, shorten=True, width=room) for key, title in titles.items()),
        Column("verdict", width=len(OutcomeKind.ABSTAINED), style=_colour),
        *([] if pairs else [Column("score", right=True)]),
    ]
    return RecordWriter(form, columns, sample=sample, to=to)


def _colour(line: Mapping[str, Any]) -> str:
    return _COLOURS.get(line["verdict"], "magenta" if line["verdict"] == "error" else "cyan")


def _texts(row: Row | BadRow) -> dict[str, Any]:
    values = row.values if isinstance(row, Row) else {}
    turns = values.get("messages", ())
    return {
        "id": row.id,
        "input": values.get("input") or _last_said(turns, "user"),
        "output": values.get("output", _last_said(turns, "assistant")),
        "output_b": values.get("output_b"),
        "references": " | ".join(values.get("references", ())) or None,
    }


def _last_said(turns: Sequence[Mapping[str, Any]], role: str) -> str | None:
    for turn in reversed(turns):
        if turn.get("role") == role:
            content = turn.get("content") or "(a tool call)"
            parts = content if isinstance(content, list) else [{"text": content}]
            return " ".join(str(p.get("text", "")) for p in parts if isinstance(p, dict))
    return None


def cause_of(result: Mapping[str, Any]) -> str:
    """An abstention's or a fault's reason, with what the verdict adds to it."""
    details = [str(result[key]) for key in ("cause", "status") if key in result]
    if "missing" in result:
        details.append(f"no {result['missing']}")
    return f"{result['reason']} ({', '.join(details)})" if details else str(result["reason"])


def table_line(row: Row | BadRow, result: Mapping[str, Any]) -> dict[str, Any]:
    line = _texts(row)
    if "error" in result:
        line["verdict"], line[DETAIL] = "error", result["error"]
    elif "reason" in result:
        line["verdict"], line[DETAIL] = result["outcome"], cause_of(result)
    else:
        line["verdict"] = result.get("winner") or ("pass" if result["pass"] else "fail")
        if "level" in result:
            line["verdict"] += f" ({result['level']})"
        if "score" in result:
            line["score"] = f"{result['score']:.2f}"
        line[DETAIL] = result.get("explanation")
    return line
