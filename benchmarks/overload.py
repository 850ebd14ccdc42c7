"""Offer the service ten times what it can grade, and see what it keeps and how it refuses.

uv run python -m benchmarks.overload [--places 8] [--judge-s 0.5] [--deadline-s 5] [--seconds 20]

Capacity here is the judge's: `places` items at once, each taking `judge-s`, as with a real model.
The service's own limits are its defaults. It is not the service's CPU ceiling: this generator
shares the cores, and could not offer ten times that. Exits 1 if a bar is missed.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from typing import Any

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from benchmarks.campaign.sidecar import SidecarProcess
from judgesvc.v1 import grading_pb2, judge_pb2, judge_pb2_grpc
from tests.support.running import served

FACTOR = 10
KEPT_BAR = 0.8
QUICK_S = 0.25
HEALTH_TIMEOUT_S = 1.0  # A Kubernetes probe's default.


class Phase:
    """Latencies by outcome, of the calls that ended between `opens` and `closes`."""

    def __init__(self, channel: Any, options: argparse.Namespace) -> None:
        self._options = options
        self._grade = judge_pb2_grpc.JudgeServiceStub(channel).Grade
        item = grading_pb2.Item(input=str(options.judge_s), output="1")
        self._request = judge_pb2.GradeRequest(judge="echo", item=item)
        # Queues take up to a deadline to fill, and only then is the state steady.
        self.opens = time.monotonic() + options.deadline_s
        self.closes = self.opens + options.seconds
        self.latencies: dict[str, list[float]] = defaultdict(list)

    def per_second(self, *outcomes: str) -> float:
        counted = outcomes or self.latencies
        return sum(len(self.latencies[outcome]) for outcome in counted) / self._options.seconds

    async def keep_busy(self, callers: int) -> None:
        async def caller() -> None:
            while time.monotonic() < self.closes:
                await self._call()

        await asyncio.gather(*(caller() for _ in range(callers)))

    async def offer(self, rate: float) -> None:
        """Calls arrive on schedule, however the earlier ones fare."""
        due = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            while (due := due + 1 / rate) < self.closes:
                await asyncio.sleep(due - time.monotonic())
                calls.create_task(self._call())

    async def _call(self) -> None:
        began = time.monotonic()
        try:
            reply = await self._grade(self._request, timeout=self._options.deadline_s)
            outcome = reply.verdict.WhichOneof("outcome")
        except grpc.RpcError as error:
            outcome = error.code().name
        if self.opens <= (ended := time.monotonic()) < self.closes:
            self.latencies[outcome].append(ended - began)


async def probe_health(target: str, until: float) -> list[float]:
    """Each on a new connection, as the kubelet does. A failed one took forever."""
    latencies = []
    while (began := time.monotonic()) < until:
        async with grpc.aio.insecure_channel(target, [("grpc.use_local_subchannel_pool", 1)]) as c:
            check = health_pb2_grpc.HealthStub(c).Check
            try:
                reply = await check(health_pb2.HealthCheckRequest(), timeout=HEALTH_TIMEOUT_S)
                serving = reply.status == reply.SERVING
            except grpc.RpcError:
                serving = False
        latencies.append(time.monotonic() - began if serving else float("inf"))
        await asyncio.sleep(0.25)
    return latencies


def p99(latencies: list[float]) -> float:
    return sorted(latencies)[int(0.99 * len(latencies))] if latencies else float("inf")


async def measure(target: str, service: psutil.Process, options: argparse.Namespace) -> bool:
    async with grpc.aio.insecure_channel(target) as channel:
        calm = Phase(channel, options)
        await calm.keep_busy(2 * options.places)
        capacity = calm.per_second("decision")
        print(f"capacity: {capacity:.1f} decisions/s, with every place kept busy", flush=True)
        flood, cpu, began = Phase(channel, options), sum(service.cpu_times()[:2]), time.monotonic()
        _, health = await asyncio.gather(
            flood.offer(FACTOR * capacity), probe_health(target, flood.closes)
        )
        cores = (sum(service.cpu_times()[:2]) - cpu) / (time.monotonic() - began)
    print(f"offered {flood.per_second():.0f} calls/s; the service used {cores:.2f} cores")
    for outcome, taken in sorted(flood.latencies.items()):
        median_ms, p99_ms = statistics.median(taken) * 1e3, p99(taken) * 1e3
        rate = flood.per_second(outcome)
        print(f"  {outcome:<19}{rate:>7.1f}/s  median {median_ms:>7.1f} ms  p99 {p99_ms:>7.1f} ms")
    kept = flood.per_second("decision") / capacity
    refusal_s = p99(flood.latencies["RESOURCE_EXHAUSTED"])
    multiple = flood.per_second() / capacity
    bars = {
        f"offered {multiple:.1f} times capacity": multiple >= 0.95 * FACTOR,
        f"kept {kept:.0%} of its throughput": kept >= KEPT_BAR,
        f"refused in {refusal_s * 1e3:.0f} ms at p99": refusal_s <= QUICK_S,
        f"the slowest of {len(health)} health checks took {max(health) * 1e3:.0f} ms": (
            max(health) <= HEALTH_TIMEOUT_S
        ),
    }
    for bar, met in bars.items():
        print("met   " if met else "MISSED", bar)
    return all(bars.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--places", type=int, default=8, help="the sidecar's max_concurrency")
    parser.add_argument("--judge-s", type=float, default=0.5, help="how long one item takes")
    parser.add_argument("--deadline-s", type=float, default=5, help="each caller's deadline")
    parser.add_argument("--seconds", type=float, default=20, help="measured time of each phase")
    options = parser.parse_args()
    sidecar = SidecarProcess()
    sidecar.start()
    config = {
        "sidecars": {"echo": {"url": sidecar.url, "max_concurrency": options.places}},
        "judges": {"echo": {"method": "pointwise-bool", "prompt": "Is it right?"}},
    }
    try:
        with tempfile.TemporaryDirectory() as folder, served(config, folder) as server:
            met = asyncio.run(measure(server.target, psutil.Process(server.process.pid), options))
    finally:
        sidecar.kill()
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
