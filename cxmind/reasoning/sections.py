"""Splitting a radiology report into sections by its headings, whether in capitals or not."""

import re
from collections.abc import Iterator
from enum import Enum


class Section(Enum):
    """A kind of report section, whose value is the regex of its headings.

    A heading that is not listed, such as an organ's, stays in the section that it is in.
    """

    BOTH = r"findings? ?(?:and|&|/) ?(?:impressions?|conclusions?)"
    FINDINGS = r"findings?|observations?|description"
    IMPRESSION = r"impressions?|conclusions?|opinion|summary"
    ASIDE = (
        r"(?:clinical |patient |relevant |past medical )?(?:indications?|history|hx|information|details|question|data)"
        r"|reason for (?:\w+ )?(?:exam\w*|study|request|referral)|comparisons?|technique|exam(?:ination)?|procedure"
        r"|recommendations?(?:\(s\))?|notification"
    )


_NAMED = "|".join(f"(?P<{section.name}>{section.value})" for section in Section)
# A heading opens a line or a sentence, unless it is in capitals. Alone on its line it needs no colon.
_HEADING = re.compile(
    rf"(?:^[ \t#*]*|(?<=[.!?])\s*|(?-i:\b(?=[A-Z]{{6}})))(?:{_NAMED})[ \t*]*(?::\**|(?<![.,])$(?=\n))", re.I | re.M
)
_ORGAN = re.compile(r"^\W*(?:lungs?|pleura\w*|heart|mediastin\w+|bones?|chest|lines|tubes)[\w /,&]{0,30}:", re.I | re.M)
_ASIDE_END = re.compile(r"(?<=\w)[.?!](?=\s)|\n\s*\n|\n(?=[A-Z])")
_WRAP = re.compile(
    r"(?:(?<=,)|(?<=\b[oO][rRfF])|(?<=\b[nN][oO])|(?<=\b(?:and|AND))|(?<=[^\n]{49}\w))"
    r"[ \t]*\n[ \t]*(?=\w)(?![\w /]{1,30}:)"
    r"|(?<=\w)[ \t]*\n[ \t]*(?=[a-z])(?![\w /]{1,30}:|no\b)"
)


def report_sections(report: str) -> tuple[str, str]:
    """The findings and the impression; either is empty if the report has no such section.

    >>> report_sections("History: Cough.\\nFindings:\\nLUNGS: Clear.\\nConclusion: Normal.")
    ('LUNGS: Clear.', 'Normal.')
    """
    parts = list(_sections(report))
    findings, impression = (
        " ".join(word for section, text in parts if section in (wanted, Section.BOTH) for word in text.split())
        for wanted in (Section.FINDINGS, Section.IMPRESSION)
    )
    return findings, impression


def observations(report: str) -> str:
    """Return a report without asides such as its indication and history, with hard-wrapped lines joined.

    >>> observations("Indication: edema? No pleural\\neffusion.").strip()
    'No pleural effusion.'
    """
    return "\n".join(_WRAP.sub(" ", text) for section, text in _sections(report) if section is not Section.ASIDE)


def _sections(report: str) -> Iterator[tuple[Section | None, str]]:
    report = report.replace("\r\n", "\n")
    headings = list(_HEADING.finditer(report))
    kinds = [Section[heading.lastgroup or ""] for heading in headings]
    ends = [*(heading.start() for heading in headings), len(report)]
    yield None, report[: ends[0]]
    is_headed = Section.FINDINGS in kinds or Section.BOTH in kinds
    for heading, kind, end in zip(headings, kinds, ends[1:], strict=True):
        text = report[heading.end() : end].strip()
        if kind is Section.ASIDE and not is_headed:  # the findings may follow it without a heading of their own
            organ, stop = _ORGAN.search(text), _ASIDE_END.search(text)
            yield (
                Section.FINDINGS if organ else None,
                text[organ.start() if organ else stop.end() if stop else len(text) :],
            )
        else:
            yield kind, text
