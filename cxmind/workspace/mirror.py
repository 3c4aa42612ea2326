"""A durable copy of a workspace whose own disk may be wiped: in a Space's bucket, or in any other folder."""

import logging
import os
import shutil
import sqlite3
import tempfile
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Event, Thread

from cxmind.errors import Conflict, InvalidInput
from cxmind.workspace import states
from cxmind.workspace.contents import DATABASE, checked_images, file_hash, image_files, is_inside, own_files
from cxmind.workspace.migrations import is_from_newer_version
from cxmind.workspace.states import Header, Name
from cxmind.workspace.workspace import Workspace

INTERVAL_SECONDS = 1
# A bucket flushes late and in any order, so what a new state replaces is kept for a while.
GRACE_SECONDS = 120

_MARKER = "mirrored"  # in the workspace: the name of the last state that it wrote or was restored from
_REBASE_SHARE = 0.25

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Written:
    name: Name
    at: float
    files: frozenset[str]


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
        self._base, self._seen, self._erasures = b"", object(), object()
        self._written: list[_Written] = []
        self._present = {
            path.relative_to(folder).as_posix() for path in (*folder.glob("images/*/*"), *folder.glob("files/*"))
        }
        self._hash = lru_cache(None)(lambda path, *_: file_hash(path))
        self._stopping, self._thread = Event(), Thread(target=self._run, name="mirror", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """After one last copy."""
        self._stopping.set()
        self._thread.join()

    def copy(self) -> None:
        """Writes a state if anything has changed, after the files that it names. Always on the same thread."""
        workspace, home = self.workspace, self.workspace.folder
        if max(states.names_in(self._folder), default=self._name) > self._name:
            self.is_superseded = True
            raise Conflict("Another server has taken over the durable storage. Reload the page to reach it.")
        version = workspace.value("PRAGMA data_version"), workspace.db.conn.total_changes
        with workspace.snapshot():
            erasures = workspace.last_erasure(), workspace.setting("owes_scrub")
            stats = {name: (home / name).stat() for name in own_files(home)}
            files = {name: self._hash(home / name, one.st_size, one.st_mtime_ns) for name, one in stats.items()}
            if (version, files) == self._seen:
                return
            database, images = workspace.db.conn.serialize(), image_files(workspace.db.conn)
        sources = {name: name for name in images} | {f"files/{digest}": name for name, digest in files.items()}
        for target in sources.keys() - self._present:
            _put(self._folder / target, (home / sources[target]).read_bytes())
            self._present.add(target)

        pages = states.changed_pages(database, self._base)
        # An erased patient must not live on in the pages of a base.
        is_base = erasures != self._erasures or len(pages) * states.PAGE > _REBASE_SHARE * len(database)
        name = Name(self._name.generation + 1, 0) if is_base else Name(self._name.generation, self._name.number + 1)
        _put(home / _MARKER, str(name).encode())
        pages = states.changed_pages(database, b"") if is_base else pages
        _put(states.state_path(self._folder, name), states.packed(database, pages, self._identity, files))
        self._name, self._seen, self._erasures = name, (version, files), erasures
        self._base = database if is_base else self._base
        same = self._written and self._written[-1].files == sources.keys()
        self._written.append(_Written(name, time.monotonic(), self._written[-1].files if same else frozenset(sources)))

    def prune(self, grace: float = GRACE_SECONDS) -> None:
        """Deletes every state before the newest one that has had its time, and the files that only those name."""
        settled = [one for one in self._written if time.monotonic() - one.at >= grace]
        if not settled:
            return
        self._written = self._written[self._written.index(settled[-1]) :]
        oldest = settled[-1].name
        for name in states.names_in(self._folder):
            if name < oldest and name != oldest.base:
                states.state_path(self._folder, name).unlink()
        for partial in self._folder.glob("states/*.partial"):  # left by a kill, and perhaps holding an erased patient
            partial.unlink()
        for file in self._present.difference(*{one.files for one in self._written}):
            (self._folder / file).unlink(missing_ok=True)
            self._present.discard(file)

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
            except (Conflict, OSError, sqlite3.Error) as error:
                cause = getattr(error, "strerror", None) or str(error).rstrip(".")
                if self.problem != (problem := f"New work is not reaching the durable storage: {cause}."):
                    logger.error(problem)
                self.problem = problem
            self._stopping.wait(max(INTERVAL_SECONDS, 2 * (time.monotonic() - began)))

    def _check_is_ahead(self) -> None:
        """A workspace that is on the local disk must not overwrite a copy that is another's, or further on."""
        marker = self.workspace.folder / _MARKER
        found = ((name, states.read_state(self._folder, name)) for name in reversed(states.names_in(self._folder)))
        for name, (header, _) in ((name, state) for name, state in found if state):
            if header.workspace != self._identity or not marker.exists() or marker.read_text() < str(name):
                raise Conflict(
                    f"{self._folder} holds work that {self.workspace.folder} does not have. Start with an empty "
                    "workspace folder to restore it, or name another durable folder."
                )
            return


def _restore(folder: Path, home: Path) -> None:
    """From the newest state that is whole, with every file that it names."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = states.names_in(folder)
    for name in reversed(names):
        if (state := states.read_state(folder, name)) and _unpack(folder, home, *state, names[-1]):
            logger.info(
                "The workspace was restored from %s%s.",
                folder,
                "" if name == names[-1] else ", without its newest changes",
            )
            return
    raise InvalidInput(f"{folder} holds no whole copy of a workspace. Restore a backup, or name another folder.")


def _unpack(folder: Path, home: Path, header: Header, database: bytes, newest: Name) -> bool:
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        (copy := Path(scratch, DATABASE)).write_bytes(database)
        if is_from_newer_version(copy):
            raise InvalidInput(f"The copy in {folder} was made by a newer version. Upgrade CX-Mind Review.")
        sources = {name: name for name in checked_images(copy)} | {n: f"files/{d}" for n, d in header.files.items()}
        if not all(is_inside(name) and (folder / source).is_file() for name, source in sources.items()):
            return False
        if any(file_hash(folder / "files" / digest) != digest for digest in header.files.values()):
            return False
        for name, source in sources.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / source, home / name)
        _put(home / _MARKER, str(newest).encode())
        copy.replace(home / DATABASE)  # last, so that a restore that is interrupted starts again
    return True


def _put(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
