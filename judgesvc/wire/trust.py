"""Runs, the registry and stored labels, to and from protobuf.

These values and their messages have the same field names, so the descriptors drive the copy.
"""

from enum import StrEnum
from typing import Any, TypeVar

import msgspec
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from judgesvc.core.promotion import StageMode
from judgesvc.core.vocabulary import Method
from judgesvc.stats.annotators import IaaReason
from judgesvc.stats.pass_rate import Sampling
from judgesvc.stats.selective import SelectiveAudit, SelectiveCode
from judgesvc.trust import vocabulary
from judgesvc.v1 import grading_pb2, labels_pb2, trust_pb2
from judgesvc.wire.enums import EnumMap

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_ENUMS: dict[str, EnumMap[Any]] = {}


def register_enums(*pairs: tuple[type[StrEnum], Any]) -> None:
    """Name the vocabulary behind each protobuf enum that a message to be copied holds."""
    _ENUMS.update({enum.DESCRIPTOR.name: EnumMap(tokens, enum) for tokens, enum in pairs})


register_enums(
    (Method, grading_pb2.Method),
    (Sampling, labels_pb2.Sampling),
    (vocabulary.GoldSource, labels_pb2.GoldSource),
    (vocabulary.LabelRole, labels_pb2.LabelRole),
    (vocabulary.LabelOrigin, labels_pb2.LabelOrigin),
    (vocabulary.Floor, trust_pb2.Floor),
    (vocabulary.RefusalCode, trust_pb2.RefusalCode),
    (vocabulary.RunVerdict, trust_pb2.RunVerdict),
    (vocabulary.RunReason, trust_pb2.RunReason),
    (vocabulary.State, trust_pb2.TrustState),
    (vocabulary.TimelineKind, trust_pb2.TimelineKind),
    (vocabulary.ValidationState, trust_pb2.ValidationState),
    (IaaReason, trust_pb2.IaaReason),
    (SelectiveCode, trust_pb2.SelectiveCode),
    (SelectiveAudit, trust_pb2.SelectiveAudit),
    (StageMode, trust_pb2.StageMode),
)


def to_proto(value: msgspec.Struct, kind: type[M]) -> M:
    """Fill each field of the message from the value's field of that name."""
    return kind(**_arguments(value, kind.DESCRIPTOR))


def _arguments(value: Any, descriptor: Any) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for field in descriptor.fields:
        given = getattr(value, field.name, None)
        if given is None or _is_map(field):
            arguments[field.name] = given
        elif field.is_repeated:
            arguments[field.name] = [_argument(each, field) for each in given]
        else:
            arguments[field.name] = _argument(given, field)
    return arguments


def _argument(value: Any, field: FieldDescriptor) -> Any:
    if field.enum_type:
        return _ENUMS[field.enum_type.name].to_proto(value)
    if field.message_type is Timestamp.DESCRIPTOR:
        return Timestamp(seconds=int(value), nanos=int(value % 1 * 1e9))
    return _arguments(value, field.message_type) if field.message_type else value


def from_proto(message: Message, kind: type[T]) -> T:
    return msgspec.convert(as_dict(message), kind)


def as_dict(message: Any) -> dict[str, Any]:
    """The fields that are set, with tokens for enums and seconds since the epoch for times."""
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        given = getattr(message, field.name)
        if _is_map(field):
            fields[field.name] = dict(sorted(given.items()))
        elif field.is_repeated:
            fields[field.name] = [_plain(each, field) for each in given]
        elif not field.has_presence or message.HasField(field.name):
            fields[field.name] = _plain(given, field)
    return fields


def _plain(value: Any, field: FieldDescriptor) -> Any:
    if field.enum_type:
        return _ENUMS[field.enum_type.name].from_proto(value)
    if field.message_type is Timestamp.DESCRIPTOR:
        return value.seconds + value.nanos / 1e9
    return as_dict(value) if field.message_type else value


def _is_map(field: FieldDescriptor) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)
