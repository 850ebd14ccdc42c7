"""Alembic runs this file to apply revisions on the connection that `upgrade` gave it."""

from alembic import context

from judgesvc.store.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
