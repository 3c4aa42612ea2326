"""Accounts: inviting people, changing them and deactivating them."""

import unicodedata
from dataclasses import dataclass

from cxmind.accounts.logins import new_link
from cxmind.accounts.users import LOCAL_NAME, Role, User, get_user, is_blinded, require_coordinator
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.serial import from_plain
from cxmind.workspace.workspace import Workspace

MAX_NAME = 80
MAX_YEARS = 70


@dataclass(frozen=True)
class Details:
    """`name` is also what the person signs in with. `experience` is in years."""

    name: str
    role: Role = Role.READER
    centre: str = ""
    experience: int | None = None

    def __post_init__(self) -> None:
        for part in ("name", "centre"):
            object.__setattr__(self, part, text := tidy(getattr(self, part)))
            if len(text) > MAX_NAME or not text.isprintable():
                raise InvalidInput(f"The {part} may have {MAX_NAME} printable characters. Shorten or retype it.")
        if not self.name:
            raise InvalidInput("Give the person a name.")
        if self.experience is not None and not 0 <= self.experience <= MAX_YEARS:
            raise InvalidInput(f"Experience is 0 to {MAX_YEARS} years, but got {self.experience}.")


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    role: Role
    centre: str
    experience: int | None
    is_active: bool
    has_joined: bool
    cases_listed: int
    cases_finished: int


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def people(workspace: Workspace, user: User) -> list[Person]:
    require_coordinator(user, "see the people")
    rows = workspace.rows(
        "SELECT id, name, role, centre, experience, is_active, coalesce(password, hub_id) NOTNULL AS has_joined, "
        "cases_listed, cases_finished FROM users ORDER BY is_active DESC, centre, name"
    )
    return from_plain(list[Person], rows)


def named(workspace: Workspace, name: str) -> User:
    user_id = workspace.value("SELECT id FROM users WHERE name = ?", tidy(name))
    if user_id is None:
        raise NotFound(f"Nobody is called “{name}”. `cxmind user list` has the names.")
    return get_user(workspace, user_id)


def invite(workspace: Workspace, user: User, details: Details) -> str:
    """The token of a link with which the person chooses a password."""
    _require_over(user, details.role)
    with workspace.writing():
        _check_free(workspace, details.name, None)
        return new_link(workspace, workspace.insert("users", **_spelt_alike(workspace, details)))


def reset(workspace: Workspace, user: User, person_id: int) -> str:
    """The token of a link for a new password. The old password works until the link is used."""
    with workspace.writing():
        _require_over(user, get_user(workspace, person_id).role)
        if not workspace.value("SELECT is_active FROM users WHERE id = ?", person_id):
            raise Conflict("This account is deactivated. Activate it first.")
        return new_link(workspace, person_id)


def change(workspace: Workspace, user: User, person_id: int, details: Details) -> None:
    with workspace.writing():
        person = get_user(workspace, person_id)
        _require_over(user, person.role)
        _require_over(user, details.role)
        _check_free(workspace, details.name, person_id)
        if details.role is not person.role:
            _keep_an_administrator(workspace, person)
            if is_blinded(workspace, person):
                raise Conflict(f"{person.name} rates in a blinded study, and stays a reader until it is unblinded.")
        sql = "UPDATE users SET name = ?, role = ?, centre = ?, experience = ? WHERE id = ?"
        workspace.execute(sql, *_spelt_alike(workspace, details).values(), person_id)


def set_active(workspace: Workspace, user: User, person_id: int, *, is_active: bool) -> None:
    """Deactivating ends the person's logins and links at once. Their reviews and ratings stay."""
    with workspace.writing():
        person = get_user(workspace, person_id)
        _require_over(user, person.role)
        if not is_active:
            _keep_an_administrator(workspace, person)
            for table in ("logins", "links"):
                workspace.execute(f"DELETE FROM {table} WHERE user_id = ?", person_id)
            workspace.execute("UPDATE users SET current_review = NULL WHERE id = ?", person_id)
        workspace.execute("UPDATE users SET is_active = ? WHERE id = ?", is_active, person_id)


def _require_over(user: User, role: Role) -> None:
    require_coordinator(user, "manage accounts")
    if user.role is Role.COORDINATOR and role is not Role.READER:
        raise Forbidden("A coordinator manages readers. Only an administrator may manage other accounts.")


def _check_free(workspace: Workspace, name: str, own_id: int | None) -> None:
    holder = workspace.value("SELECT id FROM users WHERE name = ?", name)
    if (holder and holder != own_id) or (not holder and name.casefold() == LOCAL_NAME.casefold()):
        raise Conflict(f"The name “{name}” is taken. Add an initial, or reset that person's password instead.")


def _spelt_alike(workspace: Workspace, details: Details) -> dict[str, object]:
    """A centre that differs from a known one only in its capitals is that one, or its results would be split."""
    known = {
        centre.casefold(): centre
        for centre in workspace.column("SELECT centre FROM users WHERE name != ?", details.name)
    }
    return vars(details) | {"centre": known.get(details.centre.casefold(), details.centre)}


def _keep_an_administrator(workspace: Workspace, person: User) -> None:
    sql = "SELECT 1 FROM users WHERE role = ? AND is_active AND coalesce(password, hub_id) NOTNULL AND id != ?"
    if person.role is Role.ADMINISTRATOR and not workspace.value(sql, Role.ADMINISTRATOR, person.id):
        raise Conflict(f"{person.name} is the only administrator. Make somebody else one first.")
