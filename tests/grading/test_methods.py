import asyncio
import json
from hashlib import sha256

import pytest

from judgesvc.client import Abstention, Decision, Fault, as_dict
from judgesvc.core.prompts import TEMPLATES
from tests.support.grading import BOOL, PAIR, RUBRIC, ask, config_for
from tests.support.running import running

FAULT = {"score": 7}
OUT = {"abstain": "out_of_scope"}
PASS, FAIL = {"score": 0.9}, {"score": 0.1}


async def test_a_verdict_carries_its_disclosure_and_no_unmeasured_figure(container, tmp_path):
    container.judge = lambda *_: {"score": 0.93, "confidence": 0.0}
    async with running(config_for(container), tmp_path) as app:
        record = as_dict(await ask(app, id="q1"))
    assert record.items() >= {"id": "q1", "outcome": "decided", "pass": True, "score": 0.93}.items()
    assert record["disclosure"] == {
        "model": "fake",
        "prompt_sha": sha256(b"Is it good?").hexdigest()[:7],
        "validated": False,
        "method": "pointwise-bool",
        "abstain_feature": 0.0,
    }
    assert record["recorded"] is True


async def test_a_score_passes_from_pass_at_up_and_a_rubric_names_its_level(container, tmp_path):
    judges = {"j": BOOL, "rubric": RUBRIC | {"pass_at": 0.75}}
    async with running(config_for(container, judges), tmp_path) as app:
        assert (await ask(app, '{"score": 0.5}')).outcome == Decision(True, 0.5)
        assert (await ask(app, '{"score": 0}')).outcome == Decision(False, 0.0)
        assert (await ask(app, '{"score": 0.75}', "rubric")).outcome == Decision(True, 0.75, 4)
        assert (await ask(app, '{"score": 0.5}', "rubric")).outcome == Decision(False, 0.5, 3)
    assert container.requests[-1]["scale"] == [1, 5]


async def test_an_empty_output_is_an_answer(container, tmp_path):
    async with running(config_for(container), tmp_path) as app:
        assert (await ask(app, "")).outcome == Decision(False, 0.0)
    assert container.items[0]["output"] == ""


async def test_a_judge_without_what_it_requires_abstains_and_calls_no_one(container, tmp_path):
    judges = {
        "faithful": {"method": "pointwise-bool", "template": "faithfulness"},
        "correct": {"method": "reference"},
    }
    async with running(config_for(container, judges), tmp_path) as app:
        assert (await ask(app, judge="faithful")).outcome == Abstention("out_of_scope", "context")
        assert (await ask(app, judge="correct")).outcome == Abstention("out_of_scope", "references")
        assert container.requests == []
        assert (await ask(app, judge="correct", references=["a", "b"])).outcome.passed
    assert container.requests[0]["prompt"] == TEMPLATES["correctness"].prompt
    assert container.items[0]["references"] == ["a", "b"]


@pytest.mark.parametrize("reason", ["out_of_scope", "below_conformal"])
async def test_a_container_may_abstain(container, tmp_path, reason):
    async with running(config_for(container), tmp_path) as app:
        assert (await ask(app, json.dumps({"abstain": reason}))).outcome == Abstention(reason)


async def test_identifiers_never_reach_the_container_and_text_arrives_unchanged(
    container, tmp_path
):
    text = "{x} {{ y }} {% z %} {# ${HOME} \u2028\x00 日本語 🙂"
    async with running(config_for(container, {"j": BOOL | {"prompt": text}}), tmp_path) as app:
        await ask(
            app,
            "> " + text,
            id="SECRET",
            request_id="SECRET",
            group="SECRET",
            segment={"k": "SECRET"},
        )
    assert "SECRET" not in json.dumps(container.requests)
    assert (container.requests[0]["prompt"], container.items[0]["output"]) == (text, "> " + text)


