"""Console sessions. They live in the store, so that every replica knows each one."""

import secrets
import time

from sqlalchemy import Connection, delete, insert, select

from judgesvc.core.errors import Denied, Unauthenticated
from judgesvc.core.identity import Principal, PrincipalKind
from judgesvc.service.access import Access, digest_of
from judgesvc.service.runtime import Runtime
from judgesvc.store.tables.console import sessions

LIFETIME_S = 7 * 86_400
MAX_PER_TOKEN = 20


def new_secret() -> str:
    return secrets.token_urlsafe(32)


class Sessions:
    def __init__(self, runtime: Runtime, access: Access) -> None:
        self._store = runtime.store
        self._access = access

    async def open(self, token: str) -> str:
        """Trade a personal token for a session's secret."""
        token_digest = digest_of(token)
        if self._access.holder_of(token_digest).kind is not PrincipalKind.PERSON:
            raise Denied(
                "this token belongs to a service, and the console is for people; "
                "make a personal one with `judgesvc ledger invite`"
            )
        secret = new_secret()
        await self._store.write(_add, digest_of(secret), token_digest)
        return secret

    async def holder(self, secret: str) -> Principal:
        """The token is checked on every call, so revoking it ends its sessions."""
        token_digest = await self._store.read(_token_behind, digest_of(secret))
        if token_digest is None:
            raise Unauthenticated("your session has ended; sign in again")
        return self._access.holder_of(token_digest)

    async def end(self, secret: str) -> None:
        statement = delete(sessions).filter_by(digest=digest_of(secret))
        await self._store.write(lambda connection: connection.execute(statement).close())


def _add(connection: Connection, digest: str, token_digest: str) -> None:
    c, now = sessions.c, time.time()
    own = select(c.digest).filter_by(token_digest=token_digest)
    oldest = own.order_by(c.expires_at.desc()).offset(MAX_PER_TOKEN - 1)
    connection.execute(delete(sessions).where((c.expires_at <= now) | c.digest.in_(oldest)))
    row = {"digest": digest, "token_digest": token_digest, "expires_at": now + LIFETIME_S}
    connection.execute(insert(sessions), row)


def _token_behind(connection: Connection, digest: str) -> str | None:
    c = sessions.c
    query = select(c.token_digest).where(c.digest == digest, c.expires_at > time.time())
    return connection.execute(query).scalar_one_or_none()
