"""Boxes from COCO JSON or a table, as the cases' reference or as a study's arm."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.store import case_exists
from cxmind.accounts.users import User
from cxmind.cases.store.cases import cases_labelled, load_case, set_reference_boxes
from cxmind.errors import InvalidInput
from cxmind.imaging.limits import MAX_TABLE_BYTES
from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING, load_vocabulary
from cxmind.reasoning.steps import Step, StepKind
from cxmind.serial import from_json
from cxmind.studies.blinding import Output
from cxmind.studies.outputs import store_outputs
from cxmind.tables import BLANKS, read_table
from cxmind.workspace.workspace import Workspace

_HEADINGS = {
    "image": ("case", "file", "file name", "image id", "image index"),
    "finding": ("finding label", "class", "class name", "category", "label"),
    "x": ("x1", "x min", "left", "bbox [x"),
    "y": ("y1", "y min", "top"),
    "width": ("w",),
    "height": ("h",),
    "x2": ("x max", "right"),
    "y2": ("y max", "bottom"),
}


@dataclass(frozen=True)
class Boxed:
    """Each case's boxes, labelled with their findings. `unknown` are the file's images that no case answers to."""

    cases: dict[int, list[Box]]
    unknown: list[str]


@dataclass(frozen=True)
class _Entry:
    """Without a `finding`, it only lists an image. `size` is that of the picture that was annotated, if it is given."""

    where: str
    image: str
    finding: str = ""
    corners: tuple[float, float, float, float] = (0, 0, 0, 0)
    size: tuple[float, float] | None = None


@dataclass(frozen=True)
class _CocoImage:
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


@dataclass(frozen=True)
class _CocoCategory:
    id: int | str
    name: str


@dataclass(frozen=True)
class _CocoAnnotation:
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]


@dataclass(frozen=True)
class _Coco:
    images: list[_CocoImage]
    categories: list[_CocoCategory]
    annotations: list[_CocoAnnotation]


def read_boxes(workspace: Workspace, user: User, file: bytes, key: bytes | None = None) -> Boxed:
    """An image is named by its case's label or number, or by its file's name in a `key` table."""
    require_coordinator(user, "import boxes")
    vocabulary, filed = load_vocabulary(workspace.folder), defaultdict(set)
    for _, (name, case) in read_table(key, ("file", "case")).cells("file", "case") if key else ():
        for spelling in _spellings(name) if re.fullmatch(r"\d{1,15}", case) else ():
            filed[spelling].add(int(case))
    found, unknown = dict[int, list[Box]](), dict[str, None]()
    for entry in _from_coco(file) if file.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{") else _from_table(file):
        if (case_id := _case_named(workspace, entry, filed)) is None:
            unknown[entry.image] = None
            continue
        boxes, image = found.setdefault(case_id, []), load_case(workspace, case_id).images[0]
        width, height = entry.size or (image.width, image.height)
        if abs(width / height * image.height / image.width - 1) > 0.02:
            raise InvalidInput(
                f"{entry.where}: the picture is {width:g}×{height:g}, "
                f"but the case's upright film is {image.width}×{image.height}."
            )
        if entry.finding:
            frame = Frame(1, 1) if max(entry.corners) <= 1 else Frame(width, height)
            is_inside = entry.corners[2] <= 1.02 * frame.width and entry.corners[3] <= 1.02 * frame.height
            if not is_inside or (box := frame.read(entry.corners, vocabulary.canonical(entry.finding))) is None:
                raise InvalidInput(
                    f"{entry.where}: the box is empty, or does not lie on the {width:g}×{height:g} film."
                )
            boxes += [] if box in boxes else [box]
    if not found:
        raise InvalidInput(
            "No image in this file is a case's label or number. Add the list or key table of their import."
        )
    return Boxed(found, list(unknown))


def use_as_reference(workspace: Workspace, user: User, boxed: Boxed) -> None:
    """In place of the boxes that those cases had."""
    require_coordinator(user, "import boxes")
    workspace.in_turns(boxed.cases.items(), lambda item: set_reference_boxes(workspace, *item))


def use_as_arm(workspace: Workspace, user: User, study_id: int, arm: str, boxed: Boxed) -> int:
    """It gives the number of the study's cases that got an output."""
    outputs = {}
    for case_id, boxes in boxed.cases.items():
        names = list(dict.fromkeys(box.label for box in boxes))
        steps = (
            Checkpoint(
                "", Step(StepKind.FINDING, name).answer(Verdict.PRESENT), tuple(b for b in boxes if b.label == name)
            )
            for name in names
        )
        outputs[case_id] = Output(final := ", ".join(names) or NO_FINDING, (*steps, Checkpoint("", final)))
    return store_outputs(workspace, user, study_id, arm, outputs)


