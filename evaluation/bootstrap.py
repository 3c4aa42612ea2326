"""Bootstrap confidence intervals that resample patients, since one patient's films are not independent."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from evaluation.estimates import Estimate
from evaluation.judging import Judged
from evaluation.measures import Measure

RESAMPLES = 1000


def estimate(measure: Measure, cases: Sequence[Judged], resamples: int = RESAMPLES) -> Estimate:
    taken = [(case.sample.patient, numbers) for case in cases if (numbers := measure.take(case)) is not None]
    rows = np.array([numbers for _, numbers in taken], float)
    return _resampled([patient for patient, _ in taken], lambda chosen: measure.reduce(rows[chosen]), resamples)


def difference(measure: Measure, first: Sequence[Judged], second: Sequence[Judged]) -> Estimate:
    """Estimate a measure's value on `second` minus its value on `first`, with a paired bootstrap interval."""
    pairs = ((a.sample.patient, measure.take(a), measure.take(b)) for a, b in zip(first, second, strict=True))
    taken = [(patient, a, b) for patient, a, b in pairs if a is not None and b is not None]
    before, after = (np.array([row[side] for row in taken], float) for side in (1, 2))
    patients = [patient for patient, _, _ in taken]
    return _resampled(
        patients, lambda chosen: measure.reduce(after[chosen]) - measure.reduce(before[chosen]), RESAMPLES
    )


def _resampled(patients: Sequence[str], statistic: Callable[[NDArray[np.intp]], float], resamples: int) -> Estimate:
    rows: dict[str, list[int]] = defaultdict(list)
    for index, patient in enumerate(patients):
        rows[patient].append(index)
    value = statistic(np.arange(len(patients))) if patients else math.nan
    if math.isnan(value):
        return Estimate(cases=len(patients), patients=len(rows))
    values = [statistic(chosen) for chosen in _draws(list(rows.values()), resamples if len(rows) > 1 else 0)]
    defined = [one for one in values if not math.isnan(one)]
    low, high = map(float, np.percentile(defined, [2.5, 97.5])) if defined else (None, None)
    return Estimate(value, low, high, len(patients), len(rows))


def _draws(groups: list[list[int]], count: int) -> Iterator[NDArray[np.intp]]:
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield np.array([row for group in rng.integers(len(groups), size=len(groups)) for row in groups[group]])
