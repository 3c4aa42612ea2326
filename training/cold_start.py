"""Traces built from labels and boxes. Their prose comes from assets/prose.toml, and they are model-labelled."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from cxmind.assets import ASSETS
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, conclude, write_candidates
from cxmind.serial import from_toml
from evaluation.datasets.samples import Labels, Sample
from training.examples import Example, Origin, Target, Weights

_CANDIDATES = (3, 4)
_OPTIONS = 4
_LUNGS = ("right lung", "left lung")
_ZONES = ("upper", "mid", "lower")


@dataclass(frozen=True)
class Wording:
    """`zone` is the third of the lungs in which the finding is looked for, if it has one."""

    present: tuple[str, ...]
    absent: tuple[str, ...]
    zone: str = ""


@dataclass(frozen=True)
class Prose:
    survey: tuple[str, ...]
    normal: tuple[str, ...]
    abnormal: tuple[str, ...]
    anatomy: tuple[str, ...]
    other: Wording
    findings: dict[str, Wording]


@cache
def load_prose() -> Prose:
    return from_toml(Prose, ASSETS / "prose.toml")


def from_labels(sample: Sample, labels: Labels) -> Iterator[Example]:
    """The diagnosis, a yes/no question and a single choice."""
    writer = _Writer(sample, labels)
    yield writer.diagnosis()
    yield from writer.closed()


def from_boxes(sample: Sample) -> Example:
    """The answer to a question to locate something."""
    name = sample.question.text
    return _Writer(sample, Labels(frozenset([name]), (name,))).locating()


def region_of(box: Box, lungs: dict[str, Box]) -> str:
    """The zone that holds the box's centre. The patient's right is on the image's left.

    >>> region_of(Box(0.6, 0.6, 0.8, 0.8), {})
    'left lower lung zone'
    """
    x, y = (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2
    if box.label == "Cardiomegaly":
        return "cardiac silhouette"
    if box.x1 < 0.35 and box.x2 > 0.65:
        return "both lungs"
    side = "right" if x < 0.5 else "left"
    lung = lungs.get(f"{side} lung", Box(0, 0.12, 1, 0.8))
    if box.y2 - box.y1 > 0.75 * (lung.y2 - lung.y1):
        return f"{side} lung"
    return f"{side} {_ZONES[min(max(int(3 * (y - lung.y1) / (lung.y2 - lung.y1)), 0), 2)]} lung zone"


class _Writer:
    def __init__(self, sample: Sample, labels: Labels) -> None:
        self.sample, self.prose, self.chance = sample, load_prose(), random.Random(sample.id)
        self.present = sorted(labels.present)
        self.absent = [name for name in labels.assessed if name not in labels.present]
        self.lungs = {box.label: box for box in sample.truth.boxes if box.label in _LUNGS}

    def diagnosis(self) -> Example:
        others = self.chance.sample(
            self.absent, min(max(self.chance.choice(_CANDIDATES) - len(self.present), 1), len(self.absent))
        )
        names = self.chance.sample([*self.present, *others], len(self.present) + len(others))
        written = {DIFFERENTIAL: Checkpoint(self.chance.choice(self.prose.survey), write_candidates(names))}
        written |= {step: self._test(step, step.subject) for step in (Step(StepKind.FINDING, name) for name in names)}
        example = self._example(Question(), self._summed(Question(), written))
        return replace(example, absent=tuple(name for name in self.absent if name not in names))

    def closed(self) -> Iterator[Example]:
        if pool := self.present if self.present and self.chance.random() < 0.7 else self.absent:
            name, step = self.chance.choice(pool), Step(StepKind.YES_NO)
            yield self._example(yes_no_question(name), {step: self._test(step, name)})
        if self.present and len(self.absent) >= _OPTIONS - 1:
            names = [self.chance.choice(self.present), *self.chance.sample(self.absent, _OPTIONS - 1)]
            self.chance.shuffle(names)
            question = Question(QuestionKind.SINGLE_CHOICE, "Which finding is present?", tuple(names))
            steps = {Step(StepKind.OPTION, letter): name for letter, name in question.lettered.items()}
            yield self._example(question, self._summed(question, {s: self._test(s, name) for s, name in steps.items()}))

    def locating(self) -> Example:
        name = self.sample.question.text
        step = Step(StepKind.FINDING, name)
        outlined = Checkpoint(
            self.chance.choice(self.prose.anatomy), step.answer(Verdict.PRESENT), self.sample.truth.boxes
        )
        return self._example(self.sample.question, {step: outlined if name in _LUNGS else self._test(step, name)})

    def _test(self, step: Step, name: str) -> Checkpoint:
        """A present finding has its own boxes or none. An absent one has the region that was examined."""
        wording = self.prose.findings.get(name, self.prose.other)
        if name in self.present:
            own = (box for box in self.sample.truth.boxes if box.label == name)
            boxes = tuple(replace(box, label=region_of(box, self.lungs)) for box in own)
            think, verdict = self.chance.choice(wording.present), Verdict.PRESENT
        else:
            boxes, think, verdict = self._examined(name, wording), self.chance.choice(wording.absent), Verdict.ABSENT
        return Checkpoint(think.replace("{finding}", name.lower()), step.answer(verdict), boxes)

    def _examined(self, name: str, wording: Wording) -> tuple[Box, ...]:
        if len(self.lungs) < 2 or name == "Cardiomegaly":  # the lungs' boxes do not say where the heart is
            return ()
        right, left = (self.lungs[lung] for lung in _LUNGS)
        top, bottom = min(right.y1, left.y1), max(right.y2, left.y2)
        x1, x2 = min(right.x1, left.x1), max(right.x2, left.x2)
        if not wording.zone:
            return (Box(x1, top, x2, bottom, "both lungs"),)
        start, third = _ZONES.index(wording.zone), (bottom - top) / 3
        return (Box(x1, top + start * third, x2, min(top + (start + 1) * third, 1), f"both {wording.zone} lung zones"),)

    def _summed(self, question: Question, written: dict[Step, Checkpoint]) -> dict[Step, Checkpoint]:
        found = [
            question.lettered.get(s.subject, s.subject).lower()
            for s, c in written.items()
            if s.has_verdict and c.verdict is Verdict.PRESENT
        ]
        think = self.chance.choice(self.prose.abnormal if found else self.prose.normal).replace(
            "{findings}", " and ".join(found)
        )
        return written | {SUMMARY: Checkpoint(think, conclude(question, written))}

    def _example(self, question: Question, written: dict[Step, Checkpoint]) -> Example:
        targets = tuple(Target(step, one, Weights(1, float(bool(one.boxes)), 1)) for step, one in written.items())
        return Example(
            self.sample.id, Origin.MODEL_LABELLED, self.sample.patient, self.sample.context, question, targets
        )


def yes_no_question(finding: str) -> Question:
    return Question(QuestionKind.YES_NO, f"Is there evidence of {finding.lower()}?")
