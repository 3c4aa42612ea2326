"""Finding cases by words and filters, a page at a time."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from cxmind.accounts.store import all_users
from cxmind.accounts.users import Role, User
from cxmind.cases.records import Case, CaseStatus
from cxmind.cases.store.cases import cases_labelled, centres, centres_listed, load_case
from cxmind.cases.store.index import cases_matching, facet, known_signers, normal_cases, signed_facts
from cxmind.cases.store.patients import cases_of_patient
from cxmind.cases.store.worklist import case_status
from cxmind.reasoning.findings import load_vocabulary, means_normal
from cxmind.workspace.workspace import Workspace

PAGE = 50
_MAX_WORDS = 12
_NUMBERS = re.compile(r"\s*\d{1,9}(?:[\s,;]+\d{1,9})+[\s,;]*", re.ASCII)


class Disagreement(StrEnum):
    MODEL = "with the model"
    READERS = "between readers"
    REFERENCE = "with the reference"


@dataclass(frozen=True)
class Filters:
    """`after` is the last case of the page before."""

    text: str = ""
    status: CaseStatus | None = None
    finding: str = ""
    centre: str = ""
    reader: str = ""
    disagreement: Disagreement | None = None
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0


@dataclass(frozen=True)
class Match:
    """The last three fields come from signed reviews, and are empty until the user has signed the case."""

    case: Case
    status: CaseStatus
    findings: tuple[str, ...]
    readers: tuple[str, ...]
    disagreements: tuple[str, ...]


@dataclass(frozen=True)
class Page:
    matches: tuple[Match, ...]
    has_more: bool


def search(workspace: Workspace, user: User, filters: Filters) -> Page:
    with workspace.snapshot():
        ids = matching(workspace, user, filters, PAGE + 1)
        return Page(tuple(_match(workspace, user, case_id) for case_id in ids[:PAGE]), len(ids) > PAGE)


def matching(workspace: Workspace, user: User, filters: Filters, most: int = -1) -> list[int]:
    among = _named_cases(workspace, filters.text.strip())
    words = re.findall(r"[^\W_]+", filters.text)[:_MAX_WORDS] if among is None else []
    groups = [[facet("listed", user.id)]] if user.role is Role.READER else []
    if filters.status:
        groups.append([facet("status", user.id, filters.status)])
    if means_normal(filters.finding):
        normal = set(normal_cases(workspace, user))
        among = normal if among is None else among & normal
    elif filters.finding.strip():
        name = load_vocabulary(workspace.folder).canonical(filters.finding)
        groups.append([facet("finding", name), facet("finding", user.id, name)])
    if filters.centre:
        groups.append([facet("centre", filters.centre)])
    if filters.reader:
        groups.append([facet("reader", user.id, filters.reader)])
    if filters.disagreement:
        groups.append([facet("disagreement", user.id, filters.disagreement)])
    terms = [*(f'words: "{word}"*' for word in words), *(f"facets: ({' OR '.join(group)})" for group in groups)]
    return cases_matching(workspace, user, " AND ".join(terms), among, filters.after, most)


def centres_to_offer(workspace: Workspace, user: User) -> list[str]:
    """Those of the cases that the user may see, each in one spelling."""
    names = centres_listed(workspace, user) if user.role is Role.READER else centres(workspace)
    return sorted({name.casefold(): name for name in reversed(names)}.values(), key=str.casefold)


def readers_to_offer(workspace: Workspace, user: User) -> list[str]:
    """A reader knows only who else has signed the cases that they have signed."""
    return known_signers(workspace, user) if user.role is Role.READER else [one.name for one in all_users(workspace)]


def _named_cases(workspace: Workspace, text: str) -> set[int] | None:
    """Those that the text names outright: as a list of numbers, as a patient, or by their whole label."""
    labelled = set(cases_labelled(workspace, text)) if text else set()
    if _NUMBERS.fullmatch(text):
        return labelled | set(map(int, re.findall(r"\d+", text)))
    if patient := re.fullmatch(r"[Pp](\d{1,9})", text, re.ASCII):
        return labelled | set(cases_of_patient(workspace, int(patient[1])))
    if labelled and re.fullmatch(r"\d{1,9}", text, re.ASCII):
        return labelled | {int(text)}
    return labelled or None


def _match(workspace: Workspace, user: User, case_id: int) -> Match:
    findings, readers, disagreements = (
        signed_facts(workspace, user, case_id, kind) for kind in ("finding", "reader", "disagreement")
    )
    return Match(load_case(workspace, case_id), case_status(workspace, user, case_id), findings, readers, disagreements)
