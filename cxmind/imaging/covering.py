"""Covering burned-in text in the copy of a picture that leaves the app. The original is never changed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from PIL.Image import Image

from cxmind.imaging.lettering import find_text
from cxmind.imaging.radiograph import Mask, Radiograph, pixels_under
from cxmind.imaging.rendering import Picture, render
from cxmind.reasoning.boxes import Box


@dataclass(frozen=True)
class Text:
    """A line of text in a film's pixels, or in a DICOM overlay plane."""

    region: Box
    in_overlay: bool = False


def search_film(film: Radiograph) -> list[Text]:
    """Return the lines of possibly identifying text in a film's pixels and in its overlay.

    The overlay is searched by itself, white on black, so that a light film behind it hides nothing.
    """
    found = [Text(region) for region in find_text(np.asarray(render(film, overlays=False)))]
    if (overlay := film.mask == Mask.OVERLAY).any():
        found += [Text(region, in_overlay=True) for region in find_text(overlay.astype(np.uint8) * 255)]
    return found


def cover(film: Radiograph, texts: Iterable[Text]) -> Radiograph:
    """Return the film with these lines of text hidden.

    Text in the pixels is blacked out. Text in an overlay is removed from the overlay, so the pixels under it stay.
    """
    for text in texts:
        if text.in_overlay:
            region = (mask := film.mask.copy())[pixels_under(text.region, mask.shape)]
            region[region == Mask.OVERLAY] = Mask.NONE
            film = replace(film, mask=mask)
        else:
            film = film.blacked_out(text.region)
    return film


def outgoing(picture: Picture) -> Image:
    """Return the picture with its burned-in text covered, so that it may leave the app.

    A picture that belongs to no workspace is searched for text here, each time.
    """
    if picture.load_covered:
        return picture.load_covered()
    image = picture.load().copy()
    for region in find_text(np.asarray(image.convert("L"))):
        rows, columns = pixels_under(region, (image.height, image.width))
        image.paste(0, (columns.start, rows.start, columns.stop, rows.stop))
    return image
