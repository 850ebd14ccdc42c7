"""One-to-one maps between a vocabulary and its protobuf enum."""

from enum import StrEnum
from typing import Any, Generic, TypeVar

from judgesvc.core import vocabulary
from judgesvc.core.errors import InvalidInput
from judgesvc.v1 import grading_pb2, judge_pb2

Token = TypeVar("Token", bound=StrEnum)


class EnumMap(Generic[Token]):
    """Pairs members by name, and fails at import if either side has one that the other lacks."""

    def __init__(self, tokens: type[Token], proto_enum: Any) -> None:
        prefix = proto_enum.Name(0).removesuffix("UNSPECIFIED")
        self._name = tokens.__name__
        self._tokens = {
            number: tokens[name.removeprefix(prefix)]
            for name, number in proto_enum.items()
            if number
        }
        self._numbers = {token: proto_enum.Value(prefix + token.name) for token in tokens}

    def to_proto(self, token: Token) -> Any:
        return self._numbers[token]

    def from_proto(self, number: int) -> Token:
        try:
            return self._tokens[number]
        except KeyError:
            raise InvalidInput(f"{number} is not a known {self._name}") from None


METHOD = EnumMap(vocabulary.Method, grading_pb2.Method)
WINNER = EnumMap(vocabulary.Winner, grading_pb2.Winner)
ABSTAIN_REASON = EnumMap(vocabulary.AbstainReason, grading_pb2.AbstainReason)
FAULT_REASON = EnumMap(vocabulary.FaultReason, grading_pb2.FaultReason)
FAILURE_CAUSE = EnumMap(vocabulary.FailureCause, grading_pb2.FailureCause)
REGION_OUTCOME = EnumMap(vocabulary.RegionOutcome, grading_pb2.RegionOutcome)
SUBMIT_STATUS = EnumMap(vocabulary.SubmitStatus, judge_pb2.SubmitStatus)
