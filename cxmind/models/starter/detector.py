"""The starter's detector: a head on the vision encoder's patches, beside the language model's direct answers."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from cxmind.imaging.rendering import Picture
from cxmind.models.calibration import logit, sigmoid
from cxmind.models.detectors.detector import by_rule
from cxmind.models.model import Detections, Request, Score, Scores, Wrapper
from cxmind.models.reasoner import Reasoner
from cxmind.reasoning.steps import Written

_CACHED_FILMS = 64

Head = Callable[[tuple[Picture, ...]], Detections]


class StarterDetector(Wrapper):
    """A detector that blends a read-out's probabilities with the reasoner's answers to direct questions.

    The first starter has no read-out (`head`), so its only boxes are those that the reasoner writes.
    """

    def __init__(self, reasoner: Reasoner, head: Head | None) -> None:
        super().__init__(reasoner)
        self._reasoner, self._head = reasoner, head and lru_cache(_CACHED_FILMS)(head)

    def write(self, request: Request) -> Iterator[Written]:
        assert request.pending is not None
        found = self.detect(request) or Detections({})
        yield {request.pending: by_rule(request, request.pending, self.served_scores(request), found)}

    def detect(self, request: Request) -> Detections | None:
        return self._head(self._reasoner.shown(request)) if self._head and request.pictures else None

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        asked, found, share = self.inner.scores(request, names), self.detect(request), self.about.version.readout_share
        for name in asked.keys() & found.probabilities.keys() if found else ():
            assert found is not None
            mixed = sigmoid(share * logit(found.probabilities[name]) + (1 - share) * logit(asked[name].raw))
            asked[name] = Score(name, mixed, mixed)
        return asked

    def forget(self) -> None:
        if self._head:
            self._head.cache_clear()
