"""What readers are asked about each output."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pydantic import ConfigDict, with_config

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput
from cxmind.serial import from_toml

MAX_CRITERIA = 12
MAX_LINE = 200


class Kind(StrEnum):
    SCALES = "scales"
    PREFERENCE = "preference"  # two outputs side by side; the anchors run from the left one to the right one
    CHECKPOINTS = "checkpoints"  # the one criterion is asked of every checkpoint
    AIDED = "aided"  # each criterion is asked before the output is shown, and again after


def check_line(what: str, text: str) -> None:
    if not text.strip() or len(text) > MAX_LINE or not text.isprintable():
        raise InvalidInput(f"{what} is one line of 1 to {MAX_LINE} characters, but got “{text[:30]}”.")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Criterion:
    name: str
    question: str
    anchors: tuple[str, ...]

    def __post_init__(self) -> None:
        check_line("A criterion's name", self.name)
        for text in (self.question, *self.anchors):
            check_line(f"The question or an anchor of “{self.name}”", text)
        if not 2 <= len(self.anchors) <= 9:
            raise InvalidInput(f"“{self.name}” needs 2 to 9 anchors, one for each digit, but has {len(self.anchors)}.")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Rubric:
    """The criteria that a study's readers score, and how they are asked.

    `lowest` is the score of each criterion's first anchor. An anchor is the label of one point on the scale.
    """

    title: str
    kind: Kind
    criteria: tuple[Criterion, ...]
    lowest: int = 1

    def __post_init__(self) -> None:
        check_line("A rubric's title", self.title)
        most = 1 if self.kind is Kind.CHECKPOINTS else MAX_CRITERIA
        if not 1 <= len(self.criteria) <= most:
            raise InvalidInput(f"This kind of rubric has 1 to {most} criteria, but got {len(self.criteria)}.")
        if len({criterion.name.casefold() for criterion in self.criteria}) < len(self.criteria):
            raise InvalidInput("Two criteria have the same name.")
        if self.lowest not in (0, 1):
            raise InvalidInput(f"A rubric's lowest score is 0 or 1, but got {self.lowest}.")

    def scale(self, criterion: Criterion) -> range:
        return range(self.lowest, self.lowest + len(criterion.anchors))

    def middle(self, criterion: Criterion) -> float:
        """Return the midpoint of a criterion's scale.

        Above it, a finding is called present, or the second output is preferred.
        """
        return self.lowest + (len(criterion.anchors) - 1) / 2


def load_rubrics(home: Path | None = None) -> dict[str, Rubric]:
    """Return the built-in rubrics and those in the workspace's rubrics folder, by name, the default first."""
    paths = [path for folder in (ASSETS, home) if folder for path in sorted(folder.glob("rubrics/*.toml"))]
    return {path.stem: from_toml(Rubric, path) for path in sorted(paths, key=lambda path: path.stem != "reasoning")}
