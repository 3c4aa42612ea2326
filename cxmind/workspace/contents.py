"""The files that make up a workspace beside its database, and helpers for writing them safely.

Logs, and the weights that unfinished training runs have saved, do not count among those files.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

DATABASE = "cxmind.db"
LOCK = "server.lock"
PRIVATE = "private"
CHECKSUMS = "checksums.json"  # in an adapter's folder
CORRUPT = "The workspace's database is damaged. `cxmind check` says how, and `cxmind backup` saves what is whole."

_OWN_FILES = ("adapters/*/*", "recipes/*.toml", "rubrics/*.toml", "findings.toml", "profiles.toml")
OWN_NAMES = ("images", *(pattern.partition("/")[0] for pattern in _OWN_FILES))


def own_files(folder: Path) -> list[str]:
    paths = (path for pattern in _OWN_FILES for path in folder.glob(pattern) if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def private_files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in (folder / PRIVATE).rglob("*") if path.is_file())


def is_corruption(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_inside(name: str) -> bool:
    """
    >>> is_inside("images/ab/c.npy.gz"), is_inside("../x"), is_inside("/x"), is_inside("C:\\\\x")
    (True, False, False, False)
    """
    return all(part not in ("", ".", "..") and not set(part) & set("\\:\0") for part in name.split("/"))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_private(folder: Path) -> None:
    """Close the folder to the machine's other accounts, unless its file system has no permissions to change."""
    if (mode := folder.stat().st_mode) & 0o077:
        with suppress(OSError):
            folder.chmod(mode & 0o7700)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file to write, which atomically replaces `path` once it is complete and flushed to disk.

    Only its owner can read the file. The folder of `path` must already exist.
    """
    (partial := path.with_name(f"{path.name}.partial")).touch(0o600)
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    with suppress(OSError):  # Windows, and some mounted buckets, cannot flush a folder
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
