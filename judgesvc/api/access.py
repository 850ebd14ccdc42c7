"""AccessService: make, list and revoke tokens."""

from judgesvc.api.calls import Servicer, rpc
from judgesvc.core.errors import InvalidInput
from judgesvc.core.identity import Principal, Role
from judgesvc.service.access import Token
from judgesvc.v1 import access_pb2 as pb
from judgesvc.wire.access import PRINCIPAL_KIND, ROLE


class AccessServicer(Servicer):
    @rpc(Role.ADMIN)
    async def CreateToken(
        self, request: pb.CreateTokenRequest, caller: Principal
    ) -> pb.CreateTokenResponse:
        if not request.kind:
            raise InvalidInput("kind is unset; say whether a person or a service holds the token")
        roles = frozenset(map(ROLE.from_proto, request.roles))
        holder = Principal(request.name, PRINCIPAL_KIND.from_proto(request.kind), roles)
        token, secret = await self.service.access.create(holder, request.note, by=caller)
        return pb.CreateTokenResponse(token=_info(token), secret=secret)

    @rpc(Role.ADMIN)
    async def ListTokens(
        self, request: pb.ListTokensRequest, caller: Principal
    ) -> pb.ListTokensResponse:
        return pb.ListTokensResponse(tokens=map(_info, await self.service.access.tokens()))

    @rpc(Role.ADMIN)
    async def RevokeToken(
        self, request: pb.RevokeTokenRequest, caller: Principal
    ) -> pb.RevokeTokenResponse:
        revoked = await self.service.access.revoke(request.id_or_name, by=caller)
        return pb.RevokeTokenResponse(tokens=map(_info, revoked))


def _info(token: Token) -> pb.TokenInfo:
    info = pb.TokenInfo(
        id=token.id,
        name=token.holder.name,
        kind=PRINCIPAL_KIND.to_proto(token.holder.kind),
        roles=sorted(map(ROLE.to_proto, token.holder.roles)),
        note=token.note,
        created_by=token.created_by,
    )
    info.created_at.FromSeconds(int(token.created_at))
    if token.revoked_at is not None:
        info.revoked_at.FromSeconds(int(token.revoked_at))
    return info
