"""Reach the service that a command works through: a running one, or one started for it."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from judgesvc.cli.command import Where
from judgesvc.client import AsyncClient
from judgesvc.client.channel import translating


@asynccontextmanager
async def connect(where: Where, grading: Collection[str] | None = ()) -> AsyncIterator[AsyncClient]:
    """`grading` names the judges whose sidecars an embedded service starts; `None` means all."""
    if where.target:
        async with AsyncClient(where.target, token=where.token, tls=where.tls) as client:
            with translating(where.target):
                yield client
        return

    # Loaded only now: a command that works through a running service needs none of it.
    from judgesvc.cli.hosting import embedded
    from judgesvc.config.load import load_config
    from judgesvc.service.logs import configure_logging

    config = load_config(where.config)
    configure_logging(config.log, for_a_command=True)
    async with embedded(config, grading) as hosted:
        token = where.token or hosted.service.access.operator_token()
        async with AsyncClient(hosted.target, token=token) as client:
            with translating(None):
                yield client
