"""The least that a Python gRPC service can do: sleep 50 ms, and answer. Prints its address."""

import asyncio

import grpc
import uvloop

from benchmarks.overhead.load import MODEL_S, WRONG
from judgesvc.v1 import judge_pb2, judge_pb2_grpc

PASS, FAIL = (
    judge_pb2.GradeResponse(verdict={"decision": {"pass": passed}, "recorded": True})
    for passed in (True, False)
)


class Bare(judge_pb2_grpc.JudgeServiceServicer):
    async def Grade(self, request, context):
        await asyncio.sleep(MODEL_S)
        return FAIL if WRONG in request.item.output else PASS


async def serve() -> None:
    server = grpc.aio.server()
    judge_pb2_grpc.add_JudgeServiceServicer_to_server(Bare(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve())
