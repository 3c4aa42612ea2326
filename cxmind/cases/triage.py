"""Cases that readers flag as urgent."""

from cxmind.accounts.access import may_know_others, require_case, require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.records import Flag
from cxmind.cases.store.flags import insert_flag, mark_flag_closed, unclosed_flags
from cxmind.errors import InvalidInput
from cxmind.reasoning.context import MAX_NOTE
from cxmind.workspace.workspace import Workspace


def flag_case(workspace: Workspace, user: User, case_id: int, note: str) -> None:
    with workspace.writing():
        require_case(workspace, user, case_id)
        record_flag(workspace, user, case_id, note)


def record_flag(workspace: Workspace, user: User, case_id: int, note: str) -> None:
    """Flag a case as urgent without checking access, which the caller has already done."""
    if not 0 < len(note.strip()) <= MAX_NOTE:
        raise InvalidInput(f"Say what is urgent, in at most {MAX_NOTE} characters.")
    with workspace.writing():
        insert_flag(workspace, user, case_id, note.strip())


def open_flags(workspace: Workspace, user: User) -> list[Flag]:
    require_coordinator(user, "see urgent cases")
    return [flag for flag in unclosed_flags(workspace) if may_know_others(workspace, user, flag.case_id)]


def close_flag(workspace: Workspace, user: User, flag_id: int) -> None:
    require_coordinator(user, "close a flag")
    with workspace.writing():
        mark_flag_closed(workspace, user, flag_id)
