"""The wording of traces that are built from labels. assets/prose.toml holds it."""

from dataclasses import dataclass
from functools import cache

from cxmind.assets import ASSETS
from cxmind.reasoning.stances import Stance
from cxmind.serial import from_toml

Variants = tuple[str, ...]


@dataclass(frozen=True)
class Prose:
    survey: Variants
    normal: Variants
    abnormal: Variants
    undecided: Variants
    anatomy: Variants
    nearest: Variants
    looking: Variants
    clear_report: Variants
    frames: dict[Stance, Variants]
    options: dict[str, Variants]
    changes: dict[str, str]


@cache
def load_prose() -> Prose:
    return from_toml(Prose, ASSETS / "prose.toml")
