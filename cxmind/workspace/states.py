"""The durable copy's format for the database: states, which are files of pages that never change.

The storage cannot be trusted with a live SQLite file, so each state is written once and closed. A state is named
GENERATION-NUMBER. Number 0, the generation's base, holds every page; a later one holds the pages that differ from the
state before it, or in the first format from the base. A file is gzip: a line of JSON, and then the pages.
"""

import gzip
import io
import re
import shutil
import zlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Literal, NamedTuple

from cxmind.errors import InvalidInput
from cxmind.serial import from_json, to_json
from cxmind.workspace.contents import file_hash, replacing
from cxmind.workspace.log import PAGE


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
    """The first line of a state's file, which says what pages follow and what files go with them.

    `files` has the SHA-256 of each adapter file and settings file, by its path. The database itself names the images.

    If `pages` is None, the state has every page, in order. Only the first format has the whole database's `sha256`.
    """

    format: Literal["cxmind-state-1", "cxmind-state-2"]
    workspace: str
    size: int
    files: dict[str, str]
    pages: tuple[int, ...] | None = None
    sha256: str = ""


def state_path(folder: Path, name: Name | str) -> Path:
    return folder / "states" / f"{name}.gz"


def names_in(folder: Path) -> list[Name]:
    """Return the names of the states in a durable folder, oldest first."""
    found = (re.fullmatch(r"(\d+)-(\d+)\.gz", path.name) for path in folder.glob("states/*.gz"))
    return sorted(Name(int(match[1]), int(match[2])) for match in found if match)


def write_state(folder: Path, name: Name, header: Header, pages: IO[bytes]) -> None:
    with replacing(state_path(folder, name)) as file, gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1) as stream:
        stream.write(f"{to_json(header)}\n".encode())
        shutil.copyfileobj(pages, stream)


def read_header(folder: Path, name: Name) -> Header | None:
    """Return a state's header, or None if its file is missing or incomplete.

    That happens when the server is killed before the storage has flushed the file.
    """
    try:
        with gzip.open(state_path(folder, name)) as stream:
            header = _header(stream.readline())
            stream.seek(0, io.SEEK_END)  # which checks its CRC
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return None
    return header


def rebuild(folder: Path, generation: int, database: Path) -> tuple[Name, Header] | None:
    """Rebuild the database file from a generation's states, and return the last used state's name and header.

    The newest state that can be reached from the base is the last used. Return None if the base cannot be read, or the
    result does not match its checksum.
    """
    names = [name for name in names_in(folder) if name.generation == generation]
    if not (base := read_header(folder, names[0].base)):
        return None
    chain = [(names[0].base, base)]
    if base.format == "cxmind-state-1":
        whole = ((name, header) for name in names[:0:-1] if (header := read_header(folder, name)))
        chain += islice(whole, 1)
    else:
        while header := read_header(folder, name := Name(generation, len(chain))):
            chain.append((name, header))
    with database.open("wb") as file:
        for name, header in chain:
            with gzip.open(state_path(folder, name)) as stream:
                stream.readline()
                for page in range(header.size // PAGE) if header.pages is None else header.pages:
                    file.seek(page * PAGE)
                    file.write(stream.read(PAGE))
            file.truncate(header.size)
    return chain[-1] if chain[-1][1].sha256 in ("", file_hash(database)) else None


def _header(line: bytes) -> Header:
    if not line:
        raise EOFError
    try:
        return from_json(Header, line)
    except InvalidInput:
        if not re.match(rb'{"format":"cxmind-state-(?![12]")', line):
            raise EOFError from None
        raise InvalidInput("The durable copy was made by a newer version. Upgrade CX-Mind Review.") from None
