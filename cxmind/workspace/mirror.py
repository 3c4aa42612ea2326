"""Keeping a durable copy of a workspace whose own disk may be wiped, in a Space's bucket or any folder.

The database is saved as states, which are files of its pages. A generation is one state with every page (its base), and
the later states with the pages that changed.
"""

import io
import logging
import shutil
import sqlite3
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Condition, Event, Thread

from cxmind.errors import Conflict, Damaged, InvalidInput, NotDurable
from cxmind.serial import from_json, to_json
from cxmind.workspace import claim, states
from cxmind.workspace.checking import REPAIR, database_damage
from cxmind.workspace.contents import CORRUPT, DATABASE, file_hash, own_files, replacing
from cxmind.workspace.films import film_file
from cxmind.workspace.health import mark_film
from cxmind.workspace.log import PAGE, Follower
from cxmind.workspace.recovery import recover
from cxmind.workspace.states import Header, Name
from cxmind.workspace.workspace import Workspace

INTERVAL_SECONDS = 1
# A bucket flushes late and in any order, so what a new generation replaces is kept for a while.
GRACE_SECONDS = 120
_CONFIRMING_SECONDS = 12  # a page waits 15 for the answer to a save
_BOOKMARK = "mirrored"
# A generation ends once its changes outweigh the database, each state counting as at least so many bytes.
_STATE_BYTES = 100_000
_LEAST_GENERATION_BYTES = 30_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bookmark:
    """A workspace's local record of how far its durable copy has got.

    `state` is the last state written to the copy, and `erasure` the last erasure whose data has been removed from the
    copy. `home` is where the workspace was, so that a duplicate of its folder is not taken for the original.
    """

    state: str = ""
    folder: Path | None = None
    home: Path | None = None
    erasure: int | None = None


def bookmark_of(home: Path) -> Bookmark:
    try:
        text = (home / _BOOKMARK).read_text(encoding="utf-8")
    except FileNotFoundError:
        return Bookmark()
    return from_json(Bookmark, text) if text.startswith("{") else Bookmark(text)  # version 0.2 kept only the state


def durable_folder_of(home: Path) -> Path | None:
    home = home.expanduser().resolve()
    return bookmark.folder if home.is_dir() and (bookmark := bookmark_of(home)).home == home else None


