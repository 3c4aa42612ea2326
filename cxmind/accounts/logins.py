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

from cxmind.accounts import store
from cxmind.accounts.store import get_user, is_blinded, local_user
from cxmind.accounts.users import LOCAL_NAME, Details, Role, User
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


def new_link(workspace: Workspace, user_id: int) -> str:
    """Return the token of a new link for setting the user's password, which replaces any earlier link."""
    token = secrets.token_urlsafe(24)
    with workspace.writing():
        store.put_link(workspace, user_id, digest_of(token), time.time() + LINK_SECONDS)
    return token


def first_link(workspace: Workspace) -> str | None:
    """Return the token of a link that sets up the first administrator, or None once one can sign in.

    That administrator takes over the local user's work.
    """
    return None if store.administrators(workspace) else new_link(workspace, local_user(workspace).id)


def link_holder(workspace: Workspace, token: str) -> User:
    user_id = store.link_owner(workspace, digest_of(token))
    if user_id is None:
        raise InvalidInput("This link has been used, or has expired. Sign in, or ask your coordinator for a new one.")
    return get_user(workspace, user_id)


def join(workspace: Workspace, token: str, password: str, name: str | None = None) -> str:
    """Set a password through a one-time link, and return a new login's token.

    The account's other logins are ended, and its API tokens revoked. `name` is for the first administrator, whose
    account has no name of their own yet.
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
            if store.id_named(workspace, name) not in (None, user.id):
                raise Conflict(f"The name “{name}” is taken.")
            store.update_user(workspace, user.id, name=name)
        store.update_user(workspace, user.id, password=hashed)
        store.end_logins_and_links(workspace, user.id)
        store.forget_tries(workspace, _name_key(workspace, user.name))
        return new_login(workspace, user)


def sign_in(workspace: Workspace, name: str, password: str, address: str) -> str:
    """Check a name and password, and return a new login's token.

    A wrong name and a wrong password take equally long, and give the same error.
    """
    keys = _name_key(workspace, name), workspace.keyed_hash("address", address)
    _count_try(workspace, *keys)
    user_id = store.id_named(workspace, name)
    hashed = user_id and store.password_hash(workspace, user_id)
    try:
        with _hashing:
            _hasher.verify(hashed or _decoy(), _normal(password))
    except VerificationError:
        hashed = None
    if not (user_id and hashed):
        raise NotSignedIn("The name or the password is wrong. If you have forgotten yours, ask for a reset link.")
    with workspace.writing():
        store.forget_tries(workspace, keys[0])
        return new_login(workspace, get_user(workspace, user_id))


def sign_in_from_hub(workspace: Workspace, hub_id: str, name: str, role: Role) -> str:
    """Return a new login's token for a Hugging Face user, creating their account if need be.

    The account is matched by the hub's id, never by name. It takes the role that the settings now give it, unless the
    user rates in a blinded study.
    """
    with workspace.writing():
        known = store.id_on_hub(workspace, hub_id)
        if known and not store.is_active(workspace, known):
            raise Forbidden("This account has been deactivated. Ask the administrator.")
        if store.id_named(workspace, name):
            name = f"{name} (Hugging Face {hub_id[-4:]})"
        user = get_user(workspace, known or store.add_user(workspace, Details(name, role), hub_id))
        if not is_blinded(workspace, user):
            store.update_user(workspace, user.id, role=role)
        return new_login(workspace, user)


def new_login(workspace: Workspace, user: User) -> str:
    token = secrets.token_urlsafe(32)
    with workspace.writing():
        store.put_login(workspace, user.id, digest_of(token), time.time() + LOGIN_SECONDS)
    return token


def signed_in(workspace: Workspace, token: str) -> User | None:
    user_id = store.login_owner(workspace, digest_of(token))
    return get_user(workspace, user_id) if user_id else None


def sign_out(workspace: Workspace, token: str) -> None:
    with workspace.writing():
        store.end_login(workspace, digest_of(token))


def _count_try(workspace: Workspace, name: str, address: str) -> None:
    """Record a sign-in attempt, or raise `TooManyTries` if the name or the IP address has reached its limit.

    The attempt is counted before the password is checked, so that simultaneous tries cannot outrun the limit.
    """
    with workspace.writing(durable=False):
        since = time.time() - _WINDOW_SECONDS
        for times, most in (
            (store.times_tried(workspace, "name", name, since), _TRIES_PER_NAME),
            (store.times_tried(workspace, "address", address, since), _TRIES_PER_ADDRESS),
        ):
            if len(times) >= most:
                minutes = math.ceil((times[-most] - since) / 60)
                raise TooManyTries(f"Too many failed tries. Wait {plural(minutes, 'minute')}, or ask for a reset link.")
        store.add_try(workspace, name, address)


def _name_key(workspace: Workspace, name: str) -> str:
    """Return the key for counting a name's sign-in tries: a hash, since people type passwords there too."""
    return workspace.keyed_hash("name", name.casefold())


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_hex())


def _normal(password: str) -> str:
    return unicodedata.normalize("NFKC", password)


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogatepass")).hexdigest()
