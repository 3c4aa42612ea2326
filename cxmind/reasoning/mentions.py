"""Rule-based extraction of the findings that a text affirms or denies, and of how sure it sounds.

The scope of a cue, such as “no”, is its clause. CheXbert and RadGraph do this better, but their weights need
credentials.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from cxmind.reasoning import cues
from cxmind.reasoning.hedges import certainty, find_hedges
from cxmind.reasoning.sections import observations
from cxmind.reasoning.vocabulary import Vocabulary

_NEW_TOPIC = re.compile(r",(?!.*\bn?or\b)|\bwith\b|\b(?:after|following|since)\b")
_LONGEST_SENTENCE = 600  # characters; it keeps the work on a text without full stops linear


@dataclass(frozen=True)
class Mention:
    is_present: bool
    hedge: str = ""

    @property
    def certainty(self) -> float:
        return certainty(self.hedge)

    @property
    def status(self) -> Literal["present", "absent", "uncertain"]:
        """The mention as present, absent or uncertain.

        “Consistent with” counts as present, since that is how radiologists affirm.
        """
        return "absent" if not self.is_present else "present" if self.certainty >= 0.9 else "uncertain"


def find_mentions(text: str, vocabulary: Vocabulary) -> dict[str, Mention]:
    """Each listed finding that the text mentions. Affirming one anywhere outweighs denying it elsewhere.

    >>> from cxmind.reasoning.vocabulary import load_vocabulary
    >>> found = find_mentions("No pneumothorax or effusions, but possible mild oedema.", load_vocabulary())
    >>> [(name, mention.is_present, mention.hedge) for name, mention in found.items()]
    [('Pneumothorax', False, ''), ('Effusion', False, ''), ('Edema', True, 'possible')]
    """
    names, pattern = _pattern(vocabulary)
    mentions: dict[str, Mention] = {}
    for clause in _clauses(text):
        plain = _blanked(cues.FALSE_DENIAL, clause)
        for match in pattern.finditer(clause):
            name, before, after = names[int(match.lastindex or 0) - 1], plain[: match.end()], plain[match.end() :]
            # A denial that comes after a finding is about it only if nothing else has begun in between.
            is_denied = cues.DENIES_NEXT.search(before) or cues.DENIES_LAST.search(_NEW_TOPIC.split(after)[0])
            if cues.RAISES_NEXT.search(before) or (after.startswith("?") and not is_denied):
                continue
            hedges = find_hedges(clause[: match.end()])[-1:] or find_hedges(
                _own_predicate(clause[match.end() :], pattern)
            )
            mention = Mention(not (is_denied or re.search(r"^normal|normal$", match[0])), hedges[0] if hedges else "")
            if name not in mentions or (mention.is_present and not mentions[name].is_present):
                mentions[name] = mention
    return mentions


def stated(text: str, vocabulary: Vocabulary) -> dict[str, Mention]:
    """Return the findings that a model's reasoning affirms or denies on this film.

    Unlike `find_mentions`, it skips sentences that plan the search or say what findings look like.
    """
    return find_mentions(". ".join(observing(cues.SENTENCE_END.split(text))), vocabulary)


def observing(passage: Sequence[str]) -> list[str]:
    """Return the sentences that describe this film, without those that plan the search or speak in general.

    >>> observing(["Look for a mass.", "A mass is round.", "There is no mass."])
    ['There is no mass.']
    """
    own = [one for one in passage if not cues.IN_GENERAL.search(one.lower())]
    return own if len(own) == len(passage) else [one for one in own if cues.ON_THIS_FILM.search(one.lower())]


def affirmed(text: str, vocabulary: Vocabulary) -> frozenset[str]:
    return frozenset(name for name, mention in find_mentions(text, vocabulary).items() if mention.is_present)


def _clauses(text: str) -> Iterator[str]:
    for sentence in cues.SENTENCE_END.split(observations(text).lower()):
        for part in textwrap.wrap(" ".join(sentence.split()), _LONGEST_SENTENCE):
            yield from cues.CLAUSE_END.split(_blanked(cues.OTHER_MEANINGS, part))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: "_" * len(match[0]), text)


def _own_predicate(after: str, pattern: re.Pattern[str]) -> str:
    """Return the words after a finding, or nothing if they name another finding.

    In “the opacity may be pneumonia” the hedge belongs to the second finding.
    """
    return "" if pattern.search(after) else after


@lru_cache(8)
def _pattern(vocabulary: Vocabulary) -> tuple[list[str], re.Pattern[str]]:
    """Return the finding that each regex group stands for, and a regex with one group per wording.

    The longest wording comes first, so that “lung mass” is not read as “mass” alone.
    """
    terms = vocabulary.findings.items()
    wordings = [(name, f"{re.escape(word.lower())}(?:e?s)?") for name, term in terms for word in (name, *term.synonyms)]
    wordings += [(name, regex) for name, term in terms for regex in term.phrases]
    wordings.sort(key=lambda wording: -len(wording[1]))
    return [name for name, _ in wordings], re.compile("|".join(rf"\b({regex})\b" for _, regex in wordings))
