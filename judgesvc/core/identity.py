"""Who is calling, and what they may do."""

from enum import StrEnum

from msgspec import Struct

from judgesvc.core.errors import Denied


class Role(StrEnum):
    GRADE = "grade"
    LABEL = "label"
    ADJUDICATE = "adjudicate"
    ADMIN = "admin"


class PrincipalKind(StrEnum):
    PERSON = "person"
    SERVICE = "service"


class Principal(Struct, frozen=True):
    """The holder of a token. Every token of one person carries the same `name`."""

    name: str
    kind: PrincipalKind
    roles: frozenset[Role]

    def require(self, *any_of: Role) -> None:
        """Refuse unless the holder has one of these roles. An admin has them all."""
        if Role.ADMIN not in self.roles and self.roles.isdisjoint(any_of):
            raise Denied(f"this call needs a token with the role {' or '.join(any_of)}")


# Whoever can read the config and the store, and anyone who reaches a service without tokens.
OPERATOR = Principal("operator", PrincipalKind.SERVICE, frozenset(Role))
