"""The readers and cases needed to compare two arms (Hillis, Obuchowski and Berbaum, Acad Radiol 2011;18:129)."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial

from scipy import stats

from cxmind.errors import InvalidInput
from cxmind.studies.design import Measure
from evaluation.estimates import Size
from evaluation.mrmc.orh import Components

MOST_CASES = 20_000
_LEAST_CASES = 20
_READERS = (*range(3, 16), 20, 25, 30)


def _require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InvalidInput(f"{name} must be from {least:g} to {most:g}, but is {value:g}.")


@dataclass(frozen=True)
class Aim:
    """The difference that a planned study is to detect, and the power wanted.

    `effect` is the true difference in the `measure`. For non-inferiority, add the margin to it.
    """

    effect: float = 0.05
    power: float = 0.8
    measure: Measure = Measure.AUC

    def __post_init__(self) -> None:
        _require("The difference", self.effect, 0.001, 0.5)
        _require("The power", self.power, 0.5, 0.999)


@dataclass(frozen=True)
class Assumptions:
    """The values assumed in sizing a study that has no pilot.

    `usual` is the readers' usual value of the measure, and `correlation` is between one reader's errors in the two
    arms. `reader_spread` is the standard deviation, over readers, of the true difference. Different readers' errors are
    taken to be as alike across arms as within one.
    """

    usual: float = 0.85
    prevalence: float = 0.5
    correlation: float = 0.6
    reader_spread: float = 0.02

    def __post_init__(self) -> None:
        _require("The readers' usual value", self.usual, 0.05, 0.999)
        _require("The share of cases with the finding", self.prevalence, 0.001, 0.999)
        _require("The correlation", self.correlation, 0, 0.999)
        _require("The standard deviation over readers", self.reader_spread, 0, 0.5)

    def components(self, measure: Measure = Measure.AUC) -> Components:
        """Return the variance components that these assumptions imply for a pilot of 100 cases.

        The variance is binomial, or Obuchowski's for a binormal AUC (Invest Radiol 1994;29:238).
        """
        cases = 100
        diseased, healthy = cases * self.prevalence, cases * (1 - self.prevalence)
        variance = self.usual * (1 - self.usual) / (diseased if measure is Measure.SENSITIVITY else healthy)
        if measure is Measure.AUC:
            _require("The readers' usual AUC", self.usual, 0.5, 0.999)
            a = math.sqrt(2) * float(stats.norm.ppf(self.usual))
            variance = 0.0099 * math.exp(-a * a / 2) * ((5 * a * a + 8) / diseased + (a * a + 8) / healthy)
        cov1 = self.correlation * variance
        return Components(cases, 0, self.reader_spread**2 / 2 + variance - cov1, variance, cov1, 0, 0)


def power_of(pilot: Components, effect: float, readers: int, cases: int) -> float:
    """Return the power of a study with this many readers and cases to detect `effect`.

    The test is two-sided at 5%, with readers and cases random, and the pilot's share of diseased cases.
    """
    shared, own, scale = max(pilot.cov2 - pilot.cov3, 0), pilot.variance - pilot.cov1, pilot.cases / cases
    between = max(pilot.ms_tr - own + shared, 0)
    total = between + scale * (own + (readers - 1) * shared)
    df = min((readers - 1) * (total / max(between + scale * (own - shared), 1e-12)) ** 2, 1e6)
    return float(stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, min(readers * effect**2 / (2 * total), 1e4)))


def sizes(pilot: Components, aim: Aim) -> list[Size]:
    if pilot.variance - pilot.cov1 <= 1e-12:
        raise InvalidInput("In this pilot the arms do not differ on any case, so it says nothing of the variance.")
    found, counts = [], range(_LEAST_CASES, MOST_CASES + 1)
    for readers in _READERS:
        place = bisect_left(counts, aim.power, key=partial(power_of, pilot, aim.effect, readers))
        cases = counts[place] if place < len(counts) else None
        found.append(Size(readers, cases, power_of(pilot, aim.effect, readers, cases or MOST_CASES)))
    return found
