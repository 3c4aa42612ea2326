"""Chance-corrected coefficients of agreement between readers, such as kappa and Krippendorff's alpha.

The variances are Gwet's (Handbook of Inter-Rater Reliability, 2014), over items. An item with one rating says nothing
of agreement. It still counts towards chance, except in Krippendorff's alpha.
"""

from dataclasses import replace
from math import inf

import numpy as np

from evaluation.agreement.ratings import MISSING, Array, Ratings, Statistic
from evaluation.agreement.scales import Level, Weights

_NO_PAIR = Statistic(note="No item was rated by two readers.")
_NO_SPREAD = Statistic(note="Every rating is the same, so agreement by chance is already complete.")
_NO_ORDER = Statistic(note="The ratings are not numbers, so they have no order.")


def raw_agreement(ratings: Ratings) -> Statistic:
    """The share of pairs of readers who give an item the same rating, averaged over the items."""
    counts = _paired(ratings.counts)
    if not len(counts):
        return _NO_PAIR
    shares = _agreeing(counts, np.eye(counts.shape[1])) / counts.sum(axis=1)
    found = _estimated(float(shares.mean()), shares)
    return found if found.low is None else replace(found, low=max(found.low, 0))


def fleiss_kappa(ratings: Ratings) -> Statistic:
    """
    >>> fleiss_kappa(Ratings.of([(1, "a", "no"), (1, "b", "no"), (2, "a", "yes"), (2, "b", "yes")])).value
    1.0
    """
    if not len(_paired(ratings.counts)):
        return _NO_PAIR
    shares = ratings.counts / ratings.counts.sum(axis=1, keepdims=True)
    return _corrected(ratings, np.eye(shares.shape[1]), shares @ shares.mean(axis=0))


def gwet_ac(ratings: Ratings, weights: Weights = Weights.NONE) -> Statistic:
    """Return Gwet's agreement coefficient: AC1, or AC2 with weights.

    Unlike kappa, it stays high when readers agree on a rating that is nearly universal.
    """
    size = len(ratings.categories)
    if not len(_paired(ratings.counts)):
        return _NO_PAIR
    if size < 2:
        return Statistic(note="Only one rating occurs, and the scale's others are not known.")
    if weights is not Weights.NONE and not ratings.is_numeric:
        return _NO_ORDER
    shares, credit = ratings.counts / ratings.counts.sum(axis=1, keepdims=True), _credit(ratings, weights)
    return _corrected(ratings, credit, credit.sum() / (size * (size - 1)) * shares @ (1 - shares.mean(axis=0)))


def krippendorff_alpha(ratings: Ratings, level: Level = Level.NOMINAL) -> Statistic:
    counts = _paired(ratings.counts)
    if not len(counts):
        return _NO_PAIR
    if level is not Level.NOMINAL and not ratings.is_numeric:
        return _NO_ORDER
    if level is Level.RATIO and float(ratings.categories[0]) < 0:
        return Statistic(note="A ratio scale has no negative ratings.")
    if np.count_nonzero(counts.sum(axis=0)) < 2:
        return _NO_SPREAD
    distances = _distances(ratings, counts.sum(axis=0), level)
    credit, raters = 1 - distances / distances.max(), counts.sum(axis=1)
    excess, shares = raters / raters.mean() - 1, counts.sum(axis=0) / raters.sum()
    each = _agreeing(counts, credit) / raters.mean()
    observed, chance = each.mean(), shares @ credit @ shares
    plain = (observed - chance) / (1 - chance)
    drift = counts @ credit @ shares / raters.mean() - chance * excess - chance
    linear = (each - observed * excess - chance - 2 * (1 - plain) * drift) / (1 - chance)
    return _estimated(float(plain + (1 - plain) / raters.sum()), linear)


def cohen_kappa(
    ratings: Ratings, first: int, second: int, weights: Weights = Weights.NONE, *, student: bool = False
) -> Statistic:
    """Return Cohen's kappa between two readers, on the items that both rated.

    The variance is that of Fleiss, Cohen and Everitt (1969). The interval is the normal one, as in SAS; with `student`
    it is Student's, as in irrCAC.
    """
    pairs = ratings.codes[:, [first, second]]
    ours, theirs = pairs[(pairs != MISSING).all(axis=1)].T
    if not len(ours):
        return Statistic(note="The two readers rated no item in common.")
    if weights is not Weights.NONE and not ratings.is_numeric:
        return _NO_ORDER
    if len({*ours, *theirs}) < 2:
        return _NO_SPREAD
    credit = _credit(ratings, weights)
    rows, columns = (np.bincount(own, minlength=len(credit)) / len(own) for own in (ours, theirs))
    chance = rows @ credit @ columns
    kappa = float((credit[ours, theirs].mean() - chance) / (1 - chance))
    linear = (credit[ours, theirs] - (1 - kappa) * ((credit @ columns)[ours] + (rows @ credit)[theirs])) / (1 - chance)
    return Statistic.around(kappa, linear.var() / len(ours), len(ours) - 1 if student or len(ours) < 2 else inf)


def _corrected(ratings: Ratings, credit: Array, chances: Array) -> Statistic:
    """Return the agreement corrected for chance, given each item's part of the chance agreement in `chances`."""
    counts, chance = ratings.counts, chances.mean()
    if np.isclose(chance, 1):
        return _NO_SPREAD
    is_paired = counts.sum(axis=1) > 1
    each = np.zeros(len(counts))
    each[is_paired] = _agreeing(counts[is_paired], credit) / counts[is_paired].sum(axis=1) - chance
    each /= is_paired.mean() * (1 - chance)
    linear = each - 2 * (1 - each.mean()) * (chances - chance) / (1 - chance)
    # For a full table of two readers, Gwet's variance divides by the number of items, and not by one less.
    return _estimated(float(each.mean()), linear, ddof=int(len(ratings.readers) > 2 or not is_paired.all()))


def _estimated(value: float, linear: Array, ddof: int = 1) -> Statistic:
    return Statistic.around(value, linear.var(ddof=ddof) / len(linear) if len(linear) > 1 else 0, len(linear) - 1)


def _paired(counts: Array) -> Array:
    paired: Array = counts[counts.sum(axis=1) > 1]
    return paired


def _agreeing(counts: Array, credit: Array) -> Array:
    """Return, for each item, the sum over its ratings of the weighted share of its other ratings that agree."""
    agreeing: Array = (counts * (counts @ credit - 1)).sum(axis=1) / (counts.sum(axis=1) - 1)
    return agreeing


def _credit(ratings: Ratings, weights: Weights) -> Array:
    """Return the (categories, categories) matrix of weights: how far two ratings count as agreeing."""
    if weights is Weights.NONE:
        return np.eye(len(ratings.categories))
    values = np.arange(len(ratings.categories)) if weights is Weights.ORDINAL else np.array(ratings.categories, float)
    gaps = np.abs(values[:, None] - values)
    costs = {Weights.LINEAR: gaps, Weights.QUADRATIC: gaps**2, Weights.ORDINAL: gaps * (gaps + 1)}[weights]
    credit: Array = 1 - costs / costs.max()
    return credit


def _distances(ratings: Ratings, totals: Array, level: Level) -> Array:
    if level is Level.NOMINAL:
        return 1 - np.eye(len(totals))
    values = totals.cumsum() - totals / 2 if level is Level.ORDINAL else np.array(ratings.categories, float)
    gaps, sums = values[:, None] - values, values[:, None] + values
    distances: Array = (gaps / np.where(sums, sums, 1) if level is Level.RATIO else gaps) ** 2
    return distances
