"""A retained row on its way to a dataset."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from judgesvc.core.conversation import Target
from judgesvc.core.item import Item
from judgesvc.core.verdict import Disclosure


class Candidate(Struct, frozen=True, kw_only=True):
    """A retained row that still has its text."""

    request_id: str
    judge: str
    metric: str
    item: Item
    score: float | None
    disclosure: Disclosure
    graded_at: float
    redactor: str | None


def question_only(item: Item, target: Target) -> Item:
    """What the application was given, without the answer that the judge graded."""
    roles = [message.get("role") for message in item.messages]
    end = len(roles) if item.output is not None else max(_last(roles, "assistant"), 0)
    if target is Target.CONVERSATION:
        # Its tool calls were graded too, so it starts again from the user's last words.
        end = _last(roles[:end], "user") + 1 or end
    return replace(item, messages=item.messages[:end], output=None, output_b=None)


def _last(roles: Sequence[object], role: str) -> int:
    return max((index for index, other in enumerate(roles) if other == role), default=-1)
