"""Where readers' diagnoses of one case differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import permutations

from cxmind.reasoning.checkpoints import Verdict
from cxmind.review.signatures import Signature
from cxmind.review.votes import Opinion, Vote, verdicts_on


class Kind(StrEnum):
    VERDICT = "opposite verdicts"
    UNNAMED = "not named by all"
    SIDE = "different sides"
    SEVERITY = "different severities"
    CHANGE = "different changes since the prior"
    PLACE = "boxes that do not overlap"
    WORDS = "different words"


@dataclass(frozen=True)
class Difference:
    finding: str
    kind: Kind


def differences(signatures: Sequence[Signature]) -> list[Difference]:
    """Return each finding on which the readers' signed diagnoses differ, with the kind of difference.

    The diagnoses are compared both as first signed and as last signed, so that an amendment can neither hide a
    difference nor add one unnoticed.
    """
    firsts, latest = [one.first for one in signatures], [one.latest for one in signatures]
    return list(dict.fromkeys((*_between(firsts), *_between(latest))))


def _between(opinions: Sequence[Opinion]) -> Iterator[Difference]:
    for name in dict.fromkeys(name for opinion in opinions for name in opinion.present):
        verdicts = set(verdicts_on(name, opinions))
        if Verdict.ABSENT in verdicts:
            yield Difference(name, Kind.VERDICT)
        elif verdicts != {Verdict.PRESENT}:
            yield Difference(name, Kind.UNNAMED)
        present = [opinion.votes[name] for opinion in opinions if name in opinion.present]
        yield from (Difference(name, kind) for kind in differing_details(present))


def differing_details(votes: Sequence[Vote]) -> list[Kind]:
    """Return the details (side, severity, change, place) on which readers who give the same verdict differ.

    Leaving a detail out does not dispute it.
    """
    pairs = list(permutations(votes, 2))
    is_sided = any(_contradicts_side(one, other) for one, other in pairs)
    found = {
        Kind.SIDE: is_sided,
        Kind.SEVERITY: len({vote.severity for vote in votes} - {None}) > 1,
        Kind.CHANGE: len({vote.change for vote in votes} - {None}) > 1,
        Kind.PLACE: not is_sided and any(_lies_apart(one, other) for one, other in pairs),
    }
    return [kind for kind, differs in found.items() if differs]


def _contradicts_side(one: Vote, other: Vote) -> bool:
    if one.side and other.side:
        return one.side != other.side
    return any(box.image == 0 and box.lies_opposite(one.side) for box in other.boxes)


def _lies_apart(one: Vote, other: Vote) -> bool:
    """Return whether `one` has a box that overlaps none of those that `other` has on the same image.

    If `other` has no box on that image, this holds only if its reader deleted the model's boxes and drew none.
    """
    rivals = ((box, [own for own in other.boxes if own.image == box.image]) for box in one.boxes)
    return any(other.drops_boxes or (near and not any(map(box.shared_area, near))) for box, near in rivals)
