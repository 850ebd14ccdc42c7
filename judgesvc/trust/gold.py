"""From labels to a gold set: who is admitted, and what each row's answer is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct

from judgesvc.core.item import segment_key
from judgesvc.stats.pass_rate import Sampling
from judgesvc.trust.subject import Scheme
from judgesvc.trust.vocabulary import Excluded, GoldSource, LabelOrigin, LabelRole, Skipped

UNRESOLVED = "unresolved"
"""The value of a canonical label that takes an earlier one back, and leaves the row disputed."""
_RANK = {role: rank for rank, role in enumerate(LabelRole)}


class Label(Struct, frozen=True, kw_only=True, gc=False):
    """One answer for one request and metric. `value` is as `Scheme.read` gives it."""

    request_id: str
    metric: str
    author: str
    value: str
    origin: LabelOrigin
    role: LabelRole = LabelRole.INDEPENDENT
    source: GoldSource = GoldSource.OUTCOMES
    sampling: Sampling = Sampling.OTHER
    by_person: bool = True
    demo: bool = False
    synthetic: bool = False
    group: str = ""
    segment_values: Mapping[str, str] | None = None
    """Without them, the row is placed by its verdict."""
    evidence: str = ""
    """The ledger receipt that it came with."""
    revoked: bool = False
    seq: int = 0
    """Rises in the order of commits. Set by the store, as is `created_at`."""
    created_at: float = 0.0

    @property
    def voice(self) -> tuple[str, str, str, GoldSource]:
        """Of the labels that share a voice, the last supersedes the others."""
        return self.request_id, self.metric, self.author, self.source


class Placement(Struct, frozen=True, gc=False):
    """What a request's verdict says of it."""

    group: str
    segment_values: Mapping[str, str]
    synthetic: bool


class GoldRow(Struct, frozen=True, kw_only=True, gc=False):
    """One labelled request. It has no `answer` while people dispute it."""

    request_id: str
    group: str
    segment: str
    segment_values: Mapping[str, str]
    answer: str | None
    """`pass`, `fail`, `A`, `B` or `TIE`."""
    value: str
    """The label behind the answer: the same, or a level."""
    votes: Mapping[str, str]
    """Each annotator's independent answer."""
    origin: LabelOrigin
    sampling: Sampling
    evidence: tuple[str, ...]
    seq: int
    """That of its newest label."""


class Tally(Struct, frozen=True, kw_only=True):
    """What became of a metric's labels, over all segments."""

    labels: int
    admitted: int
    excluded: Mapping[str, int]
    skipped: Mapping[str, int]
    revoked: int = 0
    feedback_ignored: int = 0


class GoldSet(Struct, frozen=True):
    rows: Sequence[GoldRow]
    tally: Tally

    def by_segment(self) -> dict[str, list[GoldRow]]:
        segments = defaultdict(list)
        for row in self.rows:
            segments[row.segment].append(row)
        return dict(sorted(segments.items()))


def assemble(
    labels: Sequence[Label],
    scheme: Scheme,
    segment_by: Sequence[str] = (),
    placements: Mapping[str, Placement] | None = None,
    admit_feedback: bool = False,
) -> GoldSet:
    """Build the gold set of one metric from its labels, oldest first. Each is counted once."""
    placements = placements or {}
    last = {label.voice: place for place, label in enumerate(labels) if label.value}
    left_out: Counter[str] = Counter()
    admitted = defaultdict(list)
    for place, label in enumerate(labels):
        reason = _skip(label, scheme) or _exclusion(
            label, placements.get(label.request_id), last[label.voice] != place
        )
        if reason:
            left_out[reason] += 1
        elif label.revoked:
            left_out["revoked"] += 1
        elif label.source is GoldSource.FEEDBACK and not admit_feedback:
            left_out["feedback"] += 1
        else:
            admitted[label.request_id].append(label)

    rows = []
    for request_id, theirs in sorted(admitted.items()):
        if row := _settle(theirs, scheme, segment_by, placements.get(request_id)):
            rows.append(row)
        else:
            left_out[Skipped.UNKEYABLE] += len(theirs)
    tally = Tally(
        labels=len(labels),
        admitted=len(labels) - left_out.total(),
        excluded={reason.value: left_out[reason] for reason in Excluded},
        skipped={reason.value: left_out[reason] for reason in Skipped},
        revoked=left_out["revoked"],
        feedback_ignored=left_out["feedback"],
    )
    return GoldSet(rows, tally)


def _skip(label: Label, scheme: Scheme) -> Skipped | None:
    if not label.metric:
        return Skipped.NO_METRIC
    if scheme.answer(label.value) is None and label.value != UNRESOLVED:
        return Skipped.NO_PASS_VERDICT
    if label.source is GoldSource.OUTCOMES and not label.by_person:
        return Skipped.PSEUDO_ACTOR_OUTCOME
    return None


def _exclusion(label: Label, placement: Placement | None, superseded: bool) -> Excluded | None:
    synthetic = label.synthetic or (placement is not None and placement.synthetic)
    if label.demo:
        return Excluded.BOTH if synthetic else Excluded.DEMO
    if synthetic:
        return Excluded.SYNTHETIC
    if not label.author or not label.request_id:
        return Excluded.UNATTRIBUTED
    return Excluded.SUPERSEDED if superseded else None


def _settle(
    labels: Sequence[Label], scheme: Scheme, segment_by: Sequence[str], placement: Placement | None
) -> GoldRow | None:
    """The row of one request's admitted labels, or None if its segment cannot be named."""
    placed = next((label for label in reversed(labels) if label.segment_values is not None), None)
    source = placed or placement
    group, values = (source.group, source.segment_values or {}) if source else ("", {})
    segment = segment_key(segment_by, values)
    if segment is None:
        return None

    outcomes = [label for label in labels if label.source is GoldSource.OUTCOMES]
    heard = outcomes or labels  # An end user's thumb counts only where no labeler spoke.
    top = max(reversed(heard), key=lambda label: _RANK[label.role])
    settled = top.role in (LabelRole.FINAL, LabelRole.CANONICAL) or (
        len({scheme.answer(label.value) for label in heard if label.role is top.role}) == 1
    )
    return GoldRow(
        request_id=top.request_id,
        group=group,
        segment=segment,
        segment_values=values,
        answer=scheme.answer(top.value) if settled else None,
        value=top.value if settled else "",
        votes={
            label.author: answer
            for label in outcomes
            if label.role is LabelRole.INDEPENDENT and (answer := scheme.answer(label.value))
        },
        origin=top.origin,
        sampling=top.sampling,
        evidence=tuple({label.evidence for label in labels if label.evidence}),
        seq=max(label.seq for label in labels),
    )


def revision(rows: Iterable[GoldRow]) -> str:
    """A digest of the admitted rows, which `assemble` gives in the order of their ids."""
    digest = sha256()
    for row in rows:
        digest.update(msgspec.json.encode((row.request_id, row.value, sorted(row.votes.items()))))
    return digest.hexdigest()[:16]


def likely_adjudicator(rows: Sequence[GoldRow]) -> str | None:
    """Someone who mostly labelled rows on which the others differ, and few of the rest."""
    disputes: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    for row in rows:
        answers = Counter(row.votes.values())
        for name, answer in row.votes.items():
            seen[name] += 1
            disputes[name] += len(answers) - (answers[answer] == 1) > 1
    shared = sum(len(row.votes) > 1 for row in rows)
    fits = [name for name, n in seen.items() if 10 <= n < min(2 * disputes[name], 0.8 * shared)]
    return max(fits, key=lambda name: disputes[name] / seen[name], default=None)
