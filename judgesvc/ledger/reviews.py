"""Draw accepted labels at random for a second adjudication, until each class has its sample."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, and_, exists, func, or_, select

from judgesvc.ledger import queue, tasks
from judgesvc.ledger.people import Person
from judgesvc.ledger.rubric import Rubric
from judgesvc.ledger.tasks import Task
from judgesvc.ledger.vocabulary import Duty, TaskState
from judgesvc.store.tables.base import texts
from judgesvc.store.tables.ledger import assignments
from judgesvc.store.tables.ledger import tasks as task_table
from judgesvc.store.texts import Holder

_t, _a = task_table.c, assignments.c
_REVIEWED = exists().where(
    _a.task_id == _t.id,
    _a.duty == Duty.REVIEW.value,
    _a.generation == _t.generation,
    or_(_a.expires_at.is_not(None), _a.answer.is_not(None)),
)
_HAS_TEXT = exists().where(
    texts.c.holder == Holder.LEDGER.value, texts.c.key == _t.item_digest, texts.c.body.is_not(None)
)
_DRAWABLE = and_(~_t.appealed, ~_REVIEWED, _HAS_TEXT, queue.MAY_ADJUDICATE)


class _Shortfall(NamedTuple):
    rubric: str
    batch: str
    label_lists: list[str]
    """The values of the `labels` column that contain the class."""
    missing: int


def draw(connection: Connection, person: Person, rubrics: Sequence[Rubric]) -> Task | None:
    """Lock a task for review. The caller holds the chain's lock."""
    for shortfall in _shortfalls(connection, rubrics):
        if drawn := _sample(connection, person, shortfall):
            return tasks.locked(connection, drawn[0])
    return None


def count(connection: Connection, person: Person, rubrics: Sequence[Rubric]) -> int:
    return sum(len(_sample(connection, person, each)) for each in _shortfalls(connection, rubrics))


def _sample(connection: Connection, person: Person, shortfall: _Shortfall) -> Sequence[str]:
    query = (
        select(_t.id)
        .where(_t.rubric == shortfall.rubric, _t.batch == shortfall.batch, _t.closure.is_(None))
        .where(_t.labels.in_(shortfall.label_lists), _t.position > person.after_position, _DRAWABLE)
        .order_by(func.random())
        .limit(shortfall.missing)
    )
    return connection.scalars(query, {"person": person.id}).all()


def _shortfalls(connection: Connection, rubrics: Sequence[Rubric]) -> list[_Shortfall]:
    """A batch is sampled once its blind labelling is over, so that every item has its chance."""
    wanted = {rubric.reference: rubric.gates.reviews_per_class for rubric in rubrics}
    live = and_(_t.closure.is_(None), _t.rubric.in_(wanted))
    groups = (_t.rubric, _t.batch, _t.state, _t.labels)
    unfinished = set()
    label_lists: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for rubric, batch, state, labels in connection.execute(select(*groups).where(live).distinct()):
        if state in tasks.COLLECTING:
            unfinished.add((rubric, batch))
        elif state == TaskState.ACCEPTED:
            for name in msgspec.json.decode(labels):
                label_lists[rubric, batch, name].append(labels)
    wanting = {key: lists for key, lists in label_lists.items() if key[:2] not in unfinished}
    if not wanting:
        return []
    drawn = select(_t.rubric, _t.batch, _t.labels).where(live, _t.labels.is_not(None), _REVIEWED)
    have = Counter(
        (rubric, batch, name)
        for rubric, batch, labels in connection.execute(drawn)
        for name in msgspec.json.decode(labels)
    )
    shortfalls = (
        _Shortfall(rubric, batch, lists, wanted[rubric] - have[rubric, batch, name])
        for (rubric, batch, name), lists in wanting.items()
    )
    return [shortfall for shortfall in shortfalls if shortfall.missing > 0]
