"""Work on the store itself, with no service running on it: starting one would upgrade it."""

from contextlib import closing
from pathlib import Path

from judgesvc.config.root import Config
from judgesvc.store import Store, backup, migrations
from judgesvc.store.backup import Copied, Progress

# One statement of an upgrade, such as building an index, may take this long.
PATIENCE_S = 6 * 3600.0


def back_up(config: Config, file: Path, progress: Progress) -> Copied:
    with _store(config) as store:
        return backup.back_up(store, file, progress)


def restore(config: Config, file: Path, progress: Progress) -> Copied:
    with _store(config) as store:
        return backup.restore(store, file, progress)


def upgrade(config: Config) -> tuple[str | None, str]:
    """The revisions before and after. The first is `None` if the store had to be created."""
    with _store(config) as store:
        return store.open(), migrations.head()


def _store(config: Config) -> closing[Store]:
    return closing(Store(config.store_url, timeout_s=PATIENCE_S))
