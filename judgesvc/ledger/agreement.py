"""How well independent labels agree, whether they were made in the ledger or elsewhere."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from msgspec import Struct

from judgesvc.ledger.vocabulary import LabelType
from judgesvc.stats.reliability import Level, multilabel_reliability, reliability, weighted_kappa

Votes = Mapping[str, tuple[str, ...]]
"""One item's labels, by annotator."""


class ClassFigures(Struct, frozen=True):
    """A class was given `n` times. Only a multilabel rubric's classes have their own `alpha`."""

    label: str
    n: int
    agreement: Fraction | None
    alpha: Fraction | None = None


class Figures(Struct, frozen=True):
    """Over the `items` that have two labels or more. `None` is undefined."""

    items: int
    alpha: Fraction | None
    weighted_kappa: Fraction | None
    classes: tuple[ClassFigures, ...]


def figures(rows: Sequence[Votes], classes: Sequence[str], label_type: LabelType) -> Figures:
    if label_type is LabelType.MULTILABEL:
        multi = multilabel_reliability([list(row.values()) for row in rows], classes)
        used = {c.label: ClassFigures(c.label, c.n, c.agreement, c.alpha) for c in multi.labels}
        by_class = tuple(used.get(name, ClassFigures(name, 0, None)) for name in classes)
        return Figures(multi.items, multi.alpha, None, by_class)
    single = [{who: labels[0] for who, labels in row.items()} for row in rows]
    ordinal = label_type is LabelType.ORDINAL
    level = Level.ORDINAL if ordinal else Level.NOMINAL
    found = reliability([list(row.values()) for row in single], classes, level)
    return Figures(
        found.items,
        found.alpha,
        weighted_kappa(single, classes) if ordinal else None,
        tuple(ClassFigures(c.label, c.n, c.agreement) for c in found.classes),
    )


def as_float(figure: Fraction | None) -> float | None:
    return None if figure is None else float(figure)
