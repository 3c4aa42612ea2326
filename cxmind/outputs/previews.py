"""Previews of a few outputs from a result file, as readers will see them once it is imported."""

from base64 import b64encode
from dataclasses import dataclass

from cxmind.cases.previews import contact_sheet
from cxmind.models.model import Request
from cxmind.models.recorded import steps_of
from cxmind.outputs.importing import Survey
from cxmind.reasoning.context import Context
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.describing import answer_in_words, title
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class ShownStep:
    title: str
    words: str
    think: str


@dataclass(frozen=True)
class ShownOutput:
    """A preview of one output. `picture` is a JPEG, in base 64, of the film with the output's boxes."""

    row: int
    case: str
    question: str
    steps: tuple[ShownStep, ...]
    picture: str


def samples_of(workspace: Workspace, survey: Survey) -> tuple[list[ShownOutput], bytes]:
    """Return a preview of each of the survey's sample outputs, and one contact sheet of them all."""
    samples, films = [], []
    for one in survey.samples:
        request = Request(load_vocabulary(workspace.folder), Context(()), (), one.question)
        steps = steps_of(one.recording, request, (one.image.width, one.image.height))
        films.append((one.image, [box for checkpoint in steps.values() for box in checkpoint.boxes]))
        shown = tuple(
            ShownStep(title(step, one.question, own), answer_in_words(step, one.question, own), own.think)
            for step, own in steps.items()
        )
        samples.append(
            ShownOutput(
                one.row,
                case_number(one.image.case_id),
                one.question.title,
                shown,
                b64encode(contact_sheet(workspace, films[-1:])).decode(),
            )
        )
    return samples, contact_sheet(workspace, films)
