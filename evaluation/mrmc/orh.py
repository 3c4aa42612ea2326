"""The Obuchowski-Rockette model, with Hillis's denominator and degrees of freedom (Stat Med 2007;26:596).

Covariances are from the jackknife over cases. Leaving out a case that a reader did not rate does not change that
reader's figure of merit, so the same sums serve designs that are not fully crossed.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from evaluation.mrmc.reads import Array

_NOTHING = 1e-14
_NO_SPREAD = "Nothing varies, so there is no interval."
_ONE_READER = "With one reader, this holds for that reader alone."


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% confidence interval, standard error and test.

    `p` is two-sided, against 0, and `df` is None where the distribution is normal.
    """

    value: float
    low: float | None = None
    high: float | None = None
    error: float | None = None
    df: float | None = None
    p: float | None = None

    def p_above(self, bound: float) -> float | None:
        """Return the one-sided p-value for the true value being above `bound`, or None with no standard error."""
        return None if self.error is None else float(stats.t.sf((self.value - bound) / self.error, self.df or np.inf))


@dataclass(frozen=True)
class Components:
    """The mean squares, error variance and covariances of an Obuchowski-Rockette model.

    `ms_t` is the mean square for arms, and `ms_tr` that for the arm-by-reader interaction. `cov1` is for one reader in
    different arms, `cov2` for different readers in one arm, and `cov3` for different readers in different arms.
    """

    cases: int
    ms_t: float
    ms_tr: float
    variance: float
    cov1: float
    cov2: float
    cov3: float


@dataclass(frozen=True)
class Fit:
    """A fitted Obuchowski-Rockette model: each arm's figure of merit, their differences and the F test.

    `differences` are a later arm minus an earlier one, keyed by the two arms' indices. Readers and cases are random
    effects.
    """

    by_reader: list[list[float]]
    arms: list[Interval]
    differences: dict[tuple[int, int], Interval]
    readers_differences: dict[tuple[int, int], list[Interval]]
    components: Components
    f: float | None
    df: float | None
    p: float | None
    note: str


def fit(values: Array, jackknife: Array) -> Fit:
    """Fit the model to figures of merit, (arms, readers), and their jackknife values, (arms, readers, cases)."""
    arms, readers, cases = jackknife.shape
    spread = (jackknife - jackknife.mean(2, keepdims=True)) * np.sqrt((cases - 1) / cases)
    # Each covariance is a mean over pairs, and the sum over all pairs in a group is the square of the group's sum.
    own, by_arm, by_reader, whole = (float(np.square(spread.sum(axes)).sum()) for axes in ((), 1, 0, (0, 1)))
    cells, other_arms, other_readers = arms * readers, max(arms - 1, 1), max(readers - 1, 1)
    residuals = values - values.mean(0) - values.mean(1, keepdims=True) + values.mean()
    parts = Components(
        cases,
        ms_t=float(readers * np.square(values.mean(1) - values.mean()).sum() / other_arms),
        ms_tr=float(np.square(residuals).sum() / (other_arms * other_readers)),
        variance=own / cells,
        cov1=(by_reader - own) / (cells * other_arms),
        cov2=(by_arm - own) / (cells * other_readers),
        cov3=(whole - by_arm - by_reader + own) / (cells * other_arms * other_readers),
    )
    shared = readers * max(parts.cov2 - parts.cov3, 0) if readers > 1 else parts.variance - parts.cov1
    denominator, df = _pooled(parts.ms_tr, shared, (arms - 1) * (readers - 1))
    f = parts.ms_t / denominator if arms > 1 and denominator > _NOTHING else None
    p = None if f is None else float(stats.f.sf(f, arms - 1, df) if df else stats.chi2.sf(f * (arms - 1), arms - 1))
    pairs = list(combinations(range(arms), 2))
    return Fit(
        values.tolist(),
        [_of_arm(values[arm], spread[arm]) for arm in range(arms)],
        {(a, b): _interval((values[b] - values[a]).mean(), 2 * denominator / readers, df, -1) for a, b in pairs},
        {
            (a, b): [
                _interval(gap, np.square(row).sum(), None, -1)
                for gap, row in zip(values[b] - values[a], spread[b] - spread[a], strict=True)
            ]
            for a, b in pairs
        },
        parts,
        f,
        df,
        p,
        _NO_SPREAD if arms > 1 and f is None else _ONE_READER if readers == 1 else "",
    )


def _of_arm(values: Array, spread: Array) -> Interval:
    """Return one arm's mean figure of merit over its readers, with an interval from that arm's data alone."""
    readers, own = len(values), float(np.square(spread).sum())
    if readers == 1:
        return _interval(values[0], own, None, 0)
    cov2 = (float(np.square(spread.sum(0)).sum()) - own) / (readers * (readers - 1))
    total, df = _pooled(float(values.var(ddof=1)), readers * max(cov2, 0), readers - 1)
    return _interval(values.mean(), total / readers, df, 0)


def _pooled(mean_square: float, shared: float, df: int) -> tuple[float, float | None]:
    total = mean_square + shared
    return total, df * (total / mean_square) ** 2 if mean_square > _NOTHING else None


def _interval(value: float, variance: float, df: float | None, least: float) -> Interval:
    if variance <= _NOTHING:
        return Interval(float(value))
    value, error = float(value), float(variance) ** 0.5
    margin, p = error * float(stats.t.ppf(0.975, df or np.inf)), 2 * float(stats.t.sf(abs(value) / error, df or np.inf))
    return Interval(value, max(value - margin, least), min(value + margin, 1), error, df, p)
