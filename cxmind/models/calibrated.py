"""A wrapper that calibrates any model's probabilities, and can make its verdicts follow them.

The model's reasoning is never reworded.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from cxmind.models.calibration import Calibration, Curve
from cxmind.models.model import Model, Request, Score, Scores, Wrapper
from cxmind.reasoning.checkpoints import FIRM_FROM, Author, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, Written, read_candidates
from cxmind.reasoning.subjects import subject_of
from cxmind.serial import to_json
from cxmind.words import in_series


class Calibrated(Wrapper):
    def __init__(self, inner: Model, calibration: Calibration) -> None:
        super().__init__(inner)
        self._calibration = calibration

    def write(self, request: Request) -> Iterator[Written]:
        request = replace(request, scorer=partial(self.scores, request), follows_scores=self._calibration.steers)
        steps: Written = {}
        for steps in self.inner.write(replace(request, step=self._lifted(request) or request.step)):
            yield steps
        yield {step: self._adjusted(request, step, checkpoint) for step, checkpoint in steps.items()}

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        """Return the calibrated scores, shifted by the reader's verdicts on related findings in the request."""
        own, curves = self.findings(request), self._calibration.curves
        names = own if names is None else names
        told = {
            step.subject: checkpoint.verdict is Verdict.PRESENT
            for step, checkpoint in request.written.items()
            if step.subject in own and checkpoint.is_readers_answer and checkpoint.verdict is not Verdict.UNSURE
        }
        needed = (*names, *told, *(own if any(curve.others for curve in curves.values()) else ()))
        found = self.inner.scores(request, list(dict.fromkeys(needed)))
        plain = self._calibration.apply({name: score.raw for name, score in found.items()})
        surprises = {name: told[name] - plain[name] for name in told if name in plain}

        def calibrated(name: str, curve: Curve) -> Score:
            before, after = plain[name], curve.carried(plain[name], surprises)
            causes = [
                f"{one.lower()} {'present' if told[one] else 'absent'}" for one in surprises if one in curve.related
            ]
            moved = (
                f"{'Up' if after > before else 'Down'} from {before:.2f}, since you called {in_series(causes)}"
                if abs(after - before) >= 0.01
                else ""
            )
            point, is_calibrated = curve.operating_point, bool(self._calibration.patients)
            is_turned = (before >= point) != (after >= point)
            return Score(name, found[name].raw, after, point, is_calibrated, moved, is_turned)

        return {
            name: calibrated(name, curves[name]) if name in curves else found[name] for name in names if name in found
        }

    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.inner.fingerprint()} {to_json(self._calibration)}".encode()).hexdigest()

    def _lifted(self, request: Request) -> Step | None:
        """Return an extra step for an untested finding that has reached its operating point, or None.

        The step comes just before the summary. A finding that the reader has struck from the differential stays out,
        unless their other verdicts are what raised it to its operating point. So does one that a model with a read-out
        has left off its own list, unless it is likelier than not.
        """
        listed, may_lift = request.written.get(DIFFERENTIAL), request.follows_scores or self.about.version.readout
        if not (may_lift and request.pending == SUMMARY and listed) or listed.flaw is Flaw.DECLINED:
            return None
        for name, score in sorted(self.scores(request).items(), key=lambda item: item[1].rank, reverse=True):
            is_tested = Step(StepKind.FINDING, name) in request.written or name in read_candidates(listed.answer)
            kinds = (Step(StepKind.FINDING, kind) for kind in request.vocabulary.descendants(name))
            is_refined = any(
                request.written[kind].verdict is Verdict.PRESENT for kind in kinds if kind in request.written
            )
            if not score.is_present or is_tested or is_refined:
                continue
            is_likely = request.follows_scores or score.probability >= FIRM_FROM
            if score.is_turned or (is_likely and not (listed.is_readers_answer and name in self._proposed(request))):
                return Step(StepKind.FINDING, name)
        return None

    def _proposed(self, request: Request) -> list[str]:
        """Return the candidates that the model lists before any reader has changed them."""
        *_, steps = self.inner.write(replace(request, written={}, spoken={}))
        return read_candidates(steps[DIFFERENTIAL].answer)

    def _adjusted(self, request: Request, step: Step, checkpoint: Checkpoint) -> Checkpoint:
        """Return the checkpoint with its calibrated probability and, with `follows_scores`, a verdict to match.

        Where that verdict goes against the model's own, the reasoning is kept, and then counts as contradicted.
        """
        subject = subject_of(request.question, step, request.vocabulary) if step.has_verdict else None
        if subject is None or checkpoint.flaw is Flaw.DECLINED or subject.finding not in self._calibration.curves:
            return checkpoint
        if (score := self.scores(request, [subject.finding]).get(subject.finding)) is None:
            return checkpoint
        if subject.is_placed:  # the curves are fitted for the finding as a whole
            return replace(
                checkpoint, probability=checkpoint.probability and min(checkpoint.probability, score.probability)
            )
        verdict = score.verdict
        if not request.follows_scores or step.kind is StepKind.OPTION or verdict is checkpoint.verdict:
            return score.on(checkpoint)
        authors = replace(checkpoint.authors or Authorship(), answer=Author.RULE)
        return replace(score.on(checkpoint), answer=step.answer(verdict), argued=checkpoint.answer, authors=authors)
