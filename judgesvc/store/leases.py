"""Leases, by which one replica at a time runs a job. Only the database's clock is used."""

from sqlalchemy import Connection, delete

from judgesvc.store import dialect
from judgesvc.store.tables.base import leases


def acquire(connection: Connection, name: str, holder: str, ttl: float) -> bool:
    """Take the lease for `ttl` seconds, or renew it. False while another holder has it."""
    now = dialect.clock(connection)
    mine = {"holder": holder, "expires_at": now + ttl}
    statement = (
        dialect.insert(connection, leases)
        .values(name=name, **mine)
        .on_conflict_do_update(
            index_elements=["name"],
            set_=mine,
            where=(leases.c.holder == holder) | (leases.c.expires_at <= now),
        )
        .returning(leases.c.name)
    )
    return connection.scalar(statement) is not None


def release(connection: Connection, name: str, holder: str) -> None:
    connection.execute(delete(leases).where(leases.c.name == name, leases.c.holder == holder))
