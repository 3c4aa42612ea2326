"""Cold-start traces, built by rule from a film's labels and boxes. They count as model-labelled."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.placing import nearest
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.regions import LUNGS, region_of
from cxmind.reasoning.stances import ADJECTIVES, Stance, stance_for, write_flagged
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, conclude, plan, write_candidates
from cxmind.words import in_a_sentence, in_series
from training.data.examples import Detection, Example, Labelled, Target, Weights
from training.data.prose import load_prose

_CANDIDATES = (3, 3, 4)
_WORTH_TESTING = 0.1  # the detected probability from which a finding is a candidate
_OPTIONS = 4
# Most of a trace is boilerplate, so what depends on the film weighs more.
_WEIGHTS = Weights(reasoning=3, boxes=2, answer=2)

Written = dict[Step, Checkpoint]


class Writer:
    """A writer of training examples about one film, from the case and the labels that `film` holds.

    `detections` are the predictions of a tower or a read-out for the film. They choose the absent candidates and the
    hedges, and supply a box where the labels have none.
    """

    def __init__(self, film: Example, rng: random.Random, detections: dict[str, Detection] | None = None) -> None:
        assert film.labelled is not None
        self.labelled: Labelled = film.labelled
        self.film, self.rng, self.prose, self.detections = film, rng, load_prose(), detections or {}
        self.present, self.absent = list(self.labelled.present), list(self.labelled.absent)
        self.lungs = {name: boxes[0] for name in LUNGS if (boxes := self.boxes_of(name))}

    def diagnosis(self) -> Example:
        """Write a diagnosis trace that tests the film's present findings and a few absent ones.

        With detections, the candidates are ranked by probability, as a served model ranks them, so the list depends on
        the film.
        """
        count = max(self.rng.choice(_CANDIDATES) - len(self.present), 1)
        if ranked := [name for name in self._by_probability() if name in (*self.present, *self.absent)]:
            absent = [name for name in ranked if name in self.absent][:count]
            names = list(dict.fromkeys([*(name for name in ranked if name in (*self.present, *absent)), *self.present]))
        else:
            names = self._shuffled([*self.present, *self._distractors(count)])
        return self._testing(names)

    def likeliest_diagnosis(self) -> Example:
        """Write a diagnosis trace whose candidates are chosen by the detections alone.

        In `diagnosis`, an unlikely finding is a candidate only if it is present, so the list gives its verdict away.
        """
        ranked = [name for name in self._by_probability() if name in (*self.present, *self.absent)]
        count = sum(self.detections[name].probability >= _WORTH_TESTING for name in ranked)
        return self._testing(ranked[: max(count, min(_CANDIDATES))])

    def _testing(self, names: Sequence[str]) -> Example:
        written = {DIFFERENTIAL: Checkpoint("", write_candidates(names))}
        written |= {step: self.test(step, step.subject) for step in (Step(StepKind.FINDING, name) for name in names)}
        example = self.example(Question(), self.summed(Question(), written))
        return replace(example, absent=tuple(name for name in self.absent if name not in names))

    def closed(self) -> Iterator[Example]:
        """Yield the examples of a yes-or-no question, and of a single choice where the labels allow one."""
        if pool := self.present if self.present and self.rng.random() < 0.7 else self._distractors(1):
            name, step = self.rng.choice(pool), Step(StepKind.YES_NO)
            yield self.example(yes_no_question(name), {step: self.test(step, name)})
        if self.present and len(self.absent) >= _OPTIONS - 1:
            names = self._shuffled([self.rng.choice(self.present), *self._distractors(self.rng.choice((1, 2, 3, 3)))])
            yield self._among(Question(QuestionKind.SINGLE_CHOICE, "Which finding is present?", tuple(names)))

    def multiple_choice(self) -> Iterator[Example]:
        """Yield a multiple-choice example about the findings, unless the labels give too few options."""
        names = self._shuffled([*self.present[:2], *self._distractors(self.rng.choice((2, 3)))])
        if len(names) > 1:
            yield self._among(Question(QuestionKind.MULTIPLE_CHOICE, "Which of these are present?", tuple(names)))

    def locating(self, name: str) -> Example:
        """Write an example that asks where a finding or a lung is.

        For an absent finding, the answer points to the region that looks most like it, if one was detected.
        """
        step = Step(StepKind.FINDING, name)
        if name in LUNGS:
            checkpoint = _said("It lies here", step, Verdict.PRESENT, self.boxes_of(name))
        elif name in self.absent:
            boxes = self._named(name)[:1]
            words = " ".join((self.stance(name), *map(nearest, boxes)))
            checkpoint = Checkpoint(words, step.answer(Verdict.ABSENT), boxes)
        else:
            checkpoint = self.test(step, name)
        return self.example(Question(QuestionKind.LOCATE, name), {step: checkpoint})

    def report(self) -> Example:
        stances = {name: self.stance(name) for name in self._shuffled(self.present)}
        boxes = [self._named(name)[:1] for name in stances]
        sentences = [
            f"{ADJECTIVES[stance]}{name.lower()}{''.join(f', in the {box.label}' for box in own)}.".capitalize()
            for (name, stance), own in zip(stances.items(), boxes, strict=True)
        ]
        shown = tuple(box for own in boxes for box in own)
        findings = " ".join(sentences) or self.prose.clear_report
        impression = " ".join(f"{ADJECTIVES[stance]}{name.lower()}.".capitalize() for name, stance in stances.items())
        question = Question(QuestionKind.REPORT)
        checkpoints = (
            Checkpoint(write_flagged(stances), findings, shown),
            Checkpoint(self._summary([name.lower() for name in stances], []), impression or f"{NO_FINDING}."),
        )
        return self.example(question, dict(zip(plan(question, {}), checkpoints, strict=True)))

    def test(self, step: Step, name: str) -> Checkpoint:
        """Write the checkpoint that gives the verdict on a finding, with its lesion's boxes if it is present."""
        stance = self.stance(name)
        return _said(stance.removesuffix("."), step, stance.verdict, self._named(name) if name in self.present else ())

    def stance(self, name: str) -> Stance:
        """Choose the hedge with which to state a finding's verdict. The verdict itself always follows the label.

        Most hedges follow the detected probability, if there is one. Guided decoding may set any hedge on any film, so
        the rest are drawn at random.
        """
        is_present = name in self.present
        if name in self.detections and self.rng.random() < 0.7:
            return stance_for(self.detections[name].probability, is_present=is_present)
        return self.rng.choice([stance for stance in Stance if (stance.verdict is Verdict.PRESENT) == is_present])

    def boxes_of(self, name: str) -> tuple[Box, ...]:
        """Return the data set's boxes for a finding or a lung, or else the box that was detected."""
        detected = self.detections[name].box if name in self.detections else None
        return tuple(box for box in self.labelled.boxes if box.label == name) or tuple(filter(None, [detected]))

    def summed(self, question: Question, written: Written) -> Written:
        found, unsure = (
            [
                in_a_sentence(question.lettered.get(step.subject, step.subject))
                for step, checkpoint in written.items()
                if step.has_verdict and checkpoint.verdict is verdict
            ]
            for verdict in (Verdict.PRESENT, Verdict.UNSURE)
        )
        return written | {SUMMARY: Checkpoint(self._summary(found, unsure), conclude(question, written))}

    def example(self, question: Question, written: Written) -> Example:
        targets = tuple(Target(step, checkpoint, _WEIGHTS) for step, checkpoint in written.items())
        return replace(self.film, question=question, targets=targets, labelled=None)

    def _among(self, question: Question) -> Example:
        steps = {Step(StepKind.OPTION, letter): name for letter, name in question.lettered.items()}
        return self.example(question, self.summed(question, {s: self.test(s, name) for s, name in steps.items()}))

    def _summary(self, found: Sequence[str], unsure: Sequence[str]) -> str:
        parts = ((self.prose.abnormal, found), (self.prose.undecided, unsure))
        said = (words.replace("{findings}", in_series(names)) for words, names in parts if names)
        return " ".join(said) or self.prose.normal

    def _named(self, name: str) -> tuple[Box, ...]:
        return tuple(replace(box, label=region_of(box, self.lungs)) for box in self.boxes_of(name))

    def _distractors(self, count: int) -> list[str]:
        """Draw `count` absent findings, at least one, favouring those that were detected as more likely."""
        odds = {
            name: self.detections[name].probability + 0.02 if name in self.detections else 1 for name in self.absent
        }
        return sorted(self.absent, key=lambda name: self.rng.expovariate(odds[name]))[: max(count, 1)]

    def _by_probability(self) -> list[str]:
        return sorted(self.detections, key=lambda name: -self.detections[name].probability)

    def _shuffled(self, names: Sequence[str]) -> list[str]:
        return self.rng.sample(names, len(names))


def yes_no_question(finding: str) -> Question:
    return Question(QuestionKind.YES_NO, f"Is there evidence of {finding.lower()}?")


def _said(words: str, step: Step, verdict: Verdict, boxes: tuple[Box, ...]) -> Checkpoint:
    return Checkpoint(f"{words}{''.join(f' ({box.label})' for box in boxes)}.", step.answer(verdict), boxes)
