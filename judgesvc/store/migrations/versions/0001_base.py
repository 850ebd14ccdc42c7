"""Verdicts, texts, tokens, leases and spending."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "verdicts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("judge", sa.Text, nullable=False),
        sa.Column("metric", sa.Text, nullable=False),
        sa.Column("group_id", sa.Text, nullable=False),
        sa.Column("segment", sa.Text),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("prompt_sha", sa.Text, nullable=False),
        sa.Column("eval_ver", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("raw_result", sa.Text),
        sa.Column("score", sa.Double),
        sa.Column("graded_at", sa.Double, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
    )
    op.create_index("verdicts_by_request", "verdicts", ["request_id", "judge"], unique=True)
    op.create_index("verdicts_by_time", "verdicts", ["graded_at", "id"])
    op.create_table("verdict_holds", sa.Column("request_id", sa.Text, primary_key=True))
    op.create_table(
        "texts",
        sa.Column("holder", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("redactor", sa.Text),
        sa.Column("redacted_at", sa.Double),
        sa.Column("expires_at", sa.Double),
        sa.Column("body", sa.Text),
    )
    op.create_index("texts_by_request", "texts", ["request_id"])
    op.create_index("texts_by_expiry", "texts", ["expires_at"])
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("roles", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
    )
    op.create_table(
        "leases",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "spending",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("day", sa.Text, primary_key=True),
        sa.Column("amount", sa.Double, nullable=False),
    )
