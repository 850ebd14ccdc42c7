"""Measure one library, in its own environment: `python -m benchmarks.overhead.peer NAME ...`.

Each gets what its documentation offers for speed: its async entry point, one shared client, and
room for every call at once. Each also gets uvloop, as judgesvc does.
"""

import json
import sys
import time

import psutil
import uvloop

from benchmarks.overhead.load import Grade, Row, measure


def openai_client(url: str, http: str):
    """`aiohttp` is the transport that OpenAI's SDK advises for many calls at once."""
    from openai import AsyncOpenAI, DefaultAioHttpClient

    transport = DefaultAioHttpClient() if http == "aiohttp" else None
    return AsyncOpenAI(base_url=url, api_key="unused", http_client=transport)


def autoevals(url: str, http: str, at_once: int) -> Grade:
    from autoevals import Factuality, init

    init(openai_client(url, http), is_async=True)
    factuality = Factuality(model="stand-in")

    async def grade(row: Row) -> bool | None:
        result = await factuality.eval_async(row.answer, row.reference, input=row.question)
        return {1: True, 0: False}.get(result.score)

    return grade


def openevals(url: str, http: str, at_once: int) -> Grade:
    from openevals.llm import create_async_llm_as_judge
    from openevals.prompts import CORRECTNESS_PROMPT

    # The SDK's own client, since LangChain's chat model adds a layer.
    judge = create_async_llm_as_judge(
        prompt=CORRECTNESS_PROMPT, model="stand-in", judge=openai_client(url, http)
    )

    async def grade(row: Row) -> bool | None:
        result = await judge(
            inputs=row.question, outputs=row.answer, reference_outputs=row.reference
        )
        return result["score"]

    return grade


def inspect_ai(url: str, http: str, at_once: int) -> Grade:
    from inspect_ai.model import GenerateConfig, ModelName, ModelOutput, get_model
    from inspect_ai.scorer import CORRECT, INCORRECT, Target, model_graded_qa
    from inspect_ai.solver import TaskState

    config = GenerateConfig(max_connections=at_once)
    model = get_model("openai-api/local/stand-in", base_url=url, api_key="unused", config=config)
    # The scorer alone: a whole `eval` would also pay for its log.
    scorer, name = model_graded_qa(model=model), ModelName(model)

    async def grade(row: Row) -> bool | None:
        output = ModelOutput.from_content("stand-in", row.answer)
        state = TaskState(name, 1, 1, row.question, [], output=output)
        score = await scorer(state, Target(row.reference))
        return {CORRECT: True, INCORRECT: False}.get(score.value)

    return grade


async def main(library: str, http: str, url: str, at_once: str, seconds: str) -> None:
    build = {"autoevals": autoevals, "openevals": openevals, "inspect-ai": inspect_ai}[library]
    grade = build(f"{url}/v1", http, int(at_once))
    figures = await measure(grade, int(at_once), float(seconds), time.process_time)
    print(json.dumps(figures._asdict() | {"mb": psutil.Process().memory_info().rss / 1e6}))


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
