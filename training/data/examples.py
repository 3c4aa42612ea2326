"""What a model is trained on, before any model's prompt or box frame is applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

from cxmind.imaging.rendering import Picture
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Author, Authorship, Checkpoint, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.outputs.forms import Form
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.renaming import listed_names, renamed
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, conclude, has_lapsed, plan, write_candidates
from cxmind.reasoning.vocabulary import Vocabulary

# Readers follow wrong advice, so agreeing with the model is weaker evidence than overruling it or answering unaided.
ACCEPTED_WITH_ALL = 0.5
ACCEPTED = 1.0
OWN = 3.0


class Origin(StrEnum):
    REVIEWED = "reviewed"
    MODEL_LABELLED = "model-labelled"
    PUBLISHED = "published"


class Style(StrEnum):
    TRACE = "trace"
    PLAIN = "plain"  # one prompt and one answer, without reasoning
    UNCERTAINTY = "uncertainty"  # CURV's first stage: each region's box with its hedged sentence, in JSON


@dataclass(frozen=True)
class Weights:
    """How much each part of a checkpoint counts in the loss. A part with 0 is context, and never a target."""

    reasoning: float = 0
    boxes: float = 0
    answer: float = 0


@dataclass(frozen=True)
class Target:
    """One step of an example: the checkpoint to learn, and the weight of each of its parts.

    `checkpoint.think` leaves out the step's lead, the opening words such as “Summary:”. `is_correction` says that the
    model had this step wrong.
    """

    step: Step
    checkpoint: Checkpoint
    weights: Weights
    is_correction: bool = False

    def without_reasoning(self) -> Self:
        authors = self.checkpoint.authors and replace(self.checkpoint.authors, by_rule=())
        checkpoint = replace(self.checkpoint, think="", authors=authors)
        return replace(self, checkpoint=checkpoint, weights=replace(self.weights, reasoning=0))

    def without_boxes(self) -> Self:
        return replace(self, checkpoint=replace(self.checkpoint, boxes=()), weights=replace(self.weights, boxes=0))

    def unmasked(self) -> Self:
        """Return the target without its zero-weight reasoning and boxes, for a format that has no loss mask."""
        target = self if self.weights.reasoning else self.without_reasoning()
        return target if self.weights.boxes else target.without_boxes()


@dataclass(frozen=True)
class Labelled:
    """What a data set says of one film. A box's label is a finding or a lung."""

    present: tuple[str, ...]
    absent: tuple[str, ...]
    boxes: tuple[Box, ...] = ()
    view: str = ""


@dataclass(frozen=True)
class Detection:
    """The probability and the box that a tower's or a read-out's heads give one finding or lung on one film."""

    probability: float
    box: Box | None


Detections = dict[str, dict[str, Detection]]  # by an example's source, then by name


@dataclass(frozen=True)
class Wording:
    """The recorded model whose output an example corrects, its output format, and the index of its image."""

    model: str
    form: Form
    image: int = 0


