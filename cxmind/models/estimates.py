"""One model's probabilities for the steps of one question, and the verdicts that its operating points give."""

from collections.abc import Sequence

from cxmind.imaging.rendering import Picture
from cxmind.models.calibration import Curve
from cxmind.models.model import Model
from cxmind.models.prompts import direct_question
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.stances import Stance, stance_for
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.subjects import Subject, subject_of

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

    @property
    def findings(self) -> list[str]:
        """The findings that the model may propose: those that its version was trained for, or else the whole list."""
        return list(self._model.version.scope.findings or self._vocabulary.findings)

    def raw(self, steps: Sequence[Step]) -> list[float | None]:
        """Each from a direct question on the images, so no reasoning has committed the model to a view."""
        asked = [self._as_asked(step) for step in steps]
        if missing := [step for step in dict.fromkeys(asked) if step not in self._raw]:
            questions = [direct_question(self._model.profile, self._context, self._question, s) for s in missing]
            self._raw.update(zip(missing, self._model.engine.affirm(self._pictures, questions), strict=True))
        return [self._raw[step] for step in asked]

    def probabilities(self, steps: Sequence[Step]) -> list[float | None]:
        """A finding in one place is never likelier than the finding anywhere."""
        pairs = zip(map(self._curve, steps), self.raw(steps), strict=True)
        found = [raw if curve is None or raw is None else curve.apply(raw) for curve, raw in pairs]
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