async def test_examples_join_the_prompt_before_its_hash_is_taken(container, tmp_path):
    judge = BOOL | {"examples": [{"output": "Yes.", "label": False, "note": "too short"}]}
    async with running(config_for(container, {"j": judge}), tmp_path) as app:
        verdict = await ask(app)
    prompt = container.requests[0]["prompt"]
    assert prompt.startswith("Is it good?\n")
    assert prompt.endswith('{"output": "Yes.", "label": "fail", "note": "too short"}')
    assert verdict.disclosure.prompt_sha == sha256(prompt.encode()).hexdigest()[:7]


async def test_an_explanation_comes_only_when_asked_for_and_is_bounded(container, tmp_path):
    container.judge = lambda *_: {"score": 1, "explanation": "\ud800" + "why " * 5000}
    judges = {"j": BOOL, "talker": BOOL | {"explain": True}}
    async with running(config_for(container, judges), tmp_path) as app:
        assert (await ask(app)).outcome.explanation is None
        said = (await ask(app, judge="talker")).outcome.explanation
    assert (len(said), said[-6:]) == (4000, " [cut]")


@pytest.mark.parametrize(
    ("given", "swapped", "outcome"),
    [
        ({"winner": "A"}, {"winner": "B"}, Decision(winner="A")),
        ({"winner": "B"}, {"winner": "A"}, Decision(winner="B")),
        ({"winner": "TIE"}, {"winner": "TIE"}, Decision(winner="TIE")),
        ({"winner": "A"}, {"winner": "A"}, Abstention("swap_inconsistent")),
        ({"winner": "TIE"}, {"winner": "A"}, Abstention("swap_inconsistent")),
        ({"winner": "A"}, {"winner": "C"}, Fault("winner_unknown")),
        (OUT, {"winner": "C"}, Fault("winner_unknown")),
        ({"winner": "A"}, OUT, Abstention("out_of_scope")),
    ],
)
async def test_a_pair_is_decided_only_when_both_orderings_agree(
    container, tmp_path, given, swapped, outcome
):
    async with running(config_for(container, {"j": PAIR}), tmp_path) as app:
        verdict = await ask(app, json.dumps(given), output_b=json.dumps(swapped))
    assert verdict.outcome == outcome
    assert len(verdict.orderings) == len(container.items) == 2


async def test_a_pair_is_as_sure_as_its_less_sure_ordering_and_costs_both(container, tmp_path):
    usage = {"input_tokens": 1000, "output_tokens": 10}
    sides = [{"winner": w, "confidence": c, "usage": usage} for w, c in (("A", 0.9), ("B", 0.6))]
    price = {"input_per_million": 2, "output_per_million": 100}
    async with running(config_for(container, {"j": PAIR}, price=price), tmp_path) as app:
        verdict = await ask(app, json.dumps(sides[0]), output_b=json.dumps(sides[1]))
    assert verdict.disclosure.abstain_feature == 0.6
    assert verdict.orderings == (Decision(winner="A"), Decision(winner="A"))
    assert (verdict.usage.input_tokens, verdict.usage.cost) == (2000, pytest.approx(0.006))


def panel_of(size):
    seats = {f"s{n}": BOOL | {"prompt": str(n)} for n in range(size)}
    return seats | {"j": {"method": "panel", "seats": list(seats)}}


@pytest.mark.parametrize(
    ("ballots", "outcome", "feature"),
    [
        ([PASS, PASS, FAIL], Decision(True, 2 / 3), 2 / 3),
        ([FAIL, FAIL, FAIL], Decision(False, 0.0), 1.0),
        ([PASS, PASS, FAULT], Decision(True, 1.0), 2 / 3),
        ([PASS, PASS, FAULT, FAULT, FAULT], Fault("score_out_of_range"), None),
        ([PASS, OUT, FAULT], Fault("score_out_of_range"), None),
        ([PASS, FAIL, OUT], Abstention("out_of_scope"), None),
        ([PASS, PASS, FAIL, FAIL], Abstention("panel_split"), 0.5),
    ],
)
async def test_a_panel_needs_a_majority_of_every_seat(
    container, tmp_path, ballots, outcome, feature
):
    container.judge = lambda _, request: ballots[int(request["prompt"])]
    async with running(config_for(container, panel_of(len(ballots))), tmp_path) as app:
        verdict = await ask(app)
    assert (verdict.outcome, verdict.disclosure.abstain_feature) == (outcome, feature)
    assert verdict.disclosure.method == "panel"
    assert verdict.disclosure.model == "+".join(["fake"] * len(ballots))
    assert [b.judge for b in verdict.ballots] == [f"s{n}" for n in range(len(ballots))]
    assert {b.disclosure.method for b in verdict.ballots} == {"pointwise-bool"}


