"""Who may see and do what. Coordinators and administrators reach every case, so most of this is about readers.

A reader opens the cases on their worklist, except those of a study that they rate. They see those cases' films and
their priors. They change nothing that lies beyond the cases that they may open, nor a launched study's films.
"""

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
    if not store.case_exists(workspace, case_id):
        raise NotFound(f"There is no case {case_id}. It may have been erased.")
    if user.role is Role.READER and not store.is_listed(workspace, user, case_id):
        raise Forbidden(f"Case {case_id} is not on your worklist.")
    if store.is_masked(workspace, user, case_id):
        when = "that study is unblinded" if user.role is Role.READER else "you have finished rating"
        raise Forbidden(f"Case {case_id} is part of a blinded study. It opens again when {when}.")


def require_films(workspace: Workspace, user: User, case_id: int) -> None:
    """Refuse a case's films unless the user may open that case, or a later one that has it as a prior."""
    if user.role is Role.READER and not any(
        _may_open(workspace, user, one) for one in store.later_cases(workspace, case_id)
    ):
        require_case(workspace, user, case_id)


def require_pixels(workspace: Workspace, user: User, content: str) -> None:
    """Refuses a change to a film's pixels unless the user may open every case that shares those pixels."""
    if not all(_may_open(workspace, user, case_id) for case_id in store.cases_with_pixels(workspace, content)):
        raise Forbidden("This film belongs to a case that you cannot open. Ask a coordinator to black it out.")
    if store.studies_showing(workspace, content):
        require_coordinator(user, "change a film of a launched study")


def require_patient(workspace: Workspace, user: User, case_id: int) -> None:
    """Refuse a reader's import into the case unless they may open every case of its patient.

    The patient's other films may then hang with it.
    """
    others = store.cases_of_same_patient(workspace, case_id) if user.role is Role.READER else []
    if not all(_may_open(workspace, user, other) for other in others):
        raise Forbidden("This patient has a case that you cannot open. Ask a coordinator to import the film.")


def may_describe(workspace: Workspace, user: User, case_id: int) -> bool:
    """Whether the user's case table may change the case. A reader's may while the case is theirs alone."""
    return user.role is not Role.READER or store.holders(workspace, case_id) == [user.id]


def may_know_others(workspace: Workspace, user: User, case_id: int) -> bool:
    """Whether the user may know the case's reference, and what colleagues have made of it.

    Nobody may who is still to read it in a batch, or who reads it in a blind batch that is open.
    """
    if store.is_blind_to(workspace, user, case_id):
        return False
    return user.role is not Role.READER or store.has_signed(workspace, user, case_id)


def _may_open(workspace: Workspace, user: User, case_id: int) -> bool:
    if user.role is not Role.READER:
        return True
    return store.is_listed(workspace, user, case_id) and not store.is_masked(workspace, user, case_id)
