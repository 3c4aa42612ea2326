"""A workspace as one zip, with a checksum for each file. It may be made while the app is in use."""

import hashlib
import os
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cxmind.errors import Conflict, InvalidInput
from cxmind.serial import from_json, to_json
from cxmind.workspace.contents import DATABASE, checked_images, file_hash, image_files, is_inside, own_files
from cxmind.workspace.migrations import is_from_newer_version
from cxmind.workspace.workspace import Workspace, now

Track = Callable[[Iterable[str], int], Iterable[str]]

_MANIFEST = "manifest.json"
_TRIES = 3


@dataclass(frozen=True)
class Manifest:
    format: Literal["cxmind-backup-1"]
    made_at: str
    files: dict[str, str]  # each one's SHA-256


def back_up(workspace: Workspace, out: Path, track: Track) -> Manifest:
    if out.exists():
        raise Conflict(f"{out} exists. Name a new file, so that an older backup is never lost to a failed one.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".backup-") as scratch:
        partial = Path(scratch, "backup.zip")
        for attempt in range(1, _TRIES + 1):
            try:
                manifest = _write(workspace, partial, track)
                break
            except FileNotFoundError as error:  # as when a patient is erased meanwhile
                if attempt == _TRIES:
                    raise InvalidInput(f"The workspace has lost {error.filename}. Erase that case's patient.") from None
        partial.chmod(0o600)
        partial.replace(out)
    return manifest


def restore(backup: Path, folder: Path, track: Track) -> Manifest:
    """Into a new or empty folder, which stays so unless everything has been verified."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Conflict(f"{folder} is not empty. Restore into a new folder, and serve that with --workspace.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            manifest = _unpack(backup, Path(scratch), track)
        except (zipfile.BadZipFile, sqlite3.DatabaseError, zlib.error, KeyError, EOFError, NotImplementedError):
            raise InvalidInput(f"{backup} is not a whole backup of a workspace. Nothing was restored.") from None
        except InvalidInput as error:
            raise InvalidInput(f"{backup} cannot be restored. {error} Nothing was restored.") from None
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == DATABASE):
            path.rename(folder / path.name)
    return manifest


def _write(workspace: Workspace, out: Path, track: Track) -> Manifest:
    database = out.with_name(DATABASE)
    with closing(sqlite3.connect(database)) as copy:
        workspace.db.conn.backup(copy)
        # A restored workspace must not take this one's processes for its own, and cancel them.
        copy.executescript("UPDATE runs SET started = 0; UPDATE studies SET job = json_replace(job, '$.started', 0)")
        names = [DATABASE, *image_files(copy), *own_files(workspace.folder)]
    hashes = {}
    with out.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name in track(names, len(names)):
                content = (database if name == DATABASE else workspace.folder / name).read_bytes()
                hashes[name] = hashlib.sha256(content).hexdigest()
                archive.writestr(name, content, zipfile.ZIP_DEFLATED if name == DATABASE else zipfile.ZIP_STORED)
            archive.writestr(_MANIFEST, to_json(manifest := Manifest("cxmind-backup-1", now(), hashes)))
        file.flush()
        os.fsync(file.fileno())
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
    if is_from_newer_version(folder / DATABASE):
        raise InvalidInput("It was made by a newer version. Upgrade CX-Mind Review.")
    if missing := set(checked_images(folder / DATABASE)) - set(manifest.files):
        raise InvalidInput(f"It lacks {len(missing)} image(s).")
    return manifest
