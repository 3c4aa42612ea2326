"""Files, folders and zips as one sequence of named files. No zip entry is unpacked under its own name."""

import io
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from cxmind.errors import RefusedFile
from cxmind.imaging.limits import MB

MAX_ZIP_ENTRIES = 50_000
MAX_ZIP_UNPACKED = 20_000 * MB
MAX_ZIP_DEPTH = 2  # a zip of zipped CDs
# Raw radiographs pack about 3 to 1. Past this ratio a zip of any size is a bomb.
_MAX_RATIO, _RATIO_FROM = 100, 500 * MB
_MAX_DIRECTORY_BYTES = 400 * MAX_ZIP_ENTRIES
_DAMAGED = "The zip is damaged or incomplete. Copy or pack it again."


@dataclass(frozen=True)
class Source:
    """A file to import. `inside` is true if it was found in a folder or a zip, rather than named by the user."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    inside: bool = False

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name.replace("\\", "/"))

    def read(self, limit: int) -> bytes:
        with self.opened() as stream:
            return stream.read(limit)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        try:
            with self.open() as stream:
                yield stream
        except OSError as error:
            raise RefusedFile(f"It cannot be read: {error.strerror or 'the data is damaged'}.") from None


def find_files(path: Path) -> list[Source]:
    """Return a source for the file at `path`, or for each file below that folder, sorted by path."""
    if not path.is_dir():
        return [file_source(path)]
    return [file_source(file, inside=True) for file in sorted(path.rglob("*")) if file.is_file()]


def file_source(path: Path, *, inside: bool = False) -> Source:
    return Source(str(path), path.stat().st_size if path.is_file() else 0, partial(_open_file, path), inside)


def _open_file(path: Path) -> IO[bytes]:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise RefusedFile("This is not a regular file.")
    return path.open("rb")


@dataclass
class ZipBudget:
    """The running count of entries and unpacked bytes in a zip and its nested zips, which stops zip bombs."""

    packed: int
    entries: int = 0
    unpacked: int = 0

    def spend(self, entries: list[zipfile.ZipInfo]) -> None:
        self.entries += len(entries)
        self.unpacked += sum(entry.file_size for entry in entries)
        if self.entries > MAX_ZIP_ENTRIES:
            raise _too_many_entries()
        if self.unpacked > min(MAX_ZIP_UNPACKED, max(_RATIO_FROM, _MAX_RATIO * self.packed)):
            raise RefusedFile(
                f"The zip would unpack to {self.unpacked // MB:,} MB; the limit is {MAX_ZIP_UNPACKED // MB:,} MB, and "
                f"{_MAX_RATIO} times its own size. Unpack it yourself and import the folder."
            )


@contextmanager
def open_zip(source: Source, budget: ZipBudget, depth: int) -> Iterator[list[Source]]:
    """The zip's files, which can be read while the block lasts. `depth` is 1 for a zip that is in no other."""
    if depth > MAX_ZIP_DEPTH:
        raise RefusedFile(f"Zips may be nested {MAX_ZIP_DEPTH} deep, and this one is deeper. Unpack it first.")
    with source.opened() as stream, tempfile.TemporaryFile() as copy:
        if depth > 1:  # seeking backwards in a zip's entry unpacks it from its start each time
            shutil.copyfileobj(stream, copy)
        with _zip_errors():
            archive = zipfile.ZipFile(_BoundedDirectory(copy if depth > 1 else stream))
        entries = sorted((entry for entry in archive.infolist() if not entry.is_dir()), key=lambda e: e.filename)
        budget.spend(entries)
        yield [
            Source(f"{source.name}/{entry.filename}", entry.file_size, partial(_Entry.open, archive, entry), True)
            for entry in entries
        ]


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except RefusedFile:
        raise
    except Exception:  # zipfile and its decompressors share no error class
        raise RefusedFile(_DAMAGED) from None


def _too_many_entries() -> RefusedFile:
    return RefusedFile(f"The zip has more than the limit of {MAX_ZIP_ENTRIES:,} files. Import it as a folder.")


class _BoundedDirectory:
    """A wrapper of a zip's stream that refuses to read an oversized central directory.

    zipfile reads the whole directory in one call, before its entries can be counted.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int = -1, /) -> bytes:
        if size > _MAX_DIRECTORY_BYTES:
            raise _too_many_entries()
        return self._stream.read(size)


class _Entry(io.RawIOBase):
    """A stream of one zip entry, which reads at most 1 MB at a time and raises `RefusedFile` on any failure."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    @classmethod
    def open(cls, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & 1:
            raise RefusedFile("The zip has a password. Unpack it yourself and import the folder.")
        # zipfile puts no bound on what one read of the other methods unpacks to.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise RefusedFile(
                "The zip uses a compression other than Deflate. Unpack it yourself and import the folder."
            )
        with _zip_errors():
            return io.BufferedReader(cls(archive.open(entry)))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        with _zip_errors():
            data = self._stream.read(min(len(buffer), MB))
        buffer[: len(data)] = data
        return len(data)
