"""The Errors page: where a model fails, what another has fixed, and the cases behind each figure."""

from dataclasses import dataclass

from fastapi import APIRouter, Response

from cxmind.cases.outgoing import outgoing_film
from cxmind.cases.store.cases import get_case
from cxmind.errors import Conflict
from cxmind.imaging.rendering import render
from cxmind.review.pages import jpeg_of
from cxmind.serial import from_json, to_json
from cxmind.words import plural
from cxmind_ui.routes.common import PREFIX, SAVES_NOTHING, Caller, Coordinating, File, Id, Route
from cxmind_ui.routes.jobs import live_models
from evaluation.errors import pooling, reports
from evaluation.errors.analysis import Errors, analyse
from evaluation.errors.comparing import Compared, compare
from evaluation.errors.gallery import Behind, Gallery, gallery
from evaluation.errors.judging import judge_soon
from evaluation.errors.store import models_with_calls

_THUMBNAIL_SIDE = 512

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class JudgedModels:
    """The models whose errors can be analysed.

    `judged` have read cases here, and `live` can be run on more. `waiting` counts the cases that a job has yet to mark
    against the reference standard.
    """

    judged: list[str]
    live: list[str]
    waiting: int


@dataclass(frozen=True)
class Pooling:
    """The sites' counts of errors to merge: the text of each site's file, by the file's name."""

    files: dict[str, str]


@router.get("/errors/models")
def judged_models(call: Coordinating) -> JudgedModels:
    """List the models whose errors can be analysed."""
    waiting = judge_soon(call.workspace, call.user)
    return JudgedModels(models_with_calls(call.workspace), live_models(call), waiting)


@router.get("/errors")
def errors(call: Coordinating, model: str) -> Errors:
    """Score a model against the reference standard, by finding, kind of error, first wrong step and slice."""
    require_judged(call)
    return analyse(call.workspace, call.user, model)


@router.get("/errors/comparison")
def comparison(call: Coordinating, model: str, against: str) -> Compared:
    """List what a model has fixed, and what it newly gets wrong, since another."""
    require_judged(call)
    return compare(call.workspace, call.user, model, against)


@router.post("/errors/gallery", tags=SAVES_NOTHING)
def cases_behind(call: Coordinating, figure: Behind) -> Gallery:
    return gallery(call.workspace, call.user, figure)


@router.get("/cases/{case_id}/thumbnail")
def thumbnail(call: Coordinating, case_id: Id) -> Response:
    film = outgoing_film(call.workspace, get_case(call.workspace, call.user, case_id).images[0])
    return Response(jpeg_of(render(film, overlays=False), _THUMBNAIL_SIDE), media_type="image/jpeg")


@router.get("/errors/bundle")
def bundle(call: Coordinating, model: str, against: str = "") -> Response:
    document = reports.errors_document(errors(call, model), comparison(call, model, against) if against else None)
    return Response(document.bundle(), media_type="application/zip")


@router.get("/errors/counts")
def counts(call: Coordinating, model: str, site: str) -> pooling.SiteCounts:
    """Get this site's counts, with small cells suppressed, for pooling with other sites'."""
    require_judged(call)
    return pooling.site_counts(call.workspace, call.user, model, site)


@router.post("/errors/pool/files", tags=SAVES_NOTHING)
def pool(call: Coordinating, body: File) -> Response:
    files = from_json(Pooling, body).files
    merged = pooling.merge({name: text.encode() for name, text in files.items()})
    packed = reports.pooled_document(merged).bundle({"counts.json": to_json(merged).encode()})
    return Response(packed, media_type="application/zip")


def require_judged(call: Caller) -> None:
    if waiting := judge_soon(call.workspace, call.user):
        raise Conflict(f"A job is still judging {plural(waiting, 'changed case')}. Try again in a moment.")
