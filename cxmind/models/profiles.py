"""Profiles: how each model family is prompted, and how it writes its answers and boxes.

assets/profiles.toml explains each field.
"""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from PIL import Image, ImageOps
from pydantic import ConfigDict, Field, with_config

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput, ModelError
from cxmind.reasoning.boxes import Frame, resized
from cxmind.reasoning.context import Context
from cxmind.reasoning.outputs.forms import BoxFrame, Form, Layout, Markup
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.shapes import Shape
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import LISTS, read_vocabulary
from cxmind.serial import from_plain, from_toml

_Tables = dict[str, dict[str, Any]]
_Positive = Annotated[int, Field(gt=0)]


class Grounding(StrEnum):
    INLINE = "inline"
    FOLLOW_UP = "follow-up"
    ANATOMY = "anatomy"
    NONE = "none"


_LAYOUTS = {
    one.name.lower(): one for one in (Layout.SINGLE, Layout.THOUGHT, Layout.MEDGEMMA, Layout.BOXED, Layout.PROSE)
}


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Profile:
    name: str
    names: tuple[str, ...]
    model_types: tuple[str, ...]
    has_run: bool
    template: str
    findings: str
    output: Shape
    system: str
    open_instruction: str
    closed_instruction: str
    format_instruction: str
    leads: dict[StepKind, str]
    gap: str
    layout: Literal["", "single", "thought", "medgemma", "boxed", "prose"]
    own_diagnosis: str
    own_instruction: str
    own_system: str
    tokens: tuple[str, ...]
    boxes: Grounding
    locate: str
    locate_opening: str
    locate_closing: str
    markup: Markup
    frame: Annotated[int, Field(ge=0)]
    y_first: bool
    square: bool
    min_pixels: Annotated[int, Field(ge=0)]
    max_pixels: _Positive
    patch: _Positive
    max_images: _Positive
    film_only: bool
    only_questions: tuple[str, ...]
    processor: dict[str, Any]
    packs: bool
    least_tokens: Annotated[int, Field(ge=0)]
    think_tokens: _Positive
    repetition_penalty: Annotated[float, Field(ge=1)]

    def __post_init__(self) -> None:
        if self.findings and self.findings not in LISTS:
            raise InvalidInput(f"findings must be one of {', '.join(LISTS)}, but is “{self.findings}”.")

    @property
    def own_findings(self) -> tuple[str, ...]:
        return tuple(read_vocabulary(LISTS[self.findings]).findings) if self.findings else ()

    @property
    def system_prompt(self) -> str:
        return self.own_system if self.layout else self.system

    @property
    def form(self) -> Form:
        """The layout and box markup that the model writes when it runs unguided.

        Box coordinates always use the frame from `Profile.frame_of`, not the frame that this `Form` names.
        """
        frame = BoxFrame.FRACTION if self.frame == 1 else BoxFrame.PERCENT
        markup = self.markup if self.boxes is Grounding.FOLLOW_UP else None
        return Form(_LAYOUTS.get(self.layout, Layout.INTERLEAVED), markup, frame)

    def as_trained(self) -> "Profile":
        """Return the profile for a version trained here, which learns to write the interleaved trace.

        It learns to give its boxes in answer to a follow-up question, unless its family writes them inline.
        """
        return replace(
            self, layout="", boxes=Grounding.INLINE if self.boxes is Grounding.INLINE else Grounding.FOLLOW_UP
        )

    def lead(self, step: Step, question: Question) -> str:
        """The words with which a step's reasoning opens."""
        if step.kind not in self.leads:
            return step.lead(question)
        return self.leads[step.kind].replace("{subject}", step.subject).replace("{letter}", step.subject.rstrip(")"))

    def spaced(self, trace: str) -> str:
        return trace.replace("</think><answer>", f"</think>{self.gap}<answer>")

    def given(self, context: Context, question: Question) -> Context:
        """Return the context cut down to the images that this model takes.

        With `film_only`, the age, sex and notes are dropped too, and only a comparison gets more than one image.
        """
        if not self.film_only:
            return replace(context, images=context.images[: self.max_images])
        return Context(context.images[: self.max_images if question.kind is QuestionKind.COMPARE else 1])

    def prepare(self, image: Image.Image) -> Image.Image:
        """Return the image resized, and padded if `square`, so that the model's processor will not resize it."""
        size = self._size(*image.size)
        if self.square:
            return ImageOps.pad(image, size, Image.Resampling.BICUBIC, color=0).convert("RGB")
        return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3).convert("RGB")

    def frame_of(self, width: int, height: int) -> Frame:
        """Return the coordinate frame of the model's boxes for an image of this size."""
        across, down = (self.frame, self.frame) if self.frame else self._size(width, height)
        return (
            Frame.fitted(width, height, across, self.y_first)
            if self.square
            else Frame(across, down, y_first=self.y_first)
        )

    def _size(self, width: int, height: int) -> tuple[int, int]:
        sides = (max(width, height),) * 2 if self.square else (width, height)
        return resized(*sides, self.patch, self.min_pixels, self.max_pixels)


def load_profiles(folder: Path | None = None) -> dict[str, Profile]:
    """Return the shipped profiles, overridden by any values in `folder`'s profiles.toml.

    The user's own families come first.
    """
    shipped = from_toml(_Tables, ASSETS / "profiles.toml")
    path = folder and folder / "profiles.toml"
    own = from_toml(_Tables, path) if path and path.exists() else {}
    default = shipped.pop("default") | own.pop("default", {})
    profiles = {}
    for name in (*(name for name in own if name not in shipped), *shipped):
        try:
            profiles[name] = from_plain(Profile, default | shipped.get(name, {}) | own.get(name, {}) | {"name": name})
        except InvalidInput as error:
            raise InvalidInput(f"{path}, [{name}]: {error}") from None
    return profiles


def find_profile(profiles: dict[str, Profile], named: str | None, model: str, model_type: str | None) -> Profile:
    """
    >>> find_profile(load_profiles(), None, "qwen2.5vl:7b", None).name
    'qwen2_5-vl'
    """
    known = ", ".join(profiles)
    if named:
        if named not in profiles:
            raise ModelError(f"There is no profile “{named}”. The profiles are {known}.")
        return profiles[named]
    by_name = [
        profile for profile in profiles.values() if any(_letters(part) in _letters(model) for part in profile.names)
    ]
    by_type = [profile for profile in profiles.values() if model_type in profile.model_types]
    if not (by_name or by_type):
        kind = f" (a {model_type} model)" if model_type else ""
        raise ModelError(
            f"No profile fits {model}{kind}. Name one of {known} with --profile, or add one to profiles.toml."
        )
    return (by_name or by_type)[0]


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9/]", "", name.lower())
