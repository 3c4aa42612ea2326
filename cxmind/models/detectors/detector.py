"""The `Model` interface for detectors, which give scores and boxes but no words.

When a reader corrects one step, a detector's other steps stay, since none depends on another.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from PIL.Image import Image

from cxmind.models import worded
from cxmind.models.detectors.labels import Labels
from cxmind.models.model import About, Detections, Model, Request, Score, Scores
from cxmind.models.versions import ModelVersion, Scope
from cxmind.reasoning.checkpoints import BY_RULE, Checkpoint
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, Written, conclude, write_candidates
from cxmind.reasoning.subjects import subject_of
from cxmind.reasoning.vocabulary import Vocabulary

_CACHED_FILMS = 64
BY_RULES = "It gives scores and boxes. Rules put them into words."


class Detector(Model):
    """The base class of models that give only scores and boxes, which rules put into words.

    A subclass calls `__init__` with its labels, and implements `predict`. A label that the list of findings lacks is
    never reported.
    """

    def __init__(self, name: str, labels: Iterable[str], vocabulary: Vocabulary, runs_on: str = "CPU") -> None:
        self._meanings = Labels(labels, vocabulary)
        self._meanings.require_some(name)
        version = ModelVersion(name, name, scope=Scope(self._meanings.findings))
        self.about = About(version, runs_on, (BY_RULES, *self._meanings.notes))
        self._detected = lru_cache(_CACHED_FILMS)(lambda picture: self._meanings.listed(self.predict(picture.load())))

    @abstractmethod
    def predict(self, film: Image) -> Detections:
        """Return each label's probability, and its boxes as fractions of the film's width and height."""

    def detect(self, request: Request) -> Detections:
        return self._detected(request.pictures[0])

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        found = self.detect(request).probabilities
        return {
            name: Score(name, found[name], found[name]) for name in (found if names is None else names) if name in found
        }

    def write(self, request: Request) -> Iterator[Written]:
        assert request.pending is not None
        yield {request.pending: by_rule(request, request.pending, self.served_scores(request), self.detect(request))}

    def forget(self) -> None:
        self._detected.cache_clear()


def by_rule(request: Request, step: Step, scores: Scores, found: Detections) -> Checkpoint:
    question, view = request.question, request.context.images[0].caption if request.context.images else ""
    if step == DIFFERENTIAL:
        return Checkpoint("", write_candidates(worded.candidates(scores)), authors=BY_RULE)
    if step == SUMMARY:
        return Checkpoint("", conclude(question, request.written), authors=BY_RULE)
    if step.kind is StepKind.FINDINGS:
        return worded.findings_section(scores, found, view)
    if step.kind in (StepKind.IMPRESSION, StepKind.ANSWER):
        earlier = next(one for own, one in request.written.items() if own.is_free_text)
        return Checkpoint("", earlier.answer, flaw=earlier.flaw, authors=BY_RULE)
    subject = subject_of(question, step, request.vocabulary)
    if subject is None or subject.finding not in scores:
        return worded.declined(step, list(scores))
    tested = worded.restated(
        worded.finding_test(subject.finding, scores[subject.finding], found, view), subject, question, step
    )
    stance = worded.stance_on(request, step, scores) if step.kind is StepKind.OPTION and not subject.is_placed else None
    return replace(tested, answer=step.answer(stance.verdict)) if stance else tested
