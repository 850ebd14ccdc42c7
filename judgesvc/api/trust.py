"""TrustService: validate judges, and tell where they stand."""

import asyncio
from collections.abc import AsyncIterator

from judgesvc.api.calls import Servicer, rpc
from judgesvc.api.labels import first_part, receive_file
from judgesvc.core.errors import InvalidInput
from judgesvc.core.identity import Principal, Role
from judgesvc.core.item import check_identifier
from judgesvc.v1 import trust_pb2 as pb
from judgesvc.wire.trust import to_proto

PROGRESS_EVERY_S = 0.25
DEFAULT_EVENTS = 100
MAX_EVENTS = 10_000


class TrustServicer(Servicer):
    @rpc(Role.ADMIN)
    async def Validate(
        self, parts: AsyncIterator[pb.ValidateRequest], caller: Principal
    ) -> AsyncIterator[pb.ValidateResponse]:
        trust, parts = self.service.trust, aiter(parts)
        progress = pb.ValidateProgress()

        def advance(judge: str, done: int, total: int) -> None:
            progress.judge, progress.done, progress.total = judge, done, total

        with trust.job():
            first = await first_part(parts)
            judges = trust.judges(first.judges)
            file = None
            if first.HasField("file"):
                file = await receive_file(first, parts)
            elif first.rows or await anext(parts, first) is not first:
                raise InvalidInput("rows need `file` to be set in the first message")
            work = asyncio.create_task(trust.validate(judges, file, first.label_set, advance))
            try:
                while not (await asyncio.wait([work], timeout=PROGRESS_EVERY_S))[0]:
                    if progress.total:
                        yield pb.ValidateResponse(progress=progress)
            finally:
                work.cancel()
        for run in work.result():
            yield pb.ValidateResponse(run=to_proto(run, pb.ValidationRun))

    @rpc(Role.GRADE)
    async def GetRegistry(
        self, request: pb.GetRegistryRequest, caller: Principal
    ) -> pb.GetRegistryResponse:
        return to_proto(self.service.trust.status(request.judge), pb.GetRegistryResponse)

    @rpc(Role.GRADE)
    async def ListTimeline(
        self, request: pb.ListTimelineRequest, caller: Principal
    ) -> pb.ListTimelineResponse:
        limit = request.limit or DEFAULT_EVENTS
        if not 1 <= limit <= MAX_EVENTS:
            raise InvalidInput(f"limit is {limit}; it must be from 1 to {MAX_EVENTS:,}")
        check_identifier("judge", request.judge)
        events = await self.service.trust.timeline(request.judge, limit)
        return pb.ListTimelineResponse(events=(to_proto(one, pb.TimelineEvent) for one in events))

    @rpc(Role.ADMIN)
    async def GetRun(self, request: pb.GetRunRequest, caller: Principal) -> pb.GetRunResponse:
        check_identifier("id", request.id)
        run = await self.service.trust.run(request.id, with_text=True)
        return pb.GetRunResponse(run=to_proto(run, pb.ValidationRun))
