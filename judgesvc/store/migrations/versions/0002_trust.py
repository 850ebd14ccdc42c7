"""Labels, validation runs and promotions."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0002"
down_revision = "0001"

SERIAL = BigInteger().with_variant(Integer(), "sqlite")
SUBJECT_AND_VERSION = ("judge", "metric", "segment", "model", "prompt_sha", "eval_ver")


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _key(*names: str) -> list[Column[Any]]:
    return [Column(name, Text, primary_key=True) for name in names]


def upgrade() -> None:
    op.create_table(
        "labels",
        Column("seq", SERIAL, primary_key=True),
        *_required(Text, "request_id", "metric", "author", "value", "origin", "role", "source"),
        *_required(Text, "sampling", "group_id", "evidence"),
        *_required(Boolean, "by_person", "demo", "synthetic", "revoked"),
        Column("segment_values", Text),
        *_required(Double, "created_at"),
    )
    op.create_index("labels_by_request", "labels", ["request_id"])
    op.create_index("labels_by_metric", "labels", ["metric", "seq"])
    op.create_index("labels_by_evidence", "labels", ["evidence"])
    op.create_table(
        "gradings",
        *_key("judge", "version", "request_id"),
        *_required(Double, "graded_at"),
        *_required(Text, "judgement"),
    )
    op.create_table(
        "runs",
        Column("seq", SERIAL, primary_key=True),
        *_required(Text, "id", *SUBJECT_AND_VERSION, "reason", "verdict"),
        Column("revoked_reason", Text),
        *_required(BigInteger, "label_cursor"),
        *_required(Double, "created_at"),
        *_required(Text, "report"),
    )
    op.create_index("runs_by_id", "runs", ["id"], unique=True)
    op.create_index("runs_by_subject", "runs", ["judge", "segment", "seq"])
    op.create_table("run_evidence", *_key("evidence", "run_id"))
    op.create_table(
        "promotions",
        Column("id", SERIAL, primary_key=True),
        *_required(Text, *SUBJECT_AND_VERSION, "run_id", "record", "digest"),
        Column("ended", Text),
    )
    op.create_table(
        "timeline",
        Column("seq", SERIAL, primary_key=True),
        *_required(Text, *SUBJECT_AND_VERSION, "kind", "detail"),
        Column("run_id", Text),
        Column("kappa", Double),
        *_required(Double, "created_at"),
    )
    op.create_index("timeline_by_subject", "timeline", ["judge", "segment", "seq"])
    op.create_table("looks", *_key("judge", "version", "request_id"))
    op.create_table("seals", *_key("judge", "segment", "version", "seal"))
    op.create_table("shaping_rows", *_key("shape", "request_id"))
