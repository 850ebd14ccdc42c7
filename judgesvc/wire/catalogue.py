"""The list of judges and sidecars, to and from protobuf."""

from judgesvc.core.catalogue import Catalogue, JudgeInfo, SidecarInfo
from judgesvc.v1 import judge_pb2
from judgesvc.wire.enums import METHOD
from judgesvc.wire.verdicts import (
    disclosure_from_proto,
    fault_from_proto,
    fill_disclosure,
    fill_fault,
    optional,
)

_TEXTS = ("name", "metric", "prompt", "sidecar", "escalate_to", "eval_ver")
_LISTS = ("seats", "scale", "requires", "segment_by")


def catalogue_to_proto(catalogue: Catalogue) -> judge_pb2.ListJudgesResponse:
    reply = judge_pb2.ListJudgesResponse()
    for judge in catalogue.judges:
        plain = {field: getattr(judge, field) for field in (*_TEXTS, *_LISTS, "pass_at")}
        listed = reply.judges.add(method=METHOD.to_proto(judge.method), **plain)
        fill_disclosure(listed.disclosure, judge.disclosure)
    for sidecar in catalogue.sidecars:
        entry = reply.sidecars.add(
            name=sidecar.name, healthy=sidecar.healthy, model=sidecar.model, version=sidecar.version
        )
        if sidecar.fault:
            fill_fault(entry.fault, sidecar.fault)
    return reply


def catalogue_from_proto(reply: judge_pb2.ListJudgesResponse) -> Catalogue:
    return Catalogue(tuple(map(_judge, reply.judges)), tuple(map(_sidecar, reply.sidecars)))


def _judge(message: judge_pb2.JudgeInfo) -> JudgeInfo:
    plain = {field: getattr(message, field) for field in _TEXTS}
    plain |= {field: tuple(getattr(message, field)) for field in _LISTS}
    return JudgeInfo(
        method=METHOD.from_proto(message.method),
        disclosure=disclosure_from_proto(message.disclosure),
        pass_at=optional(message, "pass_at"),
        **plain,
    )


def _sidecar(message: judge_pb2.SidecarInfo) -> SidecarInfo:
    fault = fault_from_proto(message.fault) if message.HasField("fault") else None
    healthy = optional(message, "healthy")
    return SidecarInfo(message.name, healthy, fault, message.model, message.version)
