"""Access checks. Coordinators and administrators reach every case, so most of the checks are about readers.

A reader may open the cases on their worklist, except those of a blinded study that they rate. They see those cases'
films and priors. They may change nothing outside the cases that they may open, nor a launched study's films.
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
    """Refuse a change to a film's pixels unless the user may open every case that shares those pixels.

    `content` is the pixels' hash. If a launched study shows the film, the user must also be a coordinator.
    """
    if not all(_may_open(workspace, user, case_id) for case_id in store.cases_with_pixels(workspace, content)):
        raise Forbidden("This film belongs to a case that you cannot open. Ask a coordinator to black it out.")
    if store.studies_showing(workspace, content):
        require_coordinator(user, "change a film of a launched study")


def require_patient(workspace: Workspace, user: User, case_id: int) -> None:
    """Refuse a reader's import into the case unless they may open every case of the same patient.

    The import could otherwise show them the patient's other films, as the case's priors.
    """
    others = store.cases_of_same_patient(workspace, case_id) if user.role is Role.READER else []
    if not all(_may_open(workspace, user, other) for other in others):
        raise Forbidden("This patient has a case that you cannot open. Ask a coordinator to import the film.")


def may_describe(workspace: Workspace, user: User, case_id: int) -> bool:
    """Return whether a case table that the user imports may change the case's details.

    A reader's table may do so only while the case is on their worklist and on nobody else's.
    """
    return user.role is not Role.READER or store.holders(workspace, case_id) == [user.id]


def may_know_others(workspace: Workspace, user: User, case_id: int) -> bool:
    """Return whether the user may see the case's reference, and their colleagues' work on the case.

    Nobody may while they have yet to sign it in an open batch, or while they read it in an open blind batch. A reader
    must also have signed their own review of it.
    """
    if store.is_blind_to(workspace, user, case_id):
        return False
    return user.role is not Role.READER or store.has_signed(workspace, user, case_id)


def _may_open(workspace: Workspace, user: User, case_id: int) -> bool:
    if user.role is not Role.READER:
        return True
    return store.is_listed(workspace, user, case_id) and not store.is_masked(workspace, user, case_id)
