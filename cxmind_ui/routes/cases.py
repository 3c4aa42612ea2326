"""Cases: their pixels, their notes, finding them and erasing them."""

from dataclasses import dataclass

from fastapi import APIRouter, Response

from cxmind.cases.burned_text import Treatment, text_of_case, treat
from cxmind.cases.editing import CaseFacts, Erased, black_out, edit_facts, erase_patient, set_notes, set_tag
from cxmind.cases.outgoing import outgoing_film
from cxmind.cases.patients import get_patient, move_case, set_split
from cxmind.cases.records import CaseStatus, FoundText, Holder, Patient, Split
from cxmind.cases.search import Filters, Match, centres_to_offer, readers_to_offer, search
from cxmind.cases.store.cases import load_radiograph, packed_film
from cxmind.cases.triage import flag_case
from cxmind.errors import NeedsConfirmation
from cxmind.imaging.rendering import equalised
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.context import Notes
from cxmind.review.progress import catch_up
from cxmind.studies.rating import image_to_see
from cxmind.team.batches import batches_for
from cxmind.workspace.films import pack
from cxmind_ui.routes.common import PREFIX, SAVES_NOTHING, Administering, Call, Coordinating, Id, Number, Route
from cxmind_ui.views import CaseView, case_view

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class CaseLine:
    id: int
    number: str
    patient: int
    label: str
    own_id: str
    views: str
    age: int | None
    sex: str | None
    centre: str
    split: Split
    status: CaseStatus
    has_reference: bool
    reference: tuple[str, ...] | None
    findings: tuple[str, ...]
    readers: tuple[str, ...]
    disagreements: tuple[str, ...]
    holders: tuple[Holder, ...]
    tags: tuple[str, ...]
    extras: dict[str, str]
    value: float | None  # the column or the score that the search was about


@dataclass(frozen=True)
class Found:
    cases: tuple[CaseLine, ...]
    has_more: bool
    centres: list[str]
    readers: list[str]
    total: int
    batches: dict[int, str]


@dataclass(frozen=True)
class Urgent:
    note: str


@dataclass(frozen=True)
class Tagging:
    tag: str
    is_on: bool = True


@dataclass(frozen=True)
class NewSplit:
    split: Split


@dataclass(frozen=True)
class NewOwner:
    """The patient to move a case to, or None for a new patient."""

    patient: Number | None


@router.post("/search", tags=SAVES_NOTHING)  # not a GET, which would put the words in logs
def find_cases(call: Call, filters: Filters) -> Found:
    """Search the cases, 50 at a time. For the next page, give the number of cases so far as `skip`."""
    catch_up(call.workspace)
    page = search(call.workspace, call.user, filters)
    offered = centres_to_offer(call.workspace, call.user), readers_to_offer(call.workspace, call.user)
    batches = {batch.id: batch.name for batch in batches_for(call.workspace, call.user)}
    return Found(tuple(map(case_line, page.matches)), page.has_more, *offered, page.total, batches)


@router.get("/cases/{case_id}")
def case(call: Call, case_id: Id) -> CaseView:
    return case_view(call.workspace, call.user, case_id)


@router.post("/cases/{case_id}/notes")
def notes(call: Call, case_id: Id, notes: Notes) -> None:
    set_notes(call.workspace, call.user, case_id, notes)


@router.post("/cases/{case_id}/facts")
def facts(call: Coordinating, case_id: Id, facts: CaseFacts) -> None:
    edit_facts(call.workspace, call.user, case_id, facts)
    call.changed()


@router.post("/cases/{case_id}/tags")
def tag(call: Call, case_id: Id, tagging: Tagging) -> None:
    set_tag(call.workspace, call.user, case_id, tagging.tag, is_on=tagging.is_on)
    call.changed()


@router.post("/cases/{case_id}/flag")
def flag(call: Call, case_id: Id, urgent: Urgent) -> None:
    flag_case(call.workspace, call.user, case_id, urgent.note)
    call.changed()


@router.get("/images/{image_id}/pixels")
def pixels(call: Call, image_id: Id, clahe: bool = False, covered: bool = False) -> Response:
    """Send an image's packed pixels, equalised or with its burned-in text covered if that is asked for.

    A study's reader gets the film with its text covered, whether or not they ask for that.
    """
    image, is_only_rated = image_to_see(call.workspace, call.user, image_id)
    if clahe or covered or is_only_rated:
        film = (outgoing_film if covered or is_only_rated else load_radiograph)(call.workspace, image)
        packed = pack(equalised(film) if clahe else film)
    else:
        packed = packed_film(call.workspace, image)
    return Response(packed, media_type="application/octet-stream", headers={"Content-Encoding": "gzip"})


@router.post("/images/{image_id}/black-out")
def black_out_region(call: Call, image_id: Id, region: Box) -> None:
    black_out(call.workspace, call.user, image_id, region)
    call.changed()


@router.get("/cases/{case_id}/text")
def text(call: Call, case_id: Id) -> list[FoundText]:
    return text_of_case(call.workspace, call.user, case_id)


@router.post("/cases/{case_id}/text")
def treat_text(call: Call, case_id: Id, treatments: dict[Number, Treatment], confirmed: bool = False) -> None:
    if Treatment.BLACK_OUT in treatments.values() and not confirmed:
        raise NeedsConfirmation("Blacking out destroys those pixels in the stored film, and cannot be undone.")
    treat(call.workspace, call.user, case_id, treatments)
    call.changed()


@router.get("/patients/{patient_id}")
def patient(call: Administering, patient_id: Id) -> Patient:
    return get_patient(call.workspace, call.user, patient_id)


@router.post("/patients/{patient_id}/split")
def correct_split(call: Administering, patient_id: Id, new: NewSplit, confirmed: bool = False) -> None:
    set_split(call.workspace, call.user, patient_id, new.split, confirmed=confirmed)
    call.changed()


@router.post("/cases/{case_id}/patient")
def correct_patient(call: Administering, case_id: Id, new: NewOwner, confirmed: bool = False) -> int:
    patient_id = move_case(call.workspace, call.user, case_id, new.patient, confirmed=confirmed)
    call.changed()
    return patient_id


@router.post("/patients/{patient_id}/erase")
def erase(call: Administering, patient_id: Id) -> Erased:
    erased = erase_patient(call.workspace, call.user, patient_id)
    call.changed()
    return erased


def case_line(match: Match) -> CaseLine:
    """Return a search match as a row of the list of cases.

    The reference findings would bias a reader, so they are included only once the case is signed and the user may see
    its reviews.
    """
    case = match.case
    return CaseLine(
        id=case.id,
        number=case.number,
        patient=case.patient_id,
        label=case.label,
        own_id=case.own_id,
        views=case.views,
        age=case.age,
        sex=case.sex,
        centre=case.centre,
        split=case.split,
        status=match.status,
        has_reference=case.reference.findings is not None,
        reference=case.reference.findings if match.readers else None,
        findings=match.findings,
        readers=match.readers,
        disagreements=match.disagreements,
        holders=match.holders,
        tags=match.tags,
        extras=case.extras if match.is_open else {},
        value=match.value,
    )