@dataclass(frozen=True)
class Example:
    """One training example: a question about a case, and the trace that answers it.

    `source` names the reviews or the data set's row that it came from. `absent` are findings that the trace does not
    test, but that are known to be absent.

    In reinforcement learning, the first `given` targets are prefilled, and the rollout goes on from there. An example
    with `labelled` set has no targets: it is a film about which a training stage draws its own questions.
    """

    source: str
    origin: Origin
    patient: str
    context: Context
    question: Question
    targets: tuple[Target, ...]
    absent: tuple[str, ...] = ()
    reviews: tuple[int, ...] = ()
    style: Style = Style.TRACE
    prompt: str = ""
    given: int = 0
    labelled: Labelled | None = None
    # The share of readers who call a finding present, where they differ or have only named a kind of it.
    support: tuple[tuple[str, float], ...] = ()
    wording: Wording | None = None

    @property
    def is_normal(self) -> bool:
        """Whether it is a diagnosis that finds nothing."""
        return self.question.kind is QuestionKind.DIAGNOSIS and Verdict.PRESENT not in self.verdicts.values()

    @property
    def verdicts(self) -> dict[Step, Verdict]:
        """Each step's verdict where it is known to be present or absent, from the labels or the targets."""
        known = {Step(StepKind.FINDING, name): Verdict.ABSENT for name in self.absent}
        if self.labelled:
            known |= {Step(StepKind.FINDING, name): Verdict.ABSENT for name in self.labelled.absent}
            known |= {Step(StepKind.FINDING, name): Verdict.PRESENT for name in self.labelled.present}
        for target in self.targets:
            verdict = target.checkpoint.verdict
            if target.step.has_verdict and target.weights.answer and verdict and verdict is not Verdict.UNSURE:
                known[target.step] = verdict
        return known

    @property
    def decided(self) -> tuple[Target, ...]:
        """The targets whose answers have weight, for a format with no loss mask; empty without a final answer.

        If a step is still undecided, a final answer is made from the findings that were affirmed, but never one that
        says that there is no finding.
        """
        kept = {target.step: target.unmasked() for target in self.targets if target.weights.answer}
        last = plan(self.question, {})[-1]
        is_positive = any(
            step.has_verdict and one.checkpoint.verdict is not Verdict.ABSENT for step, one in kept.items()
        )
        if last == SUMMARY and last not in kept and is_positive:
            authors = Authorship(Author.RULE, Author.RULE, Author.RULE)
            answer = conclude(self.question, {step: target.checkpoint for step, target in kept.items()})
            kept[SUMMARY] = Target(SUMMARY, Checkpoint("", answer, authors=authors), Weights(answer=ACCEPTED))
        return made_consistent(self.question, kept, ACCEPTED) if last in kept else ()

    def interleaved(self) -> "Example":
        """Convert a recorded model's example to the steps that this app's models take, dropping any others."""
        if self.wording is None:
            return self
        own = (one for one in self.targets if one.step.kind is not StepKind.PASSAGE)
        targets = {one.step: replace(one, checkpoint=replace(one.checkpoint, place=0, implied="")) for one in own}
        if self.question.kind is QuestionKind.DIAGNOSIS:
            targets.setdefault(DIFFERENTIAL, Target(DIFFERENTIAL, Checkpoint("", ""), Weights()))
        else:
            targets = {step: targets[step] for step in plan(self.question, {}) if step in targets}
        return replace(self, targets=made_consistent(self.question, targets, ACCEPTED), wording=None)

    def in_names_of(self, findings: Sequence[str], vocabulary: Vocabulary) -> "Example":
        """Return the example with each finding under the name that a model trained on `findings` knows it by."""
        names = {listed: own for own, listed in listed_names(findings, vocabulary).items()}
        steps = (renamed(target.step, target.checkpoint, names) for target in self.targets)
        return replace(
            self,
            targets=tuple(
                replace(old, step=step, checkpoint=new) for old, (step, new) in zip(self.targets, steps, strict=True)
            ),
            absent=tuple(names.get(name, name) for name in self.absent),
            support=tuple((names.get(name, name), share) for name, share in self.support),
        )

    @property
    def has_readers_own(self) -> bool:
        """Whether a reader wrote any of its words or drew any of its boxes."""
        return any(OWN in (target.weights.reasoning, target.weights.boxes) for target in self.targets)

    @property
    def can_be_rewarded(self) -> bool:
        """Whether the example has enough ground truth to score a rollout's final answer."""
        if self.style is not Style.TRACE or not self.targets:
            return False
        if self.question.kind is QuestionKind.REPORT:
            ends = [t.step.kind for t in self.targets if t.weights.answer]
            return ends == [StepKind.FINDINGS, StepKind.IMPRESSION]
        if self.question.kind is QuestionKind.FREE:
            return self.targets[-1].step.kind is StepKind.ANSWER and bool(self.targets[-1].weights.answer)
        return bool(self.verdicts)


@dataclass(frozen=True)
class StageData:
    """All that a training stage learns from.

    `detections` are those of an earlier tower or read-out stage. `steers` says that operating points choose the model's
    verdicts. `readout` is the file of the model's read-out, if it has one.
    """

    examples: Sequence[Example]
    pictures: Callable[[Context], Sequence[Picture]]
    vocabulary: Vocabulary
    detections: Detections = field(default_factory=dict)
    steers: bool = False
    readout: Path | None = None


def made_consistent(question: Question, targets: dict[Step, Target], listed_weight: float) -> tuple[Target, ...]:
    """Return the targets in trace order, with the candidate list and final answer matching the steps between.

    A candidate list that is rewritten takes `listed_weight`. A final answer that is rewritten loses its reasoning, and
    one that rests on a verdict with no weight gets no weight either.
    """
    targets = dict(targets)
    middle = [target for step, target in targets.items() if step not in (DIFFERENTIAL, SUMMARY)]
    if first := targets.get(DIFFERENTIAL):
        answer = write_candidates(target.step.subject for target in middle if target.step.kind is StepKind.FINDING)
        if answer != first.checkpoint.answer:
            weights = replace(first.weights, answer=first.weights.answer and listed_weight)
            targets[DIFFERENTIAL] = Target(
                DIFFERENTIAL, replace(first.checkpoint, answer=answer), weights, bool(weights.answer)
            )
    if last := targets.get(SUMMARY):
        if has_lapsed(question, written := {step: target.checkpoint for step, target in targets.items()}):
            last = Target(SUMMARY, Checkpoint("", conclude(question, written)), Weights(answer=last.weights.answer))
        targets[SUMMARY] = (
            last
            if all(one.weights.answer for one in middle if one.step.has_verdict)
            else replace(last, weights=Weights())
        )
    return tuple(filter(None, (targets.get(DIFFERENTIAL), *middle, targets.get(SUMMARY))))
