"""Finding cases by words and filters, a page at a time."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from cxmind.accounts.access import may_know_others, require_coordinator
from cxmind.accounts.store import all_users, get_user, id_named
from cxmind.accounts.users import Role, User
from cxmind.cases.naming import images_named
from cxmind.cases.records import Case, CaseStatus, Holder, team_status
from cxmind.cases.store.cases import cases_labelled, centres, images_with_id, load_case, load_image
from cxmind.cases.store.films import cases_with_covered_text
from cxmind.cases.store.index import TEAM, Number, Query, cases_matching, facet, numbers_of, signed_facts, spaced
from cxmind.cases.store.patients import cases_of_patient
from cxmind.cases.store.tags import tags_of
from cxmind.cases.store.worklist import case_status, holders_of
from cxmind.errors import InvalidInput
from cxmind.imaging.radiograph import View
from cxmind.reasoning.findings import NO_FINDING, means_normal
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.workspace.workspace import Workspace

PAGE = 50
MOST_COUNTED = 1000
_MAX_WORDS = 12
_NUMBERS = re.compile(r"\s*\d{1,9}(?:[\s,;]+\d{1,9})+[\s,;]*", re.ASCII)


class Disagreement(StrEnum):
    MODEL = "with the model"
    READERS = "between readers"
    REFERENCE = "with the reference"
    UNSETTLED = "not yet settled"


@dataclass(frozen=True)
class Filters:
    """The words, filters, order and page of a search for cases.

    `after` is the id of the previous page's last case, and `skip` the number of matches to pass over. `column` is
    "name=value".

    A case's reference is searched only where it is shown, which is once the case is signed. With `hidden_references`, a
    coordinator searches the other references too.

    `least`, `most` and the orders "highest" and "lowest" apply to the number that `by` chooses: the age, the kept table
    column called `name`, or the score that `model` gives the finding `name`. Without a name, the score is the model's
    uncertainty.
    """

    text: str = ""
    status: CaseStatus | None = None
    finding: str = ""
    centre: str = ""
    reader: str = ""
    disagreement: Disagreement | None = None
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0
    batch: Annotated[int, Field(ge=0, lt=2**63)] = 0
    corrected: str = ""
    tag: str = ""
    view: View | None = None
    column: str = ""
    order: Literal["number", "newest", "patient", "signed", "sex", "highest", "lowest"] = "number"
    skip: Annotated[int, Field(ge=0, lt=2**63)] = 0
    hidden_references: bool = False
    covered_text: bool = False
    sex: Literal["", "F", "M", "O"] = ""
    by: Literal["age", "column", "score"] = "age"
    name: str = ""
    model: str = ""
    least: Annotated[float, Field(allow_inf_nan=False)] | None = None
    most: Annotated[float, Field(allow_inf_nan=False)] | None = None


@dataclass(frozen=True)
class Match:
    """A case that a search found, with as much about it as the user may see.

    `status` is the team's for a coordinator, and their own for a reader. `is_open` is whether the user may see
    colleagues' work on the case. If not, their findings, tags and disagreements are left out.
    """

    case: Case
    status: CaseStatus
    is_open: bool
    holders: tuple[Holder, ...]
    tags: tuple[str, ...]
    findings: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()
    disagreements: tuple[str, ...] = ()
    value: float | None = None


@dataclass(frozen=True)
class Page:
    matches: tuple[Match, ...]
    has_more: bool
    total: int  # at most one more than MOST_COUNTED


def search(workspace: Workspace, user: User, filters: Filters) -> Page:
    with workspace.snapshot():
        ids, total = (
            matching(workspace, user, filters, PAGE + 1),
            matching(workspace, user, replace(filters, after=0, skip=0, order="number"), MOST_COUNTED + 1),
        )
        values = {} if filters.by == "age" else numbers_of(workspace, number_of(workspace, user, filters), ids)
        matches = (replace(_match(workspace, user, case_id), value=values.get(case_id)) for case_id in ids[:PAGE])
        return Page(tuple(matches), len(ids) > PAGE, len(total))


def matching(workspace: Workspace, user: User, filters: Filters, most: int = -1) -> list[int]:
    """Return the ids of the cases that fit the filters, among those that the user may see.

    A match reveals as much as a displayed row does, so filters that could reveal findings leave out the cases that the
    user is reading blind.
    """
    among, is_reader = _named_cases(workspace, user, filters.text.strip()), user.role is Role.READER
    words = re.findall(r"[^\W_]+", filters.text)[:_MAX_WORDS] if among is None else []
    vocabulary, whose = load_vocabulary(workspace.folder), user.id if is_reader else TEAM
    finding = (
        NO_FINDING
        if means_normal(filters.finding)
        else filters.finding.strip() and vocabulary.canonical(filters.finding)
    )
    plain = {
        ("listed",): is_reader and user.id,
        ("status", whose): filters.status,
        ("centre",): filters.centre,
        ("batch",): filters.batch,
        ("view",): filters.view,
        ("column", filters.column.partition("=")[0].strip()): filters.column.strip()
        and (filters.column.partition("=")[2].strip() or "="),
    }
    telling = {
        ("reader", whose): filters.reader and (id_named(workspace, filters.reader) or -1),
        ("disagreement", whose): filters.disagreement,
        ("corrected", whose): filters.corrected,
        ("tag", whose): filters.tag.strip(),
    }
    facets = [facet(*kind, value) for kind, value in (plain | telling).items() if value]
    terms = [f"facets: {one}" for one in facets]
    signed = f" AND facets: {facet('signed', whose)}"
    if_extras_show, if_reference_shows = signed * is_reader, signed * (is_reader or not filters.hidden_references)
    for word in (f'"{spaced(word)}"*' for word in words):
        terms.append(f"(words: {word} OR (extras: {word}{if_extras_show}) OR (reference: {word}{if_reference_shows}))")
    if finding:
        referenced = f"facets: {facet('reference', finding)}{if_reference_shows}"
        terms.append(f"(facets: {facet('finding', whose, finding)} OR ({referenced}))")
    if filters.column.strip() and is_reader:
        terms.append(f"facets: {facet('signed', whose)}")
    if filters.covered_text:
        covered = set(cases_with_covered_text(workspace))
        among = covered if among is None else among & covered
    query = Query(
        " AND ".join(terms),
        among,
        bool(words or finding or filters.column or any(telling.values()) or filters.by != "age"),
        filters.after,
        filters.order,
        filters.sex,
        number_of(workspace, user, filters),
    )
    return cases_matching(workspace, user, query, most, filters.skip)


def number_of(workspace: Workspace, user: User, filters: Filters) -> Number:
    """Return which number the search sorts and filters by (age, a column or a score), with its range.

    A model's scores and a table's columns could sway a reader, so only coordinators sort or filter by them.
    """
    name = filters.name.strip()
    if filters.by != "age":
        require_coordinator(user, f"sort or filter by a {filters.by}")
    if (filters.by == "column" and not name) or (filters.by == "score" and not filters.model):
        raise InvalidInput("Name the column." if filters.by == "column" else "Name the model whose scores are meant.")
    if filters.by == "score" and name:
        name = load_vocabulary(workspace.folder).required(name)
    return Number(filters.by, name, filters.model, filters.least, filters.most)


def centres_to_offer(workspace: Workspace, user: User) -> list[str]:
    """Return the centres of the cases that the user may see, each in one spelling."""
    names = centres(workspace)
    if user.role is Role.READER:
        names = [name for name in names if matching(workspace, user, Filters(centre=name), 1)]
    return sorted({name.casefold(): name for name in reversed(names)}.values(), key=str.casefold)


def readers_to_offer(workspace: Workspace, user: User) -> list[str]:
    """Return the names for the reader filter. A reader gets only their own, so as not to learn of others."""
    return [user.name] if user.role is Role.READER else [one.name for one in all_users(workspace)]


def _named_cases(workspace: Workspace, user: User, text: str) -> set[int] | None:
    """Return the ids of the cases that the search text identifies exactly, or None if it is only words.

    The text may be a list of case numbers, a patient's number, or a whole label or ID. For a coordinator, it may also
    be a source's file name or accession number.
    """
    labelled = set(cases_labelled(workspace, text)) if text else set()
    labelled |= {load_image(workspace, image).case_id for image in images_with_id(workspace, text)}
    if user.role is not Role.READER and re.search(r"[\d.]", text):  # a plain word is searched for as one
        labelled |= {load_image(workspace, image).case_id for image in images_named(workspace, text)}
    if _NUMBERS.fullmatch(text):
        return labelled | set(map(int, re.findall(r"\d+", text)))
    if patient := re.fullmatch(r"[Pp](\d{1,9})", text, re.ASCII):
        return labelled | set(cases_of_patient(workspace, int(patient[1])))
    if labelled and re.fullmatch(r"\d{1,9}", text, re.ASCII):
        return labelled | {int(text)}
    return labelled or None


def _match(workspace: Workspace, user: User, case_id: int) -> Match:
    case, is_open = load_case(workspace, case_id), may_know_others(workspace, user, case_id)
    holders = tuple(holders_of(workspace, case_id))
    status = case_status(workspace, user, case_id) if user.role is Role.READER else team_status(holders)
    shown = holders if is_open or user.role is not Role.READER else ()
    match = Match(case, status, is_open, shown, tags_of(workspace, case_id, None if is_open else user))
    if not is_open:
        return match
    findings, signers, disagreements = (
        signed_facts(workspace, case_id, kind) for kind in ("finding", "reader", "disagreement")
    )
    readers = tuple(sorted(get_user(workspace, int(one)).name for one in signers if one.isdecimal()))
    return replace(
        match,
        findings=tuple(name for name in findings if name != NO_FINDING),
        readers=readers,
        disagreements=disagreements,
    )
