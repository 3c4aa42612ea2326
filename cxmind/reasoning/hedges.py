"""The words with which radiologists express doubt."""

import re

_HEDGES = (
    r"(?:very |most |less |highly )?(?:un)?likely",
    r"probabl[ey]",
    r"possibl[ey]",
    r"presum(?:ed|ably)",
    r"perhaps|may(?:be)?|might|could",
    r"(?:cannot|can not|can't) (?:be )?(?:entirely |completely )?(?:excluded?|ruled? out)",
    r"(?:difficult to|not) (?:be )?excluded?",
    r"(?:suspicious|concerning|worrisome) for",
    r"suspected",
    r"suggest(?:s|ing|ive of)?",
    r"(?:consistent|compatible|in keeping) with",
    r"appears?(?: to be)?|apparent(?:ly)?|seems?",
    r"favou?r(?:s|ed|ing)?",
    r"questionabl[ey]|equivocal|indeterminate|borderline|uncertain|unclear|doubtful",
    r"no (?:definite|convincing|obvious)",
    r"versus",
)
_HEDGE = re.compile(rf"\b(?:{'|'.join(_HEDGES)})\b", re.IGNORECASE)


def find_hedges(text: str) -> tuple[str, ...]:
    """The distinct hedges in `text`, in order and in lower case.

    >>> find_hedges("Likely atelectasis; pneumonia cannot be excluded, but is less likely.")
    ('likely', 'cannot be excluded', 'less likely')
    """
    return tuple(dict.fromkeys(hedge.lower() for hedge in _HEDGE.findall(text)))
