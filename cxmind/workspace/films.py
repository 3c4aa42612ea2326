"""Pixel files, named by their content.

A file is a gzipped NumPy array of bytes, (3, height, width): the pixels' high bytes, their low bytes, and the mask.
Planes compress better than whole words, and the browser is sent the file as it is.
"""

import gzip
import hashlib
import io
import os
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxmind.imaging.radiograph import Radiograph


def content_hash(film: Radiograph) -> str:
    digest = hashlib.sha256(str(film.pixels.shape).encode())
    for plane in (film.pixels.astype("<u2", copy=False), film.mask):
        digest.update(np.ascontiguousarray(plane).data)
    return digest.hexdigest()


def pack(film: Radiograph) -> bytes:
    planes = np.empty((3, *film.pixels.shape), np.uint8)
    planes[0], planes[1], planes[2] = film.pixels >> 8, film.pixels & 0xFF, film.mask
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        np.save(stream, planes)
    return packed.getvalue()


class FilmStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, content: str) -> Path:
        return self._folder / content[:2] / f"{content}.npy.gz"

    def write(self, content: str, packed: bytes) -> None:
        """Whole and on disk before it returns, so that a row committed afterwards never names a missing file."""
        path = self.path(content)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".partial", delete=False) as file:
            try:
                file.write(packed)
                file.flush()
                os.fsync(file.fileno())
            except OSError:
                Path(file.name).unlink()
                raise
        Path(file.name).replace(path)

    def read(self, content: str) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """The pixels and the mask."""
        with gzip.open(self.path(content)) as stream:
            high, low, mask = np.lib.format.read_array(stream)
        return high.astype(np.uint16) << 8 | low, mask

    def keep_only(self, contents: set[str]) -> None:
        """Delete every other file, which includes any that a crash left behind."""
        for path in self._folder.glob("*/*"):
            if path.name.removesuffix(".npy.gz") not in contents:
                path.unlink()
