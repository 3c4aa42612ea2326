"""The store of films' pixel files, each named by the hash of its content.

A file is a gzipped NumPy array of bytes, (3, height, width): the pixels' high bytes, their low bytes, and the mask.
Separate byte planes compress better than 16-bit values, and the browser is sent the file as it is.
"""

import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxmind.errors import Damaged
from cxmind.imaging.radiograph import Radiograph

_NUMPY_HEADER = 128
_MISSING = "Its film's file is missing."
_UNREADABLE = "Its film's file is cut off or corrupt."


def content_hash(film: Radiograph) -> str:
    return _digest(film.pixels, film.mask)


def pack(film: Radiograph) -> bytes:
    planes = np.empty((3, *film.pixels.shape), np.uint8)
    planes[0], planes[1], planes[2] = film.pixels >> 8, film.pixels & 0xFF, film.mask
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        np.save(stream, planes)
    return packed.getvalue()


def film_file(content: str) -> str:
    """Return the relative path of a film's file in a workspace, a backup or a durable copy."""
    return f"images/{content[:2]}/{content}.npy.gz"


class FilmStore:
    """A workspace's pixel files, each named by the hash of its content.

    Whoever changes the store must hold the database's write lock. `is_used` says whether any image has a given hash.
    """

    def __init__(self, home: Path, is_used: Callable[[str], bool] = lambda _: True) -> None:
        self._home, self.is_used, self._doubtful = home, is_used, home / "doubtful"

    def path(self, content: str) -> Path:
        return self._home / film_file(content)

    def write(self, content: str, packed: bytes) -> None:
        """Store a packed film under its content's hash.

        The file is whole and on disk before this returns, so that a row committed afterwards never names a missing
        file.
        """
        self.tidy()
        self.doubt(content)
        with (partial := self._doubtful / f"{content}.partial").open("wb") as file:
            file.write(packed)
            file.flush()
            os.fsync(file.fileno())
        self.path(content).parent.mkdir(parents=True, exist_ok=True)
        partial.replace(self.path(content))

    def read(self, content: str) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """Return a stored film's pixels and mask, or raise `Damaged` if its file is missing or unreadable."""
        try:
            high, low, mask = np.load(io.BytesIO(gzip.decompress(self.path(content).read_bytes())))
        except FileNotFoundError:
            raise Damaged(_MISSING) from None
        except (OSError, EOFError, ValueError, zlib.error):
            raise Damaged(_UNREADABLE) from None
        return high.astype(np.uint16) << 8 | low, mask

    def fault(self, content: str) -> str | None:
        """Return what is wrong with a film's file, or None if it unpacks and matches its hash."""
        try:
            return (
                None
                if _digest(*self.read(content)) == content
                else "Its film's file holds other pixels than it should."
            )
        except Damaged as error:
            return str(error)

    def plain_fault(self, content: str, pixels: int) -> str | None:
        """Return what is wrong with a film's file, as far as can be told without unpacking it, or None.

        A gzip file ends with its unpacked length, which is compared with the length expected for that number of
        `pixels`.
        """
        try:
            with self.path(content).open("rb") as file:
                file.seek(-4, os.SEEK_END)
                return None if int.from_bytes(file.read(), "little") == _NUMPY_HEADER + 3 * pixels else _UNREADABLE
        except OSError as error:
            return _MISSING if isinstance(error, FileNotFoundError) else _UNREADABLE

    def doubt(self, content: str) -> None:
        """Mark a film's file for `tidy` to delete if no image uses it.

        The mark is a file, so it survives whether the current transaction commits or rolls back.
        """
        self._doubtful.mkdir(exist_ok=True)
        (self._doubtful / content).touch()

    def tidy(self) -> None:
        """Delete the files that `doubt` has marked and no image uses, and any half-written files."""
        for mark in self._doubtful.glob("*"):
            if not mark.suffix and not self.is_used(mark.name):
                self.path(mark.name).unlink(missing_ok=True)
            mark.unlink()

    def remove_if_stray(self, file: Path) -> None:
        if not self.is_used(file.name.removesuffix(".npy.gz")):
            file.unlink(missing_ok=True)


def _digest(pixels: NDArray[np.uint16], mask: NDArray[np.uint8]) -> str:
    digest = hashlib.sha256(str(pixels.shape).encode())
    for plane in (pixels.astype("<u2", copy=False), mask):
        digest.update(np.ascontiguousarray(plane).data)
    return digest.hexdigest()
