"""Formatting a study's estimates and counts as text for its tables."""

from evaluation.agreement.ratings import Statistic
from evaluation.studies.intervals import Effect


def with_interval(found: Effect | Statistic, *, signed: bool = False) -> str:
    """Format an estimate to two decimals, followed by its interval if it has one.

    >>> with_interval(Effect(0.5, -0.125, 1), signed=True), with_interval(Effect(note="No ratings."))
    ('+0.50 (−0.12 to +1.00)', 'no ratings')
    """
    if found.value is None:
        return "no ratings" if isinstance(found, Effect) else "undefined"
    value, low, high = (
        f"{one or 0:{'+' if signed else ''}.2f}".replace("-", "−") for one in (found.value, found.low, found.high)
    )
    return value if found.low is None or found.high is None else f"{value} ({low} to {high})"


def share(count: int, total: int) -> str:
    return f"{count} ({count / total:.0%})" if total else "0"
