"""Getting a step's boxes by a follow-up question to the model, and the training target for that question."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from cxmind.models.engines.engine import Engine, Limits, Prompt
from cxmind.models.model import Request
from cxmind.models.profiles import Grounding, Profile
from cxmind.models.prompts import locating_question
from cxmind.reasoning.boxes import Box, Coordinates, Frame
from cxmind.reasoning.outputs.markup import lift_boxes, write_box
from cxmind.reasoning.steps import Step, StepKind

MAX_BOXES = 4
_TOKENS = 48 * MAX_BOXES


def written_places(engine: Engine, prompt: Prompt, opening: str) -> list[Coordinates]:
    """Have the model continue `opening`, and return the distinct boxes that it writes, in its own coordinates."""
    text = opening
    with closing(engine.write(prompt, opening, Limits(_TOKENS))) as pieces:
        for piece in pieces:
            text += piece
            if "</think>" in text[len(opening) :] or ("]" in piece and len(lift_boxes(text)[1]) > MAX_BOXES):
                break
    return list(dict.fromkeys(box.corners for box in lift_boxes(text)[1]))[:MAX_BOXES]


def locate(
    engine: Engine, profile: Profile, request: Request, shown: Prompt, step: Step, frame: Frame
) -> tuple[Box, ...]:
    """Ask the model where a step's subject is, and return the boxes that it gives.

    A model that can box only anatomy is asked for the finding's fixed region, and gives no box if the finding has none.
    """
    label = step.subject.lower() if step.kind is StepKind.FINDING else ""
    if profile.boxes is Grounding.ANATOMY:
        label = label if label in request.vocabulary.regions else request.vocabulary.term(step.subject).region
        step = Step(StepKind.FINDING, label)
    if profile.boxes is Grounding.NONE or (profile.boxes is Grounding.ANATOMY and not label):
        return ()
    prompt = replace(shown, text=locating_question(profile, request.context, request.question, step))
    places = written_places(engine, prompt, profile.locate_opening)
    return tuple(filter(None, (frame.read(corners, label) for corners in places)))


def after_opening(profile: Profile, boxes: Sequence[Box], frame: Frame) -> str:
    """What a model that gave these boxes would write after the profile's `locate_opening`."""
    text = ", ".join(write_box(box, replace(profile.form, markup=profile.markup), frame) for box in boxes)
    shared = next(size for size in range(len(text), -1, -1) if profile.locate_opening.endswith(text[:size]))
    return text[shared:] + profile.locate_closing
