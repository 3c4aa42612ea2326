"""Finding the words that are burned into a film.

RapidOCR's own detector is slow on a CPU. Lettering is thin, sharp and set in lines, as nothing in a chest is, so such
lines are found with OpenCV, and RapidOCR reads only those. The words are never kept.
"""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cxmind.reasoning.boxes import Box

Grey = NDArray[Any]

_SIDE = 1280
_CONTRAST = 40  # in grey levels, of a letter's stroke against what lies around it
_FAINT = 4  # the same, of the letters at a line's ends that fade into their background
_LEAST_CHARACTERS = 4
# The confidence that a reading needs, by its number of characters. Wires and sutures read as a few unsure ones.
_LEAST_SCORES = {4: 0.9, 5: 0.8, 6: 0.7, 7: 0.6}
# A lead marker is a side with up to three initials of the radiographer, in letters at least this share of the film.
_MARKER = re.compile(r"(?:[LR]T?)?[A-Z]{0,3}|[A-Z]{0,3}[LR]")
_MARKER_SIZE = 0.016
_LEAST_CROSSINGS = 6  # of a stroke's edge, along the middle of a line
_MOST_LINES = 40
_LABELS = (
    *("AP", "PA", "LAT", "LATERAL", "L", "R", "LT", "RT", "LEFT", "RIGHT", "CHEST", "THORAX", "CXR", "PORTABLE"),
    *("PORT", "MOBILE", "SUPINE", "ERECT", "UPRIGHT", "SEMI", "SITTING", "STANDING", "DECUBITUS", "PRONE", "INSP"),
    *("EXP", "UP", "INSPIRATION", "EXPIRATION"),
)
_ONLY_LABELS = re.compile(f"(?:{'|'.join(_LABELS)})+")


def find_text(grey: Grey) -> list[Box]:
    """Return a box for each line of text in an 8-bit picture, apart from side markers and view labels."""
    (height, width), found = grey.shape, list[Box]()
    step = -(-max(height, width) // _SIDE)
    small = (
        cv2.resize(grey, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        if min(grey.shape) > step > 1
        else grey
    )
    for x, y, across, down in sorted(_lines(small), key=lambda line: -max(line[2:]))[:_MOST_LINES]:
        size = min(across, down) * step
        dx, dy = (size + 1, size // 3 + 1) if across > down else (size // 3 + 1, size + 1)
        x1, y1 = max(x * step - dx, 0), max(y * step - dy, 0)
        x2, y2 = min((x + across) * step + dx, width), min((y + down) * step + dy, height)
        box, crop = Box(x1 / width, y1 / height, x2 / width, y2 / height, "text"), grey[y1:y2, x1:x2]
        if any(box.shared_area(other) > 0.8 * box.area for other in found):
            continue
        words, score = max(
            map(_read, [crop] if across > down else [np.rot90(crop), np.rot90(crop, 3)]), key=lambda one: one[1]
        )
        if may_identify(words, score, size / min(height, width)):
            tails = size // 4  # of letters such as g and p
            if across > down:
                (x1, x2), y2 = _whole_line(grey[y1:y2], x1, x2), min(y2 + tails, height)
            else:
                y1, y2 = _whole_line(grey[:, x1:x2].T, y1, y2)
            found.append(Box(x1 / width, y1 / height, x2 / width, y2 / height, "text"))
    return found


def may_identify(words: str, score: float, size: float) -> bool:
    """Return whether a line of OCR text could identify somebody, unlike a side marker or a view label.

    `score` is the OCR's confidence, and `size` the letters' height as a fraction of the film's shorter side.

    >>> [may_identify(text, 1, 0.03) for text in ("L PORTABLE", "AP SEMI-ERECT", "PORTABIE", "L DMD", "KP")]
    [False, False, False, False, False]
    >>> [may_identify(text, 1, 0.03) for text in ("DOE^JANE", "R 01.02.1961", "Li Na", "王伟")]
    [True, True, True, True]
    """
    others = "".join(word for word in re.findall(r"[^\W_]+", words) if not _is_label(word.upper()))
    if size >= _MARKER_SIZE and _MARKER.fullmatch(others):
        return False
    count = sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in others)
    return count >= _LEAST_CHARACTERS and score >= _LEAST_SCORES[min(count, max(_LEAST_SCORES))]


def _is_label(word: str) -> bool:
    return bool(_ONLY_LABELS.fullmatch(word) or (len(word) > 4 and get_close_matches(word, _LABELS, 1, 0.8)))


def _lines(grey: Grey) -> Iterator[tuple[int, int, int, int]]:
    """Yield (left, top, width, height) of each possible line of text: light or dark, horizontal or vertical."""
    around = np.ones((max(min(grey.shape) // 90, 7) | 1,) * 2, np.uint8)
    is_sharp = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) >= _CONTRAST
    gap = max(min(grey.shape) // 45, 9)
    for operation in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
        strokes = ((cv2.morphologyEx(grey, operation, around) >= _CONTRAST) & is_sharp).astype(np.uint8)
        for is_across in (True, False):
            own = strokes if is_across else cv2.transpose(strokes)
            joined = cv2.morphologyEx(own, cv2.MORPH_CLOSE, np.ones((1, gap), np.uint8))
            for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
                x, y, length, height = cv2.boundingRect(outline)
                if height < 5 or length < 11:
                    continue
                filled = joined[y : y + height, x : x + length].mean(1)
                if filled.mean() <= 0.45 or length < 2.2 * height:  # a marker may touch the line
                    rows = np.flatnonzero(filled >= min(0.6, filled.max()))
                    y, height = y + int(rows[0]), int(rows[-1] - rows[0]) + 1
                crossings = np.count_nonzero(np.diff(own[y + height // 2, x : x + length]))
                if 5 <= height <= length / 2.2 and crossings >= max(_LEAST_CROSSINGS, length / height):
                    yield (x, y, length, height) if is_across else (y, x, height, length)


def _whole_line(band: Grey, start: int, end: int) -> tuple[int, int]:
    """Return the start and end of a line of text, extended by up to a few faint letters at each end.

    Another display window would show those letters.
    """
    band, size = np.ascontiguousarray(band), len(band)
    around = np.ones((1, size // 4 | 3), np.uint8)
    faint = np.maximum(*(cv2.morphologyEx(band, one, around) for one in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)))
    is_marked = (faint >= _FAINT).sum(0) >= size / 8

    def reach(beyond: NDArray[np.bool_]) -> int:
        far = 0
        for place in np.flatnonzero(beyond[: 4 * size]):
            far = int(place) + size // 3 if place - far < size else far
        return min(far, len(beyond))

    return start - reach(is_marked[:start][::-1]), end + reach(is_marked[end:])


def _read(line: Grey) -> tuple[str, float]:
    read = _reader()(cv2.cvtColor(np.ascontiguousarray(line), cv2.COLOR_GRAY2BGR))
    return (read.txts[0], read.scores[0]) if read.txts else ("", 0)


@cache
def _reader() -> Any:
    from rapidocr import RapidOCR  # its models come with it

    settings = {"use_det": False, "use_cls": False, "use_preprocess_img": False, "log_level": "critical"}
    return RapidOCR(
        params={f"Global.{name}": value for name, value in settings.items()} | {"Rec.rec_img_shape": [3, 48, 64]}
    )
