"""How a model writes: the layout of its answer, the markup of its boxes, and their frame."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import PERCENT, Frame, resized

QWEN_MAX_PIXELS = 12_845_056  # the default of Qwen2.5-VL's processor
_QWEN_PATCH, _QWEN_MIN_PIXELS = 28, 3136


class Layout(StrEnum):
    INTERLEAVED = "interleaved think and answer"
    SINGLE = "one think and one answer"
    THOUGHT = "a think, then prose"
    MEDGEMMA = "MedGemma's thought, then prose"
    BOXED = "prose, then a boxed answer"
    THINKVG = "ThinkVG's think and response"
    CURV = "CURV's findings, thinking and impression"
    OBJECTS = "MAIRA-2's sentences"
    PROSE = "prose"
    SCORES = "scores"


class Markup(StrEnum):
    LIST = "list"
    LABELLED = "labelled list"
    TAGGED = "tagged list"
    CORNERS = "corners"
    QWEN_CORNERS = "Qwen's corners"
    BBOX_2D = "bbox_2d"
    BOX_2D = "box_2d"
    TOKENS = "tokens"


class BoxFrame(StrEnum):
    FRACTION = "fraction"
    PERCENT = "percent"
    THOUSAND = "thousand"
    PIXELS = "pixels"
    RESIZED = "resized"
    MEDGEMMA = "medgemma"
    THINKVG = "thinkvg"
    MAIRA = "maira"
    CROP = "crop"


FRAMES = {
    BoxFrame.FRACTION: "0 to 1 of the whole film",
    BoxFrame.PERCENT: "0 to 100 of the whole film",
    BoxFrame.THOUSAND: "0 to 1000 of the whole film, as Qwen2-VL and Qwen3-VL write",
    BoxFrame.PIXELS: "the film's own pixels",
    BoxFrame.RESIZED: "the pixels of the film as Qwen2.5-VL resizes it",
    BoxFrame.MEDGEMMA: "0 to 1000 of the film padded to a square, with y first",
    BoxFrame.THINKVG: "0 to 336 of the film padded to a square",
    BoxFrame.MAIRA: "100 bins on the film's centre square",
    BoxFrame.CROP: "0 to 1 of the film's centre square",
}


class AmbiguousFrame(InvalidInput):
    """An output's boxes could be in more than one frame, so the user has to say which."""


@dataclass(frozen=True)
class Form:
    """The format of a model's output: its layout, and the markup and frame of its boxes.

    `prompt` is the question as the model got it. With `letters`, it answered a choice by the letter alone.
    """

    layout: Layout = Layout.PROSE
    markup: Markup | None = None
    frame: BoxFrame | None = None
    max_pixels: int = QWEN_MAX_PIXELS
    prompt: str = ""
    letters: bool = False

    def frame_of(self, width: int, height: int) -> Frame:
        match self.frame:
            case BoxFrame.FRACTION:
                return Frame(1, 1)
            case BoxFrame.THOUSAND:
                return Frame(1000, 1000)
            case BoxFrame.PIXELS:
                return Frame(width, height)
            case BoxFrame.RESIZED:
                return Frame(*resized(width, height, _QWEN_PATCH, _QWEN_MIN_PIXELS, self.max_pixels))
            case BoxFrame.MEDGEMMA:
                return Frame.fitted(width, height, 1000, y_first=True)
            case BoxFrame.THINKVG:
                return Frame.fitted(width, height, 336)
            case BoxFrame.MAIRA | BoxFrame.CROP:
                side, shift = (100, 0.5) if self.frame is BoxFrame.MAIRA else (1, 0)  # a bin stands for its middle
                across, down = (side * length / min(width, height) for length in (width, height))
                return Frame(across, down, (side - across) / 2 - shift, (side - down) / 2 - shift)
        return PERCENT
