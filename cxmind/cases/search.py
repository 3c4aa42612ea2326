"""Finding cases by words and filters, a page at a time."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from cxmind.accounts.users import Role, User
from cxmind.cases.index import facet
from cxmind.cases.records import Case, case_number, load_case
from cxmind.cases.worklist import CaseStatus, case_status
from cxmind.reasoning.findings import load_vocabulary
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
    terms = [f'words: "{word}"*' for word in re.findall(r"[^\W_]+", filters.text)[:_MAX_WORDS]]
    if _NUMBERS.fullmatch(filters.text):
        listed = (case_number(int(number)) for number in re.findall(r"\d+", filters.text))
        terms = [f"({' OR '.join(f'words: ^{number}' for number in listed)})"]  # a case's words begin with its number
    groups = [[facet("listed", user.id)]] if user.role is Role.READER else []
    if filters.status:
        groups.append([facet("status", user.id, filters.status)])
    if filters.finding.strip():
        name = load_vocabulary(workspace.folder).canonical(filters.finding)
        groups.append([facet("finding", name), facet("finding", user.id, name)])
    if filters.centre:
        groups.append([facet("centre", filters.centre)])
    if filters.reader:
        groups.append([facet("reader", user.id, filters.reader)])
    if filters.disagreement:
        groups.append([facet("disagreement", user.id, filters.disagreement)])
    terms += [f"facets: ({' OR '.join(group)})" for group in groups]

    if not terms:
        return workspace.column("SELECT id FROM cases WHERE id > ? ORDER BY id LIMIT ?", filters.after, most)
    sql = (
        "SELECT rowid FROM case_index WHERE case_index MATCH ? AND rowid > ? "
        "AND rowid NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?) ORDER BY rowid LIMIT ?"
    )
    return workspace.column(sql, " AND ".join(terms), filters.after, user.id, most)


def centres(workspace: Workspace) -> list[str]:
    """Steps through the index from one name to the next; DISTINCT would read an entry for every case."""
    names = [""]
    while name := workspace.value("SELECT min(centre) FROM cases WHERE centre > ?", names[-1]):
        names.append(name)
    return names[1:]


def readers(workspace: Workspace) -> list[str]:
    return workspace.column("SELECT name FROM users ORDER BY name")


def _match(workspace: Workspace, user: User, case_id: int) -> Match:
    facts = workspace.rows("SELECT kind, value FROM signed_facts WHERE case_id = ? AND user_id = ?", case_id, user.id)
    findings, readers, disagreements = (
        tuple(fact["value"] for fact in facts if fact["kind"] == kind) for kind in ("finding", "reader", "disagreement")
    )
    return Match(load_case(workspace, case_id), case_status(workspace, user, case_id), findings, readers, disagreements)
