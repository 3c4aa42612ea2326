"""An engine's cache of recently encoded films."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_CASES_A_READER = 3  # the one on screen, and two that are read ahead
_LEAST_CASES = 6


class FilmCache(Generic[Key, Value]):
    """An LRU cache of encoded films, sized for the number of `readers` at work, within a budget of bytes.

    An entry grows as it is used, so all entries are measured again each time that one is added.

    >>> cache = FilmCache(str.upper, len, budget=5)
    >>> cache("abc"), cache("de"), cache("f"), len(cache)
    ('ABC', 'DE', 'F', 2)
    """

    def __init__(self, make: Callable[[Key], Value], weigh: Callable[[Value], int], budget: int) -> None:
        self._make, self._weigh, self._budget, self.readers = make, weigh, budget, 1
        self._entries, self._lock = OrderedDict[Key, Value](), Lock()

    def __call__(self, key: Key) -> Value:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]
        value = self._make(key)
        with self._lock:
            self._entries[key] = value
            most = max(_CASES_A_READER * self.readers, _LEAST_CASES)
            while len(self) > most or (len(self) > 1 and sum(map(self._weigh, self._entries.values())) > self._budget):
                self._entries.popitem(last=False)
            return value

    def __len__(self) -> int:
        return len(self._entries)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
