"""Waking the requests that wait for something to change."""

import asyncio
from contextlib import suppress


class Changes:
    """A notifier that wakes a user's long-polling requests when something changes.

    `announce` may be called from any thread. A request takes a `ticket`, the event that it will wait on, before it
    checks for changes, so that none is missed.
    """

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._tickets: dict[int, asyncio.Event] = {}

    def ticket(self, user_id: int) -> asyncio.Event:
        self._loop = asyncio.get_running_loop()
        return self._tickets.setdefault(user_id, asyncio.Event())

    def announce(self, user_id: int | None = None) -> None:
        """Wake one user's waiting requests or, without a user, everybody's.

        If each word of a model's draft woke everybody, their checks for changes would delay the saves.
        """
        if self._loop:
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._release, user_id)

    def _release(self, user_id: int | None) -> None:
        for waiting in [one for one in self._tickets if user_id in (one, None)]:
            self._tickets.pop(waiting).set()


async def wait(ticket: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(ticket.wait(), seconds)
