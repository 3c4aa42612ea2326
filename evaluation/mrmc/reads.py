"""Readers' ratings of cases under several arms, and each reader's figure of merit with its jackknife."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cxmind.studies.design import Measure

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Reads:
    """The ratings of a multi-reader multi-case study, with each case's truth.

    `ratings` is (arms, readers, cases), with NaN where there is none. Higher means more surely diseased.
    """

    arms: tuple[str, ...]
    readers: tuple[str, ...]
    truth: NDArray[np.bool_]
    ratings: Array

    @classmethod
    def of(cls, arms: Iterable[str], rated: Iterable[tuple[str, str, str, bool, float]]) -> Self:
        """Build the reads from rows of (arm, reader, case, truth, rating)."""
        rated, places = list(rated), {arm: place for place, arm in enumerate(arms)}
        named = {one[1] for one in rated}, {one[2] for one in rated}
        readers, cases = ({name: at for at, name in enumerate(sorted(own, key=_naturally))} for own in named)
        truth, ratings = np.zeros(len(cases), bool), np.full((len(places), len(readers), len(cases)), np.nan)
        for arm, reader, case, is_diseased, rating in rated:
            truth[cases[case]], ratings[places[arm], readers[reader], cases[case]] = is_diseased, rating
        return cls(tuple(places), tuple(readers), truth, ratings)

    def usable(self) -> Self:
        """Return the reads of only the readers who rated at least two diseased and two healthy cases in each arm.

        The jackknife is undefined for the other readers. Cases that only they rated are dropped too.
        """
        is_rated = ~np.isnan(self.ratings)
        kept = ((is_rated[..., self.truth].sum(2) > 1) & (is_rated[..., ~self.truth].sum(2) > 1)).all(0)
        read = is_rated[:, kept].any((0, 1))
        readers = tuple(name for name, is_kept in zip(self.readers, kept, strict=True) if is_kept)
        return replace(self, readers=readers, truth=self.truth[read], ratings=self.ratings[:, kept][..., read])

    def merit(self, measure: Measure, threshold: float = 0) -> tuple[Array, Array]:
        """Return each reader's AUC, sensitivity or specificity, as (arms, readers), and its jackknife values.

        The jackknife leaves out in turn each case that counts towards the measure. A rating from `threshold` up is
        positive.
        """
        if measure is Measure.AUC:
            shares, groups = np.apply_along_axis(_placements, 2, self.ratings, self.truth), [self.truth, ~self.truth]
        else:
            is_right = (self.ratings >= threshold) == self.truth
            shares = np.where(np.isnan(self.ratings), np.nan, is_right)
            groups = [self.truth == (measure is Measure.SENSITIVITY)]
        values = np.nanmean(shares[..., groups[0]], 2, keepdims=True)
        shifts = np.zeros_like(shares)
        for group in groups:
            own = shares[..., group]
            shifts[..., group] = np.nan_to_num((values - own) / ((~np.isnan(own)).sum(2, keepdims=True) - 1))
        return values[..., 0], (values + shifts)[..., np.any(groups, 0)]

    def curve(self, arm: int, reader: int) -> tuple[Array, Array]:
        """Return one reader's empirical ROC curve in one arm, as its false and its true positive fractions."""
        ratings = self.ratings[arm, reader]
        cuts = [np.inf, *np.unique(ratings[~np.isnan(ratings)])[::-1]]
        false, true = (ratings[kind & ~np.isnan(ratings)] for kind in (~self.truth, self.truth))
        return (false[:, None] >= cuts).mean(0), (true[:, None] >= cuts).mean(0)


def _placements(ratings: Array, truth: NDArray[np.bool_]) -> Array:
    """Return each case's placement value: the share of opposite-truth cases that it is rightly ranked against.

    A tie counts half. The mean of these values over either the diseased or the healthy cases is the AUC.

    >>> _placements(np.array([1, 2, 2, 3.0]), np.array([False, False, True, True])).tolist()
    [1.0, 0.75, 0.75, 1.0]
    """
    shares, is_rated = np.full(len(ratings), np.nan), ~np.isnan(ratings)
    for kind, sign in ((truth, 1), (~truth, -1)):
        own, others = sign * ratings[kind & is_rated], np.sort(sign * ratings[~kind & is_rated])
        shares[kind & is_rated] = (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (
            2 * len(others)
        )
    return shares


def _naturally(name: str) -> tuple[int, str]:
    return len(name), name
