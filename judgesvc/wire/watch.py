"""Drift, anchors, estimates and tunings, to and from protobuf."""

from judgesvc.stats.anchors import ArmState, Attribution
from judgesvc.stats.drift import DriftOutcome, DriftReason
from judgesvc.stats.pass_rate import Estimator, NoCorrection
from judgesvc.trust.drift_report import AnchorCode, DriftRefusal
from judgesvc.trust.tuning_report import TuneOutcome
from judgesvc.v1 import watch_pb2 as pb
from judgesvc.wire.trust import as_dict, from_proto, register_enums, to_proto

__all__ = ["as_dict", "from_proto", "to_proto"]

register_enums(
    (DriftOutcome, pb.DriftOutcome),
    (DriftReason, pb.DriftReason),
    (DriftRefusal, pb.DriftRefusal),
    (AnchorCode, pb.AnchorCode),
    (ArmState, pb.ArmState),
    (Attribution, pb.Attribution),
    (Estimator, pb.Estimator),
    (NoCorrection, pb.NoCorrection),
    (TuneOutcome, pb.TuneOutcome),
)
