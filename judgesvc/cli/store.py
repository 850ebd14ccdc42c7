"""`judgesvc store`: back up, restore and upgrade the store that a config names."""

from pathlib import Path
from typing import Annotated

import typer

from judgesvc.cli.command import Where, command
from judgesvc.cli.output import emit, plain, progress
from judgesvc.config.load import load_config
from judgesvc.config.root import Config
from judgesvc.core.errors import InvalidInput
from judgesvc.service import maintenance

app = typer.Typer(help="Back up, restore and upgrade the store.", no_args_is_help=True)


@command(app)
async def backup(
    where: Where, file: Annotated[Path, typer.Argument(help="The file to create.")]
) -> None:
    """Copy the store to one file. The service may keep running."""
    with progress("Backing up") as bar:
        copied = maintenance.back_up(_config(where), file, bar.advance)
    emit(f"Backed up {copied.rows:,} rows at revision {copied.revision} to {plain(str(file))}.\n")


@command(app)
async def restore(
    where: Where, file: Annotated[Path, typer.Argument(help="A file from `store backup`.")]
) -> None:
    """Fill a new SQLite file or an empty PostgreSQL database from a backup of either."""
    with progress("Restoring") as bar:
        copied = maintenance.restore(_config(where), file, bar.advance)
    emit(f"Restored {copied.rows:,} rows at revision {copied.revision}.\n")


@command(app)
async def upgrade(where: Where) -> None:
    """Bring the store to this release's revision now, rather than at the next start."""
    before, after = maintenance.upgrade(_config(where))
    if before is None:
        emit(f"Created the store at revision {after}.\n")
    elif before == after:
        emit(f"The store is up to date, at revision {after}.\n")
    else:
        emit(f"Upgraded the store from revision {before} to {after}.\n")


def _config(where: Where) -> Config:
    if where.target:
        raise InvalidInput("this command works on the database itself; give --config, not --target")
    return load_config(where.config)
