import grpc
import pytest

from judgesvc.v1 import verdicts_pb2 as pb
from judgesvc.v1.verdicts_pb2_grpc import VerdictServiceStub
from tests.support.running import running


def listing(app, **fields):
    return app.client.stub(VerdictServiceStub).ListVerdicts(pb.ListVerdictsRequest(**fields))


async def test_graded_verdicts_are_listed_page_by_page(config, store_url, tmp_path):
    async with running(config | {"store": store_url}, tmp_path) as app:
        outputs = {"a": "good", "b": "bad", "c": '{"cause": "refused"}'}
        for request_id, output in [*outputs.items(), ("a", "a repeat")]:
            fields = {"request_id": request_id, "group": "chat", "segment": {"lang": "en"}}
            verdict = await app.client.grade("good", input="q", output=output, **fields)
            assert verdict.recorded

        first = await listing(app, judge="good", group="chat", segment="all", page_size=2)
        last = await listing(app, page_token=first.next_page_token)
        assert [row.request_id for row in (*first.verdicts, *last.verdicts)] == ["c", "b", "a"]
        assert last.next_page_token == ""
        row = last.verdicts[0]
        assert (row.outcome.decision.score, row.source) == (1.0, pb.VERDICT_SOURCE_LIVE)
        assert (row.model, row.eval_ver) == ("fake", verdict.eval_ver)
        assert row.segment_values == {"lang": "en"}

        faults = await listing(app, outcome=pb.OUTCOME_KIND_FAULT)
        assert [row.request_id for row in faults.verdicts] == ["c"]
        moment = first.verdicts[1].graded_at
        since, until = await listing(app, since=moment), await listing(app, until=moment)
        assert [[r.request_id for r in p.verdicts] for p in (since, until)] == [["c", "b"], ["a"]]


async def test_a_bad_listing_request_names_its_field(config, tmp_path):
    async with running(config, tmp_path) as app:
        for fields in (
            {"page_size": 1001},
            {"page_size": -1},
            {"page_token": "page two"},
            {"page_token": "二"},
            {"group": "a\0"},
            {"since": {"seconds": 20}, "until": {"seconds": 10}},
        ):
            with pytest.raises(grpc.RpcError) as raised:
                await listing(app, **fields)
            assert raised.value.code() is grpc.StatusCode.INVALID_ARGUMENT
            assert raised.value.details().startswith(next(iter(fields)))
