"""A reasoner that takes its probabilities and its boxes from a detector."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cxmind.models.model import Detections, Model, Request, Scores, Wrapper
from cxmind.reasoning.checkpoints import Author, Authorship, Checkpoint, Verdict
from cxmind.reasoning.steps import Step, Written
from cxmind.reasoning.subjects import subject_of


class Paired(Wrapper):
    """The reasoner keeps its words and its verdicts, and its own figures and boxes for what the detector lacks."""

    def __init__(self, reasoner: Model, detector: Model) -> None:
        super().__init__(reasoner)
        self.detector = detector

    def write(self, request: Request) -> Iterator[Written]:
        steps: Written = {}
        for steps in self.inner.write(request):
            yield steps
        yield {step: self._with_detections(request, step, checkpoint) for step, checkpoint in steps.items()}

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        names = self.findings(request) if names is None else names
        found = self.detector.scores(request, names)
        return self.inner.scores(request, [name for name in names if name not in found]) | found

    def detect(self, request: Request) -> Detections | None:
        return self.detector.detect(request)

    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.inner.fingerprint()} {self.detector.fingerprint()}".encode()).hexdigest()

    def forget(self) -> None:
        self.inner.forget()
        self.detector.forget()

    def _with_detections(self, request: Request, step: Step, checkpoint: Checkpoint) -> Checkpoint:
        subject = subject_of(request.question, step, request.vocabulary) if step.has_verdict else None
        if subject is None or subject.is_placed:
            return checkpoint
        if score := self.detector.scores(request, [subject.finding]).get(subject.finding):
            checkpoint = score.on(checkpoint)
        found = self.detect(request) if checkpoint.verdict is Verdict.PRESENT else None
        if found and (boxes := found.places(subject.finding)):
            authors = replace(checkpoint.authors or Authorship(), boxes=Author.DETECTOR)
            checkpoint = replace(checkpoint, boxes=boxes, authors=authors)
        return checkpoint
