"""Retained production rows. Their text is in `texts`."""

from sqlalchemy import Boolean, Column, Double, Index, Table, Text

from judgesvc.store.schema import metadata

# Apart from `verdicts`, which keeps no disclosure and is pruned on a schedule of its own.
retained = Table(
    "retained",
    metadata,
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
    Index("retained_by_expiry", "expires_at"),
)

# An erasure has to reach the rows that still wait in the queue of any replica.
erasures = Table(
    "erasures",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("erased_at", Double, nullable=False),
)
