"""Read rows from the files that people bring: JSON Lines, JSON, CSV, TSV, xlsx, dataset YAML."""

from pathlib import Path

from judgesvc.files.columns import ColumnMap
from judgesvc.files.fields import FIELDS, ITEM_FIELDS, REQUEST_FIELDS
from judgesvc.files.records import BadRow, Unreadable
from judgesvc.files.rows import ITEM_REQUIRED, Row, read_rows, to_request

SAMPLE = Path(__file__).parent.parent / "samples" / "qa.jsonl"

__all__ = [
    "FIELDS",
    "ITEM_FIELDS",
    "ITEM_REQUIRED",
    "REQUEST_FIELDS",
    "SAMPLE",
    "BadRow",
    "ColumnMap",
    "Row",
    "Unreadable",
    "read_rows",
    "to_request",
]
