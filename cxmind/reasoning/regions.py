"""Naming the anatomical region that a box lies in. The patient's right is on the image's left."""

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.vocabulary import load_vocabulary

LUNGS = ("right lung", "left lung")
OTHER_LUNG = dict(zip(LUNGS, LUNGS[::-1], strict=True))
CARDIAC = "cardiac silhouette"
HEART = next(name for name, term in load_vocabulary().findings.items() if term.region == CARDIAC)

_ZONES = ("upper", "mid", "lower")


def region_of(box: Box, lungs: dict[str, Box]) -> str:
    """Return the name of the region where a box lies, usually the lung zone that holds its centre.

    A large box is named for a whole lung or for both. A box whose label is a finding with a fixed region, such as the
    heart, gets that region.

    >>> region_of(Box(0.6, 0.6, 0.8, 0.8), {})
    'left lower lung zone'
    """
    x, y = (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2
    if region := load_vocabulary().term(box.label).region:
        return region
    right, left = (lungs.get(name) for name in LUNGS)
    midline = min(max((right.x2 + left.x1) / 2, 0.46), 0.54) if right and left else 0.5
    if box.x1 < midline - 0.15 and box.x2 > midline + 0.15:
        return "both lungs"
    side = "right" if x < midline else "left"
    lung = lungs.get(f"{side} lung", Box(0, 0.12, 1, 0.8))
    if box.y2 - box.y1 > 0.75 * (lung.y2 - lung.y1):
        return f"{side} lung"
    return f"{side} {_ZONES[min(max(int(3 * (y - lung.y1) / (lung.y2 - lung.y1)), 0), 2)]} lung zone"
