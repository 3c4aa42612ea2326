"""The SQL of accounts, links, logins and API tokens, and of access checks. Callers hold the transaction."""

import time
from typing import Literal

from cxmind.accounts.users import LOCAL_NAME, Details, Person, Preferences, Role, Token, TokenUse, User
from cxmind.errors import NotFound
from cxmind.serial import from_json, from_plain, to_json
from cxmind.workspace.workspace import Workspace, now

_HAS_JOINED = "coalesce(password, hub_id) NOTNULL"
_SAME_PATIENT = "cases this JOIN cases other USING (patient_id)"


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


def is_blinded(workspace: Workspace, user: User) -> bool:
    """Return whether the user rates in a study that is still blinded, and so may be told no model's name.

    For a coordinator or an administrator, this ends once they have finished rating.
    """
    return workspace.exists("SELECT 1 FROM blinded_readers WHERE user_id = ?", user.id)


def id_named(workspace: Workspace, name: str) -> int | None:
    """Return the id of the user with this name, ignoring case, which SQLite alone does only for ASCII."""
    user_id: int | None = workspace.value("SELECT id FROM users WHERE name = ?", name)
    return user_id or next((one.id for one in all_users(workspace) if one.name.casefold() == name.casefold()), None)


def id_on_hub(workspace: Workspace, hub_id: str) -> int | None:
    user_id: int | None = workspace.value("SELECT id FROM users WHERE hub_id = ?", hub_id)
    return user_id


def all_users(workspace: Workspace) -> list[User]:
    return from_plain(list[User], workspace.rows("SELECT id, name, role FROM users ORDER BY name"))


def all_people(workspace: Workspace) -> list[Person]:
    rows = workspace.rows(
        f"SELECT id, name, role, centre, experience, is_active, {_HAS_JOINED} AS has_joined, "
        "id IN (SELECT user_id FROM links) AS has_link, cases_listed, cases_finished FROM users ORDER BY "
        "is_active DESC, centre, name"
    )
    return from_plain(list[Person], rows)


def add_user(workspace: Workspace, details: Details, hub_id: str | None = None) -> int:
    return workspace.insert("users", **vars(details), hub_id=hub_id)


def update_user(workspace: Workspace, user_id: int, **columns: object) -> None:
    workspace.update("users", user_id, **columns)


def is_active(workspace: Workspace, user_id: int) -> bool:
    return workspace.exists("SELECT 1 FROM users WHERE id = ? AND is_active", user_id)


def has_accounts(workspace: Workspace) -> bool:
    """Whether anybody has been invited or has joined. From then on the app asks everyone to sign in."""
    return workspace.exists(f"SELECT 1 FROM users WHERE {_HAS_JOINED} OR id IN (SELECT user_id FROM invited)")


def administrators(workspace: Workspace) -> list[int]:
    """Return the ids of the administrators who can sign in."""
    return workspace.column(f"SELECT id FROM users WHERE role = ? AND is_active AND {_HAS_JOINED}", Role.ADMINISTRATOR)


def password_hash(workspace: Workspace, user_id: int) -> str | None:
    hashed: str | None = workspace.value("SELECT password FROM users WHERE id = ? AND is_active", user_id)
    return hashed


def void_password(workspace: Workspace, user_id: int) -> None:
    """Make the user's password unusable.

    The hash becomes empty, not NULL, so that the person still counts as having joined, and the workspace goes on asking
    everybody to sign in.
    """
    workspace.execute("UPDATE users SET password = '' WHERE id = ? AND password NOTNULL", user_id)


def put_link(workspace: Workspace, user_id: int, digest: str, expires: float) -> None:
    workspace.execute("INSERT OR REPLACE INTO links VALUES (?, ?, ?)", user_id, digest, expires)


def link_owner(workspace: Workspace, digest: str) -> int | None:
    sql = "SELECT user_id FROM links WHERE token = ? AND expires > ?"
    user_id: int | None = workspace.value(sql, digest, time.time())
    return user_id


