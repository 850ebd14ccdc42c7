"""PostgreSQL connections that give up on a server that has stopped answering."""

from threading import Event
from time import monotonic
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import URL, Engine, create_engine, event

T = TypeVar("T")

# The URL's query may override any of these.
CONNECTION_DEFAULTS = {
    "application_name": "judgesvc",
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}
# The server gets this long to report its own statement timeout before the client hangs up.
GRACE_S = 1.0


class ImpatientConnection(psycopg.Connection[Any]):
    """A frozen server still acknowledges TCP and enforces no timeout, so the client must."""

    patience_s: float
    closing: Event

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._until_deadline(gen), *args, **kwargs)

    def _until_deadline(self, exchange: PQGen[T]) -> PQGen[T]:
        deadline = monotonic() + self.patience_s
        try:
            waiting_for = next(exchange)
            while True:
                ready = yield waiting_for  # psycopg wakes this ten times a second.
                if not ready and (monotonic() > deadline or self.closing.is_set()):
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server did not answer in time")
                waiting_for = exchange.send(ready)
        except StopIteration as finished:
            result: T = finished.value
            return result


def postgres_engine(url: URL, timeout_s: float, closing: Event, options: dict[str, Any]) -> Engine:
    engine = create_engine(url, pool_pre_ping=True, **options)

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, args: Any, given: Any) -> ImpatientConnection:
        if closing.is_set():
            raise psycopg.OperationalError("the service is stopping")
        connection = ImpatientConnection.connect(*args, **(CONNECTION_DEFAULTS | given))
        connection.patience_s = timeout_s + GRACE_S
        connection.closing = closing
        # The second limit frees the locks of a replica that froze inside a transaction.
        connection.execute(
            "SELECT set_config('statement_timeout', %s, false),"
            " set_config('idle_in_transaction_session_timeout', '5min', false)",
            [str(round(timeout_s * 1000))],
        )
        connection.commit()
        return connection

    return engine
