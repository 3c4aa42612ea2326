"""A durable copy of a workspace whose own disk may be wiped: in a Space's bucket, or in any other folder."""

import io
import logging
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from threading import Event, Thread

from cxmind.errors import Conflict, Damaged, InvalidInput
from cxmind.workspace import states
from cxmind.workspace.checking import REPAIR, contents_in, database_damage, file_damage
from cxmind.workspace.contents import CORRUPT, DATABASE, file_hash, is_inside, own_files
from cxmind.workspace.films import film_file
from cxmind.workspace.health import mark_film, record_damage
from cxmind.workspace.log import PAGE, Follower
from cxmind.workspace.migrations import is_from_newer_version
from cxmind.workspace.scratch import scratch_in, sweep
from cxmind.workspace.states import Header, Name, replacing
from cxmind.workspace.workspace import Workspace

INTERVAL_SECONDS = 1
# A bucket flushes late and in any order, so what a new generation replaces is kept for a while.
GRACE_SECONDS = 120
_MARKER = "mirrored"  # in the workspace: the name of the last state that it wrote or was restored from
# A generation ends once its changes outweigh the database, each state counting as at least so many bytes.
_STATE_BYTES = 100_000
_LEAST_GENERATION_BYTES = 30_000_000

logger = logging.getLogger(__name__)


