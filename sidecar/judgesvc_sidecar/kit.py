"""Serve a Python function as a judging container."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import SupportsFloat

import msgspec

from judgesvc_sidecar.process import run
from judgesvc_sidecar.protocol import (
    Backend,
    Failure,
    Item,
    Request,
    Result,
    Verdict,
    is_identifier,
)

Answer = SupportsFloat | Verdict | Failure
Judge = Callable[[Item, Request], Answer | Awaitable[Answer]]


def serve(
    judge: Judge,
    *,
    model: str,
    version: str,
    host: str = "127.0.0.1",
    port: int = 8081,
    max_batch: int = 32,
    threads: int = 8,
) -> None:
    """Serve `judge(item, request)` until SIGTERM or Ctrl-C.

    The function returns a bool, a score in [0, 1], a `Verdict` or a `Failure`. A plain function
    runs on up to `threads` threads at once, and an `async` one on the event loop. Change `version`
    whenever the function's verdicts could change.
    """
    run(FunctionBackend(judge, model, version, max_batch, threads), host, port)


class FunctionBackend(Backend):
    def __init__(
        self, judge: Judge, model: str, version: str, max_batch: int, threads: int
    ) -> None:
        if not all(isinstance(name, str) and is_identifier(name) for name in (model, version)):
            raise ValueError("model and version must each be 1 to 128 printable ASCII characters")
        self.model, self.version, self.max_batch = model, version, max_batch
        self._judge = judge
        self._threads = None if inspect.iscoroutinefunction(judge) else ThreadPoolExecutor(threads)

    async def judge(self, item: Item, request: Request) -> Result:
        if self._threads:
            loop = asyncio.get_running_loop()
            answer = await loop.run_in_executor(self._threads, self._judge, item, request)
        else:
            answer = self._judge(item, request)
        return _checked(await answer if inspect.isawaitable(answer) else answer)

    async def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)


def _checked(answer: object) -> Result:
    """Raise on an answer that cannot be sent, here, where it costs only its own item."""
    if isinstance(answer, SupportsFloat):
        return Verdict(score=float(answer))
    if not isinstance(answer, Verdict | Failure):
        raise TypeError("a judge returns a bool, a score, a Verdict or a Failure")
    # The hook takes NumPy's scalars.
    return msgspec.json.decode(msgspec.json.encode(answer, enc_hook=float), type=type(answer))
