"""Steady traffic in which every request has an answer that is known beforehand."""

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable
from typing import Any

import grpc

from benchmarks.campaign.cluster import Cluster, Replica
from benchmarks.campaign.record import Answer, Call, Record
from judgesvc.v1 import judge_pb2, labels_pb2, verdicts_pb2
from judgesvc.v1.grading_pb2 import Item
from judgesvc.v1.judge_pb2_grpc import JudgeServiceStub
from judgesvc.v1.labels_pb2_grpc import LabelServiceStub
from judgesvc.v1.verdicts_pb2_grpc import VerdictServiceStub

BATCH = 8
PAGE = 500

Question = tuple[judge_pb2.GradeRequest, float]


class Load:
    def __init__(self, cluster: Cluster, record: Record) -> None:
        self._cluster, self._record = cluster, record
        self._numbers = itertools.count()
        self._chance = random.Random(0)
        self._judges = {to: cluster.stub(JudgeServiceStub, to) for to in cluster.channels}
        self._labels = cluster.stub(LabelServiceStub)

    async def run(self, rate: float, stop: asyncio.Event) -> None:
        """Calls leave on schedule, however the earlier ones fare."""
        mix = {
            lambda: self.grade(self.question("echo")): 70,
            lambda: self.grade(self.question("managed")): 15,
            self._grade_batch: 5,
            self._label: 10,
        }
        due = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            while not stop.is_set():
                await asyncio.sleep((due := due + 1 / rate) - time.monotonic())
                [send] = self._chance.choices(list(mix), list(mix.values()))
                calls.create_task(self._keep(send()))

    def question(self, judge: str, takes_s: float = 0.02) -> Question:
        """The `echo` judge's scores are all different, so a verdict gone astray cannot fit."""
        name, score = f"r{next(self._numbers)}", self._chance.random()
        item = Item(id=name, input=str(takes_s), output=repr(score))
        if judge == "managed":
            score = float(score >= 0.5)
            item = Item(id=name, input="?", output=name if score else "no", references=[name])
        return judge_pb2.GradeRequest(judge=judge, item=item, request_id=name), score

    async def grade(
        self, question: Question, to: Replica | None = None, deadline_s: float | None = None
    ) -> Call:
        call, reply = await self._call("Grade", self._judges[to], question[0], deadline_s)
        return call._replace(answers=(_answer(question, reply.verdict),)) if reply else call

    async def submit(self, question: Question, to: Replica) -> str:
        asked = question[0]
        request = judge_pb2.SubmitRequest(
            request_id=asked.request_id, judges=[asked.judge], item=asked.item
        )
        reply = await self._judges[to].Submit(request)
        assert reply.statuses[asked.judge] == judge_pb2.SUBMIT_STATUS_QUEUED
        return asked.request_id

    async def read_back(self) -> None:
        """Everything that the store holds, as a client would list it."""
        rows, wanted = self._cluster.stub(VerdictServiceStub), verdicts_pb2.ListVerdictsRequest()
        wanted.page_size = PAGE
        while True:
            page = await rows.ListVerdicts(wanted)
            self._record.stored_scores += [
                (row.request_id, _score(row.outcome))
                for row in page.verdicts
                if row.judge != "trusted"
            ]
            if not page.next_page_token:
                break
            wanted.page_token = page.next_page_token
        later = labels_pb2.ListLabelsRequest(metric="echo", page_size=PAGE)
        while labels := (await self._labels.ListLabels(later)).labels:
            self._record.stored_labels |= {label.request_id: label.value for label in labels}
            later.after = labels[-1].seq

    async def _keep(self, call: Awaitable[Call]) -> None:
        self._record.calls.append(await call)

    async def _grade_batch(self) -> Call:
        questions = [self.question("echo") for _ in range(BATCH)]
        request = judge_pb2.GradeBatchRequest(requests=[asked for asked, _ in questions])
        call, reply = await self._call("GradeBatch", self._judges[None], request)
        if not reply:
            return call
        pairs = zip(questions, reply.results, strict=True)
        return call._replace(answers=tuple(_answer(asked, got.verdict) for asked, got in pairs))

    async def _label(self) -> Call:
        """Grade an item and label it, which also keeps the leader validating."""
        asked, score = question = self.question("echo")
        await self._keep(self.grade(question))
        entry = {"request_id": asked.request_id, "metric": "echo", "pass": score >= 0.5}
        request = labels_pb2.AddLabelsRequest(labels=[entry | {"sampling": "SAMPLING_RANDOM"}])
        call, reply = await self._call("AddLabels", self._labels, request)
        if reply is not None:
            self._record.labels[asked.request_id] = "pass" if entry["pass"] else "fail"
        return call

    async def _call(
        self, rpc: str, stub: Any, request: Any, deadline_s: float | None = None
    ) -> tuple[Call, Any]:
        began, reply, status, detail = time.monotonic(), None, "OK", ""
        try:
            reply = await getattr(stub, rpc)(request, timeout=deadline_s or self._record.deadline_s)
        except grpc.RpcError as error:
            status, detail = error.code().name, error.debug_error_string()
        return Call(rpc, began, time.monotonic(), status, detail=detail), reply


def _answer(question: Question, verdict: Any) -> Answer:
    asked, expected = question
    return Answer(asked.request_id, expected, verdict.id, _score(verdict), verdict.recorded)


def _score(outcome: Any) -> float | None:
    return outcome.decision.score if outcome.HasField("decision") else None
