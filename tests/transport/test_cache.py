import asyncio

from aiohttp import web

from judgesvc.client import Item, Request
from tests.support.grading import BOOL, PAIR, Held, ask, config_for
from tests.support.running import running, until


async def test_a_repeat_says_that_it_is_cached_and_costs_nothing(container, tmp_path):
    container.judge = lambda *_: {"score": 1, "usage": {"input_tokens": 9, "output_tokens": 1}}
    async with running(config_for(container, cache=True), tmp_path) as app:
        first, second = await ask(app, id="a"), await ask(app, id="b")
        fresh = Request("j", Item(input="q", output="good"), skip_cache=True)
        (third,) = await app.client.grade_batch([fresh])
    assert (first.cached, first.usage.input_tokens) == (False, 9)
    assert (second.cached, second.usage, second.id) == (True, None, "b")
    assert (third.cached, len(container.requests)) == (False, 2)


async def test_nothing_is_cached_unless_configured(container, tmp_path):
    async with running(config_for(container), tmp_path) as app:
        assert [(await ask(app)).cached for _ in range(2)] == [False, False]


async def test_the_key_holds_sample_ordering_prompt_and_every_field(container, tmp_path):
    judges = {"j": BOOL, "other": BOOL | {"prompt": "?"}, "k": BOOL | {"self_consistency_k": 3}}
    async with running(config_for(container, judges | {"pair": PAIR}, cache=True), tmp_path) as app:
        for cached in (False, True):
            verdicts = [await ask(app, judge=judge) for judge in judges]
            verdicts += [await ask(app, judge="pair", output_b="bad"), await ask(app, "good too")]
            verdicts += [await ask(app, **{field: ["x"]}) for field in ("references", "context")]
            assert {verdict.cached for verdict in verdicts} == {cached}
            assert len(container.items) == 1 + 1 + 3 + 2 + 1 + 2


async def test_a_fault_is_never_cached(container, tmp_path):
    container.respond = lambda *_: web.Response(status=500)
    async with running(config_for(container, cache=True), tmp_path) as app:
        assert (await ask(app)).outcome.kind == "fault"
        container.respond = None
        assert (await ask(app)).outcome.passed


async def test_identical_calls_in_flight_merge_and_survive_the_first_caller(container, tmp_path):
    held = container.judge = Held()
    async with running(config_for(container, cache=True), tmp_path) as app:

        async def in_flight(count):
            return (await app.metrics())("judgesvc_in_flight") == count

        first = asyncio.ensure_future(ask(app))
        await until(lambda: held.holding)
        others = asyncio.gather(*(ask(app) for _ in range(5)))
        await until(lambda: in_flight(6))
        first.cancel()
        await until(lambda: in_flight(5))
        held.release.set()
        assert [(v.outcome.passed, v.cached) for v in await others] == [(True, True)] * 5
    assert len(container.requests) == 1


async def test_a_new_version_in_a_reply_empties_the_cache(container, tmp_path):
    async with running(config_for(container, cache=True, probe_interval_s=3600), tmp_path) as app:
        before = await ask(app)
        container.version = "2"
        await ask(app, "another")
        after = await ask(app)
        assert (await app.metrics())("judgesvc_sidecar_version_changes_total") == 1
    assert (after.cached, after.eval_ver == before.eval_ver) == (False, False)


async def test_a_new_version_is_found_even_when_only_cached_items_are_asked(container, tmp_path):
    for container.health_tells_version in (True, False):
        async with running(
            config_for(container, cache=True, probe_interval_s=0.05), tmp_path
        ) as app:
            await ask(app)
            container.model += "+"

            async def new_model():
                return (await ask(app)).disclosure.model == container.model

            await until(new_model)


async def test_the_least_recently_used_answer_goes_first(container, tmp_path):
    async with running(config_for(container, cache={"max_entries": 2}), tmp_path) as app:
        cached = [(await ask(app, output)).cached for output in "abacab"]
    assert cached == [False, False, True, False, True, False]
