"""Routes for exchange with other systems: the PACS, exporting results, and importing boxes."""

import io
import sqlite3
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from cxmind.cases.importing import Outcome, Result
from cxmind.cases.origins import key_table
from cxmind.cases.previews import contact_sheet
from cxmind.errors import CxMindError
from cxmind.exchange.boxes.placing import read_boxes
from cxmind.exchange.boxes.storing import consequences, use_as_arm, use_as_reference
from cxmind.exchange.fetching import PacsStudy, Wanted, fetch, find_studies, first_film
from cxmind.exchange.pacs import connect
from cxmind.exchange.results import ResultFormat, Results
from cxmind.imaging.reading import read_radiograph
from cxmind.imaging.rendering import render
from cxmind.review.opening import get_review
from cxmind.serial import to_json
from cxmind.team.selecting import Selection
from cxmind.words import plural
from cxmind.workspace.workspace import MAX_ID
from cxmind_ui.routes.common import (
    PREFIX,
    SAVES_NOTHING,
    Call,
    Coordinating,
    File,
    Id,
    Route,
    storage_problem,
    zipped,
)
from cxmind_ui.routes.importing import Line

MOST_STUDIES = 500

router = APIRouter(prefix=PREFIX, route_class=Route)
Selected = Annotated[Selection, Depends()]
KeyBytes = Annotated[int, Query(ge=0)]


@dataclass(frozen=True)
class BoxPreview:
    """What a file of boxes holds, shown before it is imported.

    `consequences` says what storing the boxes would replace. `picture` is a JPEG in base 64.
    """

    summary: str
    remarks: list[str]
    consequences: str
    picture: str


@dataclass(frozen=True)
class Fetching:
    wanted: Wanted
    priors: Annotated[int, Field(ge=0, le=20)] = 0


@router.post("/pacs/search", tags=SAVES_NOTHING)  # not a GET, which would put the patient in logs
def search(call: Coordinating, wanted: Wanted) -> list[PacsStudy]:
    """Search the PACS for studies. It returns at most one more than the page shows, as a sign of more."""
    return find_studies(connect(call.workspace, call.user), wanted, MOST_STUDIES + 1)


@router.post("/pacs/preview", tags=SAVES_NOTHING)
def preview(call: Coordinating, wanted: Wanted) -> Response:
    picture = render(read_radiograph(first_film(connect(call.workspace, call.user), wanted))[0])
    picture.thumbnail((640, 640))
    picture.save(file := io.BytesIO(), "JPEG")
    return Response(file.getvalue(), media_type="image/jpeg")


@router.post("/imports/{token}/pacs")
def fetch_study(call: Coordinating, token: str, fetching: Fetching) -> Response:
    """Import a study and its priors from the PACS, streaming a line of JSON for each outcome.

    An outcome without a file says why the fetch has stopped.
    """
    run, pacs = call.services.uploads.get(call.user, token), connect(call.workspace, call.user)

    def lines() -> Iterator[str]:
        try:
            for outcome in fetch(call.workspace, run, pacs, fetching.wanted, fetching.priors):
                call.services.confirm_saved()
                yield to_json(Line(outcome, run.found)) + "\n"
        except (CxMindError, OSError, sqlite3.OperationalError) as error:
            cause = str(error) if isinstance(error, CxMindError) else storage_problem(error)
            yield to_json(Line(Outcome("", Result.REFUSED, cause), run.found)) + "\n"
        call.changed()

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.get("/imports/{token}/key")
def key(call: Coordinating, token: str) -> Response:
    keys = call.services.uploads.get(call.user, token, even_if_finished=True).keys
    return Response(key_table(call.workspace, call.user, keys), media_type="text/csv")


@router.post("/results/files", tags=SAVES_NOTHING)
def results(
    call: Coordinating, selection: Selected, format: ResultFormat, key: File, with_notes: bool = False
) -> Response:
    """Send the selected signed diagnoses as a zip, in the given format. The body is a key table, or empty."""
    found = Results(call.workspace, call.user, selection, key, with_notes=with_notes)
    answer = zipped(call.workspace, lambda folder: found.write(folder, format))
    answer.headers["X-Tally"] = str(found.tally)
    return answer


@router.post("/pacs/reports/files")
def send(call: Coordinating, selection: Selected, key: File, confirmed: bool = False) -> str:
    found = Results(call.workspace, call.user, selection, key)
    found.send(connect(call.workspace, call.user), confirmed=confirmed)
    return f"Sent {found.tally}."


@router.get("/reviews/{review_id}/report.pdf")
def report(call: Call, review_id: Id, with_notes: bool = False) -> Response:
    from cxmind.exchange.pdf import report_pdf

    review = get_review(call.workspace, call.user, review_id)
    headers = {"Content-Disposition": f'attachment; filename="case-{review.case_id:04}-review-{review_id}.pdf"'}
    return Response(
        report_pdf(call.workspace, call.user, review, with_notes=with_notes),
        media_type="application/pdf",
        headers=headers,
    )


@router.post("/boxes/preview/files", tags=SAVES_NOTHING)
def preview_boxes(call: Coordinating, body: File, key_bytes: KeyBytes = 0, arm: str = "") -> BoxPreview:
    """Describe a file of boxes without storing it.

    The first `key_bytes` bytes of the body are a key table, and the rest is the file.
    """
    found = read_boxes(call.workspace, call.user, body[key_bytes:], body[:key_bytes])
    picture = contact_sheet(call.workspace, ((one.image, one.boxes) for one in found.films if one.boxes))
    replaced = "" if arm else consequences(call.workspace, found)
    return BoxPreview(f"The file has {found}.", found.remarks, replaced, b64encode(picture).decode())


@router.post("/boxes/files")
def import_boxes(
    call: Coordinating,
    body: File,
    key_bytes: KeyBytes = 0,
    study: Annotated[int, Query(ge=0, le=MAX_ID)] = 0,
    arm: str = "",
    confirmed: bool = False,
) -> str:
    """Store a file of boxes as the cases' reference, or as a study's arm. The body is as for `preview_boxes`."""
    found = read_boxes(call.workspace, call.user, body[key_bytes:], body[:key_bytes])
    if study:
        said = f"Stored {plural(use_as_arm(call.workspace, call.user, study, arm, found), 'output')}."
    else:
        use_as_reference(call.workspace, call.user, found, confirmed=confirmed)
        said = f"Stored {found} as the reference."
    call.changed()
    return said
