"""Bringing a command's changes to the durable copy, whether or not a server is running."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cxmind.errors import CxMindError, NotDurable
from cxmind.workspace.contents import DATABASE, LOCK
from cxmind.workspace.mirror import Mirror, bookmark_of, durable_folder_of
from cxmind.workspace.states import state_path
from cxmind.workspace.workspace import Workspace

_SERVER_SECONDS = 60


@contextmanager
def kept_durable(home: Path) -> Iterator[None]:
    """Run the block, and then bring its database changes to the workspace's durable copy, if there is one.

    Raise `NotDurable` if the copy cannot be brought up to date.
    """
    home = home.expanduser()
    if not ((folder := durable_folder_of(home)) and (home / DATABASE).exists()):
        yield
        return
    with closing(sqlite3.connect(home / DATABASE, timeout=30)) as watcher:
        before = _data_version(watcher)
        try:
            yield
        finally:
            if _data_version(watcher) != before:
                _copy(home, folder)


def _data_version(connection: sqlite3.Connection) -> object:
    """Return SQLite's `data_version`, which changes whenever another connection commits.

    It is None for a damaged database, which the command itself has to be able to check or back up.
    """
    try:
        return connection.execute("PRAGMA data_version").fetchone()
    except sqlite3.DatabaseError:
        return None


def _copy(home: Path, folder: Path) -> None:
    try:
        try:
            with FileLock(home / LOCK, timeout=0), closing(Mirror(home, folder)) as mirror:
                mirror.copy()
                mirror.prune(grace=0)
        except Timeout:
            _wait_for_server(Workspace(home), folder)
    except (CxMindError, OSError) as error:
        raise NotDurable(
            f"The workspace has changed, but its durable copy has not. {error} The copy catches up at the next "
            "change, or when the server next starts."
        ) from None


def _wait_for_server(workspace: Workspace, folder: Path) -> None:
    """Wait until the running server has written the command's changes to the durable copy.

    That takes two of the server's saves: the next may have begun before the command ended, but the one after it has
    everything.
    """
    deadline = time.monotonic() + _SERVER_SECONDS
    for _ in range(2):
        before = bookmark_of(workspace.folder).state
        with workspace.writing():
            workspace.count_a_change()
        while (state := bookmark_of(workspace.folder).state) == before or not state_path(folder, state).exists():
            if time.monotonic() > deadline or not folder.is_dir():
                raise NotDurable("The running server has not copied it. Its log says why.")
            time.sleep(0.05)
