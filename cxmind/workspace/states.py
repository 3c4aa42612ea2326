"""The database as files on storage that cannot be trusted with SQLite: each is written once, closed, and never changed.

A state is named GENERATION-NUMBER. Number 0 holds every page; a later one holds the pages that differ from that one.
So any state is restored from at most two files. A file is gzip: a line of JSON, and then the pages.
"""

import gzip
import hashlib
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from cxmind.errors import InvalidInput
from cxmind.serial import from_json, to_json

PAGE = 4096


class Name(NamedTuple):
    generation: int
    number: int

    def __str__(self) -> str:
        return f"{self.generation:08}-{self.number:08}"

    @property
    def base(self) -> "Name":
        return Name(self.generation, 0)


@dataclass(frozen=True)
class Header:
    """`files` has the SHA-256 of each adapter's and setting's file. The database itself names the images."""

    format: Literal["cxmind-state-1"]
    workspace: str
    sha256: str
    size: int
    pages: tuple[int, ...]
    files: dict[str, str]


def state_path(folder: Path, name: Name) -> Path:
    return folder / "states" / f"{name}.gz"


def names_in(folder: Path) -> list[Name]:
    """Oldest first."""
    found = (re.fullmatch(r"(\d+)-(\d+)\.gz", path.name) for path in folder.glob("states/*.gz"))
    return sorted(Name(int(match[1]), int(match[2])) for match in found if match)


def changed_pages(database: bytes, base: bytes) -> list[int]:
    new, old = (np.frombuffer(one, np.uint64).reshape(-1, PAGE // 8) for one in (database, base))
    shared = min(len(new), len(old))
    return [*np.flatnonzero((new[:shared] != old[:shared]).any(axis=1)).tolist(), *range(shared, len(new))]


def packed(database: bytes, pages: list[int], workspace: str, files: dict[str, str]) -> bytes:
    header = Header("cxmind-state-1", workspace, hashlib.sha256(database).hexdigest(), len(database), (*pages,), files)
    content = b"".join(
        (to_json(header).encode(), b"\n", *(database[page * PAGE : (page + 1) * PAGE] for page in pages))
    )
    return gzip.compress(content, 1)


def read_state(folder: Path, name: Name) -> tuple[Header, bytes] | None:
    """None if it is not all there, as when a kill came before the storage had flushed it."""
    database = bytearray()
    try:
        for one in dict.fromkeys((name.base, name)):
            line, _, content = gzip.decompress(state_path(folder, one).read_bytes()).partition(b"\n")
            header = _header(line)
            database = database[: header.size].ljust(header.size, b"\0")
            for index, page in enumerate(header.pages):
                database[page * PAGE : (page + 1) * PAGE] = content[index * PAGE : (index + 1) * PAGE]
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return None
    return (header, bytes(database)) if hashlib.sha256(database).hexdigest() == header.sha256 else None


def _header(line: bytes) -> Header:
    if not line:
        raise EOFError
    try:
        return from_json(Header, line)
    except InvalidInput:
        raise InvalidInput("The durable copy was made by a newer version. Upgrade CX-Mind Review.") from None
