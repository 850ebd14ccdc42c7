import asyncio
import subprocess
import sys
from contextlib import aclosing
from itertools import islice, repeat

import pytest
from pydantic import BaseModel

from judgesvc.client import (
    AsyncClient,
    Client,
    Decision,
    InvalidInput,
    NotFound,
    SubmitStatus,
    Unavailable,
    as_dict,
)
from tests.support.grading import Held, config_for, request
from tests.support.ports import dead_address
from tests.support.running import running


@pytest.fixture
async def app(container, tmp_path):
    async with running(config_for(container, max_batch=16), tmp_path) as app:
        yield app


async def blocking(app, use):
    def run():
        with Client(app.target) as client:
            return use(client)

    return await asyncio.to_thread(run)


async def test_the_blocking_client_makes_every_call(app):
    def use(client):
        verdict = client.grade("j", id="7", input="q", output="bad")
        assert verdict.outcome == Decision(passed=False, score=0.0)
        assert as_dict(verdict).items() >= {"id": "7", "pass": False, "score": 0.0}.items()
        assert "kappa" not in as_dict(verdict)["disclosure"]
        with pytest.raises(NotFound):
            client.grade("absent", input="q", output="a")
        assert [type(r) for r in client.grade_batch([request(judge="absent")])] == [NotFound]
        assert client.submit("j", input="q", output="a").result().statuses == {
            "j": SubmitStatus.QUEUED
        }
        assert [judge.name for judge in client.list_judges().judges] == ["j"]
        requests = (request(id=str(n)) for n in range(200))
        return [verdict.id for verdict in client.grade_stream(requests, window=8)]

    assert await blocking(app, use) == [str(n) for n in range(200)]


async def test_a_stream_may_be_left_early_though_its_source_is_endless(app):
    def use(client):
        return list(islice(client.grade_stream(repeat(request())), 3))

    assert len(await blocking(app, use)) == 3
    async with aclosing(app.client.grade_stream(repeat(request()))) as stream:
        assert (await anext(stream)).outcome.passed


async def test_an_error_in_a_streams_source_comes_after_the_results_before_it(app):
    def broken():
        yield request()
        raise KeyError("in the source")

    def use(client):
        stream = client.grade_stream(broken())
        assert next(stream).outcome.passed
        with pytest.raises(KeyError, match="in the source"):
            next(stream)

    await blocking(app, use)
    stream = app.client.grade_stream(broken())
    assert (await anext(stream)).outcome.passed
    with pytest.raises(KeyError, match="in the source"):
        await anext(stream)


async def test_results_keep_their_order_behind_a_slow_one(app, container):
    held = Held(everything=False)

    async def judge(item, body):
        if item["output"] == "last":
            held.release.set()
        return await held(item, body)

    container.judge = judge
    requests = [request(output, id=output) for output in ("hold", "second", "last")]
    assert [v.id async for v in app.client.grade_stream(requests)] == ["hold", "second", "last"]


async def test_one_text_where_a_list_belongs_is_refused_not_split(app):
    with pytest.raises(InvalidInput, match="references"):
        await app.client.grade("j", input="q", output="a", references="Oslo")


async def test_a_message_may_be_an_sdks_object(app):
    class Message(BaseModel):
        role: str = "assistant"
        content: str = "bad"

    verdict = await app.client.grade("j", messages=[{"role": "user", "content": "q"}, Message()])
    assert verdict.outcome.passed is False


async def test_an_async_client_may_be_made_before_its_loop_runs(app):
    async with await asyncio.to_thread(AsyncClient, app.target) as client:
        assert (await client.grade("j", input="q", output="good")).outcome.passed


async def test_lost_submissions_are_logged_once(app, caplog):
    def use(client):
        return [client.submit(judge, input="q", output="a") for judge in ("absent", "j") * 3]

    await blocking(app, use)
    await asyncio.wait(use(app.client))
    lost = [record.message for record in caplog.records if record.name == "judgesvc.client"]
    assert ["no judge has that name" in message for message in lost] == [True, True]


def test_a_url_is_not_taken_for_a_host():
    with pytest.raises(InvalidInput, match="HOST:PORT"):
        Client("http://127.0.0.1:1")


def test_with_the_service_down_grade_raises_and_submit_does_not():
    with dead_address() as address, Client(address) as client:
        receipt = client.submit("j", input="q", output="a")
        with pytest.raises(Unavailable, match=address):
            client.grade("j", input="q", output="a")
    assert isinstance(receipt.exception(), Unavailable)


@pytest.mark.parametrize("module", ["judgesvc.client", "judgesvc.cli.main"])
def test_the_client_and_the_help_load_no_server_code(module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert module in loaded
    assert not loaded & {"numpy", "sqlalchemy", "pydantic", "httpx", "aiohttp", "judgesvc.service"}
