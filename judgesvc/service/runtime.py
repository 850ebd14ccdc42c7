"""What every capability is built on: the config, store, metrics, grader and background jobs."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge

from judgesvc.config.root import Config
from judgesvc.core.errors import Unavailable
from judgesvc.service.grader import Grader
from judgesvc.service.metrics import GradingMetrics
from judgesvc.store import Store, leases

LEASE_NAME = "jobs"
LEASE_S = 10.0
RENEW_EVERY_S = 2.0

log = structlog.get_logger()


class Runtime:
    def __init__(self, config: Config, embedded: bool = False) -> None:
        self.config = config
        """Replaced on reload, so read it each time."""
        self.embedded = embedded
        """True under a one-off command, which runs no periodic job."""
        self.grades = True
        """False under a command that grades nothing, and so needs no key or redactor."""
        self.on_reload: list[Callable[[], object]] = []
        self.store = Store(config.store_url)
        self.registry = CollectorRegistry()
        self.metrics = GradingMetrics(self.registry)
        self.grader = Grader(self.metrics)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._replica = secrets.token_hex(8)
        self._leads_until = float("-inf")
        self._became_leader = asyncio.Event()
        self._renewal: asyncio.Task[bool] | None = None
        self._job_failures = Counter(
            "judgesvc_job_failures", "Background jobs that raised.", registry=self.registry
        )
        Gauge(
            "judgesvc_leader", "1 on the replica that runs the shared jobs.", registry=self.registry
        ).set_function(lambda: self.is_leader)

    @property
    def is_leader(self) -> bool:
        return self._loop.time() < self._leads_until

    async def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        await asyncio.to_thread(self.store.open)
        self.every(RENEW_EVERY_S, self._renew_lease)

    async def stop_jobs(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._leads_until = float("-inf")
        if self._renewal:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(RENEW_EVERY_S):
                    await asyncio.gather(self._renewal, return_exceptions=True)
                    await self.store.write(leases.release, LEASE_NAME, self._replica)

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        """Run work that is cancelled at shutdown, and logged if it raises."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def every(
        self, seconds: float, job: Callable[[], Awaitable[object]], exclusive: bool = False
    ) -> None:
        """Run a job now and then, with this pause between runs. `exclusive`: on one replica."""
        if not self.embedded:
            self.spawn(self._repeat(seconds, job, exclusive))

    async def _repeat(
        self, seconds: float, job: Callable[[], Awaitable[object]], exclusive: bool
    ) -> None:
        failing = False
        while True:
            while exclusive and not self.is_leader:
                self._became_leader.clear()
                await self._became_leader.wait()
            try:
                await job()
                failing = False
            except Exception as error:
                self._job_failures.inc()
                if not failing:  # One line for an outage, not one for each try.
                    log.warning("job_failed", job=getattr(job, "__name__", ""), exc_info=error)
                failing = True
            await asyncio.sleep(min(seconds, LEASE_S) if failing else seconds)

    async def _renew_lease(self) -> None:
        # Counted from before the request, so that we never outlast what the database granted.
        asked_at = self._loop.time()
        self._renewal = asyncio.create_task(
            self.store.write(leases.acquire, LEASE_NAME, self._replica, LEASE_S)
        )
        # A cancelled write goes on in its thread, and could take the lease back after its release.
        if await asyncio.shield(self._renewal):
            self._leads_until = asked_at + LEASE_S
            self._became_leader.set()

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._job_failures.inc()
            log.error("task_failed", exc_info=error)
