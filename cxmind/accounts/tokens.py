"""Tokens, with which a script acts for a user. Only the hash of each is stored, and every use is logged."""

import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from cxmind.accounts import store
from cxmind.accounts.logins import digest_of
from cxmind.accounts.users import MAX_NAME, Role, Token, TokenUse, User, tidy
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.workspace.workspace import Workspace, now

PREFIX = "cxm_"
MAX_DAYS = 365
_MOST_TOKENS = 50  # that one user may hold at once
_LOGGED, _SHOWN = 100_000, 200


@dataclass(frozen=True)
class NewToken:
    """A request for an API token. Without a `role`, the token has its owner's."""

    name: str
    days: int = 90
    role: Role | None = None


@dataclass(frozen=True)
class MadeToken:
    """A newly created API token. `token` is the secret, which is never shown again."""

    token: str
    id: int
    name: str
    role: Role
    expires_at: str


def create_token(workspace: Workspace, user: User, new: NewToken) -> MadeToken:
    name, role = tidy(new.name), new.role or user.role
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InvalidInput(f"A token needs a name of at most {MAX_NAME} characters.")
    if not 0 < new.days <= MAX_DAYS:
        raise InvalidInput(f"A token lasts 1 to {MAX_DAYS} days, but got {new.days}.")
    if not user.role.covers(role):
        raise Forbidden(f"{user.name} is a {user.role}, and a token cannot do more than its owner.")
    secret = f"{PREFIX}{secrets.token_urlsafe(32)}"
    expires_at = (datetime.now(UTC) + timedelta(new.days)).isoformat(timespec="milliseconds")
    with workspace.writing():
        held = list(filter(is_valid, store.tokens_of(workspace, user.id)))
        if any(one.name.casefold() == name.casefold() for one in held):
            raise Conflict(f"There is already a token “{name}”. Revoke it, or choose another name.")
        if len(held) >= _MOST_TOKENS:
            raise Conflict(f"One person may hold {_MOST_TOKENS} tokens. Revoke some first.")
        token_id = store.insert_token(workspace, user, name, digest_of(secret), role, expires_at)
    return MadeToken(secret, token_id, name, role, expires_at)


def is_valid(token: Token) -> bool:
    return token.revoked_at is None and token.expires_at > now()


def tokens_for(workspace: Workspace, user: User) -> list[Token]:
    """Return the user's own API tokens, or everybody's for an administrator."""
    return store.tokens_of(workspace, None if user.role is Role.ADMINISTRATOR else user.id)


def revoke_token(workspace: Workspace, user: User, token_id: int) -> None:
    with workspace.writing():
        store.mark_revoked(workspace, _visible(workspace, user, token_id))


def token_log(workspace: Workspace, user: User, token_id: int) -> list[TokenUse]:
    """Return an API token's latest uses, newest first."""
    return store.uses_of(workspace, _visible(workspace, user, token_id), _SHOWN)


def bearer_of(workspace: Workspace, secret: str, request: str) -> User | None:
    """Return the owner of the API token `secret` and log the request, or return None if it is not valid.

    The user who is returned has the lesser of their own role and the token's.
    """
    if (found := store.valid_token(workspace, digest_of(secret))) is None:
        return None
    token_id, user_id, role = found
    with workspace.writing(durable=False):
        store.log_use(workspace, token_id, request[:200], _LOGGED)
    owner = store.get_user(workspace, user_id)
    return replace(owner, role=role) if owner.role.covers(role) else owner


def _visible(workspace: Workspace, user: User, token_id: int) -> int:
    if all(one.id != token_id for one in tokens_for(workspace, user)):
        raise NotFound(f"You have no token {token_id}.")
    return token_id
