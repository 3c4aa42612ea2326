import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from cxmind.errors import RefusedFile
from cxmind.imaging.reading import read_radiograph
from cxmind.imaging.rendering import render
from tests.support.films import picture, ramp

GREY = ramp(256).astype(np.uint8)


def shown(data):
    return np.asarray(render(read_radiograph(data)[0])).astype(int)


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_are_kept(format):
    film, _ = read_radiograph(picture(ramp(4096, (32, 4096)), format))
    assert len(np.unique(film.pixels)) == 4096
    assert np.abs(shown(picture(ramp(4096), format)) - GREY).max() <= 1


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize(("orientation", "stored"), [(6, np.rot90(GREY)), (3, GREY[::-1, ::-1]), (2, GREY[:, ::-1])])
def test_exif_orientation_is_applied_once(format, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert np.abs(shown(picture(stored.copy(), format, exif=exif)) - GREY).max() <= 3


@pytest.mark.parametrize("stored", [255 - GREY, 65535 - ramp(65536)], ids=["8", "16"])
def test_white_is_zero_is_inverted_once(stored):
    assert np.abs(shown(imagecodecs.tiff_encode(stored, photometric="miniswhite")) - GREY).max() <= 1


def test_what_is_transparent_is_black():
    alpha = np.where(np.arange(64) < 8, 0, 255) * np.ones_like(GREY)
    film = shown(picture(np.dstack([255 - GREY] * 3 + [alpha]).astype(np.uint8)))
    assert film[:, :8].max() == 0 and film[0, 8] > 200


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
def test_a_cut_off_picture_is_refused(format):
    data = picture(format=format)
    with pytest.raises(RefusedFile, match=r"incomplete|damaged"):
        read_radiograph(data[: len(data) * 2 // 3])


def test_too_many_pixels_are_refused_before_decoding():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 0, 0, 0, 0)
    data = picture()
    with pytest.raises(RefusedFile, match="limit"):
        read_radiograph(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
