"""What a review's DICOM objects share: source headers, UIDs, the reader's name and the signing time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement

from cxmind.exchange.signed import Signed
from cxmind.imaging.radiograph import Origin
from cxmind.reasoning.boxes import Box
from cxmind.review.acts import Measurement
from cxmind.workspace.workspace import Workspace

PRODUCT = "CX-Mind Review"
RESEARCH = "RESEARCH USE ONLY"
_LAYOUT = 2  # raise it when the objects' content changes, since one UID must never name two contents


@dataclass(frozen=True)
class Outgoing:
    """A signed review that is being exported as DICOM, with the headers of its source images.

    `sources` maps an image's index in the reading to its header, for the images that the export can refer to.
    """

    workspace: Workspace
    signed: Signed
    sources: dict[int, Dataset]

    def uid(self, *parts: object) -> str:
        """Return a DICOM UID derived from the review and `parts`, so that sending again duplicates nothing."""
        return f"2.25.{int(self.workspace.keyed_hash('uid', *map(str, (self.signed.review.id, *parts))), 16)}"

    def identifiers(self, kind: str, *parts: object) -> dict[str, Any]:
        """Return the highdicom arguments that identify an object's series and instance.

        An amendment is a new instance in the same series.
        """
        number = len(self.signed.signings)
        return {
            "series_instance_uid": self.uid(kind),
            "sop_instance_uid": self.uid(kind, number, *parts, _LAYOUT),
            "series_number": 9000 + (kind != "report"),
            "instance_number": number,
            "manufacturer": PRODUCT,
            "series_description": f"{RESEARCH}: {PRODUCT} {kind}",
            "specific_character_set": "ISO_IR 192",
        }

    @property
    def person(self) -> str:
        """The reader's name as a DICOM person name, all in the family name, since its parts cannot be told apart."""
        return self.signed.reader.translate(str.maketrans("^=\\", "   ")).encode()[:62].decode(errors="ignore") + "^"

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.signed.signings[-1].time).astimezone().replace(tzinfo=None, microsecond=0)

    def stamp(self, dataset: Dataset) -> Dataset:
        """Set the dataset's dates and times to the latest signing's, and return the dataset.

        The clock is not used, so exporting again gives the same bytes.
        """
        for event in ("InstanceCreation", "PresentationCreation", "Content", "Series"):
            if f"{event}Date" in dataset:
                setattr(dataset, f"{event}Date", f"{self.time:%Y%m%d}")
                setattr(dataset, f"{event}Time", f"{self.time:%H%M%S}")
        for equipment in dataset.get("ContributingEquipmentSequence", ()):
            equipment.pop("ContributionDateTime", None)
        return dataset

    def line(self, line: Measurement) -> NDArray[np.float64]:
        return self.pixels(line.image, [(line.x1, line.y1), (line.x2, line.y2)])

    def pixels(self, place: int, points: Sequence[tuple[float, float]]) -> NDArray[np.float64]:
        """Convert points from fractions of an image's sides to the pixels of its DICOM source.

        Importing never rotates or crops a DICOM film. It may stretch one, but that leaves the fractions unchanged.
        """
        return np.multiply(points, (self.sources[place].Columns, self.sources[place].Rows), dtype=np.float64)

    def outline(self, box: Box) -> NDArray[np.float64]:
        corners = [(box.x1, box.y1), (box.x2, box.y1), (box.x2, box.y2), (box.x1, box.y2)]
        return self.pixels(box.image, [*corners, corners[0]])


def short(text: str) -> str:
    """Return the text as one DICOM long string (LO) value: without backslashes, and cut to 64 bytes."""
    return " ".join(text.replace("\\", "/").split()).encode()[:64].decode(errors="ignore")


def header_of(origin: Origin) -> Dataset:
    """Build the minimal source image header that highdicom needs. Values are copied as they are, valid or not."""
    header = Dataset()
    for keyword, text in vars(origin).items():
        if text or keyword not in ("IssuerOfPatientID", "RescaleSlope", "RescaleIntercept"):
            value = int(text) if keyword in ("Rows", "Columns") else text
            header.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    header.SamplesPerPixel, header.PhotometricInterpretation = 1, "MONOCHROME2"
    header.ReferringPhysicianName = header.Modality = None
    return header
