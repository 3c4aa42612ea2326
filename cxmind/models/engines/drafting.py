"""Guessing a model's next tokens from what it has written before, so that it can verify several in one pass."""

from collections.abc import Sequence

_CONTEXTS = (4, 3, 2, 1)
_MAX_ENTRIES = 100_000


class Drafter:
    """An n-gram table that guesses a model's next tokens, for speculative decoding.

    A wrong guess costs a little time, and never changes what is written.

    >>> drafter = Drafter()
    >>> for end in range(1, 6):
    ...     drafter.learn([1, 2, 3, 4, 5, 6][:end], end + 1)
    >>> drafter.draft([9, 2, 3], 8)
    [4, 5, 6]
    """

    def __init__(self) -> None:
        self._followers: dict[tuple[int, ...], int] = {}

    def learn(self, before: Sequence[int], token: int) -> None:
        if len(self._followers) > _MAX_ENTRIES:
            self._followers = dict(list(self._followers.items())[_MAX_ENTRIES // 2 :])
        for length in _CONTEXTS:
            self._followers[tuple(before[-length:])] = token

    def draft(self, before: Sequence[int], most: int) -> list[int]:
        """Guess up to `most` next tokens. The longer the context that matches, the more are guessed."""
        recent, guesses = list(before[-_CONTEXTS[0] :]), list[int]()
        while len(guesses) < most:
            length = next((n for n in _CONTEXTS if tuple(recent[-n:]) in self._followers), 0)
            if not length:
                break
            if not guesses:
                most = min(most, 2 * length)
            guesses.append(self._followers[tuple(recent[-length:])])
            recent.append(guesses[-1])
        return guesses
