"""Drift monitors and anchor sets."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision = "0003"
down_revision = "0002"

SUBJECT_AND_VERSION = ("judge", "metric", "segment", "model", "prompt_sha", "eval_ver")


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _key(*names: str) -> list[Column[Any]]:
    return [Column(name, Text, primary_key=True) for name in names]


def upgrade() -> None:
    op.create_table(
        "drift_streams",
        *_key("id"),
        *_required(Text, *SUBJECT_AND_VERSION, "settings", "unit", "bets", "bits"),
        *_required(Double, "started_at", "graded_after", "chance", "kappa_floor", "floor"),
        *_required(BigInteger, "label_cursor", "n", "agreed", "seen", "anchors"),
        *_optional(Double, "upper_bound", "recent_agreement", "live_chance", "breached_at"),
        *_optional(Text, "anchor_promotion", "diagnosis"),
        *_optional(BigInteger, "diagnose_at"),
    )
    op.create_index("drift_streams_by_subject", "drift_streams", SUBJECT_AND_VERSION, unique=True)
    op.create_table(
        "drift_observations",
        *_key("stream_id", "request_id"),
        *_required(BigInteger, "position"),
        *_required(Text, "gold", "verdict"),
        *_required(Double, "observed_at"),
    )
    op.create_index(
        "drift_observations_in_order", "drift_observations", ["stream_id", "position"], unique=True
    )
    op.create_table(
        "drift_cursors", *_key("judge", "metric"), *_required(BigInteger, "label_cursor")
    )
    op.create_table("drift_waiting", *_key("judge", "request_id"), *_required(Double, "since"))
    op.create_table(
        "anchors",
        *_key("stream_id", "request_id"),
        *_required(Text, "text_key", "gold"),
        *_optional(Text, "baseline"),
    )
