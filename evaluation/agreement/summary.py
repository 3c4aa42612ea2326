"""Every agreement statistic for one set of ratings."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from evaluation.agreement.coefficients import (
    cohen_kappa,
    fleiss_kappa,
    gwet_ac,
    krippendorff_alpha,
    raw_agreement,
)
from evaluation.agreement.icc import FORMS, intraclass
from evaluation.agreement.ratings import MISSING, Ratings, Statistic
from evaluation.agreement.scales import Level, Weights


@dataclass(frozen=True)
class Agreement:
    """Every agreement statistic for one set of ratings, with the set's size.

    `missing` counts the pairs of an item and a reader that have no rating.
    """

    items: int
    readers: int
    ratings: int
    missing: int
    items_rated_once: int
    categories: tuple[float | str, ...]
    level: Level
    weights: Weights
    raw_agreement: Statistic
    fleiss_kappa: Statistic
    krippendorff_alpha: Statistic
    gwet_ac1: Statistic
    gwet_ac2: Statistic
    cohen_kappa: Statistic
    weighted_cohen_kappa: Statistic
    icc: dict[str, Statistic]

    def named(self) -> Iterator[tuple[str, Statistic]]:
        yield "Raw agreement", self.raw_agreement
        yield "Fleiss' kappa", self.fleiss_kappa
        yield f"Krippendorff's alpha ({self.level})", self.krippendorff_alpha
        yield "Gwet's AC1", self.gwet_ac1
        yield f"Gwet's AC2 ({self.weights})", self.gwet_ac2
        yield "Cohen's kappa", self.cohen_kappa
        yield f"Cohen's kappa ({self.weights})", self.weighted_cohen_kappa
        yield from ((f"{form}: {FORMS[form]}", one) for form, one in self.icc.items())


def agreement(ratings: Ratings, level: Level = Level.NOMINAL, weights: Weights = Weights.QUADRATIC) -> Agreement:
    given = ratings.codes != MISSING
    return Agreement(
        items=len(ratings.codes),
        readers=len(ratings.readers),
        ratings=int(given.sum()),
        missing=int((~given).sum()),
        items_rated_once=int((given.sum(axis=1) == 1).sum()),
        categories=ratings.categories,
        level=level,
        weights=weights,
        raw_agreement=raw_agreement(ratings),
        fleiss_kappa=fleiss_kappa(ratings),
        krippendorff_alpha=krippendorff_alpha(ratings, level),
        gwet_ac1=gwet_ac(ratings),
        gwet_ac2=gwet_ac(ratings, weights),
        cohen_kappa=_pairwise(ratings, Weights.NONE),
        weighted_cohen_kappa=_pairwise(ratings, weights),
        icc=intraclass(ratings),
    )


def _pairwise(ratings: Ratings, weights: Weights) -> Statistic:
    """Return Cohen's kappa for two readers, or for more its mean over the pairs (Light's kappa)."""
    given = (ratings.codes != MISSING).astype(float)
    shared = given.T @ given
    pairs = [cohen_kappa(ratings, a, b, weights) for a, b in combinations(range(len(shared)), 2) if shared[a, b]]
    values = [pair.value for pair in pairs if pair.value is not None]
    if len(pairs) < 2 or not values:
        return next(iter(pairs), Statistic(note="No item was rated by two readers."))
    spread = f"from {min(values):.2f} to {max(values):.2f}"
    return Statistic(fmean(values), note=f"The mean of {len(values)} pairs of readers, {spread}; it has no interval.")
