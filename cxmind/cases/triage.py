"""What a coordinator does with ordinary cases: handing them to readers, and seeing those flagged as urgent."""

from collections.abc import Sequence

from cxmind.accounts.access import require_case, require_coordinator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.records import Flag
from cxmind.cases.store.flags import insert_flag, mark_flag_closed, unclosed_flags
from cxmind.cases.store.index import reindex
from cxmind.cases.store.worklist import assign
from cxmind.errors import InvalidInput
from cxmind.reasoning.context import MAX_NOTE
from cxmind.workspace.workspace import Workspace


def hand_out(
    workspace: Workspace, user: User, case_ids: Sequence[int], reader_ids: Sequence[int], *, share: bool = False
) -> None:
    """Every reader gets every case; with `share`, the cases are dealt out among them."""
    require_coordinator(user, "assign cases")
    if not (case_ids and reader_ids):
        raise InvalidInput("Choose at least one case and one reader.")
    with workspace.writing():
        readers = [get_user(workspace, reader_id) for reader_id in reader_ids]
        for index, case_id in enumerate(case_ids):
            require_case(workspace, user, case_id)
            for reader in [readers[index % len(readers)]] if share else readers:
                assign(workspace, reader, case_id)
            reindex(workspace, case_id)


def flag_case(workspace: Workspace, user: User, case_id: int, note: str) -> None:
    with workspace.writing():
        require_case(workspace, user, case_id)
        record_flag(workspace, user, case_id, note)


def record_flag(workspace: Workspace, user: User, case_id: int, note: str) -> None:
    """For callers that have already checked access."""
    if not 0 < len(note.strip()) <= MAX_NOTE:
        raise InvalidInput(f"Say what is urgent, in at most {MAX_NOTE} characters.")
    with workspace.writing():
        insert_flag(workspace, user, case_id, note.strip())


def open_flags(workspace: Workspace, user: User) -> list[Flag]:
    require_coordinator(user, "see urgent cases")
    return unclosed_flags(workspace)


def close_flag(workspace: Workspace, user: User, flag_id: int) -> None:
    require_coordinator(user, "close a flag")
    with workspace.writing():
        mark_flag_closed(workspace, user, flag_id)
