"""A model that takes 50 ms, as a chat API and as a batching container. Prints its URL."""

import asyncio
import gc
import json

import uvloop
from aiohttp import web

from benchmarks.overhead.load import HELD, MODEL_S, SLOW, TAIL_S, WRONG

REASON = "The answer was compared with the reference, fact by fact, and no other source was used."


class StandIn:
    def __init__(self) -> None:
        self._held, self._let_go = 0, asyncio.Event()

    async def chat(self, request: web.Request) -> web.Response:
        body = await request.text()
        if HELD in body and not self._let_go.is_set():
            self._held += 1
            await self._let_go.wait()
        await asyncio.sleep(TAIL_S if SLOW in body else MODEL_S)
        message = {"role": "assistant", "content": None, **_said(body, WRONG not in body)}
        return web.json_response(
            {
                "id": "chatcmpl-1",
                "object": "chat.completion",
                "created": 1,
                "model": "stand-in",
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 300, "completion_tokens": 30, "total_tokens": 330},
            }
        )

    async def judge(self, request: web.Request) -> web.Response:
        items = (await request.json())["items"]
        await asyncio.sleep(MODEL_S)
        verdicts = [{"id": i["id"], "score": float(WRONG not in i["output"])} for i in items]
        return web.json_response({"model": "stand-in", "version": "1", "verdicts": verdicts})

    async def health(self, _: web.Request) -> web.Response:
        return web.json_response({"model": "stand-in", "version": "1", "max_batch": 32})

    async def hold(self, _: web.Request) -> web.Response:
        """Hold marked calls from now on, and tell how many have come."""
        self._let_go.clear()
        return web.json_response(self._held)

    async def let_go(self, _: web.Request) -> web.Response:
        self._let_go.set()
        self._held = 0
        return web.Response()


def _said(body: str, right: bool) -> dict[str, object]:
    """The verdict, in the form that the asker wants."""
    if "select_choice" in body:  # autoevals
        arguments = json.dumps({"reasons": REASON, "choice": "C" if right else "D"})
        function = {"name": "select_choice", "arguments": arguments}
        return {"tool_calls": [{"id": "call-1", "type": "function", "function": function}]}
    if "GRADE:" in body:  # Inspect AI
        return {"content": f"{REASON}\n\nGRADE: {'C' if right else 'I'}"}
    if '"judgement"' in body:  # judgesvc
        return {"content": json.dumps({"reasoning": REASON, "verdict": ("fail", "pass")[right]})}
    return {"content": json.dumps({"reasoning": REASON, "score": right})}


async def serve() -> None:
    stand_in, app = StandIn(), web.Application()
    app.router.add_post("/v1/chat/completions", stand_in.chat)
    app.router.add_post("/v1/judge", stand_in.judge)
    app.router.add_get("/healthz", stand_in.health)
    app.router.add_post("/hold", stand_in.hold)
    app.router.add_delete("/hold", stand_in.let_go)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    gc.set_threshold(50_000)
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve())
