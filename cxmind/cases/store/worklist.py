"""The SQL of readers' worklists. Every query is an index range scan, so none slows as the list grows."""

import json
from collections.abc import Sequence

from cxmind.accounts.users import User
from cxmind.cases.records import CaseStatus, Holder
from cxmind.workspace.workspace import Workspace

_UNKNOWN_CERTAINTY = 2
_UNMASKED = "case_id NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?1)"


_IN_FOCUS = (
    "(SELECT focus ISNULL OR EXISTS (SELECT 1 FROM focused f WHERE f.user_id = ?1 AND f.case_id = worklist.case_id) "
    "OR EXISTS (SELECT 1 FROM batch_reads b WHERE batch_id = focus_batch AND b.user_id = ?1 "
    "AND b.case_id = worklist.case_id) "
    "FROM users WHERE id = ?1)"
)


def assign(workspace: Workspace, user: User, case_id: int) -> None:
    workspace.execute("INSERT OR IGNORE INTO worklist (user_id, case_id) VALUES (?, ?)", user.id, case_id)


def unassign(workspace: Workspace, user: User, case_id: int) -> None:
    workspace.execute("DELETE FROM worklist WHERE user_id = ? AND case_id = ?", user.id, case_id)
    workspace.execute(
        "UPDATE users SET current_review = NULL WHERE id = ? AND current_review IN (SELECT id FROM reviews "
        "WHERE case_id = ?)",
        *(user.id, case_id),
    )


def holders_of(workspace: Workspace, case_id: int) -> list[Holder]:
    """Return the people who are to read the case or have begun to, each with their status.

    A coordinator who has only imported the case, or looked at it, is not among them.
    """
    rows = workspace.rows(
        "SELECT user_id, name, status, (SELECT min(signed_at) FROM reviews JOIN signatures ON review_id = reviews.id "
        "WHERE reviews.case_id = ?1 AND reviews.user_id = worklist.user_id) AS signed_at "
        "FROM worklist JOIN users ON users.id = user_id WHERE case_id = ?1 AND (role = 'reader' OR status != 'unread' "
        "OR user_id IN (SELECT user_id FROM batch_reads WHERE case_id = ?1)) ORDER BY name",
        case_id,
    )
    return [Holder(row["user_id"], row["name"], CaseStatus(row["status"]), row["signed_at"]) for row in rows]


def is_returned(workspace: Workspace, user: User, case_id: int) -> bool:
    sql = "SELECT 1 FROM comments WHERE case_id = ? AND returned_to = ? AND resolved_by ISNULL"
    return workspace.exists(sql, case_id, user.id)


def answer_returns(workspace: Workspace, user: User, case_id: int) -> None:
    sql = "UPDATE comments SET resolved_by = ?2 WHERE case_id = ?1 AND returned_to = ?2 AND resolved_by ISNULL"
    workspace.execute(sql, case_id, user.id)


def focus_of(workspace: Workspace, user: User) -> str:
    return workspace.value("SELECT focus FROM users WHERE id = ?", user.id) or ""


def set_focus(workspace: Workspace, user: User, name: str | None, batch: int | None, cases: Sequence[int]) -> None:
    workspace.update("users", user.id, focus=name, focus_batch=batch)
    workspace.execute("DELETE FROM focused WHERE user_id = ?", user.id)
    workspace.execute("INSERT INTO focused SELECT ?, value FROM json_each(?)", user.id, json.dumps(cases))


def current_case(workspace: Workspace, user: User) -> int | None:
    case_id: int | None = workspace.value(
        f"SELECT case_id FROM reviews JOIN users ON current_review = reviews.id WHERE users.id = ?1 AND {_UNMASKED}",
        user.id,
    )
    return case_id


def case_status(workspace: Workspace, user: User, case_id: int) -> CaseStatus:
    status = workspace.value("SELECT status FROM worklist WHERE user_id = ? AND case_id = ?", user.id, case_id)
    return CaseStatus(status or CaseStatus.UNREAD)


def set_case_status(workspace: Workspace, user: User, case_id: int, status: CaseStatus) -> None:
    workspace.execute("UPDATE worklist SET status = ? WHERE user_id = ? AND case_id = ?", status, user.id, case_id)


