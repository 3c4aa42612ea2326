"""The search index: each case's words, and its filterable facts as single tokens.

One full-text index serves words and filters alike, so any mix of them stops after the first page of matches.
"""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import astuple, dataclass
from itertools import product

from cxmind.accounts.users import User
from cxmind.cases.records import team_status
from cxmind.cases.store.cases import load_case
from cxmind.cases.store.worklist import holders_of
from cxmind.reasoning.findings import NO_FINDING
from cxmind.workspace.workspace import Workspace

TEAM = "team"  # in the place of a user's id
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]")  # Thai, Lao, kana and Han
_ORDERS = {
    "number": "found.rowid",
    "newest": "found.rowid DESC",
    "sex": "(SELECT sex FROM cases WHERE id = found.rowid) NULLS LAST, found.rowid",
    "highest": "{number} DESC NULLS LAST, found.rowid",
    "lowest": "{number} NULLS LAST, found.rowid",
    "patient": "(SELECT patient_id FROM cases WHERE id = found.rowid), found.rowid",
    "signed": "(SELECT max(signed_at) FROM signatures WHERE case_id = found.rowid AND is_diagnosis) DESC, found.rowid",
}
# Every case in these orders, from an index, so that a page of them costs no sort. A LIMIT keeps a subquery's order.
_ALL_CASES = {
    "patient": "SELECT id FROM cases ORDER BY patient_id, id",
    "signed": (
        "SELECT * FROM (SELECT case_id AS id FROM signatures own WHERE is_diagnosis = 1 AND NOT EXISTS (SELECT 1 "
        "FROM signatures INDEXED BY signatures_case WHERE case_id = own.case_id AND is_diagnosis "
        "AND (signed_at, review_id) > (own.signed_at, own.review_id)) ORDER BY signed_at DESC LIMIT -1) UNION ALL "
        "SELECT id FROM cases WHERE NOT EXISTS (SELECT 1 FROM signatures WHERE case_id = id AND is_diagnosis)"
    ),
}


# A number of a case, from the name ?8 and the model ?9. A column's cell counts if it is one, with a point or a comma.
_NUMBERS = {
    "age": "(SELECT age FROM cases WHERE id = found.rowid)",
    "column": (
        "(SELECT CAST(replace(value, ',', '.') AS REAL) FROM cases, json_each(extras) WHERE cases.id = found.rowid "
        "AND key = ?8 COLLATE NOCASE AND CAST(replace(value, ',', '.') AS NUMERIC) = replace(value, ',', '.'))"
    ),
    "score": (
        "(SELECT iif(?8 = '', calls ->> 'uncertainty', (SELECT value ->> 'probability' FROM json_each(calls, "
        "'$.findings') WHERE key = ?8)) FROM model_calls WHERE case_id = found.rowid AND model = ?9)"
    ),
}


@dataclass(frozen=True)
class Number:
    """The numeric field by which a search sorts and filters (age, a column or a score), with its allowed range."""

    kind: str = "age"
    name: str = ""
    model: str = ""
    least: float | None = None
    most: float | None = None


@dataclass(frozen=True)
class Query:
    """A query of the search index.

    `terms` is in FTS5's syntax, or empty. `is_telling` marks a query whose matches could reveal findings. Such a query
    never finds a case that the user is reading blind.
    """

    terms: str
    among: Collection[int] | None
    is_telling: bool
    after: int = 0
    order: str = "number"
    sex: str = ""
    number: Number = Number()


def facet(kind: str, *values: object) -> str:
    return hashlib.sha256(repr((kind, *(str(value).casefold() for value in values))).encode()).hexdigest()[:16]


def spaced(text: str) -> str:
    """Return the text with spaces around each character of the scripts that put none between words.

    >>> spaced("CT 胸腔积液").split()
    ['CT', '胸', '腔', '积', '液']
    """
    return _UNSPACED.sub(r" \g<0> ", text)


