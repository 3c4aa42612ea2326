"""Accounts: inviting people, changing them and deactivating them."""

from dataclasses import replace

from cxmind.accounts import store
from cxmind.accounts.access import require_coordinator
from cxmind.accounts.logins import new_link
from cxmind.accounts.store import get_user, is_blinded
from cxmind.accounts.users import LOCAL_NAME, Details, Person, Role, User, tidy
from cxmind.errors import Conflict, Forbidden, NotFound
from cxmind.workspace.workspace import Workspace


def people(workspace: Workspace, user: User) -> list[Person]:
    require_coordinator(user, "see the people")
    return store.all_people(workspace)


def named(workspace: Workspace, name: str) -> User:
    user_id = store.id_named(workspace, tidy(name))
    if user_id is None:
        raise NotFound(f"Nobody is called “{name}”. `cxmind user list` has the names.")
    return get_user(workspace, user_id)


def invite(workspace: Workspace, user: User, details: Details) -> str:
    """Create an account, and return the token of the link with which its owner chooses a password."""
    _require_over(user, details.role)
    with workspace.writing():
        _check_free(workspace, details.name, None)
        return new_link(workspace, store.add_user(workspace, _spelt_alike(workspace, details)))


def reset(workspace: Workspace, user: User, person_id: int) -> str:
    """Revoke a person's password, logins and API tokens at once, and return the token of a reset link."""
    with workspace.writing():
        _require_over(user, get_user(workspace, person_id).role)
        if not store.is_active(workspace, person_id):
            raise Conflict("This account is deactivated. Activate it first.")
        store.void_password(workspace, person_id)
        store.end_logins_and_links(workspace, person_id)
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
        store.update_user(workspace, person_id, **vars(_spelt_alike(workspace, details)))


def set_active(workspace: Workspace, user: User, person_id: int, *, is_active: bool) -> None:
    """Activate or deactivate an account.

    Deactivating ends the person's logins, links and API tokens at once. Their reviews and ratings stay.
    """
    with workspace.writing():
        person = get_user(workspace, person_id)
        _require_over(user, person.role)
        if not is_active:
            _keep_an_administrator(workspace, person)
            store.end_logins_and_links(workspace, person_id)
            store.update_user(workspace, person_id, current_review=None)
        store.update_user(workspace, person_id, is_active=is_active)


def _require_over(user: User, role: Role) -> None:
    require_coordinator(user, "manage accounts")
    if user.role is Role.COORDINATOR and role is not Role.READER:
        raise Forbidden("A coordinator manages readers. Only an administrator may manage other accounts.")


def _check_free(workspace: Workspace, name: str, own_id: int | None) -> None:
    holder = store.id_named(workspace, name)
    if (holder and holder != own_id) or (not holder and name.casefold() == LOCAL_NAME.casefold()):
        raise Conflict(f"The name “{name}” is taken. Add an initial, or reset that person's password instead.")


def _spelt_alike(workspace: Workspace, details: Details) -> Details:
    """Return the details with the centre spelt as an existing centre, if only their capitals differ.

    Otherwise one centre's results would be split between two spellings.
    """
    others = (one for one in store.all_people(workspace) if one.name != details.name)
    known = {one.centre.casefold(): one.centre for one in others}
    return replace(details, centre=known.get(details.centre.casefold(), details.centre))


def _keep_an_administrator(workspace: Workspace, person: User) -> None:
    if person.role is Role.ADMINISTRATOR and not set(store.administrators(workspace)) - {person.id}:
        raise Conflict(f"{person.name} is the only administrator. Make somebody else one first.")
