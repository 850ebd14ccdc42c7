"""VerdictService: read verdict rows back."""

import math
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode

from google.protobuf.timestamp_pb2 import Timestamp

from judgesvc.api.calls import Servicer, rpc
from judgesvc.core.errors import InvalidInput
from judgesvc.core.identity import Principal, Role
from judgesvc.core.item import check_identifier
from judgesvc.service.verdicts import Filter, Position
from judgesvc.v1 import verdicts_pb2 as pb
from judgesvc.wire.verdict_rows import MAX_PAGE_SIZE, OUTCOME_KIND, row_to_proto

DEFAULT_PAGE_SIZE = 100
_POSITION = struct.Struct("!dq")


class VerdictServicer(Servicer):
    @rpc(Role.ADMIN)
    async def ListVerdicts(
        self, request: pb.ListVerdictsRequest, caller: Principal
    ) -> pb.ListVerdictsResponse:
        size = request.page_size or DEFAULT_PAGE_SIZE
        if not 1 <= size <= MAX_PAGE_SIZE:
            raise InvalidInput(f"page_size is {size}; it must be from 1 to {MAX_PAGE_SIZE}")
        before = _position(request.page_token) if request.page_token else None
        rows, following = await self.service.verdicts.page(_filter(request), size, before)
        return pb.ListVerdictsResponse(
            verdicts=map(row_to_proto, rows),
            next_page_token=_page_token(following) if following else "",
        )


def _filter(request: pb.ListVerdictsRequest) -> Filter:
    for field in ("judge", "request_id", "group"):
        check_identifier(field, getattr(request, field))
    since = _seconds(request.since) if request.HasField("since") else None
    until = _seconds(request.until) if request.HasField("until") else None
    if since is not None and until is not None and since >= until:
        raise InvalidInput("since is not before until, so no verdict could match; swap them")
    return Filter(
        judge=request.judge or None,
        request_id=request.request_id or None,
        group=request.group or None,
        segment=request.segment or None,
        outcome=OUTCOME_KIND.from_proto(request.outcome) if request.outcome else None,
        since=since,
        until=until,
    )


def _seconds(moment: Timestamp) -> float:
    """The earliest stored time that is listed, rounded to microseconds, as this moment or later."""
    microseconds = moment.seconds * 10**6 + math.ceil(moment.nanos / 1000)
    seconds = (microseconds - 0.5) / 1e6
    seconds -= 2 * math.ulp(seconds)
    while round(seconds * 1e6) < microseconds:
        seconds = math.nextafter(seconds, math.inf)
    return seconds


def _page_token(position: Position) -> str:
    return urlsafe_b64encode(_POSITION.pack(*position)).decode()


def _position(page_token: str) -> Position:
    try:
        graded_at, row_id = _POSITION.unpack(urlsafe_b64decode(page_token))
    except (ValueError, struct.error):
        raise InvalidInput("page_token is not a next_page_token from an earlier reply") from None
    return graded_at, row_id
