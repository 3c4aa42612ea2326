"""What a question is about: one listed finding, and perhaps a side and a zone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import Vocabulary

_ZONES = {
    "upper": "upper apex apical apices top",
    "mid": "mid middle midzone hilar perihilar hilum",
    "lower": "lower base bases basal basilar bibasilar bibasal bottom costophrenic",
}
_SIDES = {"left": "left", "right": "right", "bilateral": "bilateral bilaterally both bibasilar bibasal"}
# Rough extents on a frontal film, whose left shows the patient's right.
_ACROSS = {None: [(0.0, 1.0)], "right": [(0.0, 0.5)], "left": [(0.5, 1.0)], "bilateral": [(0.0, 0.5), (0.5, 1.0)]}
_DOWN = {None: (0.0, 1.0), "upper": (0.0, 0.4), "mid": (0.33, 0.6), "lower": (0.5, 1.0)}
# Words that ask whether or where a finding is, and say nothing more of it.
_NEUTRAL = frozenset(
    """a an the any some this that these it its s is are was be been being there do does can could would you we i please
    has have had having show shows shown showing see seen visible present evident identified noted demonstrated
    demonstrate suggest suggests reveal contain appear appears look looks find detect identify spot evidence sign signs
    finding findings suggestive indicate indicative presence of in on at within for from with to chest x ray xray cxr
    film image radiograph picture study patient here lung lungs lobe zone field hemithorax side sided region area angle
    which where what located location""".split()  # noqa: SIM905 (a hundred quoted words would be harder to read)
)
_DENIAL = re.compile(r"\b(?:no|not|absent|without|except|least|unlikely|excluded?|ruled? out)\b|n't", re.IGNORECASE)
_BIG_HEART = re.compile(r"\b(?:heart|cardiac silhouette)(?: size)?(?: is| appear| look)? enlarged\b")
_LONGEST_NAME = 5


@dataclass(frozen=True)
class Subject:
    finding: str
    side: str | None = None
    zone: str | None = None

    @property
    def is_placed(self) -> bool:
        return bool(self.side or self.zone)

    def is_shown_by(self, boxes: Sequence[Box]) -> bool:
        """Return whether the boxes mark the side and zone that are asked about.

        That place must have a third of a box in it, or be half covered by one.
        """
        top, bottom = _DOWN[self.zone]
        places = [Box(left, top, right, bottom) for left, right in _ACROSS[self.side]]
        return all(any(box.shared_area(one) >= min(box.area / 3, one.area / 2) for box in boxes) for one in places)


def subject_of(question: Question, step: Step, vocabulary: Vocabulary) -> Subject | None:
    """Return the listed finding that a step asks about, with any side and zone.

    It is None if the step asks about no listed finding, about several, or about more than whether and where one is.
    """
    if step.kind is StepKind.FINDING:
        return read_subject(step.subject, vocabulary)
    if step.kind is StepKind.OPTION:
        if question.kind is QuestionKind.COMPARE or _DENIAL.search(question.text):
            return None
        option = question.lettered[step.subject]
        whole = (
            read_subject(f"{question.text} {option}", vocabulary) if place_words(f"{question.text} {option}") else None
        )
        return whole or read_subject(option, vocabulary)
    return read_subject(question.text, vocabulary) if step.kind in (StepKind.YES_NO, StepKind.OBSERVATION) else None


def read_subject(text: str, vocabulary: Vocabulary) -> Subject | None:
    """Return the one listed finding that the text asks about, with any side and zone.

    The result is None if the text names no listed finding or several, or asks more than whether and where one is.

    >>> from cxmind.reasoning.vocabulary import load_vocabulary
    >>> read_subject("Any sign of pleural effusion at the left base?", load_vocabulary())
    Subject(finding='Effusion', side='left', zone='lower')
    >>> read_subject("Is the effusion large?", load_vocabulary())
    """
    if name := vocabulary.listed(text):
        return Subject(name)
    words = re.findall(r"[^\W_]+", _BIG_HEART.sub("cardiomegaly", text.casefold()))
    names, rest = set(), []
    while words:
        starts = ((size, vocabulary.listed(" ".join(words[:size]))) for size in range(_LONGEST_NAME, 0, -1))
        size, name = next(((size, name) for size, name in starts if name), (1, None))
        if name:
            names.add(name)
        elif words[0] not in _NEUTRAL:
            rest.append(words[0])
        del words[:size]
    sides, zones = ({name for name, own in table.items() if set(own.split()) & set(rest)} for table in (_SIDES, _ZONES))
    if len(names) != 1 or len(sides) > 1 or len(zones) > 1 or rest != place_words(" ".join(rest)):
        return None
    return Subject(names.pop(), min(sides, default=None), min(zones, default=None))


def place_words(text: str) -> list[str]:
    """Return the words in the text that name a side or a zone.

    >>> place_words("Left-sided fluid, and a right apical line.")
    ['left', 'right', 'apical']
    """
    known = " ".join((*_SIDES.values(), *_ZONES.values())).split()
    return [word for word in re.findall(r"[^\W_]+", text.casefold()) if word in known]
