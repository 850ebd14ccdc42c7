"""Drift monitors and anchor sets."""

from sqlalchemy import BigInteger, Column, Double, Index, Table, Text

from judgesvc.store.schema import metadata

_KEY = ("judge", "metric", "segment", "model", "prompt_sha", "eval_ver")

# One for each subject and version. It outlives its promotion, until that version earns another.
drift_streams = Table(
    "drift_streams",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in _KEY),
    Column("settings", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("label_cursor", BigInteger, nullable=False),
    Column("graded_after", Double, nullable=False),
    Column("unit", Text, nullable=False),
    Column("chance", Double, nullable=False),
    Column("kappa_floor", Double, nullable=False),
    Column("floor", Double, nullable=False),
    Column("bets", Text, nullable=False),  # The detector's five accumulators, with spaces between.
    Column("bits", Text, nullable=False),  # A 1 or a 0 for each observation that it has tested.
    Column("n", BigInteger, nullable=False),
    Column("agreed", BigInteger, nullable=False),
    Column("seen", BigInteger, nullable=False),
    Column("upper_bound", Double),
    Column("recent_agreement", Double),
    Column("live_chance", Double),
    Column("breached_at", Double),
    Column("anchors", BigInteger, nullable=False),
    Column("anchor_promotion", Text),  # JSON: the rules by which a cascade routed its anchors.
    Column("diagnose_at", BigInteger),  # The value of `seen` at which a diagnosis falls due.
    Column("diagnosis", Text),
    Index("drift_streams_by_subject", *_KEY, unique=True),
)

drift_observations = Table(
    "drift_observations",
    metadata,
    Column("stream_id", Text, primary_key=True),
    Column("request_id", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("gold", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("observed_at", Double, nullable=False),
    Index("drift_observations_in_order", "stream_id", "position", unique=True),
)

# How far through the labels each judge's monitors have read.
drift_cursors = Table(
    "drift_cursors",
    metadata,
    Column("judge", Text, primary_key=True),
    Column("metric", Text, primary_key=True),
    Column("label_cursor", BigInteger, nullable=False),
)

# Requests whose label came before their verdict.
drift_waiting = Table(
    "drift_waiting",
    metadata,
    Column("judge", Text, primary_key=True),
    Column("request_id", Text, primary_key=True),
    Column("since", Double, nullable=False),
)

anchors = Table(
    "anchors",
    metadata,
    Column("stream_id", Text, primary_key=True),
    Column("request_id", Text, primary_key=True),
    Column("text_key", Text, nullable=False),
    Column("gold", Text, nullable=False),
    Column("baseline", Text),  # NULL until redacted text has been graded as it is stored.
)
