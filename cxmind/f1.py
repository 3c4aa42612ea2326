"""The F1 score. The micro F1 of many cases is that of their (case, finding) pairs."""

from collections.abc import Set


def f1_terms(predicted: Set[object], reference: Set[object]) -> tuple[int, int]:
    """Return F1's numerator and denominator. Summed over cases, they are those of the micro F1."""
    return 2 * len(predicted & reference), len(predicted) + len(reference)


def set_f1(predicted: Set[object], reference: Set[object]) -> float:
    """Return the F1 of a predicted set against a reference set, which is 1 if both are empty.

    >>> set_f1({"a", "b"}, {"b"}), set_f1(set(), set()), set_f1({"a"}, set())
    (0.6666666666666666, 1.0, 0.0)
    """
    hits, total = f1_terms(predicted, reference)
    return hits / total if total else 1.0
