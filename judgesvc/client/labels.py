"""The messages that give a label, or pass on an end user's thumb."""

from typing import Any, Literal

from judgesvc.core.errors import InvalidInput
from judgesvc.core.vocabulary import Winner
from judgesvc.v1 import labels_pb2 as pb
from judgesvc.wire.enums import WINNER

Answer = bool | int | Winner | Literal["A", "B", "TIE"]
"""Whether the output passes, its level on a rubric, or the better of a pair."""
Picked = Literal["random", "other", "by_verdict"]

_SAMPLING = {
    "random": pb.SAMPLING_RANDOM,
    "other": pb.SAMPLING_OTHER,
    "by_verdict": pb.SAMPLING_BY_VERDICT,
}


def label_message(
    judge: str, request_id: str, answer: Answer, note: str, sampling: Picked
) -> pb.AddLabelsRequest:
    if sampling not in _SAMPLING:
        raise InvalidInput(f"sampling is {sampling!r}; give one of {', '.join(_SAMPLING)}")
    entry = pb.LabelEntry(
        request_id=request_id,
        metric=judge,
        note=note,
        sampling=_SAMPLING[sampling],
        **_answer_field(answer),
    )
    return pb.AddLabelsRequest(labels=[entry])


def _answer_field(answer: Answer) -> dict[str, Any]:
    if isinstance(answer, bool):
        return {"pass": answer}
    if isinstance(answer, int) and abs(answer) < 2**31:
        return {"level": answer}
    if answer in tuple(Winner):
        return {"winner": WINNER.to_proto(Winner(str(answer)))}
    raise InvalidInput(f"answer is {answer!r}; give True or False, a level, or A, B or TIE")


def feedback_message(judge: str, request_id: str, satisfied: bool) -> pb.AddFeedbackRequest:
    entry = pb.FeedbackEntry(request_id=request_id, metric=judge, satisfied=satisfied)
    return pb.AddFeedbackRequest(feedback=[entry])
