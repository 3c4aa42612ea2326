"""A whole trace for a film that is in no workspace, guided or free-running."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL.Image import Image

from cxmind.models.engine import Limits, Picture
from cxmind.models.guided import Guide
from cxmind.models.model import Model
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context, Shown
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.shapes import parse_output
from cxmind.reasoning.steps import Step, plan
from cxmind.reasoning.writer import write_trace

_THINKS_PER_TRACE = 7


@dataclass(frozen=True)
class Output:
    """`text` is the raw trace, with its boxes in the model's own frame."""

    text: str
    checkpoints: tuple[Checkpoint, ...]

    @property
    def final(self) -> str:
        return self.checkpoints[-1].answer if self.checkpoints else ""


def guide_for(
    model: Model,
    vocabulary: Vocabulary,
    images: Sequence[Image],
    question: Question,
    age: int | None = None,
    sex: str | None = None,
) -> Guide:
    pictures = [Picture(hashlib.sha256(image.tobytes()).hexdigest(), *image.size, image.copy) for image in images]
    context = Context(tuple(Shown(0, picture.key, "film") for picture in pictures), age, sex)
    return Guide(model, vocabulary, context, pictures, question)


def read_guided(guide: Guide) -> Output:
    written: dict[Step, Checkpoint] = {}
    spoken: list[Checkpoint] = []
    while step := next((step for step in plan(guide.question, written) if step not in written), None):
        *_, written[step] = guide.write(step, spoken, written)
        spoken.append(replace(written[step], think=f"{step.lead(guide.question)} {written[step].think}".strip()))
    return Output(write_trace(spoken, guide.frames), tuple(spoken))


def read_free(guide: Guide) -> Output:
    """Nothing is written for the model, so the trace may be malformed. It has no probabilities."""
    limits = Limits(guide.model.profile.think_tokens * _THINKS_PER_TRACE)
    text = "".join(guide.model.engine.write(guide.prompt, "", limits))
    return Output(text, parse_output(text, guide.model.profile.output, guide.frames))
