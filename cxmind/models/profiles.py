"""What differs between model families. assets/profiles.toml explains each field."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from PIL import Image, ImageOps
from pydantic import ConfigDict, Field, with_config

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput, ModelError
from cxmind.reasoning.boxes import Frame, resized
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.shapes import Shape
from cxmind.serial import from_plain, from_toml

_Tables = dict[str, dict[str, Any]]
_Positive = Annotated[int, Field(gt=0)]


class Grounding(StrEnum):
    INLINE = "inline"
    FOLLOW_UP = "follow-up"


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Profile:
    name: str
    names: tuple[str, ...]
    model_types: tuple[str, ...]
    output: Shape
    system: str
    open_instruction: str
    closed_instruction: str
    format_instruction: str
    boxes: Grounding
    locate: str
    locate_opening: str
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
    think_tokens: _Positive
    repetition_penalty: Annotated[float, Field(ge=1)]

    def given(self, context: Context, question: Question) -> Context:
        """The part of a case that the model is given."""
        if not self.film_only:
            return replace(context, images=context.images[: self.max_images])
        return Context(context.images[: self.max_images if question.kind is QuestionKind.COMPARE else 1])

    def prepare(self, image: Image.Image) -> Image.Image:
        """The picture that the model is given. Its size is one that the model's own processor leaves alone."""
        size = self._size(*image.size)
        if self.square:
            return ImageOps.pad(image, size, Image.Resampling.BICUBIC, color=0).convert("RGB")
        return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3).convert("RGB")

    def frame_of(self, width: int, height: int) -> Frame:
        """Where an image of this size lies in the model's coordinates."""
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
    """The profiles that ship, under any values in `folder`'s profiles.toml. The user's own families come first."""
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
    >>> find_profile(load_profiles(), None, "lingshu-medical-mllm/Lingshu-7B", "qwen2_5_vl").name
    'qwen2_5-vl'
    """
    known = ", ".join(profiles)
    if named:
        if named not in profiles:
            raise ModelError(f"There is no profile “{named}”. The profiles are {known}.")
        return profiles[named]
    by_name = [profile for profile in profiles.values() if any(part in model.lower() for part in profile.names)]
    by_type = [profile for profile in profiles.values() if model_type in profile.model_types]
    if not (by_name or by_type):
        kind = f" (a {model_type} model)" if model_type else ""
        raise ModelError(
            f"No profile fits {model}{kind}. Name one of {known} with --profile, or add one to profiles.toml."
        )
    return (by_name or by_type)[0]
