"""Counts in messages."""


def plural(count: int, noun: str) -> str:
    """
    >>> plural(1, "case"), plural(1200, "case")
    ('1 case', '1,200 cases')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"
