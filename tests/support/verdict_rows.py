"""A plain verdict row, for tests to vary."""

import time

from judgesvc.core.verdict import Decision, VerdictRow, Version
from judgesvc.core.vocabulary import Method, Source

VERSION = Version("some-model", "1a2b3c4", "5d6e7f80")
PASSED = Decision(passed=True, score=0.9)


def verdict_row(request_id="r1", outcome=PASSED, **changes):
    plain = {
        "judge": "correct",
        "metric": "correct",
        "group": "",
        "segment": "all",
        "segment_values": {},
        "version": VERSION,
        "method": Method.REFERENCE,
        "source": Source.LIVE,
        "raw": outcome,
        "orderings": (),
        "path": (),
        "feature": None,
        "usage": None,
        "latency_ms": 12.5,
        "graded_at": time.time(),
    }
    return VerdictRow(request_id=request_id, outcome=outcome, **(plain | changes))
