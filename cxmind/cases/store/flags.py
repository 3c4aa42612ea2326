"""The SQL of flags, with which readers mark cases as urgent."""

from cxmind.accounts.users import User
from cxmind.cases.records import Flag
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace, now


def insert_flag(workspace: Workspace, user: User, case_id: int, note: str) -> None:
    workspace.insert("flags", case_id=case_id, user_id=user.id, note=note, created_at=now())


def unclosed_flags(workspace: Workspace) -> list[Flag]:
    rows = workspace.rows(
        "SELECT flags.id, case_id, name AS reader, note, created_at FROM flags JOIN users ON users.id = user_id "
        "WHERE closed_by ISNULL ORDER BY flags.id"
    )
    return [Flag(**row, number=case_number(row["case_id"])) for row in rows]


def mark_flag_closed(workspace: Workspace, user: User, flag_id: int) -> None:
    sql = "UPDATE flags SET closed_by = ?, closed_at = ? WHERE id = ? AND closed_by ISNULL"
    workspace.execute(sql, user.id, now(), flag_id)
