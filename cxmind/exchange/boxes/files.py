"""Parsing box files: COCO and CVAT, and the choice of a parser for any format."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from cxmind.errors import InvalidInput
from cxmind.exchange.boxes import label_studio
from cxmind.exchange.boxes.annotations import Annotation, enclosing
from cxmind.exchange.boxes.tables import from_table
from cxmind.imaging.limits import MAX_TABLE_BYTES, MB
from cxmind.serial import from_plain


@dataclass(frozen=True)
class _Image:
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


@dataclass(frozen=True)
class _Category:
    id: int | str
    name: str


@dataclass(frozen=True)
class _Attributes:
    rotation: float = 0
    reader: str = ""
    score: float | None = None


@dataclass(frozen=True)
class _Box:
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    score: float | None = None
    attributes: _Attributes = field(default_factory=_Attributes)


@dataclass(frozen=True)
class _Coco:
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Box]


def read_annotations(file: bytes, index: bytes | None = None) -> list[Annotation]:
    """Parse a box file, whether from COCO, CVAT or Label Studio, or a table.

    A COCO results file gives images and categories only by id. `index` is the COCO file that lists their names.
    """
    if len(file) > MAX_TABLE_BYTES:
        raise InvalidInput(f"The file is larger than the limit of {MAX_TABLE_BYTES // MB} MB. Split it.")
    opening = file.lstrip(b"\xef\xbb\xbf \r\n\t")[:1]
    try:
        if opening == b"<":
            return list(_from_cvat(ElementTree.fromstring(file)))
        if opening not in (b"{", b"["):
            return list(from_table(file))
        plain = json.loads(file)
        if isinstance(plain, dict):
            return list(_from_coco(plain))
        if plain and "bbox" in plain[0]:
            return list(_from_coco((json.loads(index) if index else _implied_index(plain)) | {"annotations": plain}))
        return list(label_studio.from_tasks(plain))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, ElementTree.ParseError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InvalidInput(f"This is not a box file of COCO, CVAT or Label Studio ({cause}).") from None


def _implied_index(results: list[dict[str, Any]]) -> dict[str, Any]:
    """Build the lists of images and categories for COCO results that came without a COCO file.

    Some writers of results put names in the place of the ids, or beside them.
    """
    images = {one["image_id"]: str(one.get("file_name", one["image_id"])) for one in results}
    categories = {one["category_id"]: one.get("category_name", one["category_id"]) for one in results}
    if any(str(name).isdecimal() for name in (*images.values(), *categories.values())):
        raise InvalidInput(
            "These COCO results give images or findings as numbers. Add the COCO file that lists their names."
        )
    return {
        "images": [{"id": key, "file_name": name} for key, name in images.items()],
        "categories": [{"id": key, "name": name} for key, name in categories.items()],
    }


def _from_coco(plain: dict[str, Any]) -> Iterator[Annotation]:
    try:
        coco = from_plain(_Coco, plain)
    except InvalidInput as error:
        raise InvalidInput(f"This is not COCO JSON with boxes ({error})") from None
    names, images = {one.id: one.name for one in coco.categories}, {one.id: one for one in coco.images}
    yield from (Annotation(one.file_name, one.file_name) for one in coco.images)
    for number, one in enumerate(coco.annotations, 1):
        if one.image_id not in images or one.category_id not in names:
            raise InvalidInput(f"Annotation {number} names an image or a category that the file does not list.")
        (x, y, width, height), image, more = one.bbox, images[one.image_id], one.attributes
        yield Annotation(
            f"Annotation {number}",
            image.file_name,
            names[one.category_id],
            enclosing((x, y, x + width, y + height), more.rotation) if min(width, height) > 0 else (x, y, x, y),
            (image.width, image.height) if image.width and image.height else None,
            more.reader,
            more.score if one.score is None else one.score,
            is_turned=bool(more.rotation),
        )


def _from_cvat(root: ElementTree.Element) -> Iterator[Annotation]:
    if root.tag != "annotations":
        raise ValueError(f"its root is “{root.tag}”")
    for image in root.iter("image"):
        name, size = image.attrib["name"], (float(image.attrib["width"]), float(image.attrib["height"]))
        yield Annotation(name, name)
        for box in image.iter("box"):
            x1, y1, x2, y2 = (float(box.attrib[corner]) for corner in ("xtl", "ytl", "xbr", "ybr"))
            turn = float(box.get("rotation", 0))
            yield Annotation(
                name, name, box.attrib["label"], enclosing((x1, y1, x2, y2), turn), size, is_turned=bool(turn)
            )
