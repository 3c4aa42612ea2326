"""Ratings of items by readers, and a statistic on them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from evaluation.estimates import Interval

Array = NDArray[np.float64]
Rating = float | str

MISSING = -1
_TOO_WIDE = "There are too few ratings to estimate an interval."


@dataclass(frozen=True)
class Statistic(Interval):
    """A coefficient of agreement, with its 95% interval.

    Where `value` is None, or has no interval, `note` says why. An interval that reaches below -1 is dropped.
    """

    standard_error: float | None = None
    note: str = ""

    def __post_init__(self) -> None:
        if self.low is not None and self.low < -1:
            for name, value in {"low": None, "high": None, "note": _TOO_WIDE}.items():
                object.__setattr__(self, name, value)

    @classmethod
    def around(cls, value: float, variance: float, freedom: float) -> Self:
        """Return a coefficient with the 95% Student's interval that its variance gives, capped at 1.

        With infinite degrees of freedom the interval is the normal one.
        """
        if freedom < 1:
            return cls(value, note="One item gives no interval.")
        error = float(np.sqrt(max(variance, 0)))
        margin = float(stats.t.ppf(0.975, freedom)) * error
        note = ""
        if value < -1:
            note = "Too few items have two ratings for this to mean anything."
        elif error < 1e-9:
            note = "Agreement is equal on every item, so the interval is no guide."
        return cls(value, value - margin, min(value + margin, 1), error, note)


@dataclass(frozen=True)
class Ratings:
    """A table of readers' ratings of items.

    `codes` is (items, readers): each rating's place in `categories`, or MISSING.
    """

    codes: NDArray[np.int32]
    categories: tuple[Rating, ...]
    readers: tuple[Hashable, ...]

    @classmethod
    def of(cls, rows: Iterable[tuple[Hashable, Hashable, Rating | None]], scale: Sequence[Rating] = ()) -> Self:
        """Build the table from rows of (item, reader, rating).

        `scale` lists the categories, where some may have gone unused.
        """
        rows = list(rows)
        items, readers = ({key: n for n, key in enumerate(dict.fromkeys(row[i] for row in rows))} for i in (0, 1))
        categories = tuple(scale or sorted({rating for _, _, rating in rows if rating is not None}))
        places = {category: place for place, category in enumerate(categories)}
        codes = np.full((len(items), len(readers)), MISSING, np.int32)
        for item, reader, rating in rows:
            codes[items[item], readers[reader]] = MISSING if rating is None else places[rating]
        return cls(codes, categories, tuple(readers))

    @cached_property
    def counts(self) -> Array:
        """The number of readers who chose each category, as (items, categories), without the unrated items."""
        counts = np.zeros((len(self.codes), len(self.categories)))
        items, readers = np.nonzero(self.codes != MISSING)
        np.add.at(counts, (items, self.codes[items, readers]), 1)
        rated: Array = counts[counts.any(axis=1)]
        return rated

    @property
    def is_numeric(self) -> bool:
        return not any(isinstance(category, str) for category in self.categories)

    @property
    def numbers(self) -> Array:
        """The ratings as an (items, readers) array of numbers, with NaN where one is missing."""
        return np.array([*self.categories, np.nan], float)[self.codes]
