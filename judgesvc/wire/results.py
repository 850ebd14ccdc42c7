"""The entries of a batch or stream: each a verdict, or the error that refused it."""

from judgesvc.core.errors import JudgesvcError
from judgesvc.core.verdict import Verdict
from judgesvc.v1 import judge_pb2
from judgesvc.wire.errors import from_status, to_status
from judgesvc.wire.verdicts import fill_verdict, verdict_from_proto

Result = Verdict | JudgesvcError


def fill_result(message: judge_pb2.GradeResult, index: int, result: Result) -> None:
    message.index = index
    if isinstance(result, Verdict):
        fill_verdict(message.verdict, result)
    else:
        code, message.error.message = to_status(result)
        message.error.code = code.value[0]


def result_from_proto(message: judge_pb2.GradeResult) -> Result:
    if message.HasField("error"):
        return from_status(message.error.code, message.error.message)
    return verdict_from_proto(message.verdict)
