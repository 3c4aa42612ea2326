"""One model's probabilities for the steps of one question, and the verdicts that its operating points give."""

from collections.abc import Sequence
from copy import copy
from functools import cache

from cxmind.imaging.rendering import Picture
from cxmind.models.calibration import Curve, logit, sigmoid
from cxmind.models.model import Model
from cxmind.models.prompts import direct_question
from cxmind.models.sight import SHARE, Sight
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.stances import Stance, stance_for
from cxmind.reasoning.steps import Step, StepKind, Written
from cxmind.reasoning.subjects import Subject, subject_of
from cxmind.words import in_series

_LEAST_CANDIDATES = 3


class Estimates:
    def __init__(
        self, model: Model, vocabulary: Vocabulary, context: Context, pictures: tuple[Picture, ...], question: Question
    ) -> None:
        self._model, self._vocabulary, self._context = model, vocabulary, context
        self._pictures, self._question = pictures, question
        calibration = model.version.calibration
        self._curves = calibration.curves if calibration else {}
        self._is_fitted = bool(calibration and calibration.patients)
        self.steers = bool(calibration and calibration.steers)
        self._raw: dict[Step, float | None] = {}
        self._look = cache(lambda: model.look(pictures) if model.look and pictures else None)
        self._told: dict[str, bool] = {}

    @property
    def findings(self) -> list[str]:
        """The findings that the model may propose: those that its version was trained for, or else the whole list."""
        return list(self._model.version.scope.findings or self._vocabulary.findings)

    @property
    def sight(self) -> Sight | None:
        return self._look()

    def given(self, written: Written) -> "Estimates":
        """The estimates once the reader's own verdicts among `written` are known. It shares what has been computed."""
        told = copy(self)
        told._told = {
            step.subject: checkpoint.verdict is Verdict.PRESENT
            for step, checkpoint in written.items()
            if step.kind is StepKind.FINDING
            and checkpoint.is_readers_answer
            and checkpoint.verdict is not Verdict.UNSURE
        }
        return told

    def carried(self, step: Step) -> str:
        """How the reader's verdicts have moved this step's probability, in words."""
        curve = self._curve(step)
        causes = [name for name in self._told if curve and name in curve.carries and name in self.findings]
        (before,), (after,) = (self._calibrated([step]), self.probabilities([step])) if causes else ([None], [None])
        if before is None or after is None or abs(after - before) < 0.01:
            return ""
        said = in_series([f"{name.lower()} {'present' if self._told[name] else 'absent'}" for name in causes])
        return f"{'Up' if after > before else 'Down'} from {before:.2f}, since you called {said}"

    def raw_findings(self) -> dict[str, float]:
        asked = self.raw([Step(StepKind.FINDING, name) for name in self.findings])
        return {name: one for name, one in zip(self.findings, asked, strict=True) if one is not None}

    def raw(self, steps: Sequence[Step]) -> list[float | None]:
        """Each from a direct question on the images, so no reasoning has committed the model to a view."""
        asked = [self._as_asked(step) for step in steps]
        if missing := [step for step in dict.fromkeys(asked) if step not in self._raw]:
            questions = [direct_question(self._model.profile, self._context, self._question, s) for s in missing]
            answers = self._model.engine.affirm(self._pictures, questions)
            self._raw.update((step, self._with_sight(step, one)) for step, one in zip(missing, answers, strict=True))
        return [self._raw[step] for step in asked]

    def probabilities(self, steps: Sequence[Step]) -> list[float | None]:
        """A finding in one place is never likelier than the finding anywhere."""
        found = [self._carried(step, one) for step, one in zip(steps, self._calibrated(steps), strict=True)]
        for index, step in enumerate(steps):
            if (subject := self.subject(step)) and subject.is_placed:
                (anywhere,), here = self.probabilities([Step(StepKind.FINDING, subject.finding)]), found[index]
                found[index] = None if here is None or anywhere is None else min(here, anywhere)
        return found

    def subject(self, step: Step) -> Subject | None:
        return subject_of(self._question, step, self._vocabulary)

    def is_calibrated(self, step: Step) -> bool:
        return self._is_fitted and self._curve(step) is not None

    def operating_point(self, step: Step) -> float:
        return (self._curve(step) or Curve()).operating_point

    def stance(self, step: Step) -> Stance | None:
        """None where the model is left to write its own verdict."""
        if not (self.steers and step.has_verdict and self._as_asked(step).subject in self.findings):
            return None
        rivals = [step]
        if step.kind is StepKind.OPTION and self._question.has_one_answer:
            rivals = [Step(StepKind.OPTION, letter) for letter in self._question.lettered]
        margins = self._margins([rival for rival in rivals if self._as_asked(rival).subject in self.findings])
        # A choice among findings alone has to have an answer.
        least = 0 if len(margins) == len(rivals) > 1 else 1
        is_present = margins[step] >= least and step == next(iter(margins))
        return stance_for(self.probabilities([step])[0] or 0, is_present=is_present)

    def stances(self) -> dict[str, Stance]:
        """Of every finding, from the furthest above its operating point to the furthest below."""
        margins = self._margins([Step(StepKind.FINDING, name) for name in self.findings])
        return {step.subject: stance for step in margins if (stance := self.stance(step))}

    def candidates(self) -> list[str]:
        """Every finding that reaches its operating point, and those that come nearest to it."""
        margins = self._margins([Step(StepKind.FINDING, name) for name in self.findings])
        count = max(sum(margin >= 1 for margin in margins.values()) + 1, _LEAST_CANDIDATES)
        return [step.subject for step in margins][:count]

    def _with_sight(self, step: Step, answer: float | None) -> float | None:
        if (
            answer is None
            or step.kind is not StepKind.FINDING
            or not self.sight
            or step.subject not in self.sight.logits
        ):
            return answer
        return sigmoid(SHARE * self.sight.logits[step.subject] + (1 - SHARE) * logit(answer))

    def _calibrated(self, steps: Sequence[Step]) -> list[float | None]:
        curves = list(map(self._curve, steps))
        everything = self.raw_findings() if any(curve and curve.others for curve in curves) else None
        pairs = zip(curves, self.raw(steps), strict=True)
        return [raw if curve is None or raw is None else curve.apply(raw, everything) for curve, raw in pairs]

    def _carried(self, step: Step, probability: float | None) -> float | None:
        curve = self._curve(step)
        if curve is None or probability is None:
            return probability
        names = [name for name in self._told if name in curve.carries and name in self.findings]
        own = self._calibrated([Step(StepKind.FINDING, name) for name in names])
        surprises = {name: self._told[name] - one for name, one in zip(names, own, strict=True) if one is not None}
        return curve.carried(probability, surprises)

    def _margins(self, steps: list[Step]) -> dict[Step, float]:
        """Each probability over its operating point, the largest first."""
        pairs = zip(steps, self.probabilities(steps), strict=True)
        margins = {step: (probability or 0) / self.operating_point(step) for step, probability in pairs}
        return dict(sorted(margins.items(), key=lambda item: -item[1]))

    def _curve(self, step: Step) -> Curve | None:
        return self._curves.get(self._as_asked(step).subject)

    def _as_asked(self, step: Step) -> Step:
        """A step that only asks whether a finding is there becomes that finding's, however it is worded.

        So does one about a place, where operating points steer: they are fitted for the finding as a whole.
        """
        subject = self.subject(step)
        if subject and (not subject.is_placed or (self.steers and subject.finding in self.findings)):
            return Step(StepKind.FINDING, subject.finding)
        return step
