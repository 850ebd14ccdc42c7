"""The labelling ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "ledger_records",
        sa.Column(
            "seq",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("previous", sa.Text, nullable=False),
        sa.Column("mac", sa.Text, nullable=False),
    )
    op.create_index("ledger_records_by_kind", "ledger_records", ["kind", "seq"])
    op.create_index("ledger_records_by_subject", "ledger_records", ["subject", "seq"])
    op.create_table(
        "ledger_items",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("rubric_name", sa.Text, nullable=False),
        sa.Column("batch", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
    )
    op.create_index(
        "ledger_items_by_name", "ledger_items", ["name", "rubric_name", "batch"], unique=True
    )
    op.create_index("ledger_items_by_request", "ledger_items", ["request_id"])
    op.create_table(
        "ledger_tasks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("item_id", sa.Text, nullable=False),
        sa.Column("item_digest", sa.Text, nullable=False),
        sa.Column("rubric", sa.Text, nullable=False),
        sa.Column("batch", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("closure", sa.Text),
        sa.Column("lane", sa.Text),
        sa.Column("turn", sa.BigInteger, nullable=False),
        sa.Column("appealed", sa.Boolean, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("receipt", sa.Text),
        sa.Column("labels", sa.Text),
    )
    op.create_index("ledger_tasks_by_batch", "ledger_tasks", ["rubric", "batch", "state", "labels"])
    op.create_index("ledger_tasks_by_item", "ledger_tasks", ["item_id"])
    op.create_index("ledger_tasks_by_lane", "ledger_tasks", ["lane", "rubric", "turn"])
    op.create_index("ledger_tasks_by_position", "ledger_tasks", ["position"], unique=True)
    op.create_table(
        "ledger_assignments",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("item_id", sa.Text, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("duty", sa.Text, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("swapped", sa.Boolean, nullable=False),
        sa.Column("served_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double),
        sa.Column("answer", sa.Text),
    )
    op.create_index("ledger_assignments_by_duty", "ledger_assignments", ["duty"])
    op.create_index("ledger_assignments_by_expiry", "ledger_assignments", ["expires_at"])
    op.create_index("ledger_assignments_by_item", "ledger_assignments", ["item_id", "person"])
    op.create_index("ledger_assignments_by_person", "ledger_assignments", ["person", "expires_at"])
    op.create_index(
        "ledger_assignments_once",
        "ledger_assignments",
        ["task_id", "person", "duty", "generation"],
        unique=True,
    )
    op.create_table(
        "ledger_people",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("qualifications", sa.Text, nullable=False),
        sa.Column("after_position", sa.BigInteger, nullable=False),
        sa.Column("labelled", sa.BigInteger, nullable=False),
        sa.Column("ruled", sa.BigInteger, nullable=False),
    )
    op.create_index("ledger_people_by_name", "ledger_people", ["name"], unique=True)
    op.create_table(
        "ledger_erased_names",
        sa.Column("mac", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "ledger_cursors",
        sa.Column("person", sa.Text, primary_key=True),
        sa.Column("rubric", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