def put_login(workspace: Workspace, user_id: int, digest: str, expires: float) -> None:
    workspace.execute("DELETE FROM logins WHERE expires < ?", time.time())
    workspace.insert("logins", token=digest, user_id=user_id, expires=expires)


def login_owner(workspace: Workspace, digest: str) -> int | None:
    sql = "SELECT user_id FROM logins JOIN users ON users.id = user_id WHERE token = ? AND expires > ? AND is_active"
    user_id: int | None = workspace.value(sql, digest, time.time())
    return user_id


def end_login(workspace: Workspace, digest: str) -> None:
    workspace.execute("DELETE FROM logins WHERE token = ?", digest)


def end_logins_and_links(workspace: Workspace, user_id: int) -> None:
    for table in ("logins", "links"):
        workspace.execute(f"DELETE FROM {table} WHERE user_id = ?", user_id)
    workspace.execute("UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE user_id = ?", now(), user_id)


def insert_token(workspace: Workspace, user: User, name: str, digest: str, role: Role, expires_at: str) -> int:
    return workspace.insert(
        "tokens", user_id=user.id, name=name, digest=digest, role=role, created_at=now(), expires_at=expires_at
    )


def tokens_of(workspace: Workspace, user_id: int | None) -> list[Token]:
    """Return one user's API tokens, or with None everybody's, newest first."""
    rows = workspace.rows(
        "SELECT tokens.id, tokens.name, user_id, users.name AS owner, tokens.role, created_at, expires_at, revoked_at, "
        "(SELECT time FROM token_uses WHERE token_id = tokens.id ORDER BY id DESC LIMIT 1) AS last_used_at "
        "FROM tokens JOIN users ON users.id = user_id WHERE user_id = coalesce(?, user_id) ORDER BY tokens.id DESC",
        user_id,
    )
    return from_plain(list[Token], rows)


def valid_token(workspace: Workspace, digest: str) -> tuple[int, int, Role] | None:
    """Return the id, the owner's id and the role of the API token with this hash.

    The result is None if the token is unknown, expired or revoked, or if its owner is deactivated.
    """
    row = workspace.row(
        "SELECT tokens.id, user_id, tokens.role FROM tokens JOIN users ON users.id = user_id "
        "WHERE digest = ? AND expires_at > ? AND revoked_at ISNULL AND is_active",
        *(digest, now()),
    )
    return (row["id"], row["user_id"], Role(row["role"])) if row else None


def mark_revoked(workspace: Workspace, token_id: int) -> None:
    workspace.execute("UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE id = ?", now(), token_id)


def log_use(workspace: Workspace, token_id: int, request: str, kept: int) -> None:
    """Log one use of an API token, and prune the log to `kept` entries plus each token's latest use."""
    newest = workspace.insert("token_uses", token_id=token_id, request=request, time=now())
    workspace.execute(
        "DELETE FROM token_uses WHERE id = ?1 AND EXISTS (SELECT 1 FROM token_uses later "
        "WHERE later.token_id = token_uses.token_id AND later.id > ?1)",
        newest - kept,
    )


def uses_of(workspace: Workspace, token_id: int, most: int) -> list[TokenUse]:
    sql = "SELECT request, time FROM token_uses WHERE token_id = ? ORDER BY id DESC LIMIT ?"
    return from_plain(list[TokenUse], workspace.rows(sql, token_id, most))


def times_tried(workspace: Workspace, by: Literal["name", "address"], key: str, since: float) -> list[float]:
    """Return the times of a name's or an address's sign-in tries, oldest first, deleting any before `since`."""
    workspace.execute("DELETE FROM sign_in_tries WHERE at < ?", since)
    return workspace.column(f"SELECT at FROM sign_in_tries WHERE {by} = ? ORDER BY at", key)


