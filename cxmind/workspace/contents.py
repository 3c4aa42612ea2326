"""The files that make up a workspace beside its database. Logs and unfinished runs' checkpoints are not among them."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

from cxmind.errors import InvalidInput

DATABASE = "cxmind.db"

_OWN_FILES = ("adapters/*/*", "recipes/*.toml", "rubrics/*.toml", "findings.toml", "profiles.toml")


def own_files(folder: Path) -> list[str]:
    paths = (path for pattern in _OWN_FILES for path in folder.glob(pattern) if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def image_files(database: sqlite3.Connection) -> list[str]:
    contents = database.execute("SELECT DISTINCT content FROM images ORDER BY 1")
    return [f"images/{content[:2]}/{content}.npy.gz" for (content,) in contents]


def checked_images(database: Path) -> list[str]:
    """The image files that a copied database names, once it has passed SQLite's checks."""
    try:
        with closing(sqlite3.connect(database)) as copy:
            if copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]:
                return image_files(copy)
    except sqlite3.DatabaseError:
        pass  # told below
    raise InvalidInput("Its database is damaged.")


def is_inside(name: str) -> bool:
    """
    >>> is_inside("images/ab/c.npy.gz"), is_inside("../x"), is_inside("/x"), is_inside("C:\\\\x")
    (True, False, False, False)
    """
    return all(part not in ("", ".", "..") and not set(part) & set("\\:\0") for part in name.split("/"))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
