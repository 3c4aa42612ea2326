"""Who may see and do what."""

from cxmind.accounts import store
from cxmind.accounts.users import Role, User
from cxmind.errors import Forbidden, NotFound
from cxmind.workspace.workspace import Workspace


def require_administrator(user: User, action: str) -> None:
    if user.role is not Role.ADMINISTRATOR:
        raise Forbidden(f"Only an administrator may {action}.")


def require_coordinator(user: User, action: str) -> None:
    if not user.role.covers(Role.COORDINATOR):
        raise Forbidden(f"Only a coordinator or an administrator may {action}.")


def require_case(workspace: Workspace, user: User, case_id: int) -> None:
    """A reader sees the cases on their worklist, except those of a study that they rate. The others see every case."""
    if not store.case_exists(workspace, case_id):
        raise NotFound(f"There is no case {case_id}. It may have been erased.")
    if user.role is not Role.READER:
        return
    if not store.is_listed(workspace, user, case_id):
        raise Forbidden(f"Case {case_id} is not on your worklist.")
    if store.is_masked(workspace, user, case_id):
        raise Forbidden(f"Case {case_id} is part of a blinded study. It opens again when that study is unblinded.")
