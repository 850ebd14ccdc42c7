"""The ledger's values, to and from protobuf. A message's fields are named as its value's are."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.timestamp_pb2 import Timestamp

from judgesvc.ledger import vocabulary
from judgesvc.v1 import grading_pb2, ledger_pb2
from judgesvc.wire.enums import EnumMap
from judgesvc.wire.items import item_from_proto, item_to_proto

M = TypeVar("M", bound=Message)
T = TypeVar("T")

ENUMS: dict[str, EnumMap[Any]] = {
    name: EnumMap(getattr(vocabulary, name), getattr(ledger_pb2, name))
    for name in ledger_pb2.DESCRIPTOR.enum_types_by_name
}


def to_message(kind: type[M], value: object = None, /, **parts: object) -> M:
    """Fill a message from a value's attributes, or from `parts`. Only its own fields are read."""
    fields: dict[str, Any] = {}
    for field in kind.DESCRIPTOR.fields:
        named = value is None or field.name in parts
        part: Any = parts.get(field.name) if named else getattr(value, field.name)
        if isinstance(part, Mapping):
            fields[field.name] = dict(part)
        elif part is not None:
            many = field.is_repeated
            fields[field.name] = [_out(field, p) for p in part] if many else _out(field, part)
    return kind(**fields)


def _out(field: Any, part: Any) -> Any:
    if field.enum_type:
        return ENUMS[field.enum_type.name].to_proto(part)
    if field.message_type is None:
        return part
    kind = GetMessageClass(field.message_type)
    if kind is Timestamp:
        moment = Timestamp()
        moment.FromMilliseconds(round(part * 1000))
        return moment
    return item_to_proto(part) if kind is grading_pb2.Item else to_message(kind, part)


def to_plain(message: Message) -> dict[str, Any]:
    """A message as JSON values, with enums as their tokens and unset fields left out."""
    plain: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        part = getattr(message, field.name)
        if isinstance(part, Mapping):
            plain[field.name] = dict(sorted(part.items()))
        elif field.is_repeated:
            plain[field.name] = [_in(field, each) for each in part]
        elif not field.has_presence or message.HasField(field.name):
            plain[field.name] = _in(field, part)
    return plain


def _in(field: Any, part: Any) -> Any:
    if field.enum_type:
        return ENUMS[field.enum_type.name].from_proto(part).value
    if isinstance(part, Timestamp):
        return part.ToJsonString()
    if isinstance(part, grading_pb2.Item):
        return msgspec.to_builtins(item_from_proto(part))
    return to_plain(part) if isinstance(part, Message) else part


def from_message(kind: type[T], message: Message) -> T:
    return msgspec.convert(to_plain(message), kind)
