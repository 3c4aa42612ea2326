"""Finding chest films in a PACS, and importing them as files are imported."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import islice

from pydicom import Dataset

from cxmind.cases.importing import Import, Outcome, Result
from cxmind.cases.linking import is_placeholder
from cxmind.cases.origins import Key, keep_link
from cxmind.cases.sources import Source
from cxmind.cases.store.cases import load_case
from cxmind.errors import InvalidInput
from cxmind.exchange import store
from cxmind.exchange.pacs import Pacs
from cxmind.imaging.dicom.header import other_part, read_origin
from cxmind.imaging.dicom.values import texts
from cxmind.workspace.workspace import Workspace

RADIOGRAPHS = ("CR", "DX")
_FIELDS = ("StudyDescription", "IssuerOfPatientID", "ModalitiesInStudy", "PatientBirthDate")


@dataclass(frozen=True)
class Wanted:
    """A search for studies in a PACS. Each filter that is set must hold, and `*` and `?` are wildcards."""

    since: date | None = None
    until: date | None = None
    modality: str = ""
    accession: str = ""
    patient: str = ""
    study: str = ""

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise InvalidInput(f"The period begins on {self.since}, after its end on {self.until}.")

    @property
    def modalities(self) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", self.modality.upper())) or RADIOGRAPHS


@dataclass(frozen=True)
class PacsStudy:
    uid: str
    patient: str
    name: str
    date: str
    accession: str
    description: str
    is_chest: bool  # as far as its description says

    @property
    def title(self) -> str:
        return " · ".join(filter(None, (self.patient, self.accession, self.date))) or self.uid


def find_studies(pacs: Pacs, wanted: Wanted, most: int | None = None) -> list[PacsStudy]:
    """Return the first `most` matching studies that the PACS gives, sorted with the latest first."""
    found = [_summary(one) for one in islice(_studies(pacs, wanted), most)]
    return sorted(found, key=lambda one: (one.date, one.accession), reverse=True)


def first_film(pacs: Pacs, wanted: Wanted) -> bytes:
    for place in _films(pacs, wanted.study, wanted.modalities):
        return pacs.fetch(*place)
    raise InvalidInput("This study has no chest radiograph.")


def fetch(workspace: Workspace, run: Import, pacs: Pacs, wanted: Wanted, priors: int) -> Iterator[Outcome]:
    """Import each matching study from the PACS, then up to `priors` of its patient's earlier chest studies.

    The latest priors are taken. A film that is already in the workspace is not fetched again.
    """
    for study in list(_studies(pacs, wanted)):
        if not (own := list(_films(pacs, study.StudyInstanceUID, wanted.modalities))):
            yield Outcome(_summary(study).title, Result.IGNORED, "It has no chest radiograph.")
            continue
        earlier = ((one, list(_films(pacs, one.StudyInstanceUID, RADIOGRAPHS))) for one in _earlier(pacs, study))
        for one, films in ((study, own), *islice((pair for pair in earlier if pair[1]), priors)):
            for number, place in enumerate(films, 1):
                if place not in run.fetched:
                    yield from _import(workspace, run, pacs, place, f"{_summary(one).title}, film {number}")
                    run.fetched.add(place)


def _summary(study: Dataset) -> PacsStudy:
    def text(name: str) -> str:
        return str(study.get(name) or "")

    return PacsStudy(
        uid=text("StudyInstanceUID"),
        patient=text("PatientID"),
        name=text("PatientName"),
        date=text("StudyDate"),
        accession=text("AccessionNumber"),
        description=text("StudyDescription"),
        is_chest=not other_part(study),
    )


def _import(
    workspace: Workspace, run: Import, pacs: Pacs, place: tuple[str, str, str], title: str
) -> Iterator[Outcome]:
    name, instance = f"{place[2]}.dcm", workspace.keyed_hash("instance", *place)
    image = store.fetched_image(workspace, instance)
    if image and not workspace.films.plain_fault(image.content, image.width * image.height):
        case, origin = load_case(workspace, image.case_id), read_origin(pacs.header(*place))
        with workspace.writing(durable=False):
            if store.fetched_image(workspace, instance):
                keep_link(workspace, image.id, origin)
        run.found += 1
        run.keys.append(Key(name, case.id, case.patient_id, image.id, origin))
        yield Outcome(title, Result.DUPLICATE, case=case.number, patient=case.patient_id)
        return
    data = pacs.fetch(*place)
    for outcome in run.add([Source(name, len(data), partial(io.BytesIO, data))]):
        if outcome.case:
            with workspace.writing(durable=False):
                store.put_fetched(workspace, instance, run.keys[-1].image_id)
        yield replace(outcome, file=title)


def _studies(pacs: Pacs, wanted: Wanted) -> Iterator[Dataset]:
    """Yield each matching study once, with a search for each modality, since not every server takes a list."""
    days = "-".join(f"{day:%Y%m%d}" if day else "" for day in (wanted.since, wanted.until))
    filters = {
        "StudyDate": "" if days == "-" else days,
        "AccessionNumber": wanted.accession.strip(),
        "PatientID": wanted.patient.strip(),
        "StudyInstanceUID": wanted.study.strip(),
    }
    seen = set[str]()
    for modality in wanted.modalities:
        asked = {name: value for name, value in filters.items() if value} | {"ModalitiesInStudy": modality}
        for study in (one for one in pacs.studies(asked, _FIELDS) if one.StudyInstanceUID not in seen):
            seen.add(study.StudyInstanceUID)
            yield study


def _earlier(pacs: Pacs, study: Dataset) -> Iterator[Dataset]:
    """Yield the earlier studies of this study's patient, latest first.

    A patient ID may hold a wildcard, or be shared by many people, so its issuer and the birth date have to match too.
    """

    def who(one: Dataset) -> list[str]:
        return [str(one.get(name) or "") for name in ("PatientID", "IssuerOfPatientID", "PatientBirthDate")]

    def when(one: Dataset) -> str:
        return f"{one.get('StudyDate') or ''} {one.get('StudyTime') or ''}"

    if study.get("StudyDate") and not is_placeholder(who(study)[0]):
        own = (one for one in _studies(pacs, Wanted(patient=who(study)[0])) if who(one) == who(study))
        before = (one for one in own if one.get("StudyDate") and when(one) < when(study))
        yield from sorted(before, key=when, reverse=True)


def _films(pacs: Pacs, study: str, modalities: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
    for series in list(pacs.series(study, ("BodyPartExamined", "SeriesDescription", "StudyDescription"))):
        if set(texts(series, "Modality")) & set(modalities) and not other_part(series):
            uid = series.SeriesInstanceUID
            yield from ((study, uid, one.SOPInstanceUID) for one in pacs.instances(study, uid))
