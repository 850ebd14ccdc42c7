"""WatchService: drift, anchors, corrected pass rates and tuning."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from google.protobuf.timestamp_pb2 import Timestamp

from judgesvc.api.calls import Servicer, rpc
from judgesvc.core.identity import Principal, Role
from judgesvc.service.trust.grading import Progress
from judgesvc.trust.estimate import Window
from judgesvc.trust.tuning_report import DEFAULT_EXAMPLES
from judgesvc.v1 import watch_pb2 as pb
from judgesvc.v1.trust_pb2 import ValidateProgress
from judgesvc.wire.labels import SAMPLING
from judgesvc.wire.watch import to_proto

T = TypeVar("T")

PROGRESS_EVERY_S = 0.25


class WatchServicer(Servicer):
    @rpc(Role.GRADE)
    async def GetDrift(self, request: pb.GetDriftRequest, caller: Principal) -> pb.GetDriftResponse:
        found = await self.service.watch.drift(request.judge, request.segment, request.with_history)
        return pb.GetDriftResponse(monitors=(to_proto(each, pb.DriftStatus) for each in found))

    @rpc(Role.ADMIN)
    async def DiagnoseDrift(
        self, request: pb.DiagnoseDriftRequest, caller: Principal
    ) -> AsyncIterator[pb.DiagnoseDriftResponse]:
        watch = self.service.watch
        with _started(lambda tell: watch.diagnose(request.judge, request.segment, tell)) as work:
            async for progress in work.progress():
                yield pb.DiagnoseDriftResponse(progress=progress)
        for diagnosis in work.task.result():
            yield pb.DiagnoseDriftResponse(diagnosis=to_proto(diagnosis, pb.DriftDiagnosis))

    @rpc(Role.GRADE)
    async def EstimatePassRate(
        self, request: pb.EstimatePassRateRequest, caller: Principal
    ) -> pb.EstimatePassRateResponse:
        window = Window(
            segment=request.segment or None,
            since=_seconds(request.since) if request.HasField("since") else None,
            until=_seconds(request.until) if request.HasField("until") else None,
        )
        sampling = SAMPLING.from_proto(request.sampling) if request.sampling else None
        estimate = await self.service.watch.estimate(request.judge, window, sampling)
        return to_proto(estimate, pb.EstimatePassRateResponse)

    @rpc(Role.ADMIN)
    async def TuneJudge(
        self, request: pb.TuneJudgeRequest, caller: Principal
    ) -> AsyncIterator[pb.TuneJudgeResponse]:
        watch = self.service.watch
        examples = request.examples if request.HasField("examples") else DEFAULT_EXAMPLES
        with _started(
            lambda tell: watch.tune(request.judge, examples, request.drafter, tell)
        ) as work:
            async for progress in work.progress():
                yield pb.TuneJudgeResponse(progress=progress)
        yield pb.TuneJudgeResponse(report=to_proto(work.task.result(), pb.TuneReport))


def _seconds(moment: Timestamp) -> float:
    return moment.seconds + moment.nanos / 1e9


class _Work(Generic[T]):
    def __init__(self, begin: Callable[[Progress], Coroutine[Any, Any, T]]) -> None:
        self._latest: ValidateProgress | None = None
        self.task = asyncio.create_task(begin(self._advance))

    def _advance(self, judge: str, done: int, total: int) -> None:
        self._latest = ValidateProgress(judge=judge, done=done, total=total)

    async def progress(self) -> AsyncIterator[ValidateProgress]:
        while not (await asyncio.wait([self.task], timeout=PROGRESS_EVERY_S))[0]:
            if self._latest:
                yield self._latest


@contextmanager
def _started(begin: Callable[[Progress], Coroutine[Any, Any, T]]) -> Iterator[_Work[T]]:
    """Work that stops when its caller leaves."""
    work = _Work(begin)
    try:
        yield work
    finally:
        work.task.cancel()
