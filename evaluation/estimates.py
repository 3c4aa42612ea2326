"""Estimates with their confidence intervals, and how they change from one model to another."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Interval:
    """A value with its 95% interval. Either is None where the data cannot give it."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Estimate(Interval):
    """A score with a bootstrap interval from resampling patients, and its numbers of cases and patients."""

    cases: int = 0
    patients: int = 0


@dataclass(frozen=True)
class Rate(Interval):
    """A proportion, `count` out of `of`, with its 95% interval."""

    count: int = 0
    of: int = 0

    def __str__(self) -> str:
        if self.value is None:
            return "no cases"
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f}); {self.count:,} of {self.of:,}"


def rate(count: int, of: int) -> Rate:
    """A proportion with Wilson's interval.

    >>> str(rate(8, 10))
    '0.80 (0.49 to 0.94); 8 of 10'
    """
    return Rate(count / of, *wilson(count / of, of), count, of) if of else Rate()


def wilson(share: float, size: float) -> tuple[float, float]:
    centre, half = share + Z**2 / (2 * size), Z * math.sqrt(share * (1 - share) / size + (Z / (2 * size)) ** 2)
    return max((centre - half) / (1 + Z**2 / size), 0), min((centre + half) / (1 + Z**2 / size), 1)


@dataclass(frozen=True)
class Change:
    """One score before and after a change of model. `difference` is `after` minus `before`."""

    title: str
    before: float
    after: float
    difference: Estimate
    is_worse: bool


class Transition(StrEnum):
    """How a call on a finding changed from one model to another. A call that both get right has no transition."""

    FIXED = "fixed"
    STILL_WRONG = "still wrong"
    NEWLY_WRONG = "newly wrong"
    NOT_JUDGED = "not judged"  # the models differ, and the reference standard does not say which is right


def transition_of(was_right: bool, is_right: bool) -> Transition | None:
    if is_right:
        return None if was_right else Transition.FIXED
    return Transition.NEWLY_WRONG if was_right else Transition.STILL_WRONG


@dataclass(frozen=True)
class Paired:
    """The numbers of calls fixed, still wrong, newly wrong and not judged, from one model to another.

    `p` is from McNemar's exact test of the fixed against the newly wrong.
    """

    fixed: int = 0
    still_wrong: int = 0
    newly_wrong: int = 0
    p: float | None = None
    not_judged: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[Transition | None]) -> "Paired":
        from scipy.special import bdtr  # the app starts without SciPy

        count = Counter(outcomes)
        fixed, broken = count[Transition.FIXED], count[Transition.NEWLY_WRONG]
        p = min(2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)), 1) if fixed + broken else None
        return cls(fixed, count[Transition.STILL_WRONG], broken, p, count[Transition.NOT_JUDGED])

    @property
    def is_worse(self) -> bool:
        return self.p is not None and self.p < 0.05 and self.newly_wrong > self.fixed

    def __str__(self) -> str:
        test = "" if self.p is None else f" (p = {self.p:.2g})"
        return f"{self.fixed} fixed, {self.still_wrong} still wrong, {self.newly_wrong} newly wrong{test}"


@dataclass(frozen=True)
class Comparison:
    overall: dict[str, Change]
    per_finding: dict[str, dict[str, Change]]

    @property
    def worse_findings(self) -> list[str]:
        return [name for name, changes in self.per_finding.items() if any(c.is_worse for c in changes.values())]


@dataclass(frozen=True)
class Size:
    """A reader study's numbers of readers and cases, and its statistical power.

    `cases` is None where even the largest number tried does not give the power wanted.
    """

    readers: int
    cases: int | None
    power: float