def _case_named(workspace: Workspace, entry: _Entry, filed: dict[str, set[int]]) -> int | None:
    spellings = _spellings(entry.image)
    # A file that is called 12.png is not thereby case 12.
    own = re.fullmatch(r"(\d{1,15})|(?:.*/)?case-(\d{1,15})-\d+\.png", entry.image)
    ways = (
        *(filed.get(one, set()) for one in spellings),
        *(set(cases_labelled(workspace, one)) for one in spellings),
        {number} if own and case_exists(workspace, number := int(own[1] or own[2])) else set(),
    )
    cases = next(filter(None, ways), set())
    if len(cases) > 1:
        raise InvalidInput(
            f"{entry.where}: “{entry.image}” fits several cases. Give its whole path, or its case's number."
        )
    return next((one for one in cases if case_exists(workspace, one)), None)


def _spellings(name: str) -> list[str]:
    """
    >>> _spellings("A/b/C.png")
    ['a/b/c.png', 'b/c.png', 'c.png', 'c']
    """
    parts = PureWindowsPath(name.casefold()).parts
    return (
        [*("/".join(parts[start:]) for start in range(len(parts))), PureWindowsPath(name.casefold()).stem]
        if parts
        else []
    )


def _from_coco(file: bytes) -> Iterator[_Entry]:
    if len(file) > MAX_TABLE_BYTES:
        raise InvalidInput(f"The file is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB. Split it.")
    try:
        coco = from_json(_Coco, file.removeprefix(b"\xef\xbb\xbf"))
    except InvalidInput as error:
        raise InvalidInput(f"This is not COCO JSON with boxes ({error})") from None
    names = {one.id: one.name for one in coco.categories}
    images = {
        one.id: _Entry(one.file_name, one.file_name, size=(one.width, one.height) if one.width and one.height else None)
        for one in coco.images
    }
    yield from images.values()
    for number, one in enumerate(coco.annotations, 1):
        if one.image_id not in images or one.category_id not in names:
            raise InvalidInput(f"Annotation {number} names an image or a category that the file does not list.")
        (x, y, width, height), image = one.bbox, images[one.image_id]
        yield _Entry(
            f"Annotation {number}", image.image, names[one.category_id], (x, y, x + width, y + height), image.size
        )


def _from_table(file: bytes) -> Iterator[_Entry]:
    table = read_table(file, ("image", "finding", "x", "y"), _HEADINGS)
    ends = next((pair for pair in (("x2", "y2"), ("width", "height")) if set(pair) <= set(table.columns)), None)
    if ends is None:
        raise InvalidInput("The table needs the columns “width” and “height”, or “x2” and “y2”.")
    for number, (image, finding, *cells) in table.cells("image", "finding", "x", "y", *ends):
        if all(cell.casefold() in BLANKS for cell in cells):
            yield _Entry(f"Row {number}", image)
            continue
        try:
            x, y, a, b = (float(cell.replace(",", ".")) for cell in cells)
            if not (finding and math.isfinite(x + y + a + b)):
                raise ValueError
        except ValueError:
            raise InvalidInput(f"Row {number} needs a finding, and four numbers for its box.") from None
        yield _Entry(f"Row {number}", image, finding, (x, y, a, b) if ends[0] == "x2" else (x, y, x + a, y + b))
