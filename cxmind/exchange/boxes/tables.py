"""Tables of boxes, as RSNA, VinDr-CXR, MS-CXR, NIH, Roboflow and this app write them."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from cxmind.errors import InvalidInput
from cxmind.exchange.boxes import label_studio
from cxmind.exchange.boxes.annotations import Annotation, enclosing
from cxmind.reasoning.findings import means_normal
from cxmind.tables import BLANKS, Table, read_table

# Each column's headings. Where a table has several of them, the first counts.
_HEADINGS = {
    "image": ("image", "path", "file", "file name", "image index", "dicom id", "image id", "patient id", "case", "id"),
    "finding": ("finding", "finding label", "class name", "category name", "class", "category", "label"),
    "x": ("x", "x1", "x min", "left", "bbox [x", "xtl"),
    "y": ("y", "y1", "y min", "top", "ytl"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "x2": ("x2", "x max", "right", "xbr"),
    "y2": ("y2", "y max", "bottom", "ybr"),
    "image width": ("image width", "img width", "original width"),
    "image height": ("image height", "img height", "original height"),
    "reader": ("rad id", "reader", "annotator", "radiologist"),
    "score": ("score", "confidence", "conf", "probability"),
    "rotation": ("rotation",),
    "target": ("target",),
    "boxes": ("boxes",),
    "verdict": ("reader verdict",),
}
_RSNA_FINDING = "airspace opacity"


def from_table(file: bytes) -> Iterator[Annotation]:
    table = read_table(file, (), dict.fromkeys((one for own in _HEADINGS.values() for one in own), ()))
    if any(label_studio.LABELS in cell for _, cells in table.rows for cell in cells):
        rows = (zip(table.headings, cells, strict=True) for _, cells in table.rows)
        yield from label_studio.from_tasks(
            {name: json.loads(cell) if cell[:2] == "[{" else cell for name, cell in row} for row in rows
        )
        return
    headed = {
        name: found
        for name, own in _HEADINGS.items()
        if (found := next((one for one in own if one in table.columns), None))
    }
    _check(table, set(headed))
    for number, cells in table.rows:
        row = {
            name: "" if (cell := cells[table.columns[heading]]).casefold() in BLANKS else cell
            for name, heading in headed.items()
        }
        listed = Annotation(
            f"Row {number}", row["image"], reader=row.get("reader", ""), is_case=headed["image"] == "case"
        )
        yield from _from_results(listed, row) if "x" not in row else [_from_row(listed, row)]


def _check(table: Table, columns: set[str]) -> None:
    missing = next((one for one in ("image", "finding", "x", "y") if one not in columns), "")
    if {"image", "finding", "boxes", "verdict"} <= columns:
        return
    if missing and not (missing == "finding" and {"target", "x", "y"} <= columns):
        raise InvalidInput(
            f"The table has no column headed “{missing}”. Its columns are: {', '.join(table.headings[:20])[:400]}."
        )
    if not ({"x2", "y2"} <= columns or {"width", "height"} <= columns):
        raise InvalidInput("The table needs the columns “width” and “height”, or “x2” and “y2”.")


def _from_row(listed: Annotation, row: dict[str, str]) -> Annotation:
    """Return the annotation in one row of a box table.

    If the row gives two corners, its width and height columns are taken as the picture's size, unless they only repeat
    the box's.
    """
    finding, has_corners = row.get("finding", _RSNA_FINDING), {"x2", "y2"} <= row.keys()
    cells = [row[name] for name in ("x", "y", *(("x2", "y2") if has_corners else ("width", "height")))]
    if means_normal(finding) or row.get("target") == "0":
        return replace(listed, is_normal=True)
    if not any(cells):
        return listed
    if not finding:
        raise InvalidInput(f"{listed.where} needs a finding, and four numbers for its box.")
    x, y, a, b = _numbers(listed, cells)
    stated = [row.get(f"image {side}") or (row.get(side) if has_corners else "") for side in ("width", "height")]
    size = _numbers(listed, stated) if all(stated) else None
    if size and not row.get("image width") and math.dist(size, (a - x, b - y)) < 1.5:
        size = None  # they only repeat the box's own sides
    if size and min(size) <= 0:
        raise InvalidInput(f"{listed.where}: the picture's width and height must be above 0.")
    corners, (turn,) = (
        (x, y, a, b) if has_corners else (x, y, x + a, y + b),
        _numbers(listed, [row.get("rotation") or "0"]),
    )
    return replace(
        listed,
        finding=finding,
        corners=enclosing(corners, turn) if turn else corners,
        size=(size[0], size[1]) if size else None,
        score=_numbers(listed, [row["score"]])[0] if row.get("score") else None,
        is_turned=bool(turn),
    )


def _from_results(listed: Annotation, row: dict[str, str]) -> Iterator[Annotation]:
    """Yield the annotations in a row of the table that `cxmind results` exports, with all boxes in one cell."""
    is_present = row["verdict"] == "present"
    yield replace(listed, is_normal=is_present and means_normal(row["finding"]))
    for text in filter(None, row["boxes"].split(";")) if is_present else ():
        place, numbers = re.fullmatch(r"\s*(?:image (\d{1,2}):)?(.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
        x1, y1, x2, y2 = _numbers(listed, cells if len(cells := numbers.split()) == 4 else [None])
        yield replace(listed, finding=row["finding"], corners=(x1, y1, x2, y2), place=max(int(place or 1) - 1, 0))


def _numbers(listed: Annotation, cells: Sequence[str | None]) -> list[float]:
    def number(cell: str | None) -> float:
        with suppress(ValueError):
            if math.isfinite(value := float((cell or "").replace(",", "."))):
                return value
        instead = f", but has “{cell[:40]}”" if cell else ""
        raise InvalidInput(f"{listed.where} needs a finding, and four numbers for its box{instead}.")

    return list(map(number, cells))