class Mirror:
    """Keeps a workspace's durable copy up to date, from a background thread.

    `problem` says why the copy is behind, and `gap` what was missing when the workspace was restored from it.
    """

    def __init__(self, home: Path, folder: Path, lag: float = 0) -> None:
        """Claim the durable folder, and restore the workspace from it if `home` has no database.

        `lag` is how many seconds the storage may take to show one machine's writes to another.
        """
        home, folder = home.expanduser().resolve(), folder.expanduser().resolve()
        self._home, self._folder, self._lag, self.problem, self.gap = home, folder, lag, "", ""
        if folder.is_relative_to(home) or home.is_relative_to(folder):
            raise InvalidInput(
                f"The workspace {home} must be on the local disk, apart from the durable folder {folder}."
            )
        self._bookmark = bookmark_of(home)
        self.workspace = self._take_over()
        self._name = Name(self._claim.generation - 1, 0)
        self._follower, self._files = Follower(home / DATABASE), dict[str, str]()
        self._erasures: int | None = None
        self._last_image = self._written = 0
        self._based_at: float | None = None  # when the generation began, until those before it have been pruned
        self._hash = lru_cache(None)(lambda path, *_: file_hash(path))
        self._asked = self._answered = 0  # each caller of `confirm` takes a number
        self._progress, self._wake, self._stopping = Condition(), Event(), Event()
        self._thread = Thread(target=self._run, name="mirror", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Stop the background thread, after bringing the durable copy up to date once more.

        The server may stay off for long, so erased data is pruned from the copy now, and not at the next start.
        """
        self._stopping.set()
        self._wake.set()
        self._thread.join()
        if self.workspace.last_erasure() != self._bookmark.erasure:
            time.sleep(self._lag if self._based_at else 0)
            self._attempt(grace=0)
        self.close()

    def close(self) -> None:
        self._follower.close()

    def confirm(self) -> None:
        """Wait until all that has been committed is in the durable copy, or raise `NotDurable`.

        Callers that wait together are served by one write.
        """
        with self._progress:
            self._asked = number = self._asked + 1
            self._wake.set()
            if not self._progress.wait_for(lambda: self._answered >= number, _CONFIRMING_SECONDS):
                raise NotDurable("The durable storage is slow to answer.")
            if self.problem:
                raise NotDurable(self.problem)

    def copy(self) -> None:
        """Bring the durable copy up to date, by writing a new state if anything has changed.

        The films and other files that the state refers to are copied first.
        """
        claim.require(self._folder, self._claim)
        stats = {name: (self._home / name).stat() for name in own_files(self._home)}
        files = {name: self._hash(self._home / name, one.st_size, one.st_mtime_ns) for name, one in stats.items()}
        try:
            if not states.state_path(self._folder, self._name).exists():  # a mount has come back without it
                self._follower.let_go()
            if (erasures := self.workspace.last_erasure()) != self._erasures:
                # An erased patient must not live on in a base's pages, and scrubbing waits for the log's readers.
                self._follower.let_go()
                if self.workspace.setting("owes_scrub"):
                    self.workspace.scrub()
            if self._follower.has_news or files != self._files:
                self._write_state(files)
            self._files, self._erasures = files, erasures
        except BaseException:
            self._follower.let_go()  # what it has read is in no state, so the next is a base
            raise

    def prune(self, grace: float = GRACE_SECONDS) -> None:
        """Delete the earlier generations from the durable copy, and the files that only they refer to.

        Nothing is deleted until the current generation is `grace` seconds old.
        """
        if self._based_at is None or time.monotonic() - self._based_at < grace or not self._follower.is_following:
            return
        folder, sql = self._folder, "SELECT 1 FROM images WHERE content = ?"
        unused = [
            *(states.state_path(folder, one) for one in states.names_in(folder) if one < self._name.base),
            *folder.glob("states/*.partial"),
            *(file for file in folder.glob("files/*") if file.name not in self._files.values()),
            *(
                file
                for file in folder.glob("images/*/*")
                if not self._follower.reader.execute(sql, (file.name.removesuffix(".npy.gz"),)).fetchall()
            ),
        ]
        for file in unused:
            claim.require(folder, self._claim)
            file.unlink(missing_ok=True)
        claim.require(folder, self._claim)  # a folder that was away listed nothing
        self._based_at = None
        self._remember(replace(self._bookmark, erasure=self._erasures))

    def _take_over(self) -> Workspace:
        home, folder, owner = self._home, self._folder, claim.owner_of(self._folder)
        if owner is None:
            self._require_unused()
        elif not (home / DATABASE).exists():
            self._claim = claim.take(folder, owner)
            time.sleep(2 * self._lag)  # for the claim to reach the previous server, and its last state to come back
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._remember(Bookmark(str(Name(self._claim.generation - 1, 0)), folder, home))
            self.gap = recover(folder, home)
            return Workspace(home)
        workspace = Workspace(home)
        identity = workspace.keyed_hash("mirror")
        self._require_ahead(owner in (None, identity))  # a refused server must not stop the one that is running
        self._claim = claim.take(folder, identity)
        self._require_ahead(True)
        return workspace

    def _require_unused(self) -> None:
        """Refuse to start a new copy in a folder that is missing, is not empty, or should already hold one.

        An empty mount point looks like a new folder, so only the bookmark tells them apart.
        """
        folder, had_copy = self._folder, self._bookmark.state and self._bookmark.folder in (None, self._folder)
        if not folder.is_dir():
            raise NotDurable(f"The durable folder {folder} is not there. Mount it or, if it is a new one, create it.")
        if not claim.is_unused(folder):
            raise InvalidInput(f"{folder} holds other files, and no whole copy of a workspace. Name an empty folder.")
        if had_copy:
            raise NotDurable(
                f"The durable folder {folder} is empty, but this workspace has a copy. Mount it or, to begin a new "
                f"copy there, delete {self._home / _BOOKMARK}."
            )

    def _require_ahead(self, is_own: bool) -> None:
        """Refuse to overwrite a durable copy that is another workspace's, or is newer than the local one."""
        if not is_own or any(str(name) > self._bookmark.state for name in states.names_in(self._folder)):
            raise Conflict(
                f"{self._folder} holds work that {self._home} does not have. Start with an empty workspace folder to "
                "restore it, or name another durable folder."
            )

    def _write_state(self, files: dict[str, str]) -> None:
        follower = self._follower
        is_base = not follower.is_following or self._written > max(follower.size, _LEAST_GENERATION_BYTES)
        pages = follower.advance()
        is_base |= follower.reader.execute("SELECT max(id) FROM erasures").fetchall() != [(self._erasures,)]
        for part in ("states", "files", "images") if is_base else ():
            claim.require(self._folder, self._claim)
            (self._folder / part).mkdir(0o700, exist_ok=True)
        self._copy_films(0 if is_base else self._last_image)
        for name, digest in files.items():
            self._put(self._home / name, self._folder / "files" / digest)
        state = Name(self._name.generation + 1, 0) if is_base else Name(self._name.generation, self._name.number + 1)
        header = Header("cxmind-state-2", self._claim.workspace, follower.size, files, None if is_base else (*pages,))
        self._remember(replace(self._bookmark, state=str(state), folder=self._folder, home=self._home))
        if is_base:
            with self.workspace.scratch() as scratch:
                follower.copy_to(scratch / DATABASE)
                if database_damage(scratch / DATABASE):  # it would take the place of a copy that is whole
                    raise Damaged(CORRUPT)
                with (scratch / DATABASE).open("rb") as database:
                    states.write_state(self._folder, state, header, database)
            self._written, self._based_at = 0, time.monotonic()
        else:
            states.write_state(self._folder, state, header, io.BytesIO(b"".join(pages.values())))
            self._written += max(len(pages) * PAGE, _STATE_BYTES)
        self._name = state
        claim.require(self._folder, self._claim)

    def _copy_films(self, after: int) -> None:
        """Copy the films of the images with ids above `after` to the durable folder.

        A film whose file is damaged is marked as such instead. An image's pixels change only with an erasure, which
        begins a generation, so the earlier images need no check.
        """
        for image_id, content in self._follower.reader.execute("SELECT id, content FROM images WHERE id > ?", (after,)):
            if not (target := self._folder / film_file(content)).exists():
                if fault := self.workspace.films.fault(content):
                    mark_film(self.workspace, content, f"{fault} {REPAIR}")
                else:
                    target.parent.mkdir(0o700, exist_ok=True)
                    self._put(self.workspace.films.path(content), target)
            self._last_image = image_id

    def _put(self, source: Path, target: Path) -> None:
        if not target.exists():
            with source.open("rb") as original, replacing(target) as copy:
                shutil.copyfileobj(original, copy)

    def _remember(self, bookmark: Bookmark) -> None:
        with replacing(self._home / _BOOKMARK) as file:
            file.write(to_json(bookmark).encode())
        self._bookmark = bookmark

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._wake.clear()
            is_last, asked, began = self._stopping.is_set(), self._asked, time.monotonic()
            self._attempt(GRACE_SECONDS)
            with self._progress:
                self._answered = asked
                self._progress.notify_all()
            if self.problem:  # a base that keeps failing must not take a whole core
                self._stopping.wait(time.monotonic() - began)
            self._wake.wait(0 if self._stopping.is_set() else INTERVAL_SECONDS)

    def _attempt(self, grace: float) -> None:
        try:
            self.copy()
            self.prune(grace)
            self.problem = ""
        except (NotDurable, Damaged, OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            if self.problem != (problem := f"Nothing can be saved to the durable storage: {cause}."):
                logger.error(problem)
            self.problem = problem
