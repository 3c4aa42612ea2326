"""The System page: whether the workspace is whole, and an administrator's settings."""

from dataclasses import dataclass

from fastapi import APIRouter, Response

from cxmind.cases.burned_text import set_covering
from cxmind.cases.integrity import is_checking, start_check
from cxmind.cases.origins import keeps_links, set_linking
from cxmind.cases.outgoing import covers_text
from cxmind.errors import InvalidInput, NeedsConfirmation
from cxmind.exchange.pacs import Access, set_access, stored_access
from cxmind.workspace.health import Health, health
from cxmind.workspace.private import missing_private
from cxmind_ui.routes.common import PREFIX, Administering, Route, reply
from cxmind_ui.routes.models import Switch

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class System:
    """Of the PACS's credentials, it says only whether there are any."""

    health: Health
    is_checking: bool
    pacs: str
    has_credentials: bool
    keeps_links: bool
    covers_text: bool
    missing: str


@router.get("/system")
def system(call: Administering) -> Response:
    workspace, access = call.workspace, stored_access(call.workspace) or Access("")
    settings = access.url, bool(access.secret), keeps_links(workspace), covers_text(workspace)
    return reply(System(health(workspace), is_checking(workspace), *settings, missing_private(workspace)))


@router.post("/system/check")
def check(call: Administering) -> Response:
    start_check(call.workspace, call.user)
    return reply(None)


@router.post("/system/pacs")
def set_pacs(call: Administering, access: Access) -> Response:
    if call.services.hosting.demo:
        raise InvalidInput("A public demo has no PACS.")
    set_access(call.workspace, call.user, access if access.url.strip() else None)
    return reply(None)


@router.post("/system/links")
def switch_links(call: Administering, switch: Switch, confirmed: bool = False) -> Response:
    if not confirmed:
        raise NeedsConfirmation(
            "The server will hold the name, ID and accession number of each DICOM film that is imported from now on."
            if switch.is_on
            else "Every link is deleted. Reports can then reach the PACS only with a key table."
        )
    set_linking(call.workspace, call.user, is_on=switch.is_on)
    return reply(None)


@router.post("/system/text")
def switch_text(call: Administering, switch: Switch, confirmed: bool = False) -> Response:
    if not (switch.is_on or confirmed):
        raise NeedsConfirmation("Names that are burned into films will leave in reports, exports and studies.")
    set_covering(call.workspace, call.user, is_on=switch.is_on)
    return reply(None)
