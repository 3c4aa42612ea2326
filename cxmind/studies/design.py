"""A study's design: all of its protocol that every centre shares. The cases and the readers are each install's own."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import ConfigDict, with_config

from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.questions import Question
from cxmind.serial import from_plain, to_plain
from cxmind.studies.rubrics import Kind, Rubric, check_line

MAX_ARMS = 8
MAX_TEXT = 20_000
MAX_REPEATS = 50
_LATER_FIELDS = ("hypothesis", "washout_days")


class ArmSource(StrEnum):
    MODEL = "model"
    IMPORTED = "imported"
    REPORTS = "reports"  # the reports that came with the cases' table


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Arm:
    """One source of the outputs that a study compares: a model, an imported table or the cases' reports.

    `key` identifies the arm even after it is renamed, and defaults to the name. `weights` is the model's fingerprint,
    which is set when the study is launched.
    """

    name: str
    source: ArmSource
    model: str = ""
    key: str = ""
    weights: str = ""

    def __post_init__(self) -> None:
        check_line("An arm's name", self.name)
        object.__setattr__(self, "name", self.name.strip())
        object.__setattr__(self, "key", self.key or self.name)
        if (self.source is ArmSource.MODEL) != bool(self.model):
            raise InvalidInput(f"The arm “{self.name}” names a model if, and only if, its source is a model.")


class Measure(StrEnum):
    AUC = "auc"
    SENSITIVITY = "sensitivity"
    SPECIFICITY = "specificity"

    @property
    def label(self) -> str:
        return "AUC" if self is Measure.AUC else self.capitalize()


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Hypothesis:
    """An aided study's declared hypothesis: that the aid raises `measure` for the rubric's first finding.

    With a `margin`, the hypothesis is non-inferiority: that the aid lowers the measure by less than the margin.
    """

    measure: Measure = Measure.AUC
    margin: float = 0

    def __post_init__(self) -> None:
        if not 0 <= self.margin <= 0.5:
            raise InvalidInput(f"A margin of non-inferiority is at most 0.5, but got {self.margin}.")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Design:
    """A study's protocol as all its centres share it: the arms, the rubric, and how cases are dealt out.

    Without `readers_per_case` the study is fully crossed: every reader rates every case. `repeats` is the percentage of
    items that a reader sees twice. With `washout_days`, an aided study is a crossover: a case's unaided and aided reads
    lie in different sessions.
    """

    title: str
    rubric: Rubric
    arms: tuple[Arm, ...] = ()
    question: Question = Question()
    readers_per_case: int | None = None
    repeats: int = 10
    seed: int = 0
    guidelines: str = ""
    consent: str = ""
    hypothesis: Hypothesis | None = None
    washout_days: int | None = None

    def __post_init__(self) -> None:
        check_line("A study's title", self.title)
        if len(self.arms) > MAX_ARMS:
            raise InvalidInput(f"A study may have {MAX_ARMS} arms, but has {len(self.arms)}.")
        if any(len({getattr(arm, part).casefold() for arm in self.arms}) < len(self.arms) for part in ("name", "key")):
            raise InvalidInput("Two arms have the same name.")
        if self.readers_per_case is not None and not 1 <= self.readers_per_case <= 1000:
            raise InvalidInput(f"Readers per case is 1 to 1,000, but got {self.readers_per_case}.")
        if not 0 <= self.repeats <= MAX_REPEATS:
            raise InvalidInput(f"Hidden repeats are 0 to {MAX_REPEATS} percent, but got {self.repeats}.")
        if self.washout_days is not None and not 1 <= self.washout_days <= 365:
            raise InvalidInput(f"A washout is 1 to 365 days, but got {self.washout_days}.")
        if not 0 <= self.seed < 2**31:
            raise InvalidInput(f"The seed is a whole number from 0 to {2**31 - 1}, but got {self.seed}.")
        if max(len(self.guidelines), len(self.consent)) > MAX_TEXT:
            raise InvalidInput(f"The guidelines and the consent text may each have {MAX_TEXT:,} characters.")

    @property
    def hash(self) -> str:
        return digest(self.plain)

    @property
    def plain(self) -> dict[str, Any]:
        """The design as plain JSON values, from which its hash is computed.

        Fields added since the first release are omitted when unset, so that such a design keeps the hash which that
        release gave it.
        """
        plain = {name: one for name, one in to_plain(self).items() if one is not None or name not in _LATER_FIELDS}
        return plain | {"arms": [{k: v for k, v in arm.items() if v or k != "weights"} for arm in plain["arms"]]}

    @property
    def is_crossover(self) -> bool:
        return self.rubric.kind is Kind.AIDED and self.washout_days is not None

    def arm(self, key_or_name: str) -> Arm:
        found = next((arm for arm in self.arms if key_or_name in (arm.key, arm.name)), None)
        if found is None:
            names = ", ".join(arm.name for arm in self.arms) or "none"
            raise InvalidInput(f"This study has no arm “{key_or_name}”. Its arms are: {names}.")
        return found


def edited(design: Design, seen: Mapping[str, Any], wanted: Mapping[str, Any]) -> Design:
    """Return the design with one person's edit merged in, keeping what others have changed meanwhile.

    This is a three-way merge, which raises `Conflict` where both changed the same field differently. The edit is from
    `seen` to `wanted`, which have some of the design's fields as plain values. Arms are matched by their keys.
    """
    plain = to_plain(design)
    for name in wanted:
        if name not in plain:
            raise InvalidInput(f"A design has no “{name}”.")
        if name == "arms":
            now, before, after = (
                {arm.key: to_plain(arm) for arm in from_plain(list[Arm], one.get(name, []))}
                for one in (plain, seen, wanted)
            )
            arms = (_merged("arm", now.get(key), before.get(key), after.get(key)) for key in now | after)
            plain[name] = [arm for arm in arms if arm]
        else:
            plain[name] = _merged(name.replace("_", " "), plain[name], seen.get(name), wanted[name])
    return from_plain(Design, plain)


def _merged(name: str, now: object, seen: object, wanted: object) -> object:
    if wanted == seen:
        return now
    if now not in (seen, wanted):
        raise Conflict(f"Somebody else has just changed the {name}. Look at it, and make your change again.")
    return wanted


def digest(plain: object) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
