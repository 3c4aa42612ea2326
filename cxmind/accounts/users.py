"""Who is acting, and what they may see."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.errors import Forbidden, NotFound
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace

LOCAL_NAME = "Local reader"


class Role(StrEnum):
    """Each may do all that those below it may, except rate in a study: that is for readers alone."""

    ADMINISTRATOR = "administrator"
    COORDINATOR = "coordinator"
    READER = "reader"

    def covers(self, other: "Role") -> bool:
        return list(Role).index(self) <= list(Role).index(other)


@dataclass(frozen=True)
class User:
    id: int
    name: str
    role: Role


@dataclass(frozen=True)
class Preferences:
    pause_at_each: bool = False
    read_first: bool = False
    uncertain_first: bool = False

    @property
    def orders_by_model(self) -> bool:
        """The model's uncertainty is part of its output, so it never orders a read-first worklist."""
        return self.uncertain_first and not self.read_first


def ensure_user(workspace: Workspace, name: str, role: Role) -> User:
    with workspace.writing():
        user_id = workspace.value("SELECT id FROM users WHERE name = ?", name)
        return get_user(workspace, user_id or workspace.insert("users", name=name, role=role))


def local_user(workspace: Workspace) -> User:
    """Whoever has the workspace's folder: the user of the command, and of an app that runs without accounts."""
    with workspace.writing():
        if not workspace.setting("local_user"):
            workspace.store_setting("local_user", ensure_user(workspace, LOCAL_NAME, Role.ADMINISTRATOR).id)
        user = get_user(workspace, workspace.setting("local_user"))
    return User(user.id, user.name, Role.ADMINISTRATOR)


def get_user(workspace: Workspace, user_id: int) -> User:
    row = workspace.row("SELECT name, role FROM users WHERE id = ?", user_id)
    if row is None:
        raise NotFound(f"There is no user {user_id}.")
    return User(user_id, row["name"], Role(row["role"]))


def get_preferences(workspace: Workspace, user: User) -> Preferences:
    return from_json(Preferences, workspace.value("SELECT preferences FROM users WHERE id = ?", user.id))


def set_preferences(workspace: Workspace, user: User, preferences: Preferences) -> None:
    with workspace.writing():
        workspace.execute("UPDATE users SET preferences = ? WHERE id = ?", to_json(preferences), user.id)


def require_administrator(user: User, deed: str) -> None:
    if user.role is not Role.ADMINISTRATOR:
        raise Forbidden(f"Only an administrator may {deed}.")


def require_coordinator(user: User, deed: str) -> None:
    if not user.role.covers(Role.COORDINATOR):
        raise Forbidden(f"Only a coordinator or an administrator may {deed}.")


def require_case(workspace: Workspace, user: User, case_id: int) -> None:
    """A reader sees the cases on their worklist, except those of a study that they rate. The others see every case."""
    if not workspace.value("SELECT 1 FROM cases WHERE id = ?", case_id):
        raise NotFound(f"There is no case {case_id}. It may have been erased.")
    if user.role is not Role.READER:
        return
    if not workspace.value("SELECT 1 FROM worklist WHERE user_id = ? AND case_id = ?", user.id, case_id):
        raise Forbidden(f"Case {case_id} is not on your worklist.")
    if workspace.value("SELECT 1 FROM masked_cases WHERE user_id = ? AND case_id = ?", user.id, case_id):
        raise Forbidden(f"Case {case_id} is part of a blinded study. It opens again when that study is unblinded.")


def is_blinded(workspace: Workspace, user: User) -> bool:
    """Whether the user rates in a study that is not yet unblinded, and so may be told no model's name."""
    return bool(workspace.value("SELECT 1 FROM blinded_readers WHERE user_id = ?", user.id))
