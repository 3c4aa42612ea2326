"""Sentences that say where a finding lies, generated from its boxes so that words and boxes agree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cxmind.reasoning.boxes import Box, named_side
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.regions import CARDIAC, LUNGS, region_of
from cxmind.words import in_series

_EXTENTS = ((0.1, "a small part"), (0.4, "part"), (0.7, "about half"), (1, "most"))  # each up to this share of the lung
NEAREST = "Its closest match is here"


def named_by_region(boxes: Sequence[Box], finding: str, lungs: Mapping[str, Box]) -> tuple[Box, ...]:
    return tuple(replace(box, label=region_of(replace(box, label=finding), dict(lungs))) for box in boxes)


def extent(box: Box, lungs: Mapping[str, Box]) -> str | None:
    """Return words, such as “about half”, for how much of its lung a box covers; None if that lung is unknown."""
    lung = lungs.get(f"{named_side(box.label)} lung")
    return next(words for most, words in _EXTENTS if min(box.area / lung.area, 1) <= most) if lung else None


def cardiothoracic_ratio(heart: Box, lungs: Mapping[str, Box]) -> float | None:
    if not all(name in lungs for name in LUNGS):
        return None
    return (heart.x2 - heart.x1) / (max(lung.x2 for lung in lungs.values()) - min(lung.x1 for lung in lungs.values()))


def placed(boxes: Sequence[Box], lungs: Mapping[str, Box], view: str = "") -> str:
    """Return a sentence that says where a present finding lies, from boxes that are labelled by region.

    >>> lungs = {"right lung": Box(0.1, 0.1, 0.45, 0.8), "left lung": Box(0.55, 0.1, 0.9, 0.8)}
    >>> placed(named_by_region([Box(0.6, 0.6, 0.9, 0.8)], "Effusion", lungs), lungs)
    'It lies on the left, over part of that lung (left lower lung zone).'
    >>> placed([Box(0.3, 0.4, 0.78, 0.8, "cardiac silhouette")], lungs, "PA")
    'The heart (cardiac silhouette) spans about 0.60 of the chest.'
    """
    if boxes[0].label == CARDIAC and not lungs:
        return f"The heart is boxed ({CARDIAC})."
    if boxes[0].label == CARDIAC and (ratio := cardiothoracic_ratio(boxes[0], lungs)):
        caveat = {"PA": "", "AP": " This AP film magnifies it."}.get(view, " An AP film would magnify it.")
        return f"The heart ({boxes[0].label}) spans about {ratio:.2f} of the chest.{caveat}"
    sides = {named_side(box.label) for box in boxes}
    if len(boxes) > 1:
        where = "on both sides" if {"left", "right"} <= sides else f"in {len(boxes)} places"
        each = [
            f"{extent(box, lungs) or 'part'} of the {named_side(box.label) or 'whole'} lung ({box.label})"
            for box in boxes
        ]
        return f"It lies {where}, over {in_series(each)}."
    (box,), (side,) = boxes, sides
    size = f", over {words} of that lung" if (words := extent(box, lungs)) else ""
    return f"It lies {f'on the {side}' if side else 'across the midline'}{size} ({box.label})."


def nearest(box: Box) -> str:
    """Return the sentence that points to an absent finding's likeliest place."""
    return f"{NEAREST} ({box.label})."


def without_placing(checkpoint: Checkpoint) -> Checkpoint:
    """Return the checkpoint without the sentences in which a rule said where its boxes lie.

    A model does not write such sentences, and they go out of date when a reader draws a box.
    """
    think = checkpoint.think
    for sentence in checkpoint.authors.by_rule if checkpoint.authors else ():
        if any(f"({box.label})" in sentence for box in checkpoint.boxes):
            think = think.replace(f" {sentence}", "")
    return replace(checkpoint, think=think)
