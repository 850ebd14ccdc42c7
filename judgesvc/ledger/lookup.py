"""Find an item by the name that its file gave it, its request id or its ledger id."""

from typing import Any

from sqlalchemy import Row, or_, select

from judgesvc.core.errors import InvalidInput, NotFound
from judgesvc.ledger import rubrics, tasks
from judgesvc.ledger.journal import Journal
from judgesvc.ledger.tasks import Task
from judgesvc.store.tables.ledger import items
from judgesvc.store.tables.ledger import tasks as task_table


def item_named(journal: Journal, wanted: str, rubric: str = "") -> Row[Any]:
    c = items.c
    query = select(items).where(or_(c.id == wanted, c.name == wanted, c.request_id == wanted))
    if rubric:
        name = rubrics.resolve(rubrics.catalogue(journal), rubric).rubric.name
        query = query.where(c.rubric_name == name)
    found = journal.connection.execute(query.limit(6)).all()
    if not found:
        raise NotFound("there is no such item; see `judgesvc ledger items`")
    if len(found) > 1:
        choices = ", ".join(f"{row.id} in {row.batch}" for row in found[:5])
        raise InvalidInput(f"several items have that name; use a ledger id: {choices}")
    return found[0]


def task_of(journal: Journal, item: str, rubric: str) -> Task:
    """The item's open task under that generation of its rubric, or else under the latest in use."""
    known = rubrics.catalogue(journal)
    row = item_named(journal, item, rubric)
    c = task_table.c
    found = [
        task
        for task in tasks.matching(journal.connection, c.item_id == row.id, c.closure.is_(None))
        if (task.rubric == rubric if "@" in rubric else known[task.rubric].was_active)
    ]
    if not found:
        raise NotFound("that item was withdrawn, or is not labelled under that rubric")
    return max(found, key=lambda task: known[task.rubric].rubric.generation)
