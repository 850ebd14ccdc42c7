"""Join the model's margin and token recall into a verdict."""

import math
import re
from collections.abc import Sequence

import msgspec

from judgesvc_sidecar.protocol import Verdict
from judgesvc_sidecar.words import token_recall, words

VETO = -2.0  # Below this margin the model's "no" is too firm for shared words to outvote.
UNSURE = Verdict(abstain="below_conformal")

_NEGATION = re.compile(
    r"\b(?:not|no|never|neither|nor|cannot|except|(?:anyone|anything|anywhere) but|other than)\b"
    r"|n['’]t\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;.!?]\s|(?<!anyone)(?<!anything)(?<!anywhere)\sbut\s", re.IGNORECASE)


class Weights(msgspec.Struct, frozen=True):
    """A logistic model of the chance that people call the answer right."""

    margin: float
    recall: float
    bias: float


WEIGHTS = Weights(margin=0.402, recall=2.096, bias=0.003)  # From `benchmarks.fit_local_model`.


def verdict(margin: float, question: str, references: Sequence[str], answer: str) -> Verdict:
    """Passes only when the sum passes, the model does not object and no reference is denied."""
    denied, vetoed = _denies(question, references, answer), margin < VETO
    recall = 0.0 if denied and vetoed else token_recall(answer, references)
    score = 1 / (1 + math.exp(-(WEIGHTS.margin * margin + WEIGHTS.recall * recall + WEIGHTS.bias)))
    if score >= 0.5 and (denied or vetoed):
        return UNSURE
    return Verdict(score=score, confidence=max(score, 1 - score))


def _denies(question: str, references: Sequence[str], answer: str) -> bool:
    """Whether a clause holds a reference's word and a negation that is the answer's own."""
    given = " ".join([question, *references])
    if len(_NEGATION.findall(answer)) <= len(_NEGATION.findall(given)):
        return False
    telling = set(words(" ".join(references)))
    return any(
        _NEGATION.search(clause) and not telling.isdisjoint(words(clause))
        for clause in _CLAUSE_END.split(answer)
    )
