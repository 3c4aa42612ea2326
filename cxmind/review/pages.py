"""Self-contained HTML pages, from the templates in assets. Every value is escaped."""

import base64
import io

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL.Image import Image

from cxmind.assets import ASSETS

NOTICE = "Research use only. CX-Mind Review is not a medical device."

_TEMPLATES = Environment(loader=FileSystemLoader(ASSETS / "templates"), autoescape=True, undefined=StrictUndefined)


def render_page(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def jpeg_of(picture: Image, side: int) -> bytes:
    """The picture as a JPEG file that is no larger than `side` either way."""
    small, jpeg = picture.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(jpeg, "JPEG", quality=90)
    return jpeg.getvalue()


def as_jpeg(picture: Image, side: int) -> str:
    """Return the picture as a base64 JPEG for embedding in a page, no larger than `side` either way."""
    return base64.b64encode(jpeg_of(picture, side)).decode()
