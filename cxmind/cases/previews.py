"""A preview of a few films with imported boxes drawn on, for checking that the boxes lie where they should."""

import io
from collections.abc import Iterable, Sequence
from itertools import islice

from PIL import ImageDraw, ImageFont, ImageOps
from PIL.Image import Image, new

from cxmind.cases.outgoing import outgoing_film
from cxmind.cases.records import StoredImage
from cxmind.cases.store.films import has_damaged_film
from cxmind.imaging.rendering import render
from cxmind.reasoning.boxes import Box
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace

MOST_FILMS = 4
_SIDE, _COLOUR = 360, "#f0e442"


def contact_sheet(workspace: Workspace, films: Iterable[tuple[StoredImage, Sequence[Box]]]) -> bytes:
    """Return a JPEG of the first few undamaged films side by side, with their boxes drawn on."""
    whole = (pair for pair in films if not has_damaged_film(workspace, [pair[0].id]))
    tiles = [_tile(workspace, *pair) for pair in islice(whole, MOST_FILMS)]
    sheet = new("RGB", (max(len(tiles), 1) * _SIDE, _SIDE))
    for place, tile in enumerate(tiles):
        sheet.paste(ImageOps.pad(tile, (_SIDE - 4, _SIDE)), (place * _SIDE, 0))
    sheet.save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()


def _tile(workspace: Workspace, image: StoredImage, boxes: Sequence[Box]) -> Image:
    tile = ImageOps.contain(render(outgoing_film(workspace, image), overlays=False), (_SIDE - 4, _SIDE)).convert("RGB")
    pen, font, (width, height) = ImageDraw.Draw(tile), ImageFont.load_default(14), tile.size
    for box in boxes:
        pen.rectangle((box.x1 * width, box.y1 * height, box.x2 * width, box.y2 * height), outline=_COLOUR, width=2)
        pen.text(
            (box.x1 * width, max(box.y1 * height - 17, 0)),
            box.label,
            _COLOUR,
            font,
            stroke_width=2,
            stroke_fill="black",
        )
    pen.text((6, height - 22), f"Case {case_number(image.case_id)}", "white", font, stroke_width=2, stroke_fill="black")
    return tile
