"""A review at one moment: its reading, and the decisions that stand. Nothing here touches storage."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from cxmind.errors import Conflict
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import SUMMARY, Step, StepKind, has_lapsed, plan
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.review.acts import Act, Action, Decision, Measurement
from cxmind.review.entries import Draft, Entry
from cxmind.review.silence import implied_by


class ReadingStatus(StrEnum):
    ACTIVE = "active"
    DONE = "done"
    STOPPED = "stopped"
    FAILED = "failed"


class ReviewStatus(StrEnum):
    OPEN = "open"
    SIGNED = "signed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Trace:
    """A reading's checkpoints, arranged by the steps planned for its question.

    A step that has no checkpoint yet is pending.
    """

    question: Question
    linked: tuple[Entry, ...]

    @cached_property
    def entries(self) -> dict[Step, Entry]:
        """The latest entry of each step, in the plan's order.

        A summary that no longer agrees with the verdicts has lapsed, and is left out.
        """
        latest = {entry.step: entry for entry in self.linked}
        written = {step: entry.checkpoint for step, entry in latest.items()}
        if has_lapsed(self.question, written):
            del latest[SUMMARY]
        return {step: latest[step] for step in plan(self.question, written) if step in latest}

    @cached_property
    def written(self) -> dict[Step, Checkpoint]:
        return {step: entry.checkpoint for step, entry in self.entries.items()}

    @cached_property
    def steps(self) -> list[Step]:
        return plan(self.question, self.written)

    @property
    def pending(self) -> Step | None:
        """The step that the model writes next."""
        return next((step for step in self.steps if step not in self.entries), None)

    @property
    def spoken(self) -> dict[Step, Checkpoint]:
        """The checkpoints as they go into the model's prompt, without what is struck or contradicted."""
        return {step: one for step, entry in self.entries.items() if (one := entry.spoken(self.question))}


@dataclass(frozen=True)
class Reading:
    id: int
    first_id: int
    model_version: str
    context: Context
    status: ReadingStatus
    trace: Trace
    error: str | None
    draft: Draft | None

    @property
    def shown_steps(self) -> list[Step]:
        """The steps to show: those planned, and any drafted by a model that writes its whole reading in one go."""
        drafted = {step: one for step, one in self.draft.steps.items() if one.place} if self.draft else {}
        return plan(self.trace.question, drafted | self.trace.written)


@dataclass(frozen=True)
class RecordedAct:
    """An act in a review's history, with the time at which it was stored."""

    act: Act
    time: str


@dataclass(frozen=True)
class Review:
    """One reader's review of one question about a case: the reading on screen, and their acts and decisions.

    `first` is the model's own reading, from before any correction; until there is one, it is the same as `reading`.
    `model` names the recorded model whose output is reviewed, and is empty for whichever live model is served.
    """

    id: int
    user_id: int
    case_id: int
    status: ReviewStatus
    revision: int
    reading: Reading
    first: Reading
    decisions: tuple[Decision, ...]
    history: tuple[RecordedAct, ...]
    opened_at: str | None = None
    model: str = ""
    vocabulary: Vocabulary = field(default_factory=load_vocabulary, compare=False, repr=False)

    @property
    def question(self) -> Question:
        return self.reading.trace.question

    @property
    def entries(self) -> dict[Step, Entry]:
        return self.reading.trace.entries

    @cached_property
    def standing(self) -> list[Decision]:
        undone = {decision.undoes for decision in self.decisions}
        return [d for d in self.decisions if d.action is not Action.UNDO and d.key not in undone]

    @cached_property
    def measuring(self) -> list[Act]:
        """The acts of measuring that have not been undone, oldest first.

        An undo that has no decision recorded for it is the undo of a measurement.
        """
        standing, deciding = list[Act](), {decision.key for decision in self.decisions}
        for act in (done.act for done in self.history):
            if act.action is Action.MEASURE:
                standing.append(act)
            elif act.action is Action.UNDO and act.key not in deciding:
                standing.pop()
        return standing

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        last = self.measuring[-1] if self.measuring else (signed := self.last(Action.SIGN)) and signed.act
        return last.measurements if last else ()

    @property
    def undoable(self) -> list[str]:
        """The keys of the acts that can be undone, oldest first, so that an undo takes back the last.

        The decisions that were carried over from a first read count as the oldest.
        """
        order = {done.act.key: place for place, done in enumerate(self.history)}
        keys = dict.fromkeys((*(one.key for one in self.standing), *(one.key for one in self.measuring)))
        return sorted(keys, key=lambda key: order.get(key, -1))

    @property
    def has_marks(self) -> bool:
        """Whether the reader has made decisions or measurements, which may refer to an image by its index."""
        return bool(self.decisions or any(done.act.measurements for done in self.history))

    def decision_on(self, entry: Entry) -> Decision | None:
        return self._decided.get(entry.id)

    @property
    def undecided(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.id not in self._decided]

    @property
    def owes_first_read(self) -> bool:
        """Whether the findings of the reader's first read are still waiting for the model's reading to finish."""
        first_read = self.last(Action.FIRST_READ)
        is_unfinished = self.reading.status is not ReadingStatus.DONE
        return bool(first_read and first_read.act.findings and not self.decisions and is_unfinished)

    @property
    def affirms_nothing_else(self) -> bool:
        """Whether the reader signed that every finding which the review does not mention is absent.

        Only a diagnosis can affirm that, since no other question speaks of the whole film.
        """
        signature = self.last(Action.SIGN)
        is_signed_diagnosis = self.status is ReviewStatus.SIGNED and self.question.kind is QuestionKind.DIAGNOSIS
        return is_signed_diagnosis and signature is not None and signature.act.nothing_else

    @cached_property
    def implied(self) -> dict[str, Verdict | None]:
        """The verdicts that tested findings imply for their untested ancestors and subtypes; None if unknown."""
        tested = ((step, entry) for step, entry in self.entries.items() if step.kind is StepKind.FINDING)
        verdicts = {step.subject: one.checkpoint.verdict if self.decision_on(one) else None for step, one in tested}
        left = [step.subject for step, entry in self.entries.items() if entry.checkpoint.verdict is Verdict.ABSENT]
        return implied_by(verdicts | dict.fromkeys(left, Verdict.ABSENT), self.vocabulary)

    @property
    def first_signed(self) -> str:
        return next((done.time for done in self.history if done.act.action is Action.SIGN), "")

    def on_screen(self, checkpoint_id: str) -> Entry:
        for entry in self.entries.values():
            if entry.id == checkpoint_id:
                return entry
        raise Conflict("That checkpoint has been replaced since it was shown. Decide on the one now on screen.")

    def last(self, action: Action) -> RecordedAct | None:
        return next((done for done in reversed(self.history) if done.act.action is action), None)

    @cached_property
    def _decided(self) -> dict[str | None, Decision]:
        return _fold(self.standing)


def _fold(standing: Iterable[Decision]) -> dict[str | None, Decision]:
    decided: dict[str | None, Decision] = {}
    for decision in standing:
        earlier = decided.get(decision.checkpoint_id)
        if decision.result_id:
            decided[decision.result_id] = decision
        elif earlier and decision.action is Action.EXPLAIN:
            decided[decision.checkpoint_id] = replace(earlier, reason=decision.reason, matters=decision.matters)
        elif earlier and earlier.result_id and decision.action is not Action.UNSURE:
            continue  # accepting one's own correction leaves it a correction
        else:
            decided[decision.checkpoint_id] = decision
    return decided
