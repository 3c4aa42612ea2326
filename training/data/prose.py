"""The wording of traces that are built from labels. assets/prose.toml holds it."""

from dataclasses import dataclass
from functools import cache

from cxmind.assets import ASSETS
from cxmind.serial import from_toml


@dataclass(frozen=True)
class Prose:
    normal: str
    abnormal: str
    undecided: str
    clear_report: str
    changes: dict[str, str]


@cache
def load_prose() -> Prose:
    return from_toml(Prose, ASSETS / "prose.toml")
