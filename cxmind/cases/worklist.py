"""Each reader's cases in order. Every query walks an index from one place, so none slows as the list grows."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.accounts.users import User, get_preferences
from cxmind.cases.records import load_case
from cxmind.workspace.workspace import Workspace

UNKNOWN_CERTAINTY = 2
_BEFORE, _AFTER = 40, 120


class CaseStatus(StrEnum):
    UNREAD = "unread"
    IN_PROGRESS = "in progress"
    SIGNED = "signed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Item:
    case_id: int
    number: str
    views: str
    label: str
    status: CaseStatus


@dataclass(frozen=True)
class Worklist:
    """The part of the list around one case. `upcoming` are the unfinished cases that come after it."""

    total: int
    finished: int
    items: tuple[Item, ...]
    upcoming: tuple[int, ...]


def assign(workspace: Workspace, user: User, case_id: int) -> None:
    workspace.execute("INSERT OR IGNORE INTO worklist (user_id, case_id) VALUES (?, ?)", user.id, case_id)


def current_case(workspace: Workspace, user: User) -> int | None:
    case_id: int | None = workspace.value(
        "SELECT case_id FROM reviews JOIN users ON current_review = reviews.id WHERE users.id = ?1 "
        "AND case_id NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?1)",
        user.id,
    )
    return case_id


def resume_case(workspace: Workspace, user: User) -> int | None:
    """Where the reader left off: the case last opened unless it is finished and another is not."""
    last = current_case(workspace, user)
    if last and not workspace.value("SELECT finished FROM worklist WHERE user_id = ? AND case_id = ?", user.id, last):
        return last
    return next(iter(upcoming(workspace, user, last, 1)), last)


def upcoming(workspace: Workspace, user: User, after: int | None, count: int) -> list[int]:
    """The next unfinished cases: the model's least certain first, or else in order of import, going round."""
    unfinished = (
        "SELECT case_id FROM worklist INDEXED BY {} WHERE user_id = ?1 AND finished = 0 AND case_id {} ?2 "
        "AND case_id NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?1) {} LIMIT ?3"
    )
    if get_preferences(workspace, user).orders_by_model:
        sql = unfinished.format("worklist_certainty", "!=", "ORDER BY certainty, case_id")
        return workspace.column(sql, user.id, after or 0, count)
    found: list[int] = []
    for side in "><":
        sql = unfinished.format("worklist_finished", side, "ORDER BY case_id")
        found += workspace.column(sql, user.id, after or 0, count - len(found))
    return found


def get_worklist(workspace: Workspace, user: User, around: int | None) -> Worklist:
    with workspace.snapshot():
        (counts,) = workspace.rows("SELECT cases_listed, cases_finished FROM users WHERE id = ?", user.id)
        near = "SELECT case_id FROM worklist WHERE user_id = ? AND {} LIMIT ?"
        if get_preferences(workspace, user).orders_by_model:
            before = workspace.column(
                near.format("finished = 1 AND case_id != ? ORDER BY case_id DESC"), user.id, around or 0, _BEFORE
            )
            after = workspace.column(near.format("case_id = ?"), user.id, around, 1) + upcoming(
                workspace, user, around, _AFTER
            )
        else:
            before = workspace.column(near.format("case_id < ? ORDER BY case_id DESC"), user.id, around or 0, _BEFORE)
            after = workspace.column(near.format("case_id >= ? ORDER BY case_id"), user.id, around or 0, _AFTER)
        sql = "SELECT case_id, finished FROM masked_cases JOIN worklist USING (user_id, case_id) WHERE user_id = ?"
        masked = {row["case_id"]: row["finished"] for row in workspace.rows(sql, user.id)}
        items = tuple(_item(workspace, user, one) for one in (*reversed(before), *after) if one not in masked)
        total, finished = counts["cases_listed"] - len(masked), counts["cases_finished"] - sum(masked.values())
        return Worklist(total, finished, items, tuple(upcoming(workspace, user, around, 2)))


def case_status(workspace: Workspace, user: User, case_id: int) -> CaseStatus:
    status = workspace.value("SELECT status FROM worklist WHERE user_id = ? AND case_id = ?", user.id, case_id)
    return CaseStatus(status or CaseStatus.UNREAD)


def _item(workspace: Workspace, user: User, case_id: int) -> Item:
    case = load_case(workspace, case_id)
    return Item(case_id, case.number, case.views, case.label, case_status(workspace, user, case_id))
