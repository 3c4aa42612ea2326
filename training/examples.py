"""What a model is trained on, before any model's prompt or box frame is applied."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step


class Origin(StrEnum):
    REVIEWED = "reviewed"
    MODEL_LABELLED = "model-labelled"
    PUBLISHED = "published"


@dataclass(frozen=True)
class Weights:
    """How much each part of a checkpoint counts in the loss. A part with 0 is context, and never a target."""

    reasoning: float = 0
    boxes: float = 0
    answer: float = 0


@dataclass(frozen=True)
class Target:
    """`checkpoint.think` leaves out the step's lead. `is_correction` says that the model had this step wrong."""

    step: Step
    checkpoint: Checkpoint
    weights: Weights
    is_correction: bool = False


@dataclass(frozen=True)
class Example:
    """One trace. `source` names its reviews or its row, and `absent` are untested findings known to be absent."""

    source: str
    origin: Origin
    patient: str
    context: Context
    question: Question
    targets: tuple[Target, ...]
    absent: tuple[str, ...] = ()
    reviews: tuple[int, ...] = ()
