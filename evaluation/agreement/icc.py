"""The intraclass correlations of Shrout and Fleiss (1979), with their intervals."""

import numpy as np
from scipy import stats

from cxmind.words import plural
from evaluation.agreement.ratings import Array, Ratings, Statistic

FORMS = {
    "ICC(1,1)": "one-way random, one reader",
    "ICC(2,1)": "two-way random, absolute agreement, one reader",
    "ICC(3,1)": "two-way mixed, consistency, one reader",
    "ICC(1,k)": "one-way random, the readers' mean",
    "ICC(2,k)": "two-way random, absolute agreement, the readers' mean",
    "ICC(3,k)": "two-way mixed, consistency, the readers' mean",
}

_TINY = 1e-12


def intraclass(ratings: Ratings) -> dict[str, Statistic]:
    """Return the six forms of the intraclass correlation, by name.

    The one-way forms use every item with at least two ratings. The two-way forms need items that every reader rated.
    """
    if not ratings.is_numeric:
        return dict.fromkeys(FORMS, Statistic(note="The ratings are not numbers."))
    rated = (~np.isnan(ratings.numbers)).sum(axis=1)
    found = _one_way(ratings.numbers[rated > 1])
    found |= _two_way(
        ratings.numbers[rated == len(ratings.readers)], left_out=int((rated < len(ratings.readers)).sum())
    )
    return {form: found[form] for form in FORMS}


def mean_squares(table: Array) -> tuple[float, float, float]:
    """Return the mean squares of a table with no gaps: between items, between readers, and the residual."""
    items, readers = table.shape
    by_item, by_reader = table.mean(axis=1, keepdims=True), table.mean(axis=0, keepdims=True)
    residual = ((table - by_item - by_reader + table.mean()) ** 2).sum() / ((items - 1) * (readers - 1))
    return float(readers * by_item.var(ddof=1)), float(items * by_reader.var(ddof=1)), float(residual)


def one_way_squares(table: Array) -> tuple[float, float]:
    """Return the mean squares between and within items, of a table that may have gaps."""
    sizes, means = (~np.isnan(table)).sum(axis=1), np.nanmean(table, axis=1)
    between = sizes @ (means - np.nanmean(table)) ** 2 / (len(table) - 1)
    return float(between), float(np.nansum((table - means[:, None]) ** 2) / (sizes.sum() - len(table)))


def _one_way(table: Array) -> dict[str, Statistic]:
    if len(table) < 2:
        return _undefined("1", "Fewer than two items were rated by two readers.")
    (between, within), sizes = one_way_squares(table), (~np.isnan(table)).sum(axis=1)
    # With gaps, the number of readers is the effective one of an unbalanced analysis of variance.
    readers = float((sizes.sum() - sizes @ sizes / sizes.sum()) / (len(table) - 1))
    return _from_ratio("1", between, within, readers, (len(table) - 1, int(sizes.sum()) - len(table)), "")


def _two_way(table: Array, left_out: int) -> dict[str, Statistic]:
    n, k = table.shape
    if n < 2 or k < 2:
        return _undefined("23", "Fewer than two items were rated by every reader, of at least two.")
    note = f"Left out: {plural(left_out, 'item')} that not every reader rated." if left_out else ""
    items, readers, error = mean_squares(table)
    found = _from_ratio("3", items, error, k, (n - 1, (n - 1) * (k - 1)), note)
    if items < _TINY:
        return found | _undefined("2", found["ICC(3,1)"].note)
    value = (items - error) / (items + (k - 1) * error + k * (readers - error) / n)
    low = high = value
    if readers + error > _TINY:
        a, b = k * value * readers, (n * (1 + (k - 1) * value) - k * value) * error
        freedom = (a + b) ** 2 / max(a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)), _TINY)  # Satterthwaite's
        ratios = 1 / stats.f.ppf(0.975, n - 1, max(freedom, 1)), stats.f.ppf(0.975, max(freedom, 1), n - 1)
        rest = k * readers + (k * n - k - n) * error
        low, high = (float(n * (ratio * items - error) / (rest + n * ratio * items)) for ratio in ratios)
    return found | _both("2", (value, low, high), k, note)


def _from_ratio(
    model: str, between: float, error: float, readers: float, freedom: tuple[int, int], note: str
) -> dict[str, Statistic]:
    if between < _TINY:
        return _undefined(model, "The items' mean ratings do not differ.")
    ratios = 1, 1 / stats.f.ppf(0.975, *freedom), stats.f.ppf(0.975, *freedom[::-1])
    single = [float((ratio * between - error) / (ratio * between + (readers - 1) * error)) for ratio in ratios]
    return _both(model, (single[0], single[1], single[2]), readers, note)


def _both(model: str, single: tuple[float, float, float], readers: float, note: str) -> dict[str, Statistic]:
    """Return an ANOVA model's ICC for one reader and, by the Spearman-Brown formula, for the readers' mean."""
    value, low, high = (
        readers * r / (1 + (readers - 1) * r) if 1 + (readers - 1) * r > _TINY else None for r in single
    )
    why = "" if value is not None else "The readers disagree too much for their mean to have a reliability."
    return {
        f"ICC({model},1)": Statistic(single[0], single[1], single[2], note=note),
        f"ICC({model},k)": Statistic(value, low, high, note=why or note),
    }


def _undefined(models: str, why: str) -> dict[str, Statistic]:
    return {f"ICC({model},{unit})": Statistic(note=why) for model in models for unit in "1k"}
