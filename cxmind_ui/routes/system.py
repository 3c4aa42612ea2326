"""The System page: the workspace's health and integrity check, and an administrator's settings."""

from dataclasses import dataclass

from fastapi import APIRouter

from cxmind.cases.burned_text import set_covering
from cxmind.cases.origins import keeps_links, set_linking
from cxmind.cases.outgoing import covers_text
from cxmind.errors import InvalidInput, NeedsConfirmation
from cxmind.exchange.pacs import Access, set_access, stored_access
from cxmind.jobs import running as jobs
from cxmind.jobs.records import Job, JobKind
from cxmind.jobs.store import last_job
from cxmind.workspace.health import Health, health
from cxmind.workspace.private import missing_private
from cxmind_ui.routes.common import PREFIX, Administering, Route
from cxmind_ui.routes.models import Switch

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class System:
    """All that the System page shows. Of the PACS's credentials, it says only whether there are any."""

    health: Health
    is_checking: bool
    pacs: str
    has_credentials: bool
    keeps_links: bool
    covers_text: bool
    missing: str


@router.get("/system")
def system(call: Administering) -> System:
    workspace, access = call.workspace, stored_access(call.workspace) or Access("")
    checking = last_job(workspace, JobKind.WORKSPACE_CHECK)
    settings = access.url, bool(access.secret), keeps_links(workspace), covers_text(workspace)
    return System(health(workspace), bool(checking and checking.is_running), *settings, missing_private(workspace))


@router.post("/system/check")
def check(call: Administering) -> Job:
    """Verify the database, every image and every adapter, as a job."""
    return jobs.start(call.workspace, call.user, JobKind.WORKSPACE_CHECK)


@router.post("/system/pacs")
def set_pacs(call: Administering, access: Access) -> None:
    if call.services.hosting.demo:
        raise InvalidInput("A public demo has no PACS.")
    set_access(call.workspace, call.user, access if access.url.strip() else None)


@router.post("/system/links")
def switch_links(call: Administering, switch: Switch, confirmed: bool = False) -> None:
    if not confirmed:
        raise NeedsConfirmation(
            "The server will hold the name, ID and accession number of each DICOM film that is imported from now on."
            if switch.is_on
            else "Every link is deleted. Reports can then reach the PACS only with a key table."
        )
    set_linking(call.workspace, call.user, is_on=switch.is_on)


@router.post("/system/text")
def switch_text(call: Administering, switch: Switch, confirmed: bool = False) -> None:
    if not (switch.is_on or confirmed):
        raise NeedsConfirmation("Names that are burned into films will leave in reports, exports and studies.")
    set_covering(call.workspace, call.user, is_on=switch.is_on)