def reindex(workspace: Workspace, case_id: int) -> None:
    """Rebuild a case's entry in the search index.

    Facts from signed reviews are indexed under the team and under each reader who has signed, so that other readers'
    searches cannot find them.
    """
    case = load_case(workspace, case_id)
    reference = case.reference.findings
    words = (case.number, case.id, f"P{case.patient_id}", case.label, case.centre, case.split, case.views)
    facets = {facet("centre", case.centre), facet("status", TEAM, team_status(holders_of(workspace, case_id)))}
    facets |= {facet("reference", name) for name in ((NO_FINDING,) if reference == () else reference or ())}
    facets |= {facet("view", image.facts.view) for image in case.images}
    facets |= {facet("column", name, value) for name, value in case.extras.items()}
    for row in workspace.rows("SELECT user_id, status FROM worklist WHERE case_id = ?", case_id):
        facets |= {facet("listed", row["user_id"]), facet("status", row["user_id"], row["status"])}
    facets |= {
        facet("batch", one) for one in workspace.column("SELECT batch_id FROM batch_reads WHERE case_id = ?", case_id)
    }
    sql = (
        "SELECT user_id, kind, value FROM signed_facts WHERE case_id = ?1 UNION SELECT user_id, 'tag', tag "
        "FROM tags WHERE case_id = ?1"
    )
    facets |= {
        facet(row["kind"], who, row["value"]) for row in workspace.rows(sql, case_id) for who in (row["user_id"], TEAM)
    }
    signers = workspace.column("SELECT DISTINCT user_id FROM signed_facts WHERE case_id = ?", case_id)
    facets |= {facet("signed", who) for signer in signers for who in (signer, TEAM)}
    workspace.execute(
        "INSERT OR REPLACE INTO case_index (rowid, words, extras, reference, facets) VALUES (?, ?, ?, ?, ?)",
        case_id,
        spaced(" ".join(map(str, (*words, *(image.own_id for image in case.images), *vars(case.notes).values())))),
        spaced(" ".join(case.extras.values())),
        spaced(" ".join((*(reference or ()), case.reference.report))),
        " ".join(sorted(facets)),
    )


def cases_matching(workspace: Workspace, user: User, query: Query, most: int, skip: int = 0) -> list[int]:
    """Return the ids of the cases that fit the query, except those that the user rates in a blinded study."""
    source = "case_index found WHERE case_index MATCH ?1" if query.terms else "cases found WHERE ?1 = ''"
    number = _NUMBERS[query.number.kind]
    order = f"ORDER BY {_ORDERS[query.order].format(number=number)}"
    if not query.terms and query.order in _ALL_CASES:
        source, order = f"(SELECT id AS rowid FROM ({_ALL_CASES[query.order]} LIMIT -1)) found WHERE ?1 = ''", ""
    # With the +, the index is asked once, and not once for each of `among`.
    sql = (
        f"SELECT found.rowid FROM {source} AND (?2 ISNULL OR +found.rowid IN (SELECT value FROM json_each(?2))) "
        "AND found.rowid > ?3 AND found.rowid NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?4) "
        "AND NOT (?5 AND EXISTS (SELECT 1 FROM blind_cases WHERE user_id = ?4 AND case_id = found.rowid)) "
        f"AND (?10 ISNULL OR {number} >= ?10) AND (?11 ISNULL OR {number} <= ?11) "
        "AND (?12 = '' OR (SELECT sex FROM cases WHERE id = found.rowid) = ?12) "
        f"{order} LIMIT ?6 OFFSET ?7"
    )
    among = None if query.among is None else json.dumps([*query.among])
    return workspace.column(
        sql,
        query.terms,
        among,
        query.after,
        user.id,
        query.is_telling,
        most,
        skip,
        *astuple(query.number)[1:],
        query.sex,
    )


def numbers_of(workspace: Workspace, number: Number, case_ids: Collection[int]) -> dict[int, float]:
    """Return each case's age, column value or score by case id, leaving out cases that have none."""
    cases = "(SELECT value AS rowid FROM json_each(?1)) found"
    sql = f"SELECT found.rowid, {_NUMBERS[number.kind]} FROM {cases} WHERE ?9 NOTNULL"
    rows = workspace.db.execute(sql, (json.dumps([*case_ids]), *[None] * 6, number.name, number.model))
    return {case_id: value for case_id, value in rows if value is not None}


def signed_facts(workspace: Workspace, case_id: int, kind: str) -> tuple[str, ...]:
    return tuple(
        workspace.column("SELECT DISTINCT value FROM signed_facts WHERE case_id = ? AND kind = ?", case_id, kind)
    )


def set_signed_facts(workspace: Workspace, case_id: int, signers: set[int], facts: set[tuple[str, str]]) -> None:
    workspace.execute("DELETE FROM signed_facts WHERE case_id = ?", case_id)
    for signer, (kind, value) in product(signers, facts):
        workspace.insert("signed_facts", case_id=case_id, user_id=signer, kind=kind, value=value)
