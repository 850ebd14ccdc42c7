"""The metadata that every table belongs to. Times are float seconds since the epoch."""

from sqlalchemy import BigInteger, Integer, MetaData

metadata = MetaData()

# SQLite numbers rows by itself only for a key declared as INTEGER, which has 64 bits there.
Serial = BigInteger().with_variant(Integer(), "sqlite")
