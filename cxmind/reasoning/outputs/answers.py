"""The question that a recorded prompt asks, and the option that a reply chooses."""

import re

from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.outputs.cleaning import plain
from cxmind.reasoning.questions import MAX_TEXT, Question, QuestionKind, parse_question

_INSTRUCTION = re.compile(
    r"step[ -]by[ -]step|<think>|<answer>|\\boxed|\benclose\b|\balternate\b|answer (?:with|yes or no)"
    r"|option['’]s letter",
    re.IGNORECASE,
)
_DIAGNOSIS = re.compile(
    r"^(?:which|what|list|identify|find|describe|name)\b.{0,40}\b(?:findings?|abnormalit(?:y|ies)|diseases?|diagnos[ie]s)\b(?!.{0,20}\b(?:left|right|lobe)\b)"
    r"|^what does this .{0,20}show",
    re.IGNORECASE,
)
_REPORT = re.compile(r"^(?:write|generate|draft|provide)\b.{0,50}\b(?:report|findings|impression)\b", re.IGNORECASE)
_SAYS_ANSWER = re.compile(
    r"\b(?:(?:answer|option|choice|response|conclusion)(?: to [^.:\n]{0,120}?)?(?: (?:is|would be|appears to be"
    r"|seems to be|should be))(?: (?:most )?likely)?(?: option)?"
    r"|answer(?=:)|conclusion(?=:)|I (?:would )?(?:choose|select|say))[\s:,\"“]*",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    r"(?:therefore|thus|hence|so|in conclusion|in summary|overall|conclusion|summary|based on (?:these|the above"
    r"|this analysis))\b",
    re.IGNORECASE,
)
# A sentence that says what the answer would be, and not what it is.
_CONDITIONAL = re.compile(
    r"(?:^|(?<=[.!?:]\s))[^\w\n]*(?:if|otherwise|unless)\b[^\n]*?(?:[.!?](?=\s)|$)|^.*→.*$", re.I | re.M
)
YES_NO = {"yes": Verdict.PRESENT, "no": Verdict.ABSENT}


def question_in(prompt: str) -> Question:
    """Return the question that a prompt asks, without its instructions on how to answer.

    A choice between yes and no is a yes-or-no question.

    >>> question_in("Is there a mass? Options:\\nA) Yes\\nB) No\\nLet's think step by step.")
    Question(kind=<QuestionKind.YES_NO: 'yes_no'>, text='Is there a mass?', options=())
    """
    asked = _as_typed(prompt)
    if {option.casefold().strip(".") for option in asked.options} == YES_NO.keys():
        return Question(QuestionKind.YES_NO, asked.text)
    if asked.kind is QuestionKind.FREE and (_REPORT.match(asked.text) or _DIAGNOSIS.match(asked.text)):
        return Question(QuestionKind.REPORT if _REPORT.match(asked.text) else QuestionKind.DIAGNOSIS)
    return asked


def options_in(prompt: str, question: Question) -> dict[str, str]:
    """The options as the model was shown them, by their letters."""
    return _as_typed(prompt).lettered or question.lettered


def chosen(answer: str, reply: str, options: dict[str, str]) -> list[str]:
    """Return the options, or the "yes" or "no", that a reply gives as its answer; empty if that is unclear.

    `answer` is the part that the reply's layout sets apart, if any, and is tried first.
    """
    text = _CONDITIONAL.sub("", re.sub("✅\ufe0f? ?", "", plain(reply))).strip()
    lines = [line for line in text.splitlines() if line.strip()]
    said = [text[match.end() :] for match in _SAYS_ANSWER.finditer(text)]
    spelt = [word for letter, word in options.items() if f"{letter} {word}".casefold() in text.casefold()]
    is_listing = sum(bool(_named(line, options)) for line in lines[-len(options) :]) == len(options) > 1
    places = (plain(answer), *reversed(said), *(() if is_listing else (*lines[-1:], text)))
    return next(filter(None, (_named(one, options) for one in places)), spelt if len(spelt) == 1 else [])


def is_closing(sentence: str, options: dict[str, str]) -> bool:
    """Whether the sentence gives the answer, or draws the conclusion."""
    return bool(_CLOSING.match(sentence) or _SAYS_ANSWER.search(sentence) or is_only_answer(sentence, options))


def is_only_answer(text: str, options: dict[str, str]) -> bool:
    return bool(_named(text, options)) and len(text.split()) <= 1 + max(
        (len(one.split()) for one in options.values()), default=1
    )


def _named(text: str, options: dict[str, str]) -> list[str]:
    """Return the options, or the yes or no, that the text opens with, by letter or in words.

    The result is empty if the letter and the words name different options.
    """
    text, names = text.strip(), options.values() or YES_NO
    lettered = re.match(r"[(\[]?([A-H](?:(?:, ?| and )[A-H])*)(?:[).\]:]|$|(?=\s*[-–,\n]))[\s\-–]*", text)
    rest = text[lettered.end() :] if lettered else text
    end = "\\b" if lettered else r"\s*(?:$|[.,:;!\n\"”)(–-])"
    worded = [
        name for name in sorted(names, key=len, reverse=True) if re.match(re.escape(name) + end, rest, re.IGNORECASE)
    ][:1]
    if worded and re.match(r"\W* or ", rest[len(worded[0]) :]):
        return []
    by_letter = (
        [options[f"{letter})"] for letter in re.findall(r"\b[A-H]\b", lettered[1]) if f"{letter})" in options]
        if lettered
        else []
    )
    return [] if worded and by_letter and worded[0] not in by_letter else by_letter or worded


def _as_typed(prompt: str) -> Question:
    sentences = re.split(
        r"(?<=[.?!])\s+|\n", re.sub(r"<image>|<\|[\w/]+\|>", "", re.sub(r"(?m)^\(?([A-H])[.:] ", r"\1) ", prompt))
    )
    return parse_question(" ".join(one for one in sentences if not _INSTRUCTION.search(one))[:MAX_TEXT])
