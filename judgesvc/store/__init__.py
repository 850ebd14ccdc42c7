"""The database: SQLite for one process, PostgreSQL for several replicas."""

from judgesvc.store.store import Store

__all__ = ["Store"]
