"""The one interface through which the app reads a case, whatever kind of model is behind it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cxmind.imaging.rendering import Picture
from cxmind.models.versions import ModelVersion
from cxmind.reasoning.boxes import PERCENT, Box, Frame
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.placing import named_by_region
from cxmind.reasoning.questions import Question
from cxmind.reasoning.regions import LUNGS
from cxmind.reasoning.steps import Step, Written, plan
from cxmind.reasoning.vocabulary import Vocabulary


@dataclass(frozen=True)
class About:
    """A description of an opened model: its version, where it runs and its limits.

    `version` has the model's name and the findings that it can assess. `runs_on` is its device and precision, or its
    server. `notes` say what a reader should know of the model. `slots` is how many readings it can write at once.
    """

    version: ModelVersion
    runs_on: str
    notes: tuple[str, ...] = ()
    max_images: int = 1
    film_only: bool = True
    is_given_notes: bool = True
    slots: int = 1


@dataclass(frozen=True)
class Score:
    """A finding's probability, with the operating point at or above which the finding is called present.

    `raw` is the probability before calibration, and `label` the model's own name for the finding. `carried` is a
    sentence that says how the reader's verdicts on related findings have moved the probability, and
    `is_turned` says that they have moved it across the operating point.

    `own` is the model's own verdict, if it writes one. It stands over the operating point, unless the score is turned.
    """

    label: str
    raw: float
    probability: float
    operating_point: float = 0.5
    is_calibrated: bool = False
    carried: str = ""
    is_turned: bool = False
    own: Verdict | None = None

    @property
    def verdict(self) -> Verdict:
        if self.own and not self.is_turned:
            return self.own
        return Verdict.PRESENT if self.probability >= self.operating_point else Verdict.ABSENT

    @property
    def is_present(self) -> bool:
        return self.verdict is Verdict.PRESENT

    @property
    def rank(self) -> tuple[bool, float]:
        """A sort key that is greatest for the present finding that lies furthest above its operating point."""
        return self.is_present, self.probability / self.operating_point

    def on(self, checkpoint: Checkpoint) -> Checkpoint:
        figures = {name: getattr(self, name) for name in ("probability", "operating_point", "is_calibrated", "carried")}
        return replace(checkpoint, **figures)


Scores = dict[str, Score]


@dataclass(frozen=True)
class Detections:
    """A detector's probabilities, boxes and heat maps for the first film of a request.

    `boxes` has the boxes of each finding, the strongest first, and of each lung. `unfamiliar` says how the film is out
    of distribution, if it is. `heat` has the heat map of each finding, from `cxmind.reasoning.heat.pack`.
    """

    probabilities: Mapping[str, float]
    boxes: Mapping[str, tuple[Box, ...]] = field(default_factory=dict)
    unfamiliar: str = ""
    heat: Mapping[str, str] = field(default_factory=dict)

    @property
    def lungs(self) -> dict[str, Box]:
        return {name: self.boxes[name][0] for name in LUNGS if self.boxes.get(name)}

    def places(self, finding: str) -> tuple[Box, ...]:
        return named_by_region(self.boxes.get(finding, ()), finding, self.lungs)


@dataclass(frozen=True)
class Request:
    """The input to a model: a case, a question and the steps written so far.

    `written` has every current checkpoint, with the reader's corrections. `spoken` has those that may go into the
    model's prompt, without reasoning that has been contradicted. A wrapper that calibrates sets `scorer`, and sets
    `follows_scores` if it will make the verdicts follow those scores.
    """

    vocabulary: Vocabulary
    context: Context
    pictures: tuple[Picture, ...]
    question: Question
    written: Written = field(default_factory=dict)
    spoken: Written = field(default_factory=dict)
    scorer: Callable[[Sequence[str] | None], Scores] | None = None
    follows_scores: bool = False
    step: Step | None = None  # to be written in place of the pending one

    @property
    def pending(self) -> Step | None:
        return self.step or next((step for step in plan(self.question, self.written) if step not in self.written), None)


@dataclass(frozen=True)
class Output:
    """A whole trace. `text` has its boxes in the model's own frame."""

    text: str
    checkpoints: tuple[Checkpoint, ...]

    @property
    def final(self) -> str:
        return self.checkpoints[-1].answer if self.checkpoints else ""


class Model(ABC):
    """The base class of every kind of model that reads a case.

    A subclass sets `about` and implements `write`. Every other method has a default.
    """

    about: About

    @abstractmethod
    def write(self, request: Request) -> Iterator[Written]:
        """Yield ever longer drafts of the request's pending step.

        The last draft is complete, and may hold further steps too. Closing the generator cancels the work.
        """

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        """Return the scores of the named findings, or by default of all that the model can assess.

        A finding for which the model has no probability is left out.
        """
        return {}

    def detect(self, request: Request) -> Detections | None:
        return None

    def read_freely(self, request: Request) -> Output | None:
        """Return the trace that the model writes with no guidance, which may be malformed.

        It is None for a model whose unguided trace is no different from what `write` gives.
        """
        return None

    def frames(self, request: Request) -> Sequence[Frame]:
        """Return the coordinate frame of the model's boxes for each image."""
        return [PERCENT] * len(request.pictures)

    def fingerprint(self) -> str:
        """A hash that differs between different models, even under one name."""
        return hashlib.sha256(self.about.version.name.encode()).hexdigest()

    def has_changed(self) -> bool:
        """Return whether the model must be opened again, as when its server now offers other models."""
        return False

    def expect(self, readers: int) -> None:  # noqa: B027 (optional)
        """Tell the model how many readers are at work, so that it can size its caches."""

    def forget(self) -> None:  # noqa: B027 (optional)
        """Drops everything that is cached, for when a patient is erased."""

    def findings(self, request: Request) -> list[str]:
        """Return the findings that the model may propose: those in its version's scope, or else the whole list."""
        return list(self.about.version.scope.findings or request.vocabulary.findings)

    def served_scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        """Return the model's scores after any calibration that is wrapped around it."""
        return request.scorer(names) if request.scorer else self.scores(request, names)


class Wrapper(Model):
    """A model that delegates to an `inner` model whatever a subclass does not override."""

    def __init__(self, inner: Model) -> None:
        self.inner, self.about = inner, inner.about

    def write(self, request: Request) -> Iterator[Written]:
        return self.inner.write(request)

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        return self.inner.scores(request, names)

    def detect(self, request: Request) -> Detections | None:
        return self.inner.detect(request)

    def read_freely(self, request: Request) -> Output | None:
        return self.inner.read_freely(request)

    def frames(self, request: Request) -> Sequence[Frame]:
        return self.inner.frames(request)

    def fingerprint(self) -> str:
        return self.inner.fingerprint()

    def has_changed(self) -> bool:
        return self.inner.has_changed()

    def expect(self, readers: int) -> None:
        self.inner.expect(readers)

    def forget(self) -> None:
        self.inner.forget()
