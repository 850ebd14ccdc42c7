"""The ready-made backends, each imported only when it is used."""

import asyncio
from importlib import import_module

from judgesvc_sidecar.protocol import Backend
from judgesvc_sidecar.settings import BackendSettings, ChatSettings, SettingsError


class CompletionError(Exception):
    """A provider gave no text. The message holds the cause and status, never its words."""


def load(settings: BackendSettings) -> Backend:
    """Build the backend that the settings name, or raise `SettingsError`. Calls no model."""
    settings.check()
    backend: Backend = import_module(f"{__name__}.{settings.backend}").create(settings)
    return backend


def complete(settings: BackendSettings, prompt: str, timeout_s: float = 300) -> str:
    """One free-text reply from a chat backend. Blocks, so call it from outside an event loop."""
    from judgesvc_sidecar.chat.backend import ChatBackend

    if not isinstance(settings, ChatSettings):
        message = f"{settings.backend} cannot write text; use an openai or anthropic sidecar"
        raise SettingsError("backend", message)
    backend = load(settings)
    assert isinstance(backend, ChatBackend)

    async def once() -> str:
        try:
            async with asyncio.timeout(timeout_s):
                text = await backend.complete(prompt)
        except TimeoutError:
            raise CompletionError(f"{settings.model} gave no reply in {timeout_s} s") from None
        finally:
            await backend.close()
        if isinstance(text, str):
            return text
        status = f" (status {text.status})" if text.status else ""
        raise CompletionError(f"{settings.model} gave no text: {text.cause}{status}")

    return asyncio.run(once())
