"""Retained production rows."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "retained",
        Column("request_id", Text, primary_key=True),
        Column("judge", Text, primary_key=True),
        Column("metric", Text, nullable=False),
        Column("version", Text, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("failed", Boolean, nullable=False),
        Column("score", Double),
        Column("disclosure", Text, nullable=False),
        Column("graded_at", Double, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
    op.create_index("retained_by_expiry", "retained", ["expires_at"])
    op.create_table(
        "erasures",
        Column("kind", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("erased_at", Double, nullable=False),
    )
