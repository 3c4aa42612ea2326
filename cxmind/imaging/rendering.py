"""A radiograph as grey levels. The viewer's greyscale.js applies the same formulas in the browser."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxmind.imaging.radiograph import Curve, Display, Mask, Radiograph, full_range

WHITE = 65535


def brightness(display: Display) -> NDArray[np.float64]:
    """The brightness, 0 to 1, of each of the 65,536 pixel values under the default window."""
    window = display.windows[0]
    position = (np.arange(WHITE + 1) * display.slope + display.intercept - window.center) / window.width
    level: NDArray[np.float64] = np.clip(position + 0.5, 0, 1)
    if window.curve is Curve.SIGMOID:
        level = (1 + np.tanh(2 * position)) / 2  # 1 / (1 + exp(-4x)), which would overflow
    elif window.curve is Curve.TABLE:
        level = np.asarray(window.table)[np.rint(level * (len(window.table) - 1)).astype(int)] / WHITE
    return 1 - level if display.inverted else level


def shows_nothing(pixels: NDArray[np.uint16], display: Display) -> bool:
    """Return whether the default window renders the image as almost one flat grey.

    The darkest and lightest 1% of the pixels are ignored, so that a side marker does not count.
    """
    darkest, lightest = np.percentile(brightness(display)[pixels.ravel()[:: pixels.size // 50_000 * 2 + 1]], [1, 99])
    return bool(lightest - darkest < 4 / 255)


@dataclass(frozen=True)
class Picture:
    """A lazily loaded image with a cache key. Pictures with equal keys have equal pixels.

    `load` is for use inside the app. Code that sends a picture out must use `covering.outgoing`, which covers its
    burned-in text.
    """

    key: str
    width: int
    height: int
    load: Callable[[], Image.Image] = field(compare=False, repr=False)
    load_covered: Callable[[], Image.Image] | None = field(default=None, compare=False, repr=False)
    own_id: str = field(default="", compare=False)


def render(film: Radiograph, *, overlays: bool = True) -> Image.Image:
    """Return the film as the viewer first shows it: 8-bit and full size. For a model, turn `overlays` off."""
    grey = np.rint(brightness(film.display) * 255).astype(np.uint8)[film.pixels]
    grey[film.mask == Mask.BLACK] = 0
    if overlays:
        grey[film.mask == Mask.OVERLAY] = 255
    return Image.fromarray(grey)


def equalised(film: Radiograph) -> Radiograph:
    """Return the film as first shown, with its local contrast equalised by CLAHE. It is for display only."""
    # At 8 bits: the clip limit is per histogram bin, so a film's sparse 16-bit values would hardly be changed.
    grey = cv2.createCLAHE(clipLimit=2.5, tileGridSize=(8, 8)).apply(np.asarray(render(film, overlays=False)))
    return replace(film, pixels=grey.astype(np.uint16) * (WHITE // 255), display=Display((full_range(0, WHITE),)))
