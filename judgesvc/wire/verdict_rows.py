"""Stored verdict rows, to and from protobuf."""

from judgesvc.core.verdict import VerdictRow
from judgesvc.core.vocabulary import OutcomeKind, Source
from judgesvc.v1 import verdicts_pb2 as pb
from judgesvc.wire.enums import METHOD, EnumMap
from judgesvc.wire.verdicts import fill_outcome, fill_usage

MAX_PAGE_SIZE = 1000

OUTCOME_KIND = EnumMap(OutcomeKind, pb.OutcomeKind)
SOURCE = EnumMap(Source, pb.VerdictSource)


def row_to_proto(row: VerdictRow) -> pb.VerdictRow:
    message = pb.VerdictRow(
        request_id=row.request_id,
        judge=row.judge,
        metric=row.metric,
        group=row.group,
        segment=row.segment,
        segment_values=row.segment_values,
        model=row.version.model,
        prompt_sha=row.version.prompt_sha,
        eval_ver=row.version.eval_ver,
        method=METHOD.to_proto(row.method),
        source=SOURCE.to_proto(row.source),
        path=row.path,
        feature=row.feature,
        latency_ms=row.latency_ms,
    )
    message.graded_at.FromMicroseconds(round(row.graded_at * 1e6))
    fill_outcome(message.outcome, row.outcome)
    fill_outcome(message.raw, row.raw)
    for outcome in row.orderings:
        fill_outcome(message.orderings.add(), outcome)
    if row.usage:
        fill_usage(message.usage, row.usage)
    return message
