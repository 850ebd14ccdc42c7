"""The labelling ledger. `records` is the truth; the other tables index it and queue the work."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from judgesvc.store.schema import Serial, metadata

records = Table(
    "ledger_records",
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),  # A task, item, rubric, alias or root.
    Column("digest", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("previous", Text, nullable=False),  # The `mac` of the record before.
    Column("mac", Text, nullable=False),
    Index("ledger_records_by_subject", "subject", "seq"),
    Index("ledger_records_by_kind", "kind", "seq"),
)

# The newest generation of each item.
items = Table(
    "ledger_items",
    metadata,
    Column("id", Text, primary_key=True),
    Column("rubric_name", Text, nullable=False),
    Column("batch", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("generation", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),  # Of all that decides what a labeler sees.
    Index("ledger_items_by_name", "name", "rubric_name", "batch", unique=True),
    Index("ledger_items_by_request", "request_id"),
)

# One generation of an item under one generation of a rubric.
tasks = Table(
    "ledger_tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("item_digest", Text, nullable=False),
    Column("rubric", Text, nullable=False),
    Column("batch", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("closure", Text),
    Column("lane", Text),  # The queue that it waits in; NULL while nobody more is needed.
    # A copy of `position` that only the lanes' index has. Ordered by `position`, PostgreSQL may
    # walk that column's own index through every task to find that a lane is empty.
    Column("turn", BigInteger, nullable=False),
    Column("appealed", Boolean, nullable=False),
    Column("generation", Integer, nullable=False),  # Of the canonical label; 0 before the first.
    Column("receipt", Text),  # The active pointer.
    Column("labels", Text),  # The active receipt's labels as JSON, to draw reviews by class.
    Index("ledger_tasks_by_position", "position", unique=True),
    Index("ledger_tasks_by_item", "item_id"),
    Index("ledger_tasks_by_lane", "lane", "rubric", "turn"),
    Index("ledger_tasks_by_batch", "rubric", "batch", "state", "labels"),
)

assignments = Table(
    "ledger_assignments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("task_id", Text, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("team", Text, nullable=False),
    Column("duty", Text, nullable=False),
    Column("generation", Integer, nullable=False),
    Column("swapped", Boolean, nullable=False),
    Column("served_at", Double, nullable=False),
    Column("expires_at", Double),  # NULL once the lease is over, answered or not.
    Column("answer", Text),  # The digest of the record that it led to.
    Index("ledger_assignments_once", "task_id", "person", "duty", "generation", unique=True),
    Index("ledger_assignments_by_item", "item_id", "person"),
    Index("ledger_assignments_by_person", "person", "expires_at"),
    Index("ledger_assignments_by_expiry", "expires_at"),
    Index("ledger_assignments_by_duty", "duty"),
)

people = Table(
    "ledger_people",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),  # NULL once erased.
    Column("team", Text, nullable=False),
    Column("qualifications", Text, nullable=False),
    Column("after_position", BigInteger, nullable=False),  # Earlier tasks are closed to them.
    Column("labelled", BigInteger, nullable=False),  # Counted here, since every claim shows them.
    Column("ruled", BigInteger, nullable=False),
    Index("ledger_people_by_name", "name", unique=True),
)

# Keyed digests of erased names, tied to no pseudonym, so that nobody returns as a second person.
erased_names = Table(
    "ledger_erased_names",
    metadata,
    Column("mac", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)

# No fresh task up to `position` is left for this person.
cursors = Table(
    "ledger_cursors",
    metadata,
    Column("person", Text, primary_key=True),
    Column("rubric", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)
