"""Which revision a store is at, and bringing it to this release's."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from judgesvc.core.errors import Conflict
from judgesvc.store import dialect

FOLDER = Path(__file__).parent
# Not Alembic's default name, which another application in the same database may use.
VERSION_TABLE = "judgesvc_revision"
LOCK = "migrations"


def revisions() -> list[str]:
    """Read from the file names, since importing Alembic would slow the start of every command."""
    return sorted(path.name[:4] for path in (FOLDER / "versions").glob("[0-9]*.py"))


def head() -> str:
    return revisions()[-1]


def checked_revision(connection: Connection, store_name: str) -> str | None:
    """The store's revision, or `None` for an empty store. Refuses one this release lacks."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision is not None and revision not in revisions():
        raise Conflict(
            f"the store {store_name} was written by a newer release of judgesvc (revision"
            f" {revision}; this release knows up to {head()}) and was left untouched;"
            " upgrade judgesvc, or restore a backup made before the upgrade"
        )
    return revision


def upgrade(connection: Connection, store_name: str, to: str = "head") -> None:
    """Apply the missing revisions in the caller's write transaction: all of them or none."""
    from alembic import command
    from alembic.config import Config

    dialect.lock(connection, LOCK)
    checked_revision(connection, store_name)  # Another process may have got here first.
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, to)
