"""The findings that a text mentions: which it affirms, which it denies, and how sure it is.

A cue reaches over its clause, as in NegEx. CheXbert and RadGraph do this better, but their weights need credentials.
"""

import re
from dataclasses import dataclass
from functools import cache

from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.hedges import certainty, find_hedges

_SENTENCE = re.compile(r"(?<!\d)\.|\.(?!\d)|[;!?\n]")
_TURN = re.compile(
    r"\b(?:but|however|although|though|whereas|while|except|apart from|other than|and there|which)\b|, (?=with|there)"
)
# These hold a negation's word, and yet say that the finding is or may be there.
_FALSE_NEGATION = re.compile(
    r"\bno (?:\w+ ){0,2}(?:change|increase|decrease|improvement|worsening)\b|\bnot (?:\w+ )?(?:changed|resolved)\b"
    r"|\b(?:cannot|can not|can't|not) (?:be )?(?:\w+ )?(?:excluded?|ruled? out)\b"
    r"|\b(?:partial|partially|nearly|almost|incomplete|incompletely) resol\w+"
)
_DENIES_NEXT = re.compile(
    r"\b(?:no|not|without|neither|nor|free of|clear of|negative for|absence of|resol\w+|removal of)\b"
)
_DENIES_LAST = re.compile(
    r"\b(?:absent|resolved|cleared|removed|ruled out|excluded|no longer"
    r"|not (?:\w+ )?(?:seen|present|identified|visible|evident|demonstrated))\b"
)
# What reports say in place of a name.
_PARAPHRASES = {
    "Cardiomegaly": r"(?:heart|cardiac (?:silhouette|shadow|size))(?: \w+){0,4} (?:enlarged|normal)"
    r"|(?:enlarge\w+|normal)(?: \w+){0,2} (?:heart|cardiac)",
    "Enlarged Cardiomediastinum": r"mediastin\w+(?: \w+){0,3} (?:widened|wide|normal)",
    "Lung Opacity": r"opacities|opacification",
    "Nodule": r"nodular opacit\w+",
    "Pneumothorax": r"pneumothoraces",
}


@dataclass(frozen=True)
class Mention:
    is_present: bool
    hedge: str = ""

    @property
    def certainty(self) -> float:
        return certainty(self.hedge)


def find_mentions(text: str, vocabulary: Vocabulary) -> dict[str, Mention]:
    """Each listed finding that the text mentions. Affirming one anywhere outweighs denying it elsewhere.

    >>> from cxmind.reasoning.findings import load_vocabulary
    >>> found = find_mentions("No pneumothorax or effusions, but possible mild oedema.", load_vocabulary())
    >>> [(name, mention.is_present, mention.hedge) for name, mention in found.items()]
    [('Pneumothorax', False, ''), ('Effusion', False, ''), ('Edema', True, 'possible')]
    """
    names, pattern = _pattern(tuple(vocabulary.findings.items()))
    mentions: dict[str, Mention] = {}
    for clause in (part for sentence in _SENTENCE.split(text.lower()) for part in _TURN.split(sentence)):
        cues = _FALSE_NEGATION.sub(lambda match: " " * len(match[0]), clause)
        for match in pattern.finditer(clause):
            name = names[int(match.lastindex or 0) - 1]
            before, after = cues[: match.end()], cues[match.end() :]
            # A denial that comes after a finding is about it only if nothing else has begun in between.
            is_denied = _DENIES_NEXT.search(before) or _DENIES_LAST.search(re.split(r",|\bwith\b", after)[0])
            hedges = find_hedges(clause[: match.end()])[-1:] or find_hedges(
                _own_predicate(clause[match.end() :], pattern)
            )
            mention = Mention(not (is_denied or "normal" in match[0].split()), hedges[0] if hedges else "")
            if name not in mentions or (mention.is_present and not mentions[name].is_present):
                mentions[name] = mention
    return mentions


def affirmed(text: str, vocabulary: Vocabulary) -> frozenset[str]:
    return frozenset(name for name, mention in find_mentions(text, vocabulary).items() if mention.is_present)


def _own_predicate(after: str, pattern: re.Pattern[str]) -> str:
    """In "the opacity may be pneumonia" the hedge belongs to the second finding."""
    return "" if pattern.search(after) else after


@cache
def _pattern(findings: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[list[str], re.Pattern[str]]:
    """One group per wording, the longest first, so that "lung mass" is not read as "mass" alone."""
    wordings = [(name, f"{re.escape(word.lower())}(?:e?s)?") for name, words in findings for word in (name, *words)]
    wordings += [(name, _PARAPHRASES[name]) for name, _ in findings if name in _PARAPHRASES]
    wordings.sort(key=lambda wording: -len(wording[1]))
    return [name for name, _ in wordings], re.compile("|".join(rf"\b({regex})\b" for _, regex in wordings))