async def test_panels_and_pairs_complete_with_room_for_one_call(container, tmp_path):
    config = config_for(container, panel_of(3) | {"pair": PAIR}, max_concurrency=1)
    async with running(config, tmp_path) as app:
        calls = [ask(app, judge=judge, output_b="bad") for judge in ("j", "pair") * 5]
        results = [verdict.outcome.result for verdict in await asyncio.gather(*calls)]
    assert (results, container.most_active) == (["pass", "A"] * 5, 1)


def levels(*given):
    return [{"score": (level - 1) / 4} if level else FAULT for level in given]


@pytest.mark.parametrize(
    ("judge", "samples", "outcome", "feature"),
    [
        (BOOL, [PASS, FAIL, PASS], Decision(True, 0.9), 2 / 3),
        (BOOL, [FAIL, FAULT, FAIL], Decision(False, 0.1), 2 / 3),
        (BOOL, [PASS, FAULT, FAIL], Fault("score_out_of_range"), None),
        (RUBRIC, levels(1, 5, 4, 4, 2), Decision(True, 0.75, 4), 2 / 5),
        (RUBRIC, levels(2, None, 2), Decision(False, 0.25, 2), 2 / 3),
        (RUBRIC, levels(2, None, 4), Fault("score_out_of_range"), None),
    ],
)
async def test_samples_settle_only_what_a_lost_one_could_not_change(
    container, tmp_path, judge, samples, outcome, feature
):
    container.judge = lambda item, _: samples[item["sample"]]
    judges = {"j": judge | {"self_consistency_k": len(samples)}}
    async with running(config_for(container, judges), tmp_path) as app:
        verdict = await ask(app)
    assert (verdict.outcome, verdict.disclosure.abstain_feature) == (outcome, feature)


async def test_a_sampled_pair_takes_each_orderings_majority(container, tmp_path):
    def judge(item, _):
        favourite = "A" if item["output"] == "good" else "B"
        return {"winner": "TIE" if item["sample"] == 0 and favourite == "B" else favourite}

    container.judge = judge
    judges = {"j": PAIR | {"self_consistency_k": 3}}
    async with running(config_for(container, judges), tmp_path) as app:
        verdict = await ask(app, output_b="bad")
    assert (verdict.outcome.winner, verdict.disclosure.abstain_feature) == ("A", 2 / 3)
    assert len(container.items) == 6


async def test_an_unpromoted_cascade_escalates_abstentions_and_faults(container, tmp_path):
    container.judge = lambda item, request: (
        json.loads(item["output"]) if request["prompt"] == "small" else FAIL | {"model": "large"}
    )
    judges = {"j": BOOL | {"prompt": "small", "escalate_to": "big"}, "big": BOOL}
    async with running(config_for(container, judges), tmp_path) as app:
        easy, *hard = [await ask(app, json.dumps(said)) for said in (PASS, OUT, FAULT)]
        assert (await app.metrics())("judgesvc_escalations_total", judge="j") == 2
    assert ([stage.judge for stage in easy.path], easy.disclosure.model) == (["j"], "fake")
    for verdict in hard:
        assert [stage.judge for stage in verdict.path] == ["j", "big"]
        assert (verdict.outcome.passed, verdict.disclosure.model) == (False, "large")
