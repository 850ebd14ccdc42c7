"""The console's sessions."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "console_sessions",
        Column("digest", Text, primary_key=True),
        Column("token_digest", Text, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
