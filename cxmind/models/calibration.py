"""What turns a version's raw probabilities into calibrated ones, and those into verdicts."""

import math
from dataclasses import dataclass

_EDGE = 1e-6


def logit(probability: float) -> float:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability / (1 - probability))


@dataclass(frozen=True)
class Curve:
    """Platt's scaling for one finding. At or above `operating_point`, on the calibrated scale, it is present.

    >>> round(Curve(slope=0.5).apply(0.9), 2)
    0.75
    """

    slope: float = 1
    bias: float = 0
    operating_point: float = 0.5

    def apply(self, probability: float) -> float:
        return (1 + math.tanh((self.slope * logit(probability) + self.bias) / 2)) / 2


@dataclass(frozen=True)
class Calibration:
    """`patients` is the number of validation patients behind it; 0 if it is inherited, or fitted on training ones.

    With `steers`, guided decoding follows the operating points. Without, the model writes its own verdicts.
    """

    curves: dict[str, Curve]
    patients: int
    steers: bool
