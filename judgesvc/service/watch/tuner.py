"""One run of `tune`: gather the rows, try candidates on one part, measure one on the other."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from judgesvc.core.errors import Conflict, InvalidInput, nearest_hint
from judgesvc.core.item import Item
from judgesvc.core.judge import Judge
from judgesvc.core.methods import check_item
from judgesvc.core.verdict import Fault, Usage, total_usage
from judgesvc.core.vocabulary import Method
from judgesvc.service.runtime import Runtime
from judgesvc.service.trust.grading import Examiner, Progress
from judgesvc.service.trust.standing import Standings
from judgesvc.service.watch import candidates
from judgesvc.store import texts
from judgesvc.trust import drift_store, evidence, labels, reuse, tuning
from judgesvc.trust.gold import GoldRow
from judgesvc.trust.ladder import MIN_N
from judgesvc.trust.subject import Scheme, metric_of
from judgesvc.trust.tuning import MIN_TUNING_ROWS, Judgements
from judgesvc.trust.tuning_examples import Mistake, draft_request, most_instructive
from judgesvc.trust.tuning_report import MAX_EXAMPLES, Agreement, Change, Trial, TuneOutcome, Tuning
from judgesvc_sidecar.backends import CompletionError, complete
from judgesvc_sidecar.settings import ChatSettings, SettingsError

MISTAKES_FOR_A_DRAFT = 12
MAX_DRAFT_CHARS = 8000
MAX_ROWS_PER_TRIAL = 400
LOOKS_WORTH_A_WARNING = 3
_DEAF_TO_PROMPTS = ("local", "lexical")


class Candidate(NamedTuple):
    name: str
    change: Change
    said: Judgements

    @property
    def rewords(self) -> bool:
        return bool(self.change.prompt or self.change.examples)


class Tuner:
    def __init__(
        self, runtime: Runtime, standings: Standings, judge: Judge, progress: Progress | None
    ) -> None:
        if judge.method is Method.PANEL:
            raise InvalidInput(f"{judge.name} is a panel, with no prompt or pass_at; tune a seat")
        self._runtime, self._standings, self._progress = runtime, standings, progress
        self._judge, self._config = judge, runtime.config
        self._settings = runtime.config.judges[judge.name]
        self._answers = Scheme.of(judge).answers
        self._items: dict[str, Item] = {}
        self._may_move_pass_at = judge.method is not Method.PAIRWISE
        self._usage: list[Usage | None] = []
        self._warnings: list[str] = []

    async def run(self, examples: int, drafter: str) -> Tuning:
        if not 0 <= examples <= MAX_EXAMPLES:
            raise InvalidInput(f"examples is {examples}; it must be from 0 to {MAX_EXAMPLES}")
        writer = self._chat_model(drafter) if drafter else None
        choosing, held, said = await self._gather()
        tried, compared = await self._try_candidates(choosing, held, said, examples, writer)
        scores = [tuning.agreement(compared, each.said, self._answers) for each in tried]
        best = tried[tuning.best_of(scores)]
        # Before the holdout is read, so that nothing can be printed that is not on record.
        await self._runtime.store.write(self._record_shaping, tried[1:], choosing)
        trials = tuple(
            Trial(name=each.name, kappa=score.kappa, decided=score.decided, chosen=each is best)
            for each, score in zip(tried, scores, strict=True)
        )
        return await self._measure(best, held, said, trials, len(choosing))

    def _chat_model(self, name: str) -> ChatSettings:
        chat = {
            key: sidecar.backend
            for key, sidecar in self._config.sidecars.items()
            if isinstance(sidecar.backend, ChatSettings)
        }
        if name not in chat:
            hint = nearest_hint(name, chat)
            raise InvalidInput(f"drafter: name a sidecar with backend openai or anthropic; {hint}")
        return chat[name]

    async def _gather(self) -> tuple[list[GoldRow], list[GoldRow], Judgements]:
        """The two parts, and what the judge as it is says of them."""
        judge, store = self._judge, self._runtime.store
        found = await store.read(evidence.stored, judge, self._settings.binary_satisfaction)
        rows = [row for row in found.gold.rows if row.answer]
        kept = await store.read(texts.items_for, (row.request_id for row in rows))
        self._items = await asyncio.to_thread(_gradable, judge, kept)
        examiner = Examiner(self._runtime, self._standings, self._progress)
        if self._items and not self._standings.has_heard(judge):
            # One call tells the version for certain, and so which verdicts can be used again.
            await examiner.grade(judge, dict([next(iter(self._items.items()))]))
        said = await store.read(self._already_said, found)
        rows = [row for row in rows if row.request_id in said or row.request_id in self._items]

        shaped = await store.read(reuse.shaping, judge)
        shown = [example.model_dump() for example in self._settings.examples]
        shaped |= await asyncio.to_thread(reuse.shown_as_examples, judge, shown, self._items)
        choosing, held = await asyncio.to_thread(tuning.split, rows, shaped)
        _require_enough(choosing, held)
        due = {name: item for name, item in self._items.items() if name not in said}
        fresh = await examiner.grade(judge, due)
        await examiner.keep()
        self._usage += [each.usage for each in fresh.values()]
        said = {**said, **fresh}
        if len(tuning.decisions(choosing, said)) < MIN_TUNING_ROWS:
            faulted = sum(isinstance(each.outcome, Fault) for each in said.values())
            raise Conflict(
                f"{judge.name} decided too few rows to tune on: of {len(rows):,}, {faulted:,}"
                " faulted and the rest mostly abstained. Run `judgesvc validate` to see why"
            )
        if self._may_move_pass_at and any(row.value != row.answer for row in rows):
            self._may_move_pass_at = False
            self._warnings.append(
                "pass_at was left alone: these labels are levels, so it also says which of"
                " people's answers pass."
            )
        return choosing, held, said

    def _already_said(self, connection: Connection, found: evidence.Stored) -> Judgements:
        judge, version = self._judge, self._standings.version(self._judge)
        streams = drift_store.find(connection, judge=judge.name)
        # What it said before it drifted is not what it says now.
        drifted_at = max(
            (each.breached_at or each.graded_after for each in streams if each.version == version),
            default=0.0,
        )
        return {
            name: each.judgement
            for name, each in evidence.gradings_of(
                connection, judge, version, found.verdicts
            ).items()
            if each.graded_at > drifted_at and not isinstance(each.judgement.outcome, Fault)
        }

    async def _try_candidates(
        self,
        choosing: Sequence[GoldRow],
        held: Sequence[GoldRow],
        said: Judgements,
        examples: int,
        writer: ChatSettings | None,
    ) -> tuple[list[Candidate], Sequence[GoldRow]]:
        """From the plainest to the most changed, with the rows on which they can be compared."""
        tried = [Candidate("as it is", Change(), said)]
        marked = self._with_best_mark(Candidate("pass_at", Change(), said), choosing)
        tried += [marked] if marked.change.pass_at is not None else []
        if not ((examples or writer) and self._can_reword(choosing, held)):
            return tried, choosing

        wanted = max(examples, MISTAKES_FOR_A_DRAFT if writer else 0)
        mistakes = await self._mistakes(choosing, marked.said, wanted)
        taught = {tuning.group_of(each.row) for each in mistakes}
        compared = [row for row in self._with_text(choosing) if tuning.group_of(row) not in taught]
        compared = compared[:MAX_ROWS_PER_TRIAL]
        if not mistakes or len(compared) < MIN_TUNING_ROWS // 2:
            self._warnings.append(
                "The prompt was left alone: no mistake could serve as an example."
            )
            return tried, choosing
        for name, change in (await self._rewordings(mistakes, examples, writer)).items():
            candidate = Candidate(name, change, await self._grade(name, change, compared))
            tried.append(self._with_best_mark(candidate, compared))
        return tried, compared

    def _can_reword(self, choosing: Sequence[GoldRow], held: Sequence[GoldRow]) -> bool:
        backend = self._config.sidecars[self._config.sidecar_of(self._judge.name) or ""].backend
        if backend and backend.backend in _DEAF_TO_PROMPTS:
            why = f"the {backend.backend} backend does not read it"
        elif len(self._with_text(choosing)) < MIN_TUNING_ROWS or len(self._with_text(held)) < MIN_N:
            why = "too few labelled rows have text. Give a file, or turn on retention"
        else:
            return True
        self._warnings.append(f"The prompt was left alone: {why}.")
        return False

    def _with_text(self, rows: Sequence[GoldRow]) -> list[GoldRow]:
        return [row for row in rows if row.request_id in self._items]

    def _with_best_mark(self, candidate: Candidate, rows: Sequence[GoldRow]) -> Candidate:
        current = self._judge.pass_at
        mark = tuning.best_pass_at(rows, candidate.said, current)
        if mark == current or not self._may_move_pass_at:
            return candidate
        change = replace(candidate.change, pass_at=mark)
        return Candidate(candidate.name, change, tuning.marked_at(candidate.said, mark))

    async def _mistakes(
        self, rows: Sequence[GoldRow], said: Judgements, count: int
    ) -> list[Mistake]:
        judge, decided = self._judge, tuning.decisions(rows, said)
        wrong = [row.request_id for row, decision in decided if decision.result != row.answer]
        notes = await self._runtime.store.read(labels.notes_by_request, metric_of(judge), wrong)
        return await asyncio.to_thread(most_instructive, judge, decided, self._items, notes, count)

    async def _rewordings(
        self, mistakes: Sequence[Mistake], examples: int, writer: ChatSettings | None
    ) -> dict[str, Change]:
        shown = candidates.examples_of(self._settings)
        more = tuple(each.example for each in mistakes[:examples] if each.example not in shown)
        changes = {"examples": Change(examples=shown + more)} if more else {}
        if writer and (draft := await self._draft(writer, mistakes)):
            changes["draft"] = candidates.reworded(self._settings, draft)
            if more:
                changes["draft and examples"] = replace(changes["draft"], examples=shown + more)
        return changes

    async def _draft(self, writer: ChatSettings, mistakes: Sequence[Mistake]) -> str | None:
        request = draft_request(candidates.criterion_of(self._settings), mistakes)
        try:
            draft = await asyncio.to_thread(complete, writer, request)
        except (CompletionError, SettingsError) as error:
            self._warnings.append(f"No criterion was drafted: {error}.")
            return None
        if len(draft) > MAX_DRAFT_CHARS:
            self._warnings.append(f"The draft was over {MAX_DRAFT_CHARS:,} characters: not tried.")
            return None
        return draft.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.

    def _built(self, name: str, change: Change) -> Judge:
        return candidates.changed(
            self._judge, self._settings, change, f"{self._judge.name} ({name})"
        )

    async def _grade(self, name: str, change: Change, rows: Sequence[GoldRow]) -> Judgements:
        examiner = Examiner(self._runtime, self._standings, self._progress)
        items = {row.request_id: self._items[row.request_id] for row in rows}
        said = await examiner.grade(self._built(name, change), items)
        self._usage += [each.usage for each in said.values()]
        return said

    def _record_shaping(
        self, connection: Connection, tried: Sequence[Candidate], rows: Sequence[GoldRow]
    ) -> None:
        for name, change, _ in tried:
            # Taking the new words without the new mark does not make the rows unseen.
            for each in {change, replace(change, pass_at=None)} - {Change()}:
                shaped = (row.request_id for row in rows)
                reuse.record_shaping(connection, self._built(name, each), shaped)

    async def _measure(
        self,
        best: Candidate,
        held: Sequence[GoldRow],
        said: Judgements,
        trials: tuple[Trial, ...],
        tuning_n: int,
    ) -> Tuning:
        now = best.said
        if best.rewords:
            held = self._with_text(held)
            now = await self._grade(best.name, best.change, held)
        before, after = (tuning.agreement(held, each, self._answers) for each in (said, now))
        gain: tuple[float, float] | None = None
        if best.change != Change() and before.decided and after.decided:
            gain = await asyncio.to_thread(tuning.gain_interval, held, said, now, self._answers)
        floor = self._standings.policy.min_kappa
        outcome = tuning.outcome(before, after, gain[0], floor) if gain else TuneOutcome.NO_GAIN
        looks = await self._runtime.store.write(self._count_looks, best, held)
        return Tuning(
            judge=self._judge.name,
            outcome=outcome,
            before=before,
            after=after,
            gain_low=gain[0] if gain else None,
            gain_high=gain[1] if gain else None,
            floor=floor,
            change=None if outcome is TuneOutcome.NO_GAIN else best.change,
            tuning_n=tuning_n,
            holdout_n=len(held),
            trials=trials,
            looks=looks,
            usage=total_usage(self._usage),
            warnings=(*self._warnings, *_cautions(outcome, after, floor, looks)),
        )

    def _count_looks(self, connection: Connection, best: Candidate, held: Sequence[GoldRow]) -> int:
        names = [row.request_id for row in held]
        judge = self._judge
        reuse.look(connection, judge.name, self._standings.version(judge), names)
        version = self._built(best.name, best.change).last_known_version()
        return reuse.look(connection, judge.name, version, names)


def _gradable(judge: Judge, kept: Mapping[str, texts.KeptItem]) -> dict[str, Item]:
    items = {}
    for request_id, text in kept.items():
        with suppress(InvalidInput):
            check_item(judge, text.item)
            items[request_id] = text.item
    return items


def _require_enough(choosing: Sequence[GoldRow], held: Sequence[GoldRow]) -> None:
    if len(choosing) < MIN_TUNING_ROWS or len(held) < MIN_N:
        raise Conflict(
            f"tuning needs {MIN_TUNING_ROWS} labelled rows to choose on and {MIN_N} to measure on,"
            f" each with text or a verdict of this version; split by group, there are"
            f" {len(choosing):,} and {len(held):,}. Give a file of about 150 or more"
        )


def _cautions(outcome: TuneOutcome, after: Agreement, floor: float, looks: int) -> list[str]:
    cautions = []
    if outcome is TuneOutcome.LIFTED and after.low is not None and after.low < floor:
        cautions.append("The interval reaches below the floor; more labels would narrow it.")
    if looks >= LOOKS_WORTH_A_WARNING:
        cautions.append(
            f"{looks} versions of this judge have been measured on these rows. The best of many"
            " tries can pass by luck: confirm it on fresh labels."
        )
    return cautions
