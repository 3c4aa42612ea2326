"""The workspace folder, and transactions on its database."""

import hmac
import json
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from sqlite_utils import Database

from cxmind.errors import Damaged, InvalidInput, NotFound
from cxmind.workspace.contents import CORRUPT, DATABASE, PRIVATE, is_corruption, make_private
from cxmind.workspace.films import FilmStore
from cxmind.workspace.migrations import is_from_newer_version, migrations
from cxmind.workspace.scratch import scratch_in, sweep

DEFAULT_HOME = Path.home() / ".cxmind"
MAX_ID = 2**53  # the largest row id that a user may name: both SQLite and JavaScript hold it exactly
_HAS_CONTENT = "SELECT 1 FROM images WHERE content = ?"
_MERGED_PAGES = 64
_TRUNCATING_TRIES = 30
_BUSY_SECONDS = 30
_TURN_SECONDS = 0.02

T = TypeVar("T")

Row = dict[str, Any]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Workspace:
    """A workspace's folder and database, which are created or upgraded as needed when it is opened.

    One object may be shared between threads.

    `create=False` is for a path that may be mistyped, and for a process that may outlive its server: an empty database
    on a wiped disk would keep the durable copy from being restored.
    """

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self.folder = folder.expanduser().resolve()
        if not (create or (self.folder / DATABASE).exists()):
            raise NotFound(
                f"There is no workspace in {folder}. Name yours with --workspace, or import some cases first."
            )
        self.adapters = self.folder / "adapters"
        self.films = FilmStore(self.folder, lambda content: self.exists(_HAS_CONTENT, content))
        self.private = self.folder / PRIVATE
        self._local = threading.local()
        self._writer = threading.Lock()  # it wakes a waiting thread at once, where SQLite looks ever more seldom
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            make_private(self.folder)
            sweep(self.folder)
            self._migrate()
        except (OSError, sqlite3.DatabaseError) as error:
            if is_corruption(error):
                raise Damaged(CORRUPT) from None
            raise InvalidInput(f"The workspace {self.folder} cannot be opened: {error}. Name another folder.") from None
        if self.setting("owes_scrub"):
            self.scrub()

    @property
    def db(self) -> Database:
        """This thread's connection."""
        if not hasattr(self._local, "db"):
            connection = sqlite3.connect(self.folder / DATABASE, timeout=_BUSY_SECONDS, isolation_level=None)
            for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY"):
                connection.execute(f"PRAGMA {pragma}")
            self._local.db = Database(connection, execute_plugins=False)
        db: Database = self._local.db
        return db

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[None]:
        """Run the block as one write transaction, on disk when it ends. A nested block joins the outer one.

        The write lock is taken at once: a deferred transaction that reads first fails instead of waiting its turn.
        Without `durable` the commit is not flushed, so a power cut, though not a killed process, can lose it.
        """
        connection = self.db.conn
        if connection.in_transaction:
            yield
            return
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._writer, self._transaction("BEGIN IMMEDIATE"):
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Run the block as one read transaction, so that all its reads see one state of the database."""
        if self.db.conn.in_transaction:
            yield
            return
        with self._transaction("BEGIN"):
            yield

    def in_turns(self, items: Iterable[T], work: Callable[[T], object]) -> None:
        """Call `work` on each item, in many short write transactions with pauses that let other writers in."""
        rest = iter(items)
        pending = list(islice(rest, 1))
        while pending:
            with self.writing(durable=False):
                end = time.monotonic() + _TURN_SECONDS
                while pending and time.monotonic() < end:
                    work(pending[0])
                    pending = list(islice(rest, 1))
            if pending:
                time.sleep(_TURN_SECONDS / 2)
        with self.writing():  # a flushed commit flushes those before it
            self.count_a_change()

    def scratch(self) -> AbstractContextManager[Path]:
        return scratch_in(self.folder)

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        return list(self.db.query(sql, parameters))

    def row(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.db.execute(sql, parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, *parameters)), None)

    def exists(self, sql: str, *parameters: object) -> bool:
        return bool(self.value(f"SELECT EXISTS ({sql})", *parameters))

    def execute(self, sql: str, *parameters: object) -> None:
        self.db.execute(sql, parameters)

    def insert(self, table: str, **values: object) -> int:
        """Insert a row, and return its id.

        sqlite-utils' own insert reads the schema each time, which costs more than the row.
        """
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.db.execute(sql, tuple(values.values())).lastrowid or 0

    def update(self, table: str, row_id: int, **values: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in values)
        self.execute(f"UPDATE {table} SET {assignments} WHERE id = ?", *values.values(), row_id)

    def setting(self, name: str) -> Any:
        return self.value("SELECT value FROM settings WHERE name = ?", name)

    def store_setting(self, name: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def keyed_hash(self, *parts: str) -> str:
        """Return an HMAC of the parts: stable within this workspace, and useless for matching against another."""
        return hmac.new(self._key, json.dumps(parts).encode(), "sha256").hexdigest()[:32]

    def last_erasure(self) -> int | None:
        """Return the id of the latest erasure, or None if there has been none.

        It changes whenever a patient is erased or an image blacked out, so that caches and copies can follow.
        """
        erasure: int | None = self.value("SELECT max(id) FROM erasures")
        return erasure

    def count_changes(self) -> int:
        """Return a counter that rises whenever something that a page lists is added, changed or removed."""
        count: int = self.setting("changes")
        return count

    def count_a_change(self) -> None:
        """Increment the counter of changes, for a change that no trigger counts."""
        self.execute("UPDATE settings SET value = value + 1 WHERE name = 'changes'")

    def owe_scrub(self) -> None:
        """Record that deleted data has yet to be purged by `scrub`. Call this in the deletion's transaction.

        A scrub that a crash interrupts is then done when the workspace next opens.
        """
        self.store_setting("owes_scrub", True)

    def scrub(self) -> None:
        """Purge what deleted rows leave behind: files, search index terms and pages in the write-ahead log."""
        with self.writing():
            self.films.tidy()
            for name in self.column("DELETE FROM unlinked RETURNING fingerprint"):
                self.link_file(name).unlink(missing_ok=True)
        sweep(self.folder)
        pages = -_MERGED_PAGES  # the sign begins a merge of the whole index, which drops what has been deleted
        while True:
            with self.writing(durable=False):
                before = self.db.conn.total_changes
                self.execute("INSERT INTO case_index (case_index, rank) VALUES ('merge', ?)", pages)
                if self.db.conn.total_changes - before < 2:
                    break
            pages = _MERGED_PAGES
            time.sleep(_TURN_SECONDS / 2)
        self.store_setting("owes_scrub", not self._truncate_log())

    def link_file(self, fingerprint: str) -> Path:
        """Return the path of the file that links an image to its source, which exists only if a link is kept."""
        return self.private / "links" / fingerprint[:2] / f"{fingerprint}.json"

    def _truncate_log(self) -> bool:
        """Try to empty the write-ahead log, and return whether that succeeded.

        Waiting for read transactions to end would block writers, so several short attempts are made instead.
        """
        with closing(sqlite3.connect(self.folder / DATABASE, timeout=_TURN_SECONDS)) as connection:
            for _ in range(_TRUNCATING_TRIES):
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return True
                time.sleep(0.1)
        return False

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        connection = self.db.conn
        connection.execute(begin)
        try:
            yield
            connection.commit()
        finally:
            connection.rollback()

    def _migrate(self) -> None:
        if is_from_newer_version(self.folder / DATABASE):
            raise InvalidInput(f"The workspace {self.folder} was made by a newer version. Upgrade CX-Mind Review.")
        self.execute("PRAGMA journal_mode = WAL")
        with self.writing():
            migrations.apply(self.db)
            self.execute("INSERT OR IGNORE INTO settings VALUES ('key', ?)", secrets.token_bytes(32))
            self._key: bytes = self.setting("key")
            self.films.tidy()
