"""Calibration curves and operating points, which turn a model's raw probabilities into verdicts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import ConfigDict, Field, with_config

_EDGE = 1e-6


def logit(probability: float) -> float:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability / (1 - probability))


def sigmoid(value: float) -> float:
    return (1 + math.tanh(value / 2)) / 2


def nearness(probability: float, operating_point: float) -> float:
    """Return how near a probability is to its operating point, as a measure of a verdict's uncertainty.

    It is 1 at the operating point, and is halved whenever the odds double or halve from there.

    >>> round(nearness(0.2, 0.2), 2), round(nearness(0.5, 0.2), 2)
    (1.0, 0.25)
    """
    return math.exp(-abs(logit(probability) - logit(operating_point)))


@with_config(ConfigDict(serialize_by_alias=True))  # the key that versions' cards have
@dataclass(frozen=True)
class Curve:
    """One finding's calibration curve (Platt scaling) and its operating point.

    The finding is present at or above `operating_point`, on the calibrated scale. `others` has the weights of other
    findings' raw logits. `related` has the weights of the gap between a reader's verdict on a related finding and the
    model's probability of that finding.

    >>> round(Curve(slope=0.5).apply(0.9), 2)
    0.75
    """

    slope: float = 1
    bias: float = 0
    operating_point: float = 0.5
    others: dict[str, float] = field(default_factory=dict)
    related: Annotated[dict[str, float], Field(alias="carries")] = field(default_factory=dict)

    def apply(self, probability: float, raw: Mapping[str, float] | None = None) -> float:
        mixed = sum(weight * logit(raw[name]) for name, weight in self.others.items() if name in raw) if raw else 0
        return sigmoid(self.slope * logit(probability) + self.bias + mixed)

    def carried(self, probability: float, surprises: Mapping[str, float]) -> float:
        shift = sum(weight * surprises.get(name, 0) for name, weight in self.related.items())
        return sigmoid(logit(probability) + shift) if shift else probability


@dataclass(frozen=True)
class Calibration:
    """A model version's calibration: a curve and an operating point for each finding.

    `patients` is the number of validation patients that it was fitted on; 0 if it is inherited, or fitted on training
    patients.

    With `steers`, the operating points decide the verdicts in guided decoding. Without, the model writes its own.
    """

    curves: dict[str, Curve]
    patients: int
    steers: bool

    def apply(self, raw: Mapping[str, float]) -> dict[str, float]:
        return {name: self.curves[name].apply(one, raw) if name in self.curves else one for name, one in raw.items()}

    def flagged(self, raw: Mapping[str, float]) -> set[str]:
        return {name for name, one in self.apply(raw).items() if one >= self.curves.get(name, Curve()).operating_point}
