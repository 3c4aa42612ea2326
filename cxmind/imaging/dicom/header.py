"""Reading a DICOM header: the allow-listed facts, warnings, and the identifiers that are then hashed."""

import re
from collections.abc import Iterator
from dataclasses import fields
from datetime import UTC, datetime

from pydicom import Dataset

from cxmind.imaging.dicom.greyscale import polarity_is_ambiguous
from cxmind.imaging.dicom.values import text, values
from cxmind.imaging.radiograph import Identity, Origin, View

OLDEST = 90  # greater ages are rare enough to identify someone

_CHEST = re.compile(r"CHEST|THORA|LUNG|PULMO|HEART|MEDIASTIN|\bRIBS?\b|STERNUM|BRONCH|TORAX|CXR")
_OTHER_PARTS = re.compile(
    r"ABDOMEN|PELVIS|SPINE|SKULL|SHOULDER|CLAVICLE|HUMERUS|ELBOW|WRIST|FINGER|FEMUR|KNEE|TIBIA|ANKLE|EXTREMITY"
    r"|\b(?:HEAD|NECK|HIP|LEG|FOOT|ARM|HAND)\b"
)
_VIEWS = (
    (View.LATERAL, r"\b(?:LL|RL|LAT|LATERAL)\b"),
    (View.PA, r"\bPA\b|POSTERO-?ANTERIOR"),
    (View.AP, r"\bAP\b|ANTERO-?POSTERIOR"),
)
_UNITS_A_YEAR = {"Y": 1, "": 1, "M": 12, "W": 52, "D": 365}


def parse_view(description: str) -> View:
    """Return the view (PA, AP or lateral) that a description names, or UNKNOWN if it names none or several.

    >>> parse_view("chest pa").name, parse_view("PA and lateral").name
    ('PA', 'UNKNOWN')
    """
    named = [view for view, pattern in _VIEWS if re.search(pattern, description.upper().replace("_", " "))]
    return named[0] if len(named) == 1 else View.UNKNOWN


def read_view(dataset: Dataset) -> View:
    descriptions = (
        text(dataset, "ViewPosition"),
        _code(dataset, "ViewCodeSequence"),
        text(dataset, "SeriesDescription"),
    )
    return next(filter(None, map(parse_view, descriptions)), View.UNKNOWN)


def read_age(dataset: Dataset) -> int | None:
    stated = re.fullmatch(r"(\d{1,3})([YMWD]?)", text(dataset, "PatientAge"))
    if stated and int(stated[1]):  # 000Y is what anonymisers write
        return min(int(stated[1]) // _UNITS_A_YEAR[stated[2]], OLDEST)
    born, examined = _date(text(dataset, "PatientBirthDate")), _examined(dataset)
    if born is None or examined is None or born > examined or born.year <= 1900:
        return None
    return min(examined.year - born.year - ((examined.month, examined.day) < (born.month, born.day)), OLDEST)


def read_sex(dataset: Dataset) -> str | None:
    sex = text(dataset, "PatientSex")
    return sex if sex in ("M", "F") else None


def read_identity(dataset: Dataset) -> Identity:
    examined = _examined(dataset)
    return Identity(
        institution=text(dataset, "InstitutionName"),
        issuer=text(dataset, "IssuerOfPatientID"),
        patient_id="\\".join(str(value).strip() for value in values(dataset, "PatientID")),
        name=text(dataset, "PatientName"),
        birth_date=text(dataset, "PatientBirthDate"),
        study=text(dataset, "StudyInstanceUID"),
        seconds=examined.timestamp() if examined else None,
        origin=read_origin(dataset),
    )


def read_origin(dataset: Dataset) -> Origin | None:
    found = Origin(*("\\".join(str(one).strip() for one in values(dataset, part.name)) for part in fields(Origin)))
    return found if found.StudyInstanceUID and found.SOPInstanceUID else None


def other_part(dataset: Dataset) -> str | None:
    """Return the body part that the header names instead of a chest, or None if the film may be a chest.

    A part that is not known here gives the empty string.
    """
    part = text(dataset, "BodyPartExamined") or _code(dataset, "AnatomicRegionSequence")
    described = part or f"{text(dataset, 'StudyDescription')} {text(dataset, 'SeriesDescription')}"
    other = _OTHER_PARTS.search(described)
    return (other[0].lower() if other else "") if (part or other) and not _CHEST.search(described) else None


def read_warnings(dataset: Dataset) -> Iterator[str]:
    """Yield warnings about a header, as fixed sentences, since quoting the header could identify someone."""
    if (other := other_part(dataset)) is not None:
        named = f" ({other})" if other else ""
        yield f"The header says this is not a chest{named}. The model reads only chests."
    species = text(dataset, "PatientSpeciesDescription") or _code(dataset, "PatientSpeciesCodeSequence")
    if species and not re.search(r"HUMAN|HOMO", species):
        yield "The header says the patient is not human."
    if text(dataset, "BurnedInAnnotation") == "YES":
        yield "The header declares burned-in text, which may identify the patient."
    if polarity_is_ambiguous(dataset):
        yield "The header's polarity tags disagree. If bone looks black, use Invert."
    if text(dataset, "PresentationIntentType") == "FOR PROCESSING" or text(dataset, "SOPClassUID").endswith(
        "4.1.1.1.1.1"
    ):
        yield "This is an unprocessed detector image (For Processing). Import the For Presentation image if you can."


def _code(dataset: Dataset, keyword: str) -> str:
    return " ".join(text(item, "CodeMeaning") for item in values(dataset, keyword) if isinstance(item, Dataset))


def _date(digits: str) -> datetime | None:
    try:
        return datetime.strptime(re.sub(r"\D", "", digits)[:14].ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None


def _examined(dataset: Dataset) -> datetime | None:
    for event in ("Study", "Acquisition", "Series", "Content"):
        date = text(dataset, f"{event}Date")
        if day := _date(date):
            return _date(date + text(dataset, f"{event}Time")) or day
    return None
