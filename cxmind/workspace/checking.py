"""Integrity checks of a workspace's database, films and adapters.

Checking, backing up, restoring and the durable copy all use them. Nothing here opens a `Workspace`, which a damaged
database may not allow.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from cxmind.words import case_number
from cxmind.workspace.contents import CHECKSUMS, DATABASE, file_hash, is_corruption
from cxmind.workspace.films import FilmStore, film_file

Track = Callable[[Iterable[str], int], Iterable[str]]

REPAIR = "Import its original again."
_SHOWN = 3


@dataclass(frozen=True)
class Damage:
    reason: str
    file: str
    case: str | None = None
    image: int | None = None

    def __str__(self) -> str:
        return f"{f'Case {self.case}' if self.case else self.file}: {self.reason}"


def untracked(names: Iterable[str], _total: int) -> Iterable[str]:
    return names


def database_damage(database: Path) -> list[Damage]:
    try:
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            problems = [text for (text,) in connection.execute(f"PRAGMA integrity_check({_SHOWN})") if text != "ok"]
            orphaned = sorted({row[0] for row in connection.execute("PRAGMA foreign_key_check")})
            problems += [f"rows of {table} have lost what they belong to" for table in orphaned]
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'images'").fetchone():
                problems.append("it is empty")
    except sqlite3.DatabaseError as error:
        if not is_corruption(error):
            raise
        problems = [str(error)]
    detail = " ".join("; ".join(problems).replace("*** in database main ***", "").split())[:300]
    return [Damage(f"The database is damaged ({detail}).", DATABASE)] if problems else []


def file_damage(database: Path, home: Path, track: Track = untracked) -> list[Damage]:
    """Return the damage found in the files of the films and adapters that the database lists.

    The files are looked for in `home`. The database itself must be undamaged.
    """
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        films, found = FilmStore(home), list[Damage]()
        for content in track(contents := contents_in(connection), len(contents)):
            if fault := films.fault(content):
                owners = connection.execute("SELECT case_id, id FROM images WHERE content = ?", (content,))
                found += (Damage(f"{fault} {REPAIR}", film_file(content), case_number(c), i) for c, i in owners)
        names = [name for (name,) in connection.execute("SELECT name FROM model_versions")]
    return [*found, *(damage for name in names for damage in _adapter_damage(home, name))]


def contents_in(connection: sqlite3.Connection) -> list[str]:
    return [content for (content,) in connection.execute("SELECT DISTINCT content FROM images ORDER BY 1")]


def _adapter_damage(home: Path, name: str) -> Iterator[Damage]:
    """Yield a `Damage` for each of an adapter's files that is missing or corrupt.

    The first release kept no checksums, so its adapters are checked for their form alone.
    """
    folder, hashes = home / "adapters" / name, dict[str, str]()
    for file in (CHECKSUMS, "cxmind.json", "adapter_config.json"):
        try:
            parsed = json.loads((folder / file).read_bytes())
            hashes = parsed if file == CHECKSUMS else hashes
        except (OSError, ValueError) as error:
            if file != CHECKSUMS or not isinstance(error, FileNotFoundError):
                yield _of_adapter(name, file)
    for file in hashes or ["adapter_model.safetensors"]:
        try:
            safe_open(folder / file, "numpy")
            if hashes and file_hash(folder / file) != hashes[file]:
                yield _of_adapter(name, file)
        except (OSError, SafetensorError):
            yield _of_adapter(name, file)


def _of_adapter(name: str, file: str) -> Damage:
    reason = f"A file of the model version {name} is missing or corrupt. Copy it from a backup, or train it again."
    return Damage(reason, f"adapters/{name}/{file}")
