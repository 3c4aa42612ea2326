"""Running any model on a question from its first step to its last, with no reader to steer it."""

import hashlib
from dataclasses import replace

from PIL.Image import Image

from cxmind.imaging.radiograph import Facts
from cxmind.imaging.rendering import Picture
from cxmind.models.model import Model, Output, Request
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context, Shown
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, Written, plan
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.reasoning.writer import write_trace


def request_for(
    vocabulary: Vocabulary,
    image: Image,
    question: Question,
    facts: Facts = Facts(),  # noqa: B008 (frozen)
    prior: Image | None = None,
    file: str = "",
) -> Request:
    """Return a request that asks a model about a film that is in no workspace.

    A recorded model finds its output by the name of the `file`.
    """
    images = {facts.caption: image} | ({"prior film": prior} if prior else {})
    pictures = [Picture(hashlib.sha256(one.tobytes()).hexdigest(), *one.size, one.copy) for one in images.values()]
    shown = tuple(Shown(0, "" if place else file, name) for place, name in enumerate(images))
    return Request(vocabulary, Context(shown, facts.age, facts.sex), tuple(pictures), question)


def read_whole(model: Model, request: Request) -> Output:
    checkpoints = tuple(steps_of_whole(model, request).values())
    return Output(write_trace(checkpoints, model.frames(request)), checkpoints)


def steps_of_whole(model: Model, request: Request) -> Written:
    """Run the model to the end, and return its checkpoints in order, each opening with its step's lead."""
    written, spoken = dict[Step, Checkpoint](), dict[Step, Checkpoint]()
    request = replace(request, written=written, spoken=spoken)
    while request.pending:
        *_, steps = model.write(request)
        written |= steps
        for step, checkpoint in steps.items():
            think = "" if checkpoint.argued else checkpoint.think
            spoken[step] = replace(checkpoint, think=f"{step.lead(request.question)} {think}".strip())
    return {step: spoken[step] for step in plan(request.question, written)}
