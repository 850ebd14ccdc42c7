"""Time how long a promotion, and then a demotion, takes to show on the other replica."""

import asyncio
import time

from benchmarks.campaign.cluster import Cluster, Replica
from judgesvc.v1 import judge_pb2, labels_pb2, trust_pb2
from judgesvc.v1.grading_pb2 import Item
from judgesvc.v1.judge_pb2_grpc import JudgeServiceStub
from judgesvc.v1.trust_pb2_grpc import TrustServiceStub

ROWS = 60
GIVE_UP_S = 30.0


async def trial(cluster: Cluster, number: int) -> dict[str, float]:
    """Each trial has a segment of its own, and the replicas take turns to validate."""
    here, there = cluster.replicas if number % 2 else reversed(cluster.replicas)
    segment, taken = {"trial": str(number)}, {}
    for change, promoted in (("promotion", True), ("demotion", False)):
        assert await _is_validated(cluster, there, segment) != promoted
        decided_at = await _validate(cluster, here, segment, labels_agree=promoted)
        while await _is_validated(cluster, there, segment) != promoted:
            if time.time() - decided_at > GIVE_UP_S:
                break
            await asyncio.sleep(0.02)
        taken[change] = time.time() - decided_at
    return taken


async def _validate(
    cluster: Cluster, replica: Replica, segment: dict[str, str], labels_agree: bool
) -> float:
    """Gives the time on the run, which is taken before it is committed."""
    rows = [
        labels_pb2.LabelledRow(
            # The input is a delay of 0, spelled differently each time to make the rows distinct.
            item=Item(input=f"0e{segment['trial']}{labels_agree:d}{n:03}", output=str(n % 2)),
            segment=segment,
            label="pass" if n % 2 == labels_agree else "fail",
        )
        for n in range(ROWS)
    ]
    request = trust_pb2.ValidateRequest(judges=["trusted"], file={"rows": ROWS}, rows=rows)
    news = cluster.stub(TrustServiceStub, replica).Validate([request])
    [run] = [each.run async for each in news if each.HasField("run")]
    assert (run.verdict == trust_pb2.RUN_VERDICT_PROMOTED) == labels_agree, run
    return run.created_at.ToNanoseconds() / 1e9


async def _is_validated(cluster: Cluster, replica: Replica, segment: dict[str, str]) -> bool:
    item = Item(input="0", output="1")
    request = judge_pb2.GradeRequest(judge="trusted", item=item, segment=segment)
    reply = await cluster.stub(JudgeServiceStub, replica).Grade(request)
    return reply.verdict.disclosure.validated