def is_revealed(workspace: Workspace, user_id: int, case_id: int) -> bool:
    """Whether the model's output on the case may reach this reader."""
    return workspace.exists("SELECT 1 FROM worklist WHERE user_id = ? AND case_id = ? AND revealed", user_id, case_id)


def reveal(workspace: Workspace, user: User, case_id: int) -> None:
    workspace.execute("UPDATE worklist SET revealed = 1 WHERE user_id = ? AND case_id = ?", user.id, case_id)


def progress_counts(workspace: Workspace, user: User) -> tuple[int, int]:
    """Return how many cases are on the user's worklist, and how many of those are finished.

    Cases that the user rates in a blinded study are not counted. If the worklist is narrowed to a batch or a filter,
    only those cases are.
    """
    if focus_of(workspace, user):
        (row,) = workspace.rows(
            "SELECT count(*) AS listed, coalesce(sum(finished), 0) AS finished FROM worklist WHERE user_id = ?1 "
            f"AND {_UNMASKED} AND case_id IN (SELECT case_id FROM focused WHERE user_id = ?1 UNION SELECT case_id "
            "FROM batch_reads JOIN users ON users.id = user_id AND batch_id = focus_batch WHERE user_id = ?1)",
            user.id,
        )
        return row["listed"], row["finished"]
    (row,) = workspace.rows(
        "SELECT cases_listed - count(case_id) AS listed, cases_finished - coalesce(sum(finished), 0) AS finished "
        "FROM users LEFT JOIN (SELECT DISTINCT case_id, finished FROM masked_cases JOIN worklist "
        "USING (user_id, case_id) WHERE user_id = ?1) WHERE users.id = ?1",
        user.id,
    )
    return row["listed"], row["finished"]


def listed_before(workspace: Workspace, user: User, case_id: int, count: int) -> list[int]:
    """Return up to `count` cases that come before this one on the user's worklist, nearest first."""
    return _listed(workspace, user, "WHERE case_id < ?2", "case_id DESC", case_id, count)


def listed_from(workspace: Workspace, user: User, case_id: int, count: int) -> list[int]:
    return _listed(workspace, user, "WHERE case_id >= ?2", "case_id", case_id, count)


def last_finished(workspace: Workspace, user: User, other_than: int, count: int) -> list[int]:
    return _listed(workspace, user, "WHERE finished = 1 AND case_id != ?2", "case_id DESC", other_than, count)


def unfinished_after(workspace: Workspace, user: User, case_id: int, count: int) -> list[int]:
    """Return up to `count` of the user's unfinished cases after this one, in order of import, wrapping round."""
    found: list[int] = []
    for side in "><":
        where = f"INDEXED BY worklist_finished WHERE finished = 0 AND case_id {side} ?2"
        found += _listed(workspace, user, where, "case_id", case_id, count - len(found))
    return found


def least_certain(workspace: Workspace, user: User, other_than: int, count: int) -> list[int]:
    where = "INDEXED BY worklist_certainty WHERE finished = 0 AND case_id != ?2"
    return _listed(workspace, user, where, "certainty, case_id", other_than, count)


def unranked_case(workspace: Workspace, user: User) -> int | None:
    sql = "SELECT case_id FROM worklist WHERE user_id = ? AND finished = 0 AND certainty = ? LIMIT 1"
    case_id: int | None = workspace.value(sql, user.id, _UNKNOWN_CERTAINTY)
    return case_id


def set_certainty(workspace: Workspace, case_id: int, certainty: float) -> None:
    workspace.execute("UPDATE worklist SET certainty = ? WHERE case_id = ?", certainty, case_id)


def forget_certainties(workspace: Workspace) -> None:
    workspace.execute("UPDATE worklist SET certainty = ?1 WHERE certainty != ?1", _UNKNOWN_CERTAINTY)


def _listed(workspace: Workspace, user: User, where: str, order: str, case_id: int, count: int) -> list[int]:
    sql = (
        f"SELECT case_id FROM worklist {where} AND user_id = ?1 AND {_UNMASKED} AND {_IN_FOCUS} "
        f"ORDER BY {order} LIMIT ?3"
    )
    return workspace.column(sql, user.id, case_id, count)
