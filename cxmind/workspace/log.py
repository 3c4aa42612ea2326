"""The pages that have changed in a database, read from its write-ahead log, as Litestream reads them.

Litestream itself would not serve: a Space installs only Python packages, and Litestream copies neither the films nor
the adapters, which have to arrive before the rows that name them. Python's sqlite3 lacks the session extension.
"""

import sqlite3
import struct
import time
from contextlib import closing
from pathlib import Path

PAGE = 4096
_HEADER, _FRAME_HEADER = 32, 24


class Follower:
    """Follows a database's write-ahead log, to collect the pages that change between calls of `advance`.

    Between two calls it holds a read transaction, so SQLite restarts the log only if all of the log has been read.

    The database's own file is never opened directly here: closing it would drop this process's locks.
    """

    def __init__(self, database: Path) -> None:
        self._log = database.with_name(f"{database.name}-wal")
        self._writer, self.reader = (
            sqlite3.connect(database, timeout=30, isolation_level=None, check_same_thread=False) for _ in range(2)
        )
        self._salt, self._frames = b"", 0
        self._version: object = None

    @property
    def is_following(self) -> bool:
        return self.reader.in_transaction

    @property
    def has_news(self) -> bool:
        return not self.is_following or self._data_version() != self._version

    @property
    def size(self) -> int:
        return PAGE * int(self.reader.execute("PRAGMA page_count").fetchone()[0])

    def advance(self) -> dict[int, bytes]:
        """Move `reader` to the latest commit, and return the pages changed since the last call, by index.

        No pages are returned if the log was not being followed, as on the first call or after `let_go`.
        """
        was_following, pages = self.is_following, {}
        self._writer.execute("BEGIN IMMEDIATE")
        deadline = time.monotonic() + 1
        try:
            self.let_go()
            while (frames := self.reader.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()[1]) < 0:
                if time.monotonic() > deadline:
                    raise sqlite3.OperationalError("the database is being checkpointed")
                time.sleep(0.005)
            self.reader.execute("BEGIN")
            self.reader.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
            with self._log.open("rb") as log:
                salt = log.read(_HEADER)[16:24]
                first = self._frames if salt == self._salt else 0
                log.seek(_HEADER + first * (_FRAME_HEADER + PAGE))
                for _ in range(first, frames) if was_following else ():
                    (number,) = struct.unpack_from(">I", log.read(_FRAME_HEADER))
                    pages[number - 1] = log.read(PAGE)
            self._salt, self._frames, self._version = salt, frames, self._data_version()
        except BaseException:
            self.let_go()
            raise
        finally:
            self._writer.rollback()
        return pages

    def let_go(self) -> None:
        self.reader.rollback()

    def close(self) -> None:
        self.reader.close()
        self._writer.close()

    def copy_to(self, file: Path) -> None:
        """Copy the database to a file, page for page, as `reader` sees it."""
        with closing(sqlite3.connect(file)) as copy:
            self.reader.backup(copy)

    def _data_version(self) -> object:
        return self._writer.execute("PRAGMA data_version").fetchone()
