"""Signed reviews' boxes as COCO JSON."""

from collections.abc import Sequence
from typing import Any

from cxmind.cases.records import StoredImage
from cxmind.exchange.signed import Signed
from cxmind.reasoning.checkpoints import Verdict
from cxmind.words import case_number


def picture_name(image: StoredImage) -> str:
    return f"images/case-{case_number(image.case_id)}-{image.id}.png"


def shown_images(reviews: Sequence[Signed]) -> list[StoredImage]:
    """Return the images that a COCO export includes: each case's first, and any other that has a box."""
    places = ((one, {0, *(box.image for judged in one.judgements for box in judged.boxes)}) for one in reviews)
    return list({one.images[place].id: one.images[place] for one, own in places for place in sorted(own)}.values())


def as_coco(reviews: Sequence[Signed]) -> dict[str, Any]:
    """Return COCO JSON with the boxes of findings signed as present, in the pixels of the exported pictures."""
    present = [(one, judged) for one in reviews for judged in one.judgements if judged.verdict is Verdict.PRESENT]
    categories = {name: number for number, name in enumerate(sorted({j.finding.name for _, j in present}), 1)}
    annotations: list[dict[str, Any]] = []
    boxes = [(one, judged, box) for one, judged in present for box in judged.boxes]
    for one, judged, box in boxes:
        image = one.images[box.image]
        corner, size = (
            (box.x1 * image.width, box.y1 * image.height),
            ((box.x2 - box.x1) * image.width, (box.y2 - box.y1) * image.height),
        )
        annotations.append(
            {
                "id": len(annotations) + 1,
                "image_id": image.id,
                "category_id": categories[judged.finding.name],
                "bbox": [round(value, 2) for value in (*corner, *size)],
                "area": round(size[0] * size[1], 2),
                "iscrowd": 0,
                "segmentation": [],
                "attributes": {
                    "reader": one.reader,
                    "drawn_by": "reader" if judged.boxed_by_reader else "model",
                    "model": one.signature.model,
                },
            }
        )
    return {
        "info": {"description": "Signed reviews from CX-Mind Review. Research use only."},
        "licenses": [],
        "images": [
            {"id": one.id, "file_name": picture_name(one), "width": one.width, "height": one.height}
            | ({"own_id": one.own_id} if one.own_id else {})
            for one in shown_images(reviews)
        ],
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "annotations": annotations,
    }
