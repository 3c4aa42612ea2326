"""People's tags on cases."""

from cxmind.accounts.users import User
from cxmind.workspace.workspace import Workspace


def tags_of(workspace: Workspace, case_id: int, only_by: User | None) -> tuple[str, ...]:
    sql = "SELECT DISTINCT tag FROM tags WHERE case_id = ? AND user_id = coalesce(?, user_id) ORDER BY 1"
    return tuple(workspace.column(sql, case_id, only_by and only_by.id))


def insert_tag(workspace: Workspace, user: User, case_id: int, tag: str) -> None:
    workspace.execute("INSERT OR IGNORE INTO tags VALUES (?, ?, ?)", case_id, user.id, tag)


def delete_tag(workspace: Workspace, case_id: int, tag: str, only_by: User | None) -> None:
    sql = "DELETE FROM tags WHERE case_id = ? AND tag = ? AND user_id = coalesce(?, user_id)"
    workspace.execute(sql, case_id, tag, only_by and only_by.id)
