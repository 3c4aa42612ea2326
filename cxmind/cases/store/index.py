"""The search index: each case's words, and its filterable facts as single tokens.

One full-text index serves words and filters alike, so any mix of them stops after the first page of matches.
"""

import hashlib
import json
from collections.abc import Collection
from itertools import product

from cxmind.accounts.users import User
from cxmind.cases.store.cases import load_case
from cxmind.workspace.workspace import Workspace


def facet(kind: str, *values: object) -> str:
    return hashlib.sha256(repr((kind, *(str(value).casefold() for value in values))).encode()).hexdigest()[:16]


def reindex(workspace: Workspace, case_id: int) -> None:
    """What signed reviews say is indexed once for each reader who has signed, and so is hidden from the others."""
    case = load_case(workspace, case_id)
    reference = case.reference.findings or ()
    words = [case.number, case.id, f"P{case.patient_id}", case.label, case.centre, case.split, case.views, *reference]
    facets = [facet("centre", case.centre), *(facet("finding", name) for name in reference)]
    for row in workspace.rows("SELECT user_id, status FROM worklist WHERE case_id = ?", case_id):
        facets += [facet("listed", row["user_id"]), facet("status", row["user_id"], row["status"])]
    facets += [
        facet(row["kind"], row["user_id"], row["value"])
        for row in workspace.rows("SELECT * FROM signed_facts WHERE case_id = ?", case_id)
    ]
    workspace.execute(
        "INSERT OR REPLACE INTO case_index (rowid, words, facets) VALUES (?, ?, ?)",
        case_id,
        " ".join(map(str, (*words, *vars(case.notes).values(), case.reference.report))),
        " ".join(facets),
    )


def cases_matching(
    workspace: Workspace, user: User, query: str, among: Collection[int] | None, after: int, most: int
) -> list[int]:
    """`query` is in FTS5's syntax, or empty. Cases that a study masks from the user are left out."""
    source = "case_index WHERE case_index MATCH ?1" if query else "cases WHERE ?1 = ''"
    # With the +, the index is asked once, and not once for each of `among`.
    sql = (
        f"SELECT rowid FROM {source} AND (?2 ISNULL OR +rowid IN (SELECT value FROM json_each(?2))) AND rowid > ?3 "
        "AND rowid NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?4) ORDER BY rowid LIMIT ?5"
    )
    return workspace.column(sql, query, None if among is None else json.dumps([*among]), after, user.id, most)


def normal_cases(workspace: Workspace, user: User) -> list[int]:
    """Those with no finding in their reference, or in the signed reviews that the user may know."""
    return workspace.column(
        "SELECT id FROM cases WHERE reference -> 'findings' = '[]' UNION "
        "SELECT case_id FROM signed_facts WHERE user_id = ? GROUP BY case_id HAVING NOT sum(kind = 'finding')",
        user.id,
    )


def known_signers(workspace: Workspace, user: User) -> list[str]:
    sql = (
        "SELECT DISTINCT value FROM worklist JOIN signed_facts USING (case_id, user_id) "
        "WHERE user_id = ? AND kind = 'reader' ORDER BY 1"
    )
    return workspace.column(sql, user.id)


def signed_facts(workspace: Workspace, user: User, case_id: int, kind: str) -> tuple[str, ...]:
    sql = "SELECT value FROM signed_facts WHERE case_id = ? AND user_id = ? AND kind = ?"
    return tuple(workspace.column(sql, case_id, user.id, kind))


def set_signed_facts(workspace: Workspace, case_id: int, signers: set[int], facts: set[tuple[str, str]]) -> None:
    workspace.execute("DELETE FROM signed_facts WHERE case_id = ?", case_id)
    for signer, (kind, value) in product(signers, facts):
        workspace.insert("signed_facts", case_id=case_id, user_id=signer, kind=kind, value=value)
