"""The routes with which a reader takes part in a study: consenting, rating items and flagging them."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query

from cxmind.reasoning.context import Notes
from cxmind.studies import rating
from cxmind.studies.marks import Mark
from cxmind.studies.rating import ShownItem
from cxmind.workspace.workspace import MAX_ID, Workspace
from cxmind_ui.routes.cases import Urgent
from cxmind_ui.routes.common import PREFIX, Call, Id, Route
from cxmind_ui.views import ImageView, image_views

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class ItemView:
    item: ShownItem
    images: tuple[ImageView, ...]
    patient: str
    notes: Notes


def item_view(workspace: Workspace, shown: ShownItem) -> ItemView:
    context = shown.context
    return ItemView(
        replace(shown, context=replace(context, images=())),
        tuple(replace(image, is_covered=True) for image in image_views(workspace, context)),
        context.patient,
        context.notes,
    )


@router.get("/rating")
def invitations(call: Call) -> list[rating.Invitation]:
    return rating.invitations(call.workspace, call.user)


@router.post("/rating/{study_id}/consent")
def consent(call: Call, study_id: Id) -> None:
    rating.consent(call.workspace, call.user, study_id)


@router.get("/rating/{study_id}/item")
def item(call: Call, study_id: Id, position: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None) -> ItemView:
    with call.workspace.snapshot():
        return item_view(call.workspace, rating.show_item(call.workspace, call.user, study_id, position))


@router.post("/rating/{study_id}/items/{position}/marks")
def mark(call: Call, study_id: Id, position: Id, mark: Mark) -> None:
    rating.save_mark(call.workspace, call.user, study_id, position, mark)


@router.post("/rating/{study_id}/items/{position}/flag")
def flag(call: Call, study_id: Id, position: Id, urgent: Urgent) -> None:
    rating.flag_item(call.workspace, call.user, study_id, position, urgent.note)
    call.changed()
