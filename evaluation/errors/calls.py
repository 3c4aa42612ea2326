"""A model's calls (present or absent, by finding) on one case, from a trace or from probabilities alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cxmind.models.calibration import nearness
from cxmind.models.model import Detections, Score, Scores
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.hedges import certainty
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import SUMMARY, Step, StepKind, Written
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.describing import answer_in_words, title
from cxmind.review.learning import MARK
from cxmind.review.silence import implied_by
from evaluation.answers import read_findings

_SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class Call:
    """A model's final answer on one finding.

    `uncertainty` is 1 where the probability is at the operating point, and near 0 far from it.
    """

    is_present: bool
    uncertainty: float = 0
    probability: float | None = None
    boxes: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Said:
    """One step of a trace, as it is judged and shown."""

    step: Step
    verdict: Verdict | None
    title: str
    words: str
    think: str


@dataclass(frozen=True)
class Calls:
    """A model's present-or-absent answers on one case, by finding, with the steps of its trace.

    `uncertainty` is the sum over the findings. With `denies_the_rest`, a finding that the model does not name counts as
    absent. `is_final` is false where the calls come from a reasoner's probabilities alone, so that the diagnosis it
    would write may differ.
    """

    findings: dict[str, Call] = field(default_factory=dict)
    uncertainty: float = 0
    steps: tuple[Said, ...] = ()
    denies_the_rest: bool = False
    is_final: bool = True

    def verdicts(self, vocabulary: Vocabulary) -> dict[str, bool]:
        """Return whether the model calls each finding present, for the findings that it affirms or denies.

        Calling a parent finding present says nothing of its subtypes.
        """
        own = {name: call.is_present for name, call in self.findings.items()}
        if not self.denies_the_rest:
            return own
        implied = implied_by({name: Verdict.PRESENT for name in own if own[name]}, vocabulary)
        rest = {name: name in implied for name in vocabulary.findings if implied.get(name, True)}
        return rest | own


def filed_name(version: str) -> str:
    """Return the model name under which a version's calls are stored and counted.

    A model that learns from each signed review gets a new version every time, so all those versions share one name.

    >>> filed_name("v1+signed-40-1f2e3d"), filed_name("v1")
    ('v1+signed', 'v1')
    """
    return "".join(version.partition(MARK)[:2]).removesuffix("-") if MARK in version else version


def from_scores(scores: Scores, found: Detections | None, *, is_final: bool) -> Calls:
    def call(name: str, score: Score) -> Call:
        boxes = found.places(name) if found and score.is_present else ()
        return Call(score.is_present, nearness(score.probability, score.operating_point), score.probability, boxes)

    calls = {name: call(name, score) for name, score in scores.items()}
    return _summed(Calls(calls, is_final=is_final))


def from_trace(written: Written, scope: tuple[str, ...], scores: Scores, vocabulary: Vocabulary) -> Calls:
    """Extract a model's calls from the trace that it wrote.

    `scope` has the findings that the model declares it can call; if it is empty, any finding not named counts as
    absent. `scores` give the probabilities of findings that have no step in the trace.
    """
    tested = {step.subject: one for step, one in written.items() if step.kind is StepKind.FINDING}
    present = {name for name, one in tested.items() if one.verdict is Verdict.PRESENT}
    if (summary := written.get(SUMMARY)) and not summary.flaw:
        named = read_findings(summary.answer, vocabulary)
        present = set(named) if named <= {*vocabulary.findings, *tested} else present  # else it is prose
    scored = from_scores(scores, None, is_final=False).findings
    calls = {name: scored.get(name, Call(False)) for name in (*map(vocabulary.canonical, scope), *sorted(present))}
    for name, one in tested.items():
        doubt = 1 - certainty(one.think) if one.probability is None else nearness(one.probability, one.operating_point)
        boxes = tuple(box for box in one.boxes if box.image == 0 and name in present)
        calls[name] = Call(False, doubt, one.probability, boxes)
    steps = tuple(
        Said(
            step,
            one.verdict if step.has_verdict else None,
            title(step, Question(), one),
            answer_in_words(step, Question(), one),
            one.think.removeprefix(step.lead(Question())).strip()[:_SHOWN_CHARACTERS],
        )
        for step, one in written.items()
    )
    final: Mapping[str, Call] = {name: replace(call, is_present=name in present) for name, call in calls.items()}
    return _summed(Calls(dict(final), steps=steps, denies_the_rest=not scope))


def _summed(calls: Calls) -> Calls:
    return replace(calls, uncertainty=sum(call.uncertainty for call in calls.findings.values()))
