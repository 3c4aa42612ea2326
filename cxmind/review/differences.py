"""Where readers' diagnoses of one case differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations

from cxmind.reasoning.checkpoints import Verdict
from cxmind.review.signatures import Opinion, Signature, Vote


class Kind(StrEnum):
    VERDICT = "opposite verdicts"
    UNNAMED = "not named by all"
    SIDE = "different sides"
    PLACE = "boxes that do not overlap"


@dataclass(frozen=True)
class Difference:
    finding: str
    kind: Kind


def differences(signatures: Sequence[Signature]) -> list[Difference]:
    """Between the first signatures, and between the latest: an amendment neither hides one nor adds one unseen."""
    firsts, latest = [one.first for one in signatures], [one.latest for one in signatures]
    return list(dict.fromkeys((*_between(firsts), *_between(latest))))


def _between(opinions: Sequence[Opinion]) -> Iterator[Difference]:
    for name in dict.fromkeys(name for opinion in opinions for name in opinion.present):
        verdicts = {opinion.verdict(name) for opinion in opinions}
        pairs = list(combinations((opinion.votes[name] for opinion in opinions if name in opinion.present), 2))
        if Verdict.ABSENT in verdicts:
            yield Difference(name, Kind.VERDICT)
        elif verdicts != {Verdict.PRESENT}:
            yield Difference(name, Kind.UNNAMED)
        if any(one.side and other.side and one.side != other.side for one, other in pairs):
            yield Difference(name, Kind.SIDE)
        elif any(lie_apart(*pair) for pair in pairs):
            yield Difference(name, Kind.PLACE)


def lie_apart(one: Vote, other: Vote) -> bool:
    """Whether both have boxes, and one of them has a box that touches none of the other's."""
    orders = ((one.boxes, other.boxes), (other.boxes, one.boxes))
    return any(those and not any(map(box.shared_area, those)) for these, those in orders for box in these)
