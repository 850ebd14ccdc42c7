import asyncio
import json
import subprocess

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from judgesvc.client import AbstainReason, FaultReason, InvalidInput
from tests.support.grading import BOOL, PAIR, ask, config_for
from tests.support.needs import program
from tests.support.ports import dead_address
from tests.support.running import running


async def test_grpcurl_finds_the_service_by_reflection_and_grades(container, tmp_path):
    grpcurl = [program("grpcurl"), "-plaintext"]
    body = json.dumps({"judge": "j", "item": {"id": "7", "input": "q", "output": "bad"}})
    async with running(config_for(container), tmp_path) as app:
        listing, reply = [
            await asyncio.to_thread(subprocess.check_output, command, text=True)
            for command in (
                [*grpcurl, app.target, "list"],
                [*grpcurl, "-d", body, app.target, "judgesvc.v1.JudgeService/Grade"],
            )
        ]
    assert {"judgesvc.v1.JudgeService", "grpc.health.v1.Health"} <= set(listing.split())
    verdict = json.loads(reply)["verdict"]
    assert verdict["decision"] == {"pass": False, "score": 0}
    assert "kappa" not in verdict["disclosure"]


async def test_a_sidecar_that_is_down_fails_neither_readiness_nor_liveness(tmp_path):
    with dead_address() as address:
        config = {"sidecars": {"box": {"url": f"http://{address}"}}, "judges": {"j": BOOL}}
        async with running(config, tmp_path) as app:
            health = app.client.stub(health_pb2_grpc.HealthStub)
            for name in ("", "liveness", "judgesvc.v1.JudgeService"):
                reply = await health.Check(health_pb2.HealthCheckRequest(service=name))
                assert reply.status == reply.SERVING
            (sidecar,) = (await app.client.list_judges()).sidecars
    assert (sidecar.healthy, sidecar.fault.reason) == (False, FaultReason.HEALTH_UNREACHABLE)


@pytest.mark.parametrize("door", ["grpc", "http"])
async def test_a_second_service_cannot_share_a_port(container, tmp_path, door):
    async with running(config_for(container), tmp_path) as first:
        taken = first.target if door == "grpc" else first.http_url.removeprefix("http://")
        with pytest.raises(InvalidInput, match=f"listen.{door}: cannot listen on {taken}"):
            async with running(config_for(container) | {"listen": {door: taken}}, tmp_path):
                pass
        assert (await ask(first)).outcome.passed


async def test_every_closed_series_starts_at_zero_and_requests_add_none(container, tmp_path):
    def series(metrics):
        return {(sample.name, *sorted(sample.labels.items())) for sample in metrics.samples}

    async with running(config_for(container, {"j": BOOL, "pair": PAIR}), tmp_path) as app:
        before = await app.metrics()
        await ask(app, segment={"lang": "is"}, group="g", id="one")
        await ask(app, '{"abstain": "out_of_scope"}')
        await ask(app, '{"score": 7}')
        await ask(app, "bad", "pair", output_b="good")
        after = await app.metrics()

    for reason in FaultReason:
        assert before("judgesvc_sidecar_faults_total", sidecar="box", reason=reason) == 0
    for reason in AbstainReason:
        assert before("judgesvc_abstentions_total", judge="j", reason=reason) == 0
    assert series(after) == series(before)
    for outcome in ("decided", "abstained", "fault"):
        labels = {"judge": "j", "method": "pointwise-bool", "outcome": outcome}
        assert before("judgesvc_verdicts_total", **labels) == 0
        assert after("judgesvc_verdicts_total", **labels) == 1
    assert after("judgesvc_decisions_total", judge="j", result="pass") == 1
    assert after("judgesvc_decisions_total", judge="pair", result="B") == 1
    assert after("judgesvc_sidecar_faults_total", reason="score_out_of_range") == 1
    assert after("judgesvc_grade_duration_seconds_count") == 4