class Mirror:
    """`problem` says why the copy is behind. Once `is_superseded`, another server has taken the copy over."""

    def __init__(self, home: Path, folder: Path) -> None:
        """Restores the workspace if it has gone."""
        self._folder, self.problem, self.is_superseded = folder, "", False
        home = home.expanduser().resolve()
        if folder.resolve().is_relative_to(home) or home.is_relative_to(folder.resolve()):
            raise InvalidInput(
                f"The workspace {home} must be on the local disk, apart from the durable folder {folder}."
            )
        (folder / "states").mkdir(parents=True, exist_ok=True)
        if not (home / DATABASE).exists() and states.names_in(folder):
            _restore(folder, home)
        self.workspace = Workspace(home)
        self._identity = self.workspace.keyed_hash("mirror")
        self._check_is_ahead()
        self._name = max(states.names_in(folder), default=Name(0, 0))
        self._follower, self._files = Follower(home / DATABASE), dict[str, str]()
        self._erasures: int | None = None
        self._last_image = self._written = 0
        self._based_at: float | None = None  # when the generation began, until those before it have been pruned
        self._hash = lru_cache(None)(lambda path, *_: file_hash(path))
        self._stopping, self._thread = Event(), Thread(target=self._run, name="mirror", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """After one last copy."""
        self._stopping.set()
        self._thread.join()

    def copy(self) -> None:
        """Writes a state if anything has changed, after the files that it names."""
        if states.state_path(self._folder, Name(self._name.generation + 1, 0)).exists():
            self.is_superseded = True
            raise Conflict("Another server has taken over the durable storage. Reload the page to reach it.")
        home = self.workspace.folder
        stats = {name: (home / name).stat() for name in own_files(home)}
        files = {name: self._hash(home / name, one.st_size, one.st_mtime_ns) for name, one in stats.items()}
        try:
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
        """Once this generation has had its time, deletes the earlier ones, and the files that only those name."""
        if self._based_at is None or time.monotonic() - self._based_at < grace or not self._follower.is_following:
            return
        for name in states.names_in(self._folder):
            if name.generation < self._name.generation:
                states.state_path(self._folder, name).unlink()
        for file in (*self._folder.glob("states/*.partial"), *self._folder.glob("files/*")):
            if file.name not in self._files.values():
                file.unlink()
        for file in self._folder.glob("images/*/*"):
            sql, content = "SELECT 1 FROM images WHERE content = ?", file.name.removesuffix(".npy.gz")
            if not self._follower.reader.execute(sql, (content,)).fetchall():
                file.unlink()
        self._based_at = None

    def _write_state(self, files: dict[str, str]) -> None:
        follower, home = self._follower, self.workspace.folder
        is_base = not follower.is_following or self._written > max(follower.size, _LEAST_GENERATION_BYTES)
        pages = follower.advance()
        self._copy_films(0 if is_base else self._last_image)
        for name, digest in files.items():
            self._put(home / name, self._folder / "files" / digest)
        state = Name(self._name.generation + 1, 0) if is_base else Name(self._name.generation, self._name.number + 1)
        header = Header("cxmind-state-2", self._identity, follower.size, files, None if is_base else (*pages,))
        with replacing(home / _MARKER) as marker:
            marker.write(str(state).encode())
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

    def _copy_films(self, after: int) -> None:
        """An image's pixels change only with an erasure, which begins a generation. So the others need no look."""
        for image_id, content in self._follower.reader.execute("SELECT id, content FROM images WHERE id > ?", (after,)):
            if not (target := self._folder / film_file(content)).exists():
                if fault := self.workspace.films.fault(content):
                    mark_film(self.workspace, content, f"{fault} {REPAIR}")
                else:
                    self._put(self.workspace.films.path(content), target)
            self._last_image = image_id

    def _put(self, source: Path, target: Path) -> None:
        if not target.exists():
            with suppress(FileNotFoundError), source.open("rb") as original, replacing(target) as copy:  # just erased
                shutil.copyfileobj(original, copy)

    def _run(self) -> None:
        is_last, erasures_then = False, self.workspace.last_erasure()
        while not (is_last or self.is_superseded):
            is_last, began = self._stopping.is_set(), time.monotonic()
            try:
                self.copy()
                # The server may stay off for long, and an erasure is not to wait for it.
                has_erased = is_last and self.workspace.last_erasure() != erasures_then
                self.prune(0 if has_erased else GRACE_SECONDS)
                self.problem = ""
            except (Conflict, Damaged, OSError, sqlite3.Error) as error:
                cause = getattr(error, "strerror", None) or str(error).rstrip(".")
                if self.problem != (problem := f"New work is not reaching the durable storage: {cause}."):
                    logger.error(problem)
                self.problem = problem
            self._stopping.wait(max(INTERVAL_SECONDS, 2 * (time.monotonic() - began) if self.problem else 0))
        self._follower.let_go()

    def _check_is_ahead(self) -> None:
        """A workspace that is on the local disk must not overwrite a copy that is another's, or further on."""
        marker = self.workspace.folder / _MARKER
        for name in reversed(states.names_in(self._folder)):
            if header := states.read_header(self._folder, name):
                if header.workspace != self._identity or not marker.exists() or marker.read_text() < str(name):
                    raise Conflict(
                        f"{self._folder} holds work that {self.workspace.folder} does not have. Start with an empty "
                        "workspace folder to restore it, or name another durable folder."
                    )
                return


def _restore(folder: Path, home: Path) -> None:
    """From the newest database that is whole. A file that is lost or damaged is marked, and all else goes on."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    sweep(home)
    names = states.names_in(folder)
    with scratch_in(home) as scratch:
        database = scratch / DATABASE
        tried = (states.rebuild(folder, one, database) for one in sorted({n.generation for n in names}, reverse=True))
        name, header = next((found for found in tried if found and not database_damage(database)), (None, None))
        if header is None:
            raise InvalidInput(
                f"{folder} holds no whole copy of a workspace. Restore a backup, or name another folder."
            )
        if is_from_newer_version(database):
            raise InvalidInput(f"The copy in {folder} was made by a newer version. Upgrade CX-Mind Review.")
        with closing(sqlite3.connect(database)) as connection:
            sources = {file: file for file in map(film_file, contents_in(connection))}
        for file, source in (sources | {file: f"files/{digest}" for file, digest in header.files.items()}).items():
            if is_inside(file) and is_inside(source) and (folder / source).is_file():
                (home / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / source, home / file)
        damaged = file_damage(database, home)
        (home / _MARKER).write_text(str(names[-1]))
        database.replace(home / DATABASE)  # last, so that a restore that is interrupted starts again
    logger.info(
        "The workspace was restored from %s%s.", folder, "" if name == names[-1] else ", without its newest changes"
    )
    record_damage(Workspace(home), damaged)
    for damage in damaged:
        logger.error("Damaged: %s", damage)
        if damage.image is not None:  # so that a repaired film is copied again
            (folder / damage.file).unlink(missing_ok=True)
