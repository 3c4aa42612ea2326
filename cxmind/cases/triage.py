"""What a coordinator does with ordinary cases: handing them to readers, and seeing those flagged as urgent."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxmind.accounts.users import User, get_user, require_case, require_coordinator
from cxmind.cases.index import reindex
from cxmind.cases.records import case_number
from cxmind.cases.worklist import assign
from cxmind.errors import InvalidInput
from cxmind.reasoning.context import MAX_NOTE
from cxmind.workspace.workspace import Workspace, now


@dataclass(frozen=True)
class Flag:
    id: int
    case_id: int
    number: str
    reader: str
    note: str
    created_at: str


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
        workspace.insert("flags", case_id=case_id, user_id=user.id, note=note.strip(), created_at=now())


def open_flags(workspace: Workspace, user: User) -> list[Flag]:
    require_coordinator(user, "see urgent cases")
    rows = workspace.rows(
        "SELECT flags.id, case_id, name AS reader, note, created_at FROM flags JOIN users ON users.id = user_id "
        "WHERE closed_by ISNULL ORDER BY flags.id"
    )
    return [Flag(**row, number=case_number(row["case_id"])) for row in rows]


def close_flag(workspace: Workspace, user: User, flag_id: int) -> None:
    require_coordinator(user, "close a flag")
    with workspace.writing():
        workspace.execute(
            "UPDATE flags SET closed_by = ?, closed_at = ? WHERE id = ? AND closed_by ISNULL", user.id, now(), flag_id
        )
