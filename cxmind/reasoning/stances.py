"""How a step opens when its verdict follows an operating point: a hedge in step with the finding's probability."""

from collections.abc import Mapping
from enum import StrEnum

from cxmind.reasoning.checkpoints import Verdict


class Stance(StrEnum):
    CERTAIN = "Present."
    PROBABLE = "Probably present."
    POSSIBLE = "Possibly present."
    NOT_EXCLUDED = "Cannot be excluded."
    PROBABLY_ABSENT = "Probably absent."
    NOT_DEFINITE = "No definite sign."
    NOT_SEEN = "Not seen."

    @property
    def verdict(self) -> Verdict:
        return Verdict.PRESENT if self in ADJECTIVES else Verdict.ABSENT


ADJECTIVES = {
    Stance.CERTAIN: "",
    Stance.PROBABLE: "probable ",
    Stance.POSSIBLE: "possible ",
    Stance.NOT_EXCLUDED: "questionable ",
}

# The least probability for each. They lie between the certainties that hedges.py gives the words.
_PRESENT = {Stance.CERTAIN: 0.9, Stance.PROBABLE: 0.65, Stance.POSSIBLE: 0.4, Stance.NOT_EXCLUDED: 0}
_ABSENT = {Stance.PROBABLY_ABSENT: 0.15, Stance.NOT_DEFINITE: 0.07, Stance.NOT_SEEN: 0}


def stance_for(probability: float, *, is_present: bool) -> Stance:
    """
    >>> stance_for(0.3, is_present=True).value, stance_for(0.3, is_present=False).value
    ('Cannot be excluded.', 'Probably absent.')
    """
    return next(stance for stance, least in (_PRESENT if is_present else _ABSENT).items() if probability >= least)


def write_flagged(stances: Mapping[str, Stance]) -> str:
    """What a report's survey opens with.

    >>> write_flagged({"Effusion": Stance.PROBABLE, "Mass": Stance.NOT_SEEN})
    'Flagged: probable effusion.'
    """
    flagged = [f"{ADJECTIVES[stance]}{name.lower()}" for name, stance in stances.items() if stance in ADJECTIVES]
    return f"Flagged: {', '.join(flagged) or 'nothing'}."
