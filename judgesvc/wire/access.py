"""Roles and kinds of token holder, to and from protobuf."""

from judgesvc.core.identity import PrincipalKind, Role
from judgesvc.v1 import access_pb2
from judgesvc.wire.enums import EnumMap

ROLE = EnumMap(Role, access_pb2.Role)
PRINCIPAL_KIND = EnumMap(PrincipalKind, access_pb2.PrincipalKind)
