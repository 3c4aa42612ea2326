"""A reader's worklist: the order of their cases, and which one to open next."""

from dataclasses import dataclass

from cxmind.accounts.store import get_preferences
from cxmind.accounts.users import User
from cxmind.cases.records import CaseStatus
from cxmind.cases.store.cases import load_case
from cxmind.cases.store.worklist import (
    case_status,
    current_case,
    focus_of,
    last_finished,
    least_certain,
    listed_before,
    listed_from,
    progress_counts,
    unfinished_after,
)
from cxmind.workspace.workspace import Workspace

_BEFORE, _AFTER = 40, 120


@dataclass(frozen=True)
class Item:
    case_id: int
    number: str
    views: str
    label: str
    status: CaseStatus


@dataclass(frozen=True)
class Worklist:
    """The part of a reader's worklist around one case. `upcoming` are the next unfinished cases after that one.

    `focus` names the batch or the filter to which the reader has narrowed the worklist.
    """

    total: int
    finished: int
    items: tuple[Item, ...]
    upcoming: tuple[int, ...]
    focus: str


def resume_case(workspace: Workspace, user: User) -> int | None:
    """Return the id of the case at which the reader resumes, or None if there is none.

    This is the case last opened, unless that is finished and an unfinished case remains.
    """
    last = current_case(workspace, user)
    if last and case_status(workspace, user, last) not in (CaseStatus.SIGNED, CaseStatus.SKIPPED):
        return last
    return next(iter(upcoming(workspace, user, last, 1)), last)


def upcoming(workspace: Workspace, user: User, after: int | None, count: int) -> list[int]:
    """Return the ids of up to `count` unfinished cases for the user to read next.

    The model's least certain come first if the user prefers that. Otherwise they follow `after` in order of import,
    wrapping round.
    """
    find = least_certain if get_preferences(workspace, user).orders_by_model else unfinished_after
    return find(workspace, user, after or 0, count)


def get_worklist(workspace: Workspace, user: User, around: int | None) -> Worklist:
    here = around or 0
    with workspace.snapshot():
        if get_preferences(workspace, user).orders_by_model:
            before = last_finished(workspace, user, here, _BEFORE)
            after = [one for one in listed_from(workspace, user, here, 1) if one == here]
            after += upcoming(workspace, user, here, _AFTER)
        else:
            before, after = listed_before(workspace, user, here, _BEFORE), listed_from(workspace, user, here, _AFTER)
        items = tuple(_item(workspace, user, case_id) for case_id in (*reversed(before), *after))
        return Worklist(
            *progress_counts(workspace, user),
            items,
            tuple(upcoming(workspace, user, here, 2)),
            focus_of(workspace, user),
        )


def _item(workspace: Workspace, user: User, case_id: int) -> Item:
    case = load_case(workspace, case_id)
    return Item(case_id, case.number, case.views, case.label, case_status(workspace, user, case_id))
