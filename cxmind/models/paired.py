"""A reasoner that takes its boxes, and perhaps its probabilities, from a detector."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cxmind.models.model import Detections, Model, Request, Scores, Wrapper
from cxmind.reasoning.checkpoints import Author, Authorship, Checkpoint, Verdict
from cxmind.reasoning.steps import Written
from cxmind.reasoning.subjects import subject_of


class Boxed(Wrapper):
    """A reasoner that shows a detector's boxes wherever it gives none of its own.

    It keeps its own words, verdicts and probabilities.
    """

    def __init__(self, reasoner: Model, detector: Model) -> None:
        super().__init__(reasoner)
        self.detector = detector
        note = f"Boxes that it does not give are those of {detector.about.version.name}."
        self.about = replace(self.about, notes=(*self.about.notes, note))

    def write(self, request: Request) -> Iterator[Written]:
        steps: Written = {}
        for steps in self.inner.write(request):
            yield steps
        subjects = {step: subject_of(request.question, step, request.vocabulary) for step in steps if step.has_verdict}
        whole = {step: subject.finding for step, subject in subjects.items() if subject and not subject.is_placed}
        yield {**steps, **{step: self._with_detections(request, name, steps[step]) for step, name in whole.items()}}

    def detect(self, request: Request) -> Detections | None:
        return self.detector.detect(request)

    def forget(self) -> None:
        self.inner.forget()
        self.detector.forget()

    def _with_detections(self, request: Request, finding: str, checkpoint: Checkpoint) -> Checkpoint:
        return checkpoint if checkpoint.boxes else self._with_places(request, finding, checkpoint)

    def _with_places(self, request: Request, finding: str, checkpoint: Checkpoint) -> Checkpoint:
        """Return the checkpoint with the detector's heat map and, if the finding is present, its boxes.

        A finding that the detector lacks takes those of its nearest ancestor that the detector has.
        """
        if (found := self.detect(request)) is None or found.unfamiliar:
            return checkpoint
        known = {request.vocabulary.canonical(name): name for name in found.probabilities}
        name = next((known[one] for one in (finding, *request.vocabulary.ancestors(finding)) if one in known), "")
        checkpoint = replace(checkpoint, heat=found.heat.get(name, ""))
        if checkpoint.verdict is not Verdict.PRESENT or not (boxes := found.places(name)):
            return checkpoint
        authors = replace(checkpoint.authors or Authorship(), boxes=Author.DETECTOR)
        return replace(checkpoint, boxes=boxes, authors=authors)


class Paired(Boxed):
    """A reasoner whose probabilities and boxes are replaced by a detector's, wherever the detector has them."""

    def __init__(self, reasoner: Model, detector: Model) -> None:
        super().__init__(reasoner, detector)
        self.about = reasoner.about

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        names = self.findings(request) if names is None else names
        found = self.detector.scores(request, names)
        return self.inner.scores(request, [name for name in names if name not in found]) | found

    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.inner.fingerprint()} {self.detector.fingerprint()}".encode()).hexdigest()

    def _with_detections(self, request: Request, finding: str, checkpoint: Checkpoint) -> Checkpoint:
        score = self.detector.scores(request, [finding]).get(finding)
        return self._with_places(request, finding, score.on(checkpoint) if score else checkpoint)
