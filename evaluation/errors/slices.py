"""The groups of cases by which errors are broken down."""

import math
from collections.abc import Iterator, Sequence

from cxmind.cases.records import Case

ALL = "all"
STANDARD = "standard"  # its value is each mark's basis, which the database fills in
TRAINED_ON = "trained on"
UNKNOWN = "unknown"


def slices_of(case: Case, tags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the groups that a case counts in, each as a slice and its value, such as ("view", "PA")."""
    yield from ((ALL, ""), (STANDARD, ""))
    facts = {"centre": case.centre, "view": case.images[0].facts.view, "sex": case.sex, "age": age_band(case.age)}
    yield from ((name, str(value or UNKNOWN)) for name, value in facts.items())
    yield from (("tag", tag) for tag in dict.fromkeys(tags))
    yield from ((f"column {name}", _binned(value)) for name, value in case.extras.items() if value)


def age_band(age: int | None) -> str:
    return "" if age is None else "under 40" if age < 40 else "40 to 64" if age < 65 else "65 and over"


def _binned(cell: str) -> str:
    """Return the bin for a cell of a kept column: for a number, the range given by its first significant digit.

    Text and small whole numbers stay as they are.

    >>> [_binned(cell) for cell in ("0,37", "125", "2", "-0.31", "0.3", "GE")]
    ['0.3 to 0.4', '100 to 200', '2', '-0.4 to -0.3', '0.3 to 0.4', 'GE']
    """
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return cell
    if not 1e-300 < abs(number) < 1e300 or (number.is_integer() and abs(number) < 10):
        return f"{number:g}"
    step = 10.0 ** math.floor(math.log10(abs(number)))
    low = math.floor(round(number / step, 9)) * step
    return f"{low:g} to {low + step:g}"
