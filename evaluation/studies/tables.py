"""Results as tables of words and figures, which the page, the report and the workbook all show as they are."""

from dataclasses import dataclass

from evaluation.agreement.ratings import Statistic
from evaluation.studies.intervals import Effect


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    note: str = ""


def with_interval(found: Effect | Statistic, *, signed: bool = False) -> str:
    """
    >>> with_interval(Effect(0.5, -0.125, 1), signed=True), with_interval(Effect(note="No ratings."))
    ('+0.50 (−0.12 to +1.00)', 'no ratings')
    """
    if found.value is None:
        return "no ratings" if isinstance(found, Effect) else "undefined"
    value, low, high = (
        f"{one or 0:{'+' if signed else ''}.2f}".replace("-", "−") for one in (found.value, found.low, found.high)
    )
    return value if found.low is None or found.high is None else f"{value} ({low} to {high})"


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def share(count: int, total: int) -> str:
    return f"{count} ({count / total:.0%})" if total else "0"
