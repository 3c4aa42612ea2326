"""The search index: each case's words, and its filterable facts as single tokens.

One full-text index serves words and filters alike, so any mix of them stops after the first page of matches.
"""

import hashlib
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


def cases_matching(workspace: Workspace, user: User, query: str, after: int, most: int) -> list[int]:
    """`query` is in FTS5's syntax. Cases that a study masks from the user are left out."""
    sql = (
        "SELECT rowid FROM case_index WHERE case_index MATCH ? AND rowid > ? "
        "AND rowid NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?) ORDER BY rowid LIMIT ?"
    )
    return workspace.column(sql, query, after, user.id, most)


def signed_facts(workspace: Workspace, user: User, case_id: int, kind: str) -> tuple[str, ...]:
    sql = "SELECT value FROM signed_facts WHERE case_id = ? AND user_id = ? AND kind = ?"
    return tuple(workspace.column(sql, case_id, user.id, kind))


def set_signed_facts(workspace: Workspace, case_id: int, signers: set[int], facts: set[tuple[str, str]]) -> None:
    workspace.execute("DELETE FROM signed_facts WHERE case_id = ?", case_id)
    for signer, (kind, value) in product(signers, facts):
        workspace.insert("signed_facts", case_id=case_id, user_id=signer, kind=kind, value=value)
