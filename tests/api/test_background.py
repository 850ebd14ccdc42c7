import pytest

from judgesvc.client import InvalidInput, NotFound, SubmitStatus
from judgesvc.v1 import verdicts_pb2, verdicts_pb2_grpc
from tests.support.container import FakeContainer
from tests.support.grading import BOOL, PAIR, Held, ask, config_for
from tests.support.running import running, until


async def rows(app):
    stub = app.client.stub(verdicts_pb2_grpc.VerdictServiceStub)
    reply = await stub.ListVerdicts(verdicts_pb2.ListVerdictsRequest())
    return sorted((row.judge, row.request_id) for row in reply.verdicts)


async def until_rows(app, count):
    async def enough():
        return len(await rows(app)) >= count

    await until(enough)
    return await rows(app)


def submit(app, judges, **fields):
    return app.client.submit(judges, **{"input": "q", "output": "good"} | fields)


async def test_submit_answers_before_the_judges_and_a_repeat_adds_no_row(container, tmp_path):
    container.judge = held = Held()
    config = config_for(container, {"a": BOOL, "b": BOOL})
    async with running(config, tmp_path) as app:
        for _ in range(2):
            receipt = await submit(app, ["a", "b"], request_id="r1")
            assert receipt.statuses == {"a": SubmitStatus.QUEUED, "b": SubmitStatus.QUEUED}
        assert await rows(app) == []
        held.release.set()
    async with running(config, tmp_path) as app:
        assert await rows(app) == [("a", "r1"), ("b", "r1")]


async def test_if_one_judge_refuses_a_submission_none_is_queued(container, tmp_path):
    async with running(config_for(container, {"j": BOOL, "pair": PAIR}), tmp_path) as app:
        for judges, error in ((["j", "pair"], InvalidInput), (["j", "x"], NotFound)):
            with pytest.raises(error):
                await submit(app, judges)
        with pytest.raises(InvalidInput, match="judges is empty"):
            await submit(app, [])
    assert container.requests == []


async def test_a_full_queue_says_so_and_live_calls_still_pass(container, tmp_path):
    container.judge = held = Held(everything=False)
    config = config_for(container, max_concurrency=4) | {"limits": {"submit_queue": 5}}
    async with running(config, tmp_path) as app:
        statuses = [(await submit(app, "j", output="hold")).statuses["j"] for _ in range(7)]
        assert statuses == [SubmitStatus.QUEUED] * 5 + [SubmitStatus.QUEUE_FULL] * 2
        assert (await ask(app)).outcome.passed
        held.release.set()


async def test_sampling_keeps_or_skips_a_whole_group(container, tmp_path):
    async with running(config_for(container, {"j": BOOL | {"sample_rate": 0.5}}), tmp_path) as app:
        groups = [
            {(await submit(app, "j", group=f"g{n}")).statuses["j"] for _ in range(3)}
            for n in range(20)
        ]
    assert {frozenset(statuses) for statuses in groups} == {
        frozenset([SubmitStatus.QUEUED]),
        frozenset([SubmitStatus.NOT_SAMPLED]),
    }


async def test_a_stuck_shadow_holds_up_no_reply_and_its_backlog_is_bounded(container, tmp_path):
    async with FakeContainer(held := Held()) as stuck:
        config = {
            "sidecars": {"box": {"url": container.url}, "stuck": {"url": stuck.url}},
            "judges": {
                "j": BOOL | {"sidecar": "box", "shadow": {"judge": "new", "rate": 1}},
                "new": BOOL | {"sidecar": "stuck"},
            },
            "limits": {"shadow_queue": 2},
        }
        async with running(config, tmp_path) as app:
            for n in range(5):
                assert (await ask(app, request_id=f"r{n}")).outcome.passed
            metrics = await app.metrics()
            assert metrics("judgesvc_background_items_total", status="queue_full") == 3
            held.release.set()
            shadowed = [row for row in await until_rows(app, 7) if row[0] == "new"]
    assert shadowed == [("new", "r0"), ("new", "r1")]
