"""Recipe files: the stages of a training run. docs/training.md explains each field."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, with_config

from cxmind.assets import ASSETS
from cxmind.errors import NotFound
from cxmind.models.options import Precision
from cxmind.serial import from_toml

_Count = Annotated[int, Field(gt=0)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_strict = with_config(ConfigDict(extra="forbid"))


@_strict
@dataclass(frozen=True)
class Lora:
    rank: _Count = 16
    alpha: _Count = 32


@_strict
@dataclass(frozen=True)
class Stage:
    """`batch` is the number of sequences per update, over all processes; `micro_batch` is how many are read at once."""

    name: Annotated[str, Field(pattern=r"^[\w-]+$")]
    vision: bool = False
    epochs: _Positive = 1
    max_steps: _Count | None = None
    learning_rate: _Positive = 2e-4
    batch: _Count = 4
    micro_batch: _Count = 1


@_strict
@dataclass(frozen=True)
class Recipe:
    """Without a `base`, training goes on from the model that the workspace serves."""

    stages: Annotated[tuple[Stage, ...], Field(min_length=1)]
    base: str | None = None
    seed: int = 0
    precision: Precision = Precision.AUTO
    lora: Lora = Lora()


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((ASSETS / "recipes").glob("*.toml"))}


def find_recipe(reference: str) -> tuple[str, Recipe]:
    """The name and the content of a recipe file, or of a recipe that ships."""
    path = Path(reference) if Path(reference).is_file() else shipped_recipes().get(reference)
    if path is None:
        raise NotFound(f"There is no recipe “{reference}”. Name a file, or one of {', '.join(shipped_recipes())}.")
    return path.stem, from_toml(Recipe, path)
