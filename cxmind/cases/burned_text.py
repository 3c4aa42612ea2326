"""Whether imports look for text in the pixels, and deciding on what they have found."""

from collections.abc import Collection

from cxmind.accounts.access import require_administrator, require_case, require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.editing import black_out
from cxmind.cases.records import FoundText
from cxmind.cases.store import holds
from cxmind.errors import Conflict
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace


def finds_text(workspace: Workspace) -> bool:
    return bool(workspace.setting("finds_text"))


def set_finding_text(workspace: Workspace, user: User, *, is_on: bool) -> None:
    require_administrator(user, "turn the search for burned-in text on or off")
    with workspace.writing():
        workspace.store_setting("finds_text", is_on)


def undecided_text(workspace: Workspace, user: User, case_id: int) -> list[FoundText]:
    require_case(workspace, user, case_id)
    return holds.text_in(workspace, case_id)


def cases_to_decide(workspace: Workspace, user: User, most: int = -1) -> list[int]:
    require_coordinator(user, "list the cases that have burned-in text")
    return holds.cases_with_text(workspace, most)


def decide(workspace: Workspace, user: User, case_id: int, blacked: Collection[int], kept: Collection[int]) -> None:
    """Each region is named by its id. One that is in neither stays undecided."""
    found = undecided_text(workspace, user, case_id)
    if not {*blacked, *kept} <= {one.id for one in found}:
        raise Conflict(f"Somebody has already decided on that text in case {case_number(case_id)}. Look at it again.")
    for image_id in {one.image_id for one in found if one.id in blacked}:
        black_out(workspace, user, image_id, *(o.region for o in found if o.id in blacked and o.image_id == image_id))
    with workspace.writing():
        for text_id in kept:
            holds.delete_text(workspace, text_id)
