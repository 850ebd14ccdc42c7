"""CaptureService: stream retained rows for promotion, and erase text."""

from collections.abc import AsyncIterator

from judgesvc.api.calls import Servicer, rpc
from judgesvc.capture.candidate import Candidate
from judgesvc.core.identity import Principal, Role
from judgesvc.v1 import capture_pb2 as pb
from judgesvc.wire.items import item_to_proto
from judgesvc.wire.verdicts import fill_disclosure, optional

MESSAGE_BYTES = 2**20


class CaptureServicer(Servicer):
    @rpc(Role.ADMIN)
    async def StreamRetained(
        self, request: pb.StreamRetainedRequest, caller: Principal
    ) -> AsyncIterator[pb.StreamRetainedResponse]:
        async for page in self.service.capture.pages(
            request.judge, optional(request, "since_days"), request.all, request.allow_unredacted
        ):
            message = pb.StreamRetainedResponse(total=page.total, waiting=page.waiting)
            size = 0
            for row in map(_row, page.candidates):
                if message.rows and size + row.ByteSize() > MESSAGE_BYTES:
                    yield message
                    message = pb.StreamRetainedResponse(total=page.total, waiting=page.waiting)
                    size = 0
                message.rows.append(row)
                size += row.ByteSize()
            message.no_text, message.unredacted = page.no_text, page.unredacted
            yield message

    @rpc(Role.ADMIN)
    async def EraseText(
        self, request: pb.EraseTextRequest, caller: Principal
    ) -> pb.EraseTextResponse:
        erased = await self.service.capture.erase(request.request_id, request.redactor, caller)
        return pb.EraseTextResponse(erased=erased)


def _row(candidate: Candidate) -> pb.RetainedRow:
    row = pb.RetainedRow(
        request_id=candidate.request_id,
        judge=candidate.judge,
        metric=candidate.metric,
        item=item_to_proto(candidate.item),
        score=candidate.score,
        graded_at=candidate.graded_at,
        redactor=candidate.redactor,
    )
    fill_disclosure(row.disclosure, candidate.disclosure)
    return row
