"""The files that make up a workspace beside its database. Logs and unfinished runs' checkpoints are not among them."""

import hashlib
import sqlite3
from pathlib import Path

DATABASE = "cxmind.db"
LOCK = "server.lock"
CHECKSUMS = "checksums.json"  # in an adapter's folder
CORRUPT = "The workspace's database is damaged. `cxmind check` says how, and `cxmind backup` saves what is whole."

_OWN_FILES = ("adapters/*/*", "recipes/*.toml", "rubrics/*.toml", "findings.toml", "profiles.toml")
OWN_NAMES = ("images", *(pattern.partition("/")[0] for pattern in _OWN_FILES))


def own_files(folder: Path) -> list[str]:
    paths = (path for pattern in _OWN_FILES for path in folder.glob(pattern) if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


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