def add_try(workspace: Workspace, name: str, address: str) -> None:
    workspace.insert("sign_in_tries", name=name, address=address, at=time.time())


def forget_tries(workspace: Workspace, name: str) -> None:
    workspace.execute("DELETE FROM sign_in_tries WHERE name = ?", name)


def case_exists(workspace: Workspace, case_id: int) -> bool:
    return workspace.exists("SELECT 1 FROM cases WHERE id = ?", case_id)


def is_listed(workspace: Workspace, user: User, case_id: int) -> bool:
    return workspace.exists("SELECT 1 FROM worklist WHERE user_id = ? AND case_id = ?", user.id, case_id)


def is_masked(workspace: Workspace, user: User, case_id: int) -> bool:
    """Return whether the case is closed to the user because they rate it in a study that is still blinded.

    For a coordinator or an administrator, this ends once they have finished rating.
    """
    return workspace.exists("SELECT 1 FROM masked_cases WHERE user_id = ? AND case_id = ?", user.id, case_id)


def is_blind_to(workspace: Workspace, user: User, case_id: int) -> bool:
    return workspace.exists("SELECT 1 FROM blind_cases WHERE user_id = ? AND case_id = ?", user.id, case_id)


def blind_readers(workspace: Workspace, case_id: int) -> list[int]:
    """The users who read the case in a blind batch that is open."""
    return workspace.column("SELECT user_id FROM open_reads WHERE case_id = ? AND is_blind", case_id)


def has_signed(workspace: Workspace, user: User, case_id: int) -> bool:
    sql = "SELECT 1 FROM reviews WHERE case_id = ? AND user_id = ? AND status = 'signed'"
    return workspace.exists(sql, case_id, user.id)


def holders(workspace: Workspace, case_id: int) -> list[int]:
    return workspace.column("SELECT user_id FROM worklist WHERE case_id = ?", case_id)


def cases_of_same_patient(workspace: Workspace, case_id: int) -> list[int]:
    return workspace.column(f"SELECT other.id FROM {_SAME_PATIENT} WHERE this.id = ?", case_id)


def later_cases(workspace: Workspace, case_id: int) -> list[int]:
    """Return the ids of the patient's later cases, for which this case is a prior."""
    is_later = "coalesce(this.seconds < other.seconds, this.sequence < other.sequence)"
    return workspace.column(f"SELECT other.id FROM {_SAME_PATIENT} WHERE this.id = ? AND {is_later}", case_id)


def cases_with_pixels(workspace: Workspace, content: str) -> list[int]:
    return workspace.column("SELECT DISTINCT case_id FROM images WHERE content = ?", content)


def studies_showing(workspace: Workspace, content: str) -> list[int]:
    """Return the ids of the launched studies that show an image with this pixel hash, even as a prior."""
    return workspace.column(
        f"SELECT DISTINCT study_id FROM {_SAME_PATIENT} JOIN images ON images.case_id = this.id "
        "JOIN study_cases ON study_cases.case_id = other.id JOIN studies ON studies.id = study_id "
        "JOIN json_each(context, '$.images') shown ON shown.value ->> 'image_id' = images.id "
        "WHERE content = ? AND state != 'draft'",
        content,
    )


def ensure_user(workspace: Workspace, name: str, role: Role) -> User:
    with workspace.writing():
        return get_user(workspace, id_named(workspace, name) or add_user(workspace, Details(name, role)))


def local_user(workspace: Workspace) -> User:
    """Return the administrator who acts for the command line, and for an app that runs without accounts.

    This user stands for whoever has the workspace's folder, and is created on first use.
    """
    with workspace.writing():
        if not workspace.setting("local_user"):
            workspace.store_setting("local_user", ensure_user(workspace, LOCAL_NAME, Role.ADMINISTRATOR).id)
        user = get_user(workspace, workspace.setting("local_user"))
    return User(user.id, user.name, Role.ADMINISTRATOR)
