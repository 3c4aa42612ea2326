"""Checking the coordinate frame of a model's boxes, by having it box the sample film's lungs and heart.

The film is shown three ways (unchanged, padded and cropped), since a model that always repeats one box could pass on a
single picture.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

from PIL.Image import Image

from cxmind.cases.importing import SAMPLE
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.models.locating import written_places
from cxmind.models.profiles import Grounding, Profile
from cxmind.models.prompts import locating_question
from cxmind.models.reasoner import Reasoner
from cxmind.models.tracing import request_for
from cxmind.reasoning.boxes import Box, Coordinates, Frame
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.regions import CARDIAC, HEART
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary

# Model-labelled, on the sample film as it is.
_ANATOMY = (
    Box(0.09, 0.07, 0.44, 0.78, "right lung"),
    Box(0.54, 0.07, 0.91, 0.80, "left lung"),
    Box(0.34, 0.44, 0.78, 0.78, CARDIAC),
)
_WINDOWS = ((0, 0, 1, 1), (0, 0, 1.25, 1.05), (0.04, 0.06, 1, 0.88))  # the parts of the film that are shown
_SCALES = (100, 1000, 0, 1, 336)
_LEAST_OVERLAP = 0.4  # the mean IoU from which a frame fits
_MARGIN = 0.05  # by which another frame must fit better before the profile's own fails


@dataclass(frozen=True)
class FrameCheck:
    """The result of checking that a model's boxes are in the coordinate frame that its profile gives.

    `overlap` is the mean IoU in the profile's frame. `fitting` has the settings of the best frame, if any fits.
    """

    passes: bool
    overlap: float
    fitting: str

    def __str__(self) -> str:
        if self.passes:
            return f"Its boxes fit the profile's frame ({self.fitting}), with a mean IoU of {self.overlap:.2f}."
        advice = f"Set {self.fitting} in its profile." if self.fitting else "No other frame fits them either."
        return (
            f"Its boxes do not fit the profile's frame (mean IoU {self.overlap:.2f}), so they are not drawn. {advice}"
        )


@dataclass(frozen=True)
class _Answer:
    size: tuple[int, int]
    truth: Box
    corners: Coordinates | None


@cache
def sample_film() -> Image:
    return render(read_file(SAMPLE), overlays=False)


def check_frame(reasoner: Reasoner) -> FrameCheck:
    answers, own = list(_answers(reasoner)), reasoner.profile
    frames = [own, *(replace(own, frame=scale, y_first=turned) for scale in _SCALES for turned in (False, True))]
    overlaps = [fmean(_overlap(profile, one) for one in answers) for profile in frames]
    passes = overlaps[0] >= max(_LEAST_OVERLAP, max(overlaps) - _MARGIN)
    best = own if passes else frames[overlaps.index(max(overlaps))]
    settings = f"frame = {best.frame} and y_first = {str(best.y_first).lower()}"
    return FrameCheck(passes, overlaps[0], settings if max(overlaps) >= _LEAST_OVERLAP else "")


def _answers(reasoner: Reasoner) -> Iterator[_Answer]:
    film, profile = sample_film(), reasoner.profile
    for left, top, right, bottom in _WINDOWS:
        shown = film.crop((left * film.width, top * film.height, right * film.width, bottom * film.height))
        for part in _ANATOMY:
            truth = Frame(right - left, bottom - top, left, top).read((part.x1, part.y1, part.x2, part.y2))
            assert truth is not None
            is_inline = profile.boxes is Grounding.INLINE
            name = HEART if is_inline and part.label == CARDIAC else part.label
            request = request_for(load_vocabulary(), shown, Question(QuestionKind.LOCATE, name))
            prompt, step = reasoner.setting(request).prompt, Step(StepKind.FINDING, name)
            if is_inline:
                opening = f"<think>{profile.lead(step, request.question)} It lies here ({part.label} ["
            else:
                opening = profile.locate_opening
                prompt = replace(prompt, text=locating_question(profile, request.context, request.question, step))
            yield _Answer(shown.size, truth, next(iter(written_places(reasoner.engine, prompt, opening)), None))


def _overlap(profile: Profile, answer: _Answer) -> float:
    box = answer.corners and profile.frame_of(*answer.size).read(answer.corners)
    return box.overlap(answer.truth) if box else 0
