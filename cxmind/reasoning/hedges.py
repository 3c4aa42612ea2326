"""The words with which radiologists express doubt, and how much each expresses."""

import re

# An exclusion that has not been made: it cannot be, or is still to be.
NOT_EXCLUDED = (
    r"(?:(?:cannot|can not|(?:ca|could|is|was|has|have)n['’]t|could not|not|(?:unable|difficult|hard|impossible"
    r"|not (?:able|possible)) to"
    r"|(?:should|must|(?:needs?|remains?|yet|is|are|has|have) to|to)(?= be ))"
    r" (?:(?:be|been|yet|or|and|\w+ly) ){0,5}(?:excluded?|ruled?[ -]out))"
)
# How sure the writer is of the statement. CURV's own table is not published, so these values are ours.
_HEDGES = {
    r"(?:very |highly )?unlikely|less likely|doubtful": 0.2,
    NOT_EXCLUDED: 0.3,
    r"possibl[ey]|perhaps|may(?:be)?|might|could|versus": 0.5,
    r"questionabl[ey]|equivocal|indeterminate|borderline|uncertain|unclear": 0.5,
    r"(?:suspicious|concerning|worrisome) for|suspected|suggest(?:s|ing|ive of)?": 0.7,
    r"appears?(?: to be)?|apparent(?:ly)?|seems?|favou?r(?:s|ed|ing)?": 0.7,
    r"(?:very |most |highly )?likely|probabl[ey]|presum(?:ed|ably)|no (?:definite|convincing|obvious)": 0.8,
    r"(?:consistent|compatible|in keeping) with": 0.9,
}
_HEDGE = re.compile(rf"\b(?:{'|'.join(_HEDGES)})\b", re.IGNORECASE)


def find_hedges(text: str) -> tuple[str, ...]:
    """The distinct hedges in `text`, in order and in lower case.

    >>> find_hedges("Likely atelectasis; pneumonia cannot be excluded, but is less likely.")
    ('likely', 'cannot be excluded', 'less likely')
    """
    return tuple(dict.fromkeys(hedge.lower() for hedge in _HEDGE.findall(text)))


def certainty(text: str) -> float:
    """Return how sure the text sounds, from 0 to 1: the value of its most doubtful hedge, or 1 without any.

    >>> certainty("Probably fluid, possibly a mass."), certainty("Fluid.")
    (0.5, 1.0)
    """
    hedges = find_hedges(text)
    return min((sure for words, sure in _HEDGES.items() for hedge in hedges if re.fullmatch(words, hedge)), default=1.0)
