"""Backing up a workspace as one zip, with a checksum for each file, and restoring it.

A backup may be made while the app is in use.
"""

import os
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cxmind.errors import Conflict, Damaged, InvalidInput, NotFound
from cxmind.serial import from_json, to_json
from cxmind.workspace.checking import Damage, Track, contents_in, database_damage, file_damage
from cxmind.workspace.contents import (
    DATABASE,
    LOCK,
    OWN_NAMES,
    PRIVATE,
    file_hash,
    is_inside,
    make_private,
    own_files,
    private_files,
)
from cxmind.workspace.films import FilmStore, film_file
from cxmind.workspace.health import record_damage
from cxmind.workspace.migrations import is_from_newer_version
from cxmind.workspace.private import note_private
from cxmind.workspace.salvage import salvage
from cxmind.workspace.scratch import becoming, scratch_in, sweep
from cxmind.workspace.workspace import Workspace, now

_MANIFEST = "manifest.json"
_RESTORING = ".restoring"


@dataclass(frozen=True)
class Manifest:
    """A backup's table of contents: when it was made, and each file's checksum.

    `damaged` lists what the workspace had already lost when the backup was made, and the backup therefore lacks.
    """

    format: Literal["cxmind-backup-1"]
    made_at: str
    files: dict[str, str]  # each one's SHA-256
    damaged: tuple[Damage, ...] = ()


def back_up(home: Path, out: Path, track: Track, *, with_private: bool = False) -> Manifest:
    """Write all of the workspace that is undamaged to a new zip, and return its manifest.

    The private folder, with the PACS's credentials and the links to sources, is included only `with_private`.
    """
    if out.exists():
        raise Conflict(f"{out} exists. Name a new file, so that an older backup is never lost to a failed one.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if (home / PRIVATE).exists():
        with suppress(Damaged, sqlite3.DatabaseError):
            note_private(Workspace(home, create=False))
    with whole_copy(home) as (database, damaged), becoming(home, out) as partial:
        with closing(sqlite3.connect(database)) as copy:
            _disown_processes(copy)
            names = [DATABASE, *map(film_file, contents_in(copy)), *own_files(home)]
        names += private_files(home) if with_private else ()
        if damaged:  # a film whose row is lost may still be whole
            found = (file.name.removesuffix(".npy.gz") for file in sorted(home.glob("images/*/*.npy.gz")))
            names = list(dict.fromkeys([*names, *(film_file(one) for one in found if not FilmStore(home).fault(one))]))
        damaged += file_damage(database, home, track)
        hashes, unsound = {}, {damage.file for damage in damaged} - {DATABASE}
        partial.touch(0o600)
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                for name in (name for name in track(names, len(names)) if name not in unsound):
                    with suppress(FileNotFoundError):  # erased or blacked out just now; restoring will name it
                        path, is_packed = (database, False) if name == DATABASE else (home / name, True)
                        digest = file_hash(path)
                        archive.write(path, name, zipfile.ZIP_STORED if is_packed else zipfile.ZIP_DEFLATED)
                        hashes[name] = digest
                archive.writestr(
                    _MANIFEST, to_json(manifest := Manifest("cxmind-backup-1", now(), hashes, (*damaged,)))
                )
            file.flush()
            os.fsync(file.fileno())
    return manifest


@contextmanager
def whole_copy(home: Path) -> Iterator[tuple[Path, list[Damage]]]:
    """Yield a temporary copy of the database, salvaged if it is damaged, and the damage that was found."""
    if not (home / DATABASE).exists():
        raise NotFound(f"There is no workspace in {home}. Name yours with --workspace.")
    sweep(home)
    with scratch_in(home) as folder:
        if damaged := database_damage(home / DATABASE):
            damaged += salvage(home / DATABASE, folder / DATABASE)
        else:
            with closing(sqlite3.connect(home / DATABASE)) as live, closing(sqlite3.connect(folder / DATABASE)) as copy:
                live.backup(copy)
        yield folder / DATABASE, damaged


def _disown_processes(copy: sqlite3.Connection) -> None:
    """Detach the jobs in a copy of the database from the processes that are running them.

    Otherwise a restored workspace would take the original's jobs for its own, and cancel them or start them again.
    """
    if copy.execute("SELECT 1 FROM sqlite_schema WHERE name = 'jobs'").fetchone():
        copy.executescript("UPDATE jobs SET started = 0, arguments = NULL")
    else:  # no command has upgraded the workspace yet
        copy.executescript("UPDATE runs SET started = 0")


def restore(backup: Path, folder: Path, track: Track) -> Manifest:
    """Verify a backup and unpack it as a workspace. Return its manifest, with what it lacks as `damaged`.

    The folder must be new or empty, or one that an interrupted restore has left.
    """
    scratch = folder / _RESTORING
    left = [path for path in folder.glob("*") if path.name != LOCK]
    is_interrupted = scratch.exists() and not (folder / DATABASE).exists()
    if folder.is_file() or any(
        not (is_interrupted and path.name in (_RESTORING, PRIVATE, *OWN_NAMES)) for path in left
    ):
        raise Conflict(f"{folder} is not empty. Restore into a new folder, and serve that with --workspace.")
    for path in sorted(left, key=lambda path: path == scratch):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    make_private(folder)
    scratch.mkdir()
    try:
        manifest = _unpack(backup, scratch, track)
        for path in sorted(scratch.iterdir(), key=lambda path: path.name == DATABASE):
            path.rename(folder / path.name)
    except (zipfile.BadZipFile, sqlite3.DatabaseError, zlib.error, KeyError, EOFError, NotImplementedError):
        raise InvalidInput(f"{backup} is not a whole backup of a workspace. Nothing was restored.") from None
    except InvalidInput as error:
        raise InvalidInput(f"{backup} cannot be restored. {error} Nothing was restored.") from None
    finally:
        shutil.rmtree(scratch)
    if manifest.damaged:
        record_damage(Workspace(folder), manifest.damaged)
    return manifest


def _unpack(backup: Path, folder: Path, track: Track) -> Manifest:
    with zipfile.ZipFile(backup) as archive:
        manifest = from_json(Manifest, archive.read(_MANIFEST))
        for name in track(manifest.files, len(manifest.files)):
            if not is_inside(name):
                raise InvalidInput(f"It names a file outside the workspace, {name}.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(name) as source, (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target)
            if file_hash(folder / name) != manifest.files[name]:
                raise InvalidInput(f"{name} does not match its checksum.")
    database, damaged = folder / DATABASE, [one for one in manifest.damaged if one.file == DATABASE]
    if DATABASE not in manifest.files:
        raise InvalidInput("It holds no database.")
    if unsound := database_damage(database):  # the first release backed up a damaged one as it was
        damaged += unsound + salvage(database.rename(folder / "damaged.db"), database)
        for file in folder.glob("damaged.db*"):
            file.unlink()
    if is_from_newer_version(database):
        raise InvalidInput("It was made by a newer version. Upgrade CX-Mind Review.")
    return replace(manifest, damaged=(*damaged, *file_damage(database, folder, track)))
