"""Short forms for tests of the grading path."""

import asyncio

from judgesvc.client import Item, Request

BOOL = {"method": "pointwise-bool", "prompt": "Is it good?"}
PAIR = {"method": "pairwise", "prompt": "Which is better?"}
RUBRIC = {"method": "pointwise-rubric", "prompt": "How good?", "scale": [1, 5]}


def config_for(container, judges=None, **sidecar):
    """One sidecar, `box`, which tries once unless told otherwise, and by default one judge, `j`."""
    return {
        "sidecars": {"box": {"url": container.url, "attempts": 1, **sidecar}},
        "judges": judges or {"j": BOOL},
    }


def ask(app, output="good", judge="j", **fields):
    return app.client.grade(judge, input="q", output=output, **fields)


def request(output="good", judge="j", **fields):
    return Request(judge, Item(input="q", output=output, **fields))


class Held:
    """A container's judge that keeps every item, or those saying `hold`, until released."""

    def __init__(self, everything=True):
        self._everything = everything
        self.release, self.holding = asyncio.Event(), 0

    async def __call__(self, item, _):
        if self._everything or "hold" in item["output"]:
            self.holding += 1
            try:
                await self.release.wait()
            finally:
                self.holding -= 1
        return {"score": 1.0}
