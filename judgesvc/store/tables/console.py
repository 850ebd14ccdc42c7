"""The console's sessions."""

from sqlalchemy import Column, Double, Table, Text

from judgesvc.store.schema import metadata

# Only digests, so that a copy of the store signs nobody in.
sessions = Table(
    "console_sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("token_digest", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)
