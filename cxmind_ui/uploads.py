"""Imports in progress, to which a browser uploads one file at a time."""

import io
import secrets
import time
from collections.abc import Iterator
from typing import IO

from cxmind.accounts.users import User
from cxmind.cases.importing import Import, Outcome
from cxmind.cases.sources import Source
from cxmind.errors import NotFound
from cxmind.imaging.limits import MB

MAX_UPLOAD_BYTES = 5_000 * MB  # a DVD
_IDLE_SECONDS = 3600


class Uploads:
    """The imports that browsers have begun, each under its token.

    An import holds its case table and its key table, which name people, so `sweep` drops any import that has lain idle.
    """

    def __init__(self) -> None:
        self._imports: dict[str, tuple[Import, float]] = {}

    def begin(self, started: Import) -> str:
        token = secrets.token_urlsafe()
        self._imports[token] = (started, time.monotonic())
        return token

    def get(self, user: User, token: str, *, even_if_finished: bool = False) -> Import:
        found, _ = self._imports.get(token, (None, 0))
        if found is None or found.user != user or (found.is_finished and not even_if_finished):
            raise NotFound("This import has ended, or the server has restarted. Add the files again.")
        self._imports[token] = (found, time.monotonic())
        return found

    def finish(self, user: User, token: str) -> Iterator[Outcome]:
        return self.get(user, token).finish()

    def sweep(self) -> None:
        for token, (_, used) in list(self._imports.items()):
            if time.monotonic() - used > _IDLE_SECONDS:
                self._imports.pop(token, None)


def uploaded(name: str, file: IO[bytes], *, inside: bool) -> Source:
    """Return an import source that reads an open temporary file, and leaves closing it to the caller.

    `inside` says that the file was found in a folder, rather than named by the user.
    """

    def reopen() -> IO[bytes]:
        stream = io.FileIO(file.fileno(), closefd=False)
        stream.seek(0)
        return io.BufferedReader(stream)

    file.flush()
    return Source(name, file.tell(), reopen, inside)
