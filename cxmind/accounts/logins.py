"""Passwords, one-time links and logins. Only the hash of a token is stored, so a copy of the database opens nothing."""

import hashlib
import math
import secrets
import time
import unicodedata
from functools import cache
from threading import Semaphore

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from cxmind.accounts.users import LOCAL_NAME, Role, User, get_user, is_blinded, local_user
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotSignedIn, TooManyTries
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace

LINK_SECONDS = 7 * 86_400
LOGIN_SECONDS = 12 * 3600
PASSWORD_LENGTHS = (10, 256)

_WINDOW_SECONDS = 900
_TRIES_PER_NAME = 5
_TRIES_PER_ADDRESS = 50  # a hospital's readers may all come from one

_hasher = PasswordHasher()
_hashing = Semaphore(2)  # each hash takes 64 MB


def has_accounts(workspace: Workspace) -> bool:
    """Whether anybody has been invited or has joined. From then on the app asks everyone to sign in."""
    sql = "SELECT 1 FROM users WHERE coalesce(password, hub_id) NOTNULL OR id IN (SELECT user_id FROM invited)"
    return bool(workspace.value(sql))


def new_link(workspace: Workspace, user_id: int) -> str:
    """It takes the place of any earlier one."""
    token = secrets.token_urlsafe(24)
    with workspace.writing():
        workspace.execute(
            "INSERT OR REPLACE INTO links VALUES (?, ?, ?)", user_id, _digest(token), time.time() + LINK_SECONDS
        )
    return token


def first_link(workspace: Workspace) -> str | None:
    """For the first administrator, who takes over the local user's work; None once one can sign in."""
    sql = "SELECT 1 FROM users WHERE role = ? AND is_active AND coalesce(password, hub_id) NOTNULL"
    return None if workspace.value(sql, Role.ADMINISTRATOR) else new_link(workspace, local_user(workspace).id)


def link_holder(workspace: Workspace, token: str) -> User:
    user_id = workspace.value("SELECT user_id FROM links WHERE token = ? AND expires > ?", _digest(token), time.time())
    if user_id is None:
        raise InvalidInput("This link has been used, or has expired. Sign in, or ask your coordinator for a new one.")
    return get_user(workspace, user_id)


def join(workspace: Workspace, token: str, password: str, name: str | None = None) -> str:
    """Sets the password, ends the account's other logins, and gives a new login's token.

    `name` is for the first administrator, whose account has none of their own yet.
    """
    link_holder(workspace, token)
    least, most = PASSWORD_LENGTHS
    if not least <= len(password) <= most or len(set(password)) < 4:
        raise InvalidInput(f"A password has {least} to {most} characters, not all alike. A few words make a good one.")
    with _hashing:
        hashed = _hasher.hash(_normal(password))
    with workspace.writing():
        user = link_holder(workspace, token)
        if name and user.name == LOCAL_NAME:
            if workspace.value("SELECT 1 FROM users WHERE name = ? AND id != ?", name, user.id):
                raise Conflict(f"The name “{name}” is taken.")
            workspace.execute("UPDATE users SET name = ? WHERE id = ?", name, user.id)
        workspace.execute("UPDATE users SET password = ? WHERE id = ?", hashed, user.id)
        for table in ("links", "logins"):
            workspace.execute(f"DELETE FROM {table} WHERE user_id = ?", user.id)
        workspace.execute("DELETE FROM sign_in_tries WHERE name = ?", _name_key(workspace, user.name))
        return new_login(workspace, user)


def sign_in(workspace: Workspace, name: str, password: str, address: str) -> str:
    """A login's token. A wrong name and a wrong password take as long, and are told alike."""
    keys = _name_key(workspace, name), workspace.keyed_hash("address", address)
    _count_try(workspace, *keys)
    row = workspace.row("SELECT id, password FROM users WHERE name = ? AND is_active AND password NOTNULL", name)
    try:
        with _hashing:
            _hasher.verify(row["password"] if row else _decoy(), _normal(password))
    except VerificationError:
        row = None
    if row is None:
        raise NotSignedIn("The name or the password is wrong. If you have forgotten yours, ask for a reset link.")
    with workspace.writing():
        workspace.execute("DELETE FROM sign_in_tries WHERE name = ?", keys[0])
        return new_login(workspace, get_user(workspace, row["id"]))


def sign_in_from_hub(workspace: Workspace, hub_id: str, name: str, role: Role) -> str:
    """The account follows the hub's id, never its name, and takes the role that the settings now give it."""
    with workspace.writing():
        row = workspace.row("SELECT id, is_active FROM users WHERE hub_id = ?", hub_id)
        if row and not row["is_active"]:
            raise Forbidden("This account has been deactivated. Ask the administrator.")
        if workspace.value("SELECT 1 FROM users WHERE name = ?", name):
            name = f"{name} (Hugging Face {hub_id[-4:]})"
        user = get_user(workspace, row["id"] if row else workspace.insert("users", name=name, role=role, hub_id=hub_id))
        if not is_blinded(workspace, user):
            workspace.execute("UPDATE users SET role = ? WHERE id = ?", role, user.id)
        return new_login(workspace, user)


def new_login(workspace: Workspace, user: User) -> str:
    token = secrets.token_urlsafe(32)
    with workspace.writing():
        workspace.execute("DELETE FROM logins WHERE expires < ?", time.time())
        workspace.insert("logins", token=_digest(token), user_id=user.id, expires=time.time() + LOGIN_SECONDS)
    return token


def signed_in(workspace: Workspace, token: str) -> User | None:
    user_id = workspace.value(
        "SELECT user_id FROM logins JOIN users ON users.id = user_id WHERE token = ? AND expires > ? AND is_active",
        _digest(token),
        time.time(),
    )
    return get_user(workspace, user_id) if user_id else None


def sign_out(workspace: Workspace, token: str) -> None:
    with workspace.writing():
        workspace.execute("DELETE FROM logins WHERE token = ?", _digest(token))


def _count_try(workspace: Workspace, name: str, address: str) -> None:
    """Counted before the password is checked, so that tries made at once cannot outrun the limit."""
    with workspace.writing(durable=False):
        workspace.execute("DELETE FROM sign_in_tries WHERE at < ?", time.time() - _WINDOW_SECONDS)
        for column, key, most in (("name", name, _TRIES_PER_NAME), ("address", address, _TRIES_PER_ADDRESS)):
            times = workspace.column(f"SELECT at FROM sign_in_tries WHERE {column} = ? ORDER BY at", key)
            if len(times) >= most:
                minutes = math.ceil((times[-most] + _WINDOW_SECONDS - time.time()) / 60)
                raise TooManyTries(f"Too many failed tries. Wait {plural(minutes, 'minute')}, or ask for a reset link.")
        workspace.insert("sign_in_tries", name=name, address=address, at=time.time())


def _name_key(workspace: Workspace, name: str) -> str:
    """Hashed, since people type their password into the wrong field."""
    return workspace.keyed_hash("name", name.casefold())


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_hex())


def _normal(password: str) -> str:
    return unicodedata.normalize("NFKC", password)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
