"""Matching a file's boxes with the workspace's films, and averaging several readers' boxes of one lesion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.lookup import ROBOFLOW, FilmLookup
from cxmind.cases.records import StoredImage
from cxmind.cases.store.cases import load_case
from cxmind.errors import InvalidInput
from cxmind.exchange.boxes.annotations import Annotation
from cxmind.exchange.boxes.files import read_annotations
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.findings import means_normal
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.words import in_series, plural
from cxmind.workspace.workspace import Workspace

MOST_ON_AN_IMAGE = 200
_SAME_LESION = 0.25  # the IoU from which two readers' boxes are pooled


@dataclass(frozen=True)
class BoxedFilm:
    """A film with its imported boxes, pooled across readers and labelled with their findings.

    `doubted` are the findings that were boxed by no more than half of the film's readers.
    """

    image: StoredImage
    boxes: tuple[Box, ...]
    is_normal: bool
    doubted: tuple[str, ...]


@dataclass(frozen=True)
class Boxed:
    """A box file's contents, matched with the workspace's films.

    `findings` are all the findings that the file has boxes for, and `remarks` are notes for the person importing.
    """

    films: list[BoxedFilm]
    findings: tuple[str, ...]
    remarks: list[str]

    def __str__(self) -> str:
        count, cases = sum(len(one.boxes) for one in self.films), len({one.image.case_id for one in self.films})
        return f"{count} {'box' if count == 1 else 'boxes'} on {plural(cases, 'case')}"


@dataclass
class _Reads:
    image: StoredImage
    boxes: dict[str, dict[Box, None]] = field(default_factory=lambda: defaultdict(dict))  # by reader
    normal: set[str] = field(default_factory=set)
    copies: set[str] = field(default_factory=set)


def read_boxes(workspace: Workspace, user: User, file: bytes, key: bytes | None = None) -> Boxed:
    """Parse a file of boxes that people drew, match them with films, and merge readers' boxes of each lesion.

    Nothing is stored. `key` is an import's key table, for films that the workspace cannot find by their names.
    """
    require_coordinator(user, "import boxes")
    annotations = read_annotations(file)
    if any(one.score is not None for one in annotations):
        raise InvalidInput(
            "These boxes have scores, so they are a model's output and never a reference. "
            "Import them on the Models page, or with `cxmind outputs import`."
        )
    vocabulary, lookup = load_vocabulary(workspace.folder), FilmLookup(workspace, key)
    reads, unknown = dict[int, _Reads](), dict[str, None]()
    for one in annotations:
        if (image := image_of(workspace, lookup, one)) is None:
            unknown[one.image] = None
            continue
        own = reads.setdefault(image.id, _Reads(image))
        boxes = own.boxes[one.reader]
        own.copies.update([one.image] if ROBOFLOW.search(one.image) else [])
        if one.is_normal or means_normal(one.finding):
            own.normal.add(one.reader)
        elif one.corners:
            boxes[one.box_on(image, vocabulary.canonical(one.finding))] = None
        if len(own.copies) > 1:
            raise InvalidInput(
                f"{one.where}: Roboflow has made several copies of this film. Export it without augmentation."
            )
        if len(boxes) > MOST_ON_AN_IMAGE:
            raise InvalidInput(f"{one.where}: “{one.image}” has more than the limit of {MOST_ON_AN_IMAGE} boxes.")
    if not reads:
        raise InvalidInput(
            "No image in this file is a film of this workspace. Import the films, or add their key table."
        )
    names = sorted(
        {vocabulary.canonical(one.finding) for one in annotations if one.corners and not means_normal(one.finding)}
    )
    films, pooled = (
        [_pooled(own) for own in reads.values()],
        sum(len(own.boxes.keys() - {""}) > 1 for own in reads.values()),
    )
    unlisted = [f"“{name}”" for name in names if name not in vocabulary.findings]
    remarks = (
        unknown and f"No film answers to {plural(len(unknown), 'name')}, the first being “{next(iter(unknown))}”.",
        pooled
        and (
            f"On {plural(pooled, 'film')}, several readers' boxes were pooled into one for each lesion. A finding "
            "needs most of its film's readers."
        ),
        unlisted and f"The list of findings lacks {in_series(unlisted[:20])}. They are stored as they are named.",
        any(one.is_turned for one in annotations) and "A rotated box is stored as the upright box around it.",
    )
    return Boxed(films, tuple(names), [remark for remark in remarks if isinstance(remark, str)])


def image_of(workspace: Workspace, lookup: FilmLookup, annotation: Annotation) -> StoredImage | None:
    try:
        image = lookup.find(annotation.image, annotation.is_case)
    except InvalidInput as error:
        raise InvalidInput(f"{annotation.where}: {error}") from None
    if image and annotation.place:
        return next(iter(load_case(workspace, image.case_id).images[annotation.place :]), None)
    return image


def _pooled(reads: _Reads) -> BoxedFilm:
    by_reader = {reader: boxes for reader, boxes in reads.boxes.items() if reader or boxes or len(reads.boxes) == 1}
    names = dict.fromkeys(box.label for boxes in by_reader.values() for box in boxes)
    lesions, doubted = list[dict[str, Box]](), []
    for name in names:
        own = [(reader, box) for reader, boxes in by_reader.items() for box in boxes if box.label == name]
        if 2 * len(dict(own)) <= len(by_reader):
            doubted.append(name)
            continue
        found = list[dict[str, Box]]()
        for reader, box in own:
            same = (
                one
                for one in found
                if reader not in one and any(box.overlap(other) >= _SAME_LESION for other in one.values())
            )
            if (lesion := next(same, None)) is None:
                found.append(lesion := {})
            lesion[reader] = box
        lesions += found
    is_normal = not lesions and 2 * len(reads.normal) > len(by_reader)
    return BoxedFilm(reads.image, tuple(_mean(list(one.values())) for one in lesions), is_normal, tuple(doubted))


def _mean(boxes: Sequence[Box]) -> Box:
    x1, y1, x2, y2 = (fmean(getattr(box, corner) for box in boxes) for corner in ("x1", "y1", "x2", "y2"))
    return Box(x1, y1, x2, y2, boxes[0].label)
