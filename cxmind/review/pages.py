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


def as_jpeg(picture: Image, side: int) -> str:
    """In base 64, no larger than `side` either way."""
    small, jpeg = picture.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(jpeg, "JPEG", quality=90)
    return base64.b64encode(jpeg.getvalue()).decode()
