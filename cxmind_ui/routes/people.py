"""The People page: the accounts."""

from dataclasses import dataclass

from fastapi import APIRouter

from cxmind.accounts import people
from cxmind.accounts.users import Details, Person
from cxmind.cases import triage
from cxmind.cases.records import Flag
from cxmind.errors import Conflict
from cxmind_ui.hosting.settings import AuthMode
from cxmind_ui.routes.common import PREFIX, Caller, Coordinating, Id, Route

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class People:
    people: list[Person]
    flags: list[Flag]


@dataclass(frozen=True)
class Active:
    is_active: bool


@router.get("/people")
def everyone(call: Coordinating) -> People:
    return People(people.people(call.workspace, call.user), triage.open_flags(call.workspace, call.user))


@router.post("/people")
def invite(call: Coordinating, details: Details) -> str:
    _require_accounts(call)
    return people.invite(call.workspace, call.user, details)


@router.post("/people/{person_id}")
def change(call: Coordinating, person_id: Id, details: Details) -> None:
    people.change(call.workspace, call.user, person_id, details)


@router.post("/people/{person_id}/reset")
def reset(call: Coordinating, person_id: Id) -> str:
    _require_accounts(call)
    return people.reset(call.workspace, call.user, person_id)


@router.post("/people/{person_id}/active")
def set_active(call: Coordinating, person_id: Id, active: Active) -> None:
    people.set_active(call.workspace, call.user, person_id, is_active=active.is_active)


def _require_accounts(call: Caller) -> None:
    if call.services.auth_mode is not AuthMode.ACCOUNTS:
        raise Conflict("This server runs without sign-in, for one person. Start it with --accounts to invite others.")
