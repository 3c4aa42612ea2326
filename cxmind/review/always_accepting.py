"""Detecting readers who accept whatever the model says.

Their verdicts would teach the model its own errors, so learning at signing leaves them out.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeVar

from cxmind.review.store.summaries import who_corrected
from cxmind.workspace.workspace import Workspace

Reader = TypeVar("Reader")

_LATEST = 2000  # signed diagnoses
_LEAST_CHANCES = 20
_LEAST_SHARE = 0.05


def always_accepting(cases: Iterable[Mapping[Reader, bool]]) -> set[Reader]:
    """Return the readers who almost never correct a case that a colleague has corrected.

    Each case says which of its readers corrected anything. Only a case that a colleague corrected counts against a
    reader, since on the others the model may have been right.

    >>> always_accepting([{"A": True, "B": False}] * 20 + [{"C": False}] * 50)
    {'B'}
    """
    chances, taken = Counter[Reader](), Counter[Reader]()
    for case in cases:
        for reader, has_corrected in case.items():
            if sum(case.values()) > has_corrected:
                chances[reader] += 1
                taken[reader] += has_corrected
    return {one for one, count in chances.items() if count >= _LEAST_CHANCES and taken[one] < _LEAST_SHARE * count}


def always_accepting_readers(workspace: Workspace) -> set[int]:
    return always_accepting(who_corrected(workspace, _LATEST))
