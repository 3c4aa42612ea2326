"""The kinds of question that a model can be asked about a case, and the parsing of typed questions."""

import re
import string
from dataclasses import dataclass
from enum import StrEnum

from cxmind.errors import InvalidInput
from cxmind.reasoning.findings import clean_name

MAX_TEXT = 1000
MAX_OPTIONS = 8


class QuestionKind(StrEnum):
    DIAGNOSIS = "diagnosis"
    YES_NO = "yes_no"
    SINGLE_CHOICE = "single_choice"
    MULTIPLE_CHOICE = "multiple_choice"
    FREE = "free"
    LOCATE = "locate"
    COMPARE = "compare"
    REPORT = "report"


_CHOICES = (QuestionKind.SINGLE_CHOICE, QuestionKind.MULTIPLE_CHOICE)
_FIXED_TITLES = {QuestionKind.DIAGNOSIS: "Diagnosis", QuestionKind.REPORT: "Report"}
_CHANGES = ("improved", "stable", "worsened")


@dataclass(frozen=True)
class Question:
    """A question about a case, with its kind and any options.

    `text` is the question itself. For the kinds LOCATE and COMPARE it is the finding's name, which is optional for
    COMPARE.
    """

    kind: QuestionKind = QuestionKind.DIAGNOSIS
    text: str = ""
    options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        text = "" if self.kind in _FIXED_TITLES else " ".join(self.text.split())
        options = tuple(" ".join(option.split()) for option in self.options if option.strip())
        if not text and self.kind not in (*_FIXED_TITLES, QuestionKind.COMPARE):
            what = "the finding to locate" if self.kind is QuestionKind.LOCATE else "the question"
            raise InvalidInput(f"Type {what} first.")
        if (length := len(text) + sum(map(len, options))) > MAX_TEXT:
            raise InvalidInput(f"A question may have {MAX_TEXT} characters, but this one has {length}. Shorten it.")
        if self.kind in _CHOICES and not 2 <= len(options) <= MAX_OPTIONS:
            raise InvalidInput(f"A choice question needs 2 to {MAX_OPTIONS} options, but got {len(options)}.")
        if self.kind not in _CHOICES:
            options = _CHANGES if self.kind is QuestionKind.COMPARE else ()
        object.__setattr__(self, "text", clean_name(text) if self.kind is QuestionKind.LOCATE else text)
        object.__setattr__(self, "options", options)

    @property
    def lettered(self) -> dict[str, str]:
        """The options under the names that a trace gives them: "A)", "B)" and so on."""
        return {f"{letter})": option for letter, option in zip(string.ascii_uppercase, self.options, strict=False)}

    @property
    def has_one_answer(self) -> bool:
        return self.kind in (QuestionKind.SINGLE_CHOICE, QuestionKind.COMPARE)

    @property
    def title(self) -> str:
        if self.kind is QuestionKind.LOCATE:
            return f"Locate {self.text}"
        if self.kind is QuestionKind.COMPARE:
            return f"Compare {self.text} with prior" if self.text else "Compare with prior"
        return _FIXED_TITLES.get(self.kind, self.text)


_OPTION = re.compile(r"(?:^|(?<=[\s:?]))\(?([A-Ha-h])\)\s*")
_SELECT_ALL = re.compile(r"\b(?:select|choose|tick) all\b|\ball that apply\b", re.IGNORECASE)
_LOCATE = re.compile(
    r"(?:locate|locali[sz]e|where(?: is| are|'s)|show me|point to|find|outline)\s+"
    r"(?:(?:the|an?|any)\s+)?(.{1,80}?)[?.]?",
    re.IGNORECASE,
)
_COMPARE = re.compile(r"compare\s+(?:(.{1,80}?)\s+)?(?:with|to)\s+(?:the\s+)?prior\.?", re.IGNORECASE)
_REPORT = re.compile(r"(?:(?:write|draft|generate)\s+(?:a|the)\s+)?(?:radiology\s+)?report\.?", re.IGNORECASE)
_YES_NO = re.compile(r"(?:is|are|was|were|do|does|did|has|have|can|could|should|any)\b(?!.*\bor\b)", re.IGNORECASE)


def parse_question(text: str, kind: QuestionKind | None = None) -> Question:
    """The question that typed text asks. Without `kind`, the wording decides it.

    >>> parse_question("Is there an effusion?").kind.value
    'yes_no'
    >>> parse_question("Which view is this? A) PA B) AP").options
    ('PA', 'AP')
    >>> parse_question("Where is the nodule?").title
    'Locate nodule'
    """
    text = " ".join(text.split())
    if len(text) > MAX_TEXT:
        return Question(QuestionKind.FREE, text)  # refused there, before any pattern runs on it
    stem, options = _split_options(text)
    located, compared = _LOCATE.fullmatch(text), _COMPARE.fullmatch(text)
    if kind is None:
        if not text or text.lower() == "diagnosis":
            kind = QuestionKind.DIAGNOSIS
        elif options:
            kind = QuestionKind.MULTIPLE_CHOICE if _SELECT_ALL.search(text) else QuestionKind.SINGLE_CHOICE
        elif located or compared:
            kind = QuestionKind.LOCATE if located else QuestionKind.COMPARE
        elif _REPORT.fullmatch(text):
            kind = QuestionKind.REPORT
        else:
            kind = QuestionKind.YES_NO if _YES_NO.match(text) else QuestionKind.FREE
    if kind in _CHOICES:
        if not options:
            raise InvalidInput("A choice question lists its options, as in “Which view is this? A) PA B) AP”.")
        return Question(kind, stem or "Which of these applies?", options)
    phrase = {QuestionKind.LOCATE: located, QuestionKind.COMPARE: compared}.get(kind)
    return Question(kind, (phrase[1] or "") if phrase else text)


def _split_options(text: str) -> tuple[str, tuple[str, ...]]:
    stem, *rest = _OPTION.split(text)
    letters, options = "".join(rest[0::2]).upper(), rest[1::2]
    if len(options) < 2 or not string.ascii_uppercase.startswith(letters):
        return text, ()
    return stem.strip().removesuffix("Options:").strip(), tuple(option.strip(" ,;") for option in options)
