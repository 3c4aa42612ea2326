"""Means and differences with confidence intervals that treat both readers and cases as random samples.

Each reader, each case and each single read is left out in turn (the jackknife). The variance is that over readers plus
that over cases, minus that over single reads, which both contain (Cameron, Gelbach and Miller, 2011). As in Hillis's
form of the Obuchowski-Rockette method, the cases' part is never negative. Nor is the readers' part, since a few readers
can look alike by luck, so the interval is never narrower than that of independent reads.

The degrees of freedom are Satterthwaite's, on the readers' and the cases' whole variances. Scores vary less near an end
of their scale, so an interval is also widened to contain Wilson's interval. A bootstrap over both readers and cases
would count the noise three times.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from evaluation.estimates import Interval

Range = tuple[float, float]

_ANY = (-np.inf, np.inf)


@dataclass(frozen=True)
class Read:
    reader: str
    case: str
    value: float


@dataclass(frozen=True)
class Effect(Interval):
    """A mean or a difference over readers and cases. `p` is two-sided, and `note` says what is missing and why."""

    p: float | None = None
    reads: int = 0
    readers: int = 0
    cases: int = 0
    note: str = ""


def mean_of(reads: Sequence[Read], null: float = 0, within: Range = _ANY) -> Effect:
    """Return the reads' mean, with its 95% interval over readers and cases.

    `null` is what `p` tests against, and `within` the range that the values cannot leave.

    >>> round(mean_of([Read(reader, case, 1) for reader in "ab" for case in "xy"]).value, 3)
    1.0
    """
    return _estimated([reads], null, within)


def gap_between(first: Sequence[Read], second: Sequence[Read], within: Range = _ANY) -> Effect:
    """Return the mean of `second` minus the mean of `first`, with its 95% interval, for unpaired reads."""
    return _estimated([second, first], 0, within)


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Adjust p values for multiple comparisons by Holm's method, passing over any that are missing.

    >>> holm([0.04, None, 0.01, 0.03])
    [0.06, None, 0.03, 0.06]
    """
    ranked = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    adjusted: list[float | None] = [None] * len(ps)
    most = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = most = min(max(most, p * (len(ranked) - rank)), 1)
    return adjusted


def _estimated(groups: Sequence[Sequence[Read]], null: float, within: Range) -> Effect:
    if not all(groups):
        return Effect(note="There are no ratings.")
    reads = [read for group in groups for read in group]
    values, member = np.array([read.value for read in reads]), np.repeat(range(len(groups)), list(map(len, groups)))
    readers, cases = (
        np.unique([getattr(read, by) for read in reads], return_inverse=True)[1] for by in ("reader", "case")
    )
    signs = np.array([1, -1][: len(groups)])
    value = float(sum(sign * values[member == index].mean() for index, sign in enumerate(signs)))
    found = Effect(value, reads=len(reads), readers=int(readers.max()) + 1, cases=int(cases.max()) + 1)

    def variance(clusters: NDArray[np.intp]) -> float:
        sums, counts = np.zeros((2, clusters.max() + 1, len(groups)))
        np.add.at(sums, (clusters, member), values)
        np.add.at(counts, (clusters, member), 1)
        left = counts.sum(axis=0) - counts
        return float((((sums.sum(axis=0) - sums) / left) @ signs).var() * (len(sums) - 1)) if left.all() else np.nan

    by_reader, by_case = variance(readers), variance(cases)
    if np.isnan(by_case):
        return replace(found, note="One case gives no interval.")
    total, freedom = by_case, found.cases - 1.0
    if np.isnan(by_reader):
        found = replace(found, note="With one reader, the interval holds for that reader alone.")
    else:
        single = variance(np.unique(readers * found.cases + cases, return_inverse=True)[1])
        cases_part = max(by_case - single, 0)
        readers_part = max(by_reader, single)
        total = readers_part + cases_part
        doubt = readers_part**2 / (found.readers - 1) + max(by_case, single) ** 2 / (found.cases - 1)
        freedom = max(total**2 / doubt if total > 1e-18 else 0, min(found.readers, found.cases) - 1)
    # Scores come in whole steps, so a few can all be equal by chance. Allow for two that are a step away.
    total = max(total, 2 / len(reads) ** 2)
    error, (least, most) = total**0.5, within
    margin = error * float(stats.t.ppf(0.975, freedom))
    low, high = value - margin, value + margin
    if 0 < (span := most - least) < np.inf:
        edge = 0.5 / len(reads)  # half a step in one read
        share = (min(max(value, least + edge), most - edge) - least) / span
        spread, at_null = share * (1 - share), (null - least) * (most - null) / span**2
        weight = (margin / span) ** 2 / spread
        centre, reach = (share + weight / 2) / (1 + weight), (weight * spread + weight**2 / 4) ** 0.5 / (1 + weight)
        low, high = min(low, least + span * (centre - reach)), max(high, least + span * (centre + reach))
        error *= max(at_null / spread, 1) ** 0.5
    p = float(2 * stats.t.sf(abs(value - null) / error, freedom))
    return replace(found, low=max(low, least), high=min(high, most), p=p)
