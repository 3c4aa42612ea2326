"""A whole trace for a film that is in no workspace, guided or free-running."""

import hashlib
from dataclasses import dataclass, replace

from PIL.Image import Image

from cxmind.imaging.radiograph import Facts
from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Limits
from cxmind.models.guided import Guide
from cxmind.models.model import Model
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context, Shown
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.shapes import parse_output
from cxmind.reasoning.steps import Step, plan
from cxmind.reasoning.writer import write_trace

_THINKS_PER_TRACE = 10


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
    image: Image,
    question: Question,
    facts: Facts = Facts(),  # noqa: B008 (frozen)
    prior: Image | None = None,
) -> Guide:
    images = {facts.caption: image} | ({"prior film": prior} if prior else {})
    pictures = [Picture(hashlib.sha256(one.tobytes()).hexdigest(), *one.size, one.copy) for one in images.values()]
    shown = tuple(Shown(0, picture.key, name) for name, picture in zip(images, pictures, strict=True))
    return Guide(model, vocabulary, Context(shown, facts.age, facts.sex), pictures, question)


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
