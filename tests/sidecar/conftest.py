import pytest
from aiohttp.test_utils import TestClient, TestServer

from judgesvc_sidecar.backends import load
from judgesvc_sidecar.server import application
from judgesvc_sidecar.settings import parse_settings
from tests.sidecar.helpers import Sidecar
from tests.support.provider import Provider


@pytest.fixture
async def sidecar():
    """Serves a backend, or the one that settings name, on a real socket."""
    clients = []

    async def start(served=None, /, max_request_bytes=2**26, **settings):
        app = application(served or load(parse_settings(settings)), max_request_bytes)
        clients.append(client := TestClient(TestServer(app)))
        await client.start_server()
        return Sidecar(client)

    yield start
    for client in clients:
        await client.close()


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def chat(sidecar, provider):
    """Serves a chat backend in front of the stand-in provider."""

    def start(backend="openai", **settings):
        defaults = {"model": "m", "base_url": provider.url}
        if backend == "anthropic":
            defaults["max_tokens"] = 1024
        return sidecar(backend=backend, **defaults | settings)

    return start
