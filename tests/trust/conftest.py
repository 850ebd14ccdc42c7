from contextlib import AsyncExitStack

import pytest
from structlog.testing import capture_logs

from judgesvc.client import Unavailable
from tests.support.container import FakeContainer
from tests.trust.desk import config_for, desk_for


@pytest.fixture(autouse=True)
def _no_job_fails():
    """Also keeps the service's log out of what a command printed."""
    with capture_logs() as lines:
        yield
    bugs = [line for line in lines if not isinstance(line.get("exc_info"), Unavailable | None)]
    assert bugs == []


@pytest.fixture
async def container():
    async with FakeContainer(max_batch=32) as fake:
        yield fake


@pytest.fixture
async def start(container, tmp_path):
    """Starts a service on the scripted container, to run until the test ends."""
    async with AsyncExitStack() as stack:

        async def start_service(*args, **options):
            config = config_for(container, *args, **options)
            return await stack.enter_async_context(desk_for(config, tmp_path))

        yield start_service


@pytest.fixture
async def desk(start):
    return await start()
