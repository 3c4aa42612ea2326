"""Counts, lists and numbers in sentences."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    """
    >>> plural(1, "case"), plural(1200, "case")
    ('1 case', '1,200 cases')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_series(names: Sequence[str]) -> str:
    """
    >>> in_series(["mass"]), in_series(["mass", "nodule", "edema"])
    ('mass', 'mass, nodule and edema')
    """
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def case_number(case_id: int) -> str:
    return f"{case_id:04}"


def well_formed(text: str) -> str:
    """Return the text with each lone surrogate replaced by U+FFFD.

    >>> well_formed("cut \\ud83d")
    'cut �'
    """
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def in_a_sentence(name: str) -> str:
    """Return a name in lower case, unless it is an abbreviation.

    >>> in_a_sentence("Lung Opacity"), in_a_sentence("PA")
    ('lung opacity', 'PA')
    """
    return name if name.isupper() else name.lower()
