"""Waking the requests that wait for something to change."""

import asyncio
from contextlib import suppress


class Changes:
    """`announce` may be called from any thread. Take a `ticket` before looking, so that no change is missed."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._next = asyncio.Event()

    def ticket(self) -> asyncio.Event:
        self._loop = asyncio.get_running_loop()
        return self._next

    def announce(self) -> None:
        if self._loop:
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._release)

    def _release(self) -> None:
        released, self._next = self._next, asyncio.Event()
        released.set()


async def wait(ticket: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(ticket.wait(), seconds)
