"""What the doors may ask of a judge after its validation."""

from contextlib import suppress

from msgspec.structs import replace

from judgesvc.core.errors import NotFound, Unavailable, nearest_hint
from judgesvc.service.runtime import Runtime
from judgesvc.service.trust import Trust
from judgesvc.service.trust.grading import Progress
from judgesvc.service.watch.diagnoses import Diagnoses
from judgesvc.service.watch.metrics import DriftCollector
from judgesvc.service.watch.monitor import Monitor, Watched
from judgesvc.trust import drift_store
from judgesvc.trust.drift_report import Diagnosis, DriftStatus

TICK_S = 1.0


class Watch:
    def __init__(self, runtime: Runtime, trust: Trust) -> None:
        self._runtime, self._trust = runtime, trust
        self._monitor = Monitor(runtime, trust.standings)
        self._diagnoses = Diagnoses(runtime, trust.standings, self._monitor)
        trust.on_promotion.append(self._monitor.on_promotion)

    async def start(self) -> None:
        runtime = self._runtime
        await self._monitor.refresh()
        self._monitor.declare_series()
        runtime.on_reload.append(self._monitor.declare_series)
        runtime.registry.register(DriftCollector(runtime, self._monitor))
        runtime.every(TICK_S, self._follow_other_replicas)
        # Apart, so that a slow judge's anchors never hold up a demotion.
        runtime.every(TICK_S, self._feed_monitors, exclusive=True)
        runtime.every(TICK_S, self._grade_anchors, exclusive=True)

    async def close(self) -> None:
        """A command runs no jobs, so the labels that it stored are read as it ends."""
        if self._runtime.embedded:
            await self._feed_monitors()

    async def _follow_other_replicas(self) -> None:
        with suppress(Unavailable):
            await self._monitor.refresh()

    async def _feed_monitors(self) -> None:
        with suppress(Unavailable):
            await self._monitor.catch_up()

    async def _grade_anchors(self) -> None:
        with suppress(Unavailable):
            await self._diagnoses.take_baselines()
            await self._diagnoses.run_those_due()

    async def catch_up(self) -> None:
        """Returns once every stored label has been read, and any demotion is in force here."""
        await self._monitor.catch_up()
        await self._trust.standings.refresh()
        await self._monitor.refresh()

    async def drift(
        self, judge: str = "", segment: str = "", with_history: bool = False
    ) -> list[DriftStatus]:
        """One status for each judge and segment. Empty names match all."""
        await self.catch_up()
        statuses = []
        for _, stream, status in self._watched(judge, segment):
            if with_history and stream and not status.refusal:
                points = await self._runtime.store.read(drift_store.history, stream)
                status = replace(status, history=points)
            statuses.append(status)
        return statuses

    async def diagnose(
        self, judge: str, segment: str = "", progress: Progress | None = None
    ) -> list[Diagnosis]:
        """Grade a judge's anchors again, for each of its segments or for one."""
        await self.catch_up()
        return [
            await self._diagnoses.diagnose(subject, stream, progress)
            for subject, stream, _ in self._watched(
                judge or self._trust.judges([])[0].name, segment
            )
        ]

    def _watched(self, judge: str, segment: str) -> list[Watched]:
        names = [judge] if judge else list(self._runtime.grader.judges)
        found = [each for name in names for each in self._monitor.watched(name)]
        if judge and not found:
            self._runtime.grader.find(judge)
        wanted = [each for each in found if segment in ("", each.subject.segment)]
        if segment and not wanted:
            hint = nearest_hint(segment, {each.subject.segment for each in found})
            raise NotFound(f"segment: no promotion was granted in that segment; {hint}")
        return wanted
