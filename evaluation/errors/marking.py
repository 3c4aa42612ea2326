"""Marking one model's calls on a case against the reference standard: found, missed, wrong place and so on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.steps import DIFFERENTIAL, Step, StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.acts import Action, Reason
from cxmind.review.standard import Basis, Known, Standard
from cxmind.review.state import Review
from evaluation.errors.calls import Calls

WHOLE_CASE = ""  # in the place of a finding


class Judgement(StrEnum):
    """The ways in which a model's call can be marked: the first six on one finding, the rest on a whole case."""

    TRUE_POSITIVE = "found"
    TRUE_NEGATIVE = "cleared"
    FALSE_NEGATIVE = "missed"
    FALSE_POSITIVE = "false"
    WRONG_PLACE = "wrong place"
    FAULTY_REASONING = "faulty reasoning"
    NOT_JUDGED = "not judged"
    RIGHT = "right answer"
    WRONG = "wrong answer"
    RIGHT_ON_WRONG_STEP = "right answer on a wrong step"
    AT_DIFFERENTIAL = "left out of the differential"
    AT_VERDICT = "a wrong verdict"
    AT_BOX = "a wrong box"
    AT_REASONING = "faulty reasoning in a step"
    AT_ANSWER = "the final answer"


KINDS = (Judgement.FALSE_NEGATIVE, Judgement.FALSE_POSITIVE, Judgement.WRONG_PLACE, Judgement.FAULTY_REASONING)
FIRST_WRONG_STEPS = tuple(one for one in Judgement if one.name.startswith("AT_"))
IS_RIGHT = {
    Judgement.TRUE_POSITIVE: True,
    Judgement.TRUE_NEGATIVE: True,
    Judgement.FALSE_NEGATIVE: False,
    Judgement.FALSE_POSITIVE: False,
}
_BY_CALL_AND_TRUTH = {
    (True, True): Judgement.TRUE_POSITIVE,
    (False, False): Judgement.TRUE_NEGATIVE,
    (False, True): Judgement.FALSE_NEGATIVE,
    (True, False): Judgement.FALSE_POSITIVE,
}


class Mark(NamedTuple):
    finding: str
    measure: Judgement
    basis: str


@dataclass(frozen=True)
class Truth:
    """A case's reference standard, with its reference boxes.

    `boxes` are the readers' and the imported ones, by finding, on the case's first image.
    """

    standard: Standard
    boxes: Mapping[str, Sequence[Box]]

    def of(self, name: str, vocabulary: Vocabulary) -> Known | None:
        """Return the reference standard's verdict on a finding, or None if it has none.

        A parent finding that nobody assessed is inferred from its subtypes, and takes the least reliable of their
        sources (`Basis`).
        """
        if name in self.standard:
            return self.standard[name]
        kinds = {kind: self.standard[kind] for kind in vocabulary.descendants(name) if kind in self.standard}
        told = vocabulary.on_terms_of([name], {kind: one.is_present for kind, one in kinds.items()})
        return Known(told[name], _weakest([one.basis for one in kinds.values()])) if told else None


def objections(reviews: Sequence[Review]) -> dict[Step, Reason]:
    """Return the steps that at least half of the reviews corrected for a wrong place or faulty reasoning.

    Each step comes with that reason. The reviews are all of one model's reading of one case.
    """
    counts = Counter(
        (step, Reason.FAULTY_REASONING if decision.action is Action.REJECT and entry.struck else decision.reason)
        for review in reviews
        for step, entry in review.entries.items()
        if (decision := review.decision_on(entry)) and decision.result_id
    )
    wanted = (Reason.FAULTY_REASONING, Reason.WRONG_PLACE)
    return {step: why for (step, why), count in counts.items() if why and why in wanted and 2 * count >= len(reviews)}


def marks_of(calls: Calls, truth: Truth, objected: Mapping[Step, Reason], vocabulary: Vocabulary) -> list[Mark]:
    called = calls.verdicts(vocabulary) if calls.is_final else {}
    # A parent that only follows from a kind would count one lesion twice.
    counted = [name for name in called if name in calls.findings or not _follows(name, called, truth, vocabulary)]
    known = {name: one for name in counted if (one := truth.of(name, vocabulary))}
    if not known:
        return [Mark(WHOLE_CASE, Judgement.NOT_JUDGED, "")]
    marks = [Mark(name, _BY_CALL_AND_TRUTH[called[name], one.is_present], one.basis) for name, one in known.items()]
    misplaced = {
        name
        for name, measure, _ in marks
        if measure is Judgement.TRUE_POSITIVE and _is_misplaced(name, calls, truth, objected)
    }
    marks += [Mark(name, Judgement.WRONG_PLACE, known[name].basis) for name in sorted(misplaced)]
    basis = _weakest([one.basis for one in known.values()])
    faulty = {step.subject if step.subject in known else WHOLE_CASE for step in _faulty(objected)}
    marks += [Mark(name, Judgement.FAULTY_REASONING, known[name].basis if name else basis) for name in sorted(faulty)]
    is_right = all(IS_RIGHT.get(mark.measure, True) for mark in marks)
    whole = [Judgement.RIGHT if is_right else Judgement.WRONG]
    if first := next(_wrong_steps(calls, known, misplaced, objected), None if is_right else Judgement.AT_ANSWER):
        whole += [first, *[Judgement.RIGHT_ON_WRONG_STEP] * is_right]
    return marks + [Mark(WHOLE_CASE, measure, basis) for measure in whole]


def _follows(name: str, called: Mapping[str, bool], truth: Truth, vocabulary: Vocabulary) -> bool:
    kinds = vocabulary.descendants(name)
    is_shown = any(truth.standard[kind].is_present for kind in kinds if kind in truth.standard)
    return is_shown or any(called.get(kind) and kind in truth.standard for kind in kinds)


def _is_misplaced(name: str, calls: Calls, truth: Truth, objected: Mapping[Step, Reason]) -> bool:
    """Return whether a finding is in the wrong place: readers moved its box, or no box touches the reference's."""
    ours, theirs = calls.findings[name].boxes if name in calls.findings else (), truth.boxes.get(name, ())
    lies_apart = bool(ours and theirs) and not any(box.shared_area(other) for box in ours for other in theirs)
    return lies_apart or objected.get(Step(StepKind.FINDING, name)) is Reason.WRONG_PLACE


def _faulty(objected: Mapping[Step, Reason]) -> list[Step]:
    return [step for step, reason in objected.items() if reason is Reason.FAULTY_REASONING]


def _wrong_steps(
    calls: Calls, known: Standard, misplaced: set[str], objected: Mapping[Step, Reason]
) -> Iterator[Judgement]:
    """Yield the kind of error at each wrong step before the final answer, in the order of the trace."""
    tested, faulty = {said.step.subject for said in calls.steps}, _faulty(objected)
    for said in calls.steps:
        name = said.step.subject
        if said.step == DIFFERENTIAL and any(one.is_present and own not in tested for own, one in known.items()):
            yield Judgement.AT_DIFFERENTIAL
        elif said.verdict and name in known and (said.verdict is Verdict.PRESENT) != known[name].is_present:
            yield Judgement.AT_VERDICT
        elif name in misplaced:
            yield Judgement.AT_BOX
        elif said.step in faulty:
            yield Judgement.AT_REASONING


def _weakest(bases: Sequence[Basis]) -> Basis:
    return max(bases, key=list(Basis).index)
