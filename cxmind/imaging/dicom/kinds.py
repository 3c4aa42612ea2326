"""Telling radiographs from other DICOM objects, which are refused with a message that says what they are."""

from pydicom import Dataset
from pydicom.uid import UID

from cxmind.errors import RefusedFile
from cxmind.imaging.dicom.values import number, text

_CHEST_INSTEAD = "Only plain radiographs are read: import the chest X-ray (CR or DX) instead."
_IMAGE_INSTEAD = "Import the radiograph that it belongs to; text can go into the case's history."

# Modalities, words in the name of the SOP class, what the object is called, and what to do instead.
_OTHER_KINDS = (
    (("CT",), ("CT Image",), "a CT slice", _CHEST_INSTEAD),
    (("MR",), ("MR Image", "MR Color", "MR Spectroscopy"), "an MR image", _CHEST_INSTEAD),
    (("MG",), ("Mammography X-Ray", "Breast"), "a mammogram", _CHEST_INSTEAD),
    (("US", "IVUS"), ("Ultrasound",), "an ultrasound image", _CHEST_INSTEAD),
    (("PT", "NM"), ("Positron", "PET", "Nuclear"), "a PET or nuclear medicine image", _CHEST_INSTEAD),
    (("XA", "RF"), ("Angiographic", "fluoroscopic", "XA", "XRF"), "an angiogram or fluoroscopy image", _CHEST_INSTEAD),
    (("IO", "PX"), ("Intra-Oral",), "a dental X-ray", _CHEST_INSTEAD),
    ((), ("Encapsulated PDF",), "a PDF document", _IMAGE_INSTEAD),
    (("SR",), (" SR ",), "a structured report", _IMAGE_INSTEAD),
    (("DOC",), ("Encapsulated",), "a document", _IMAGE_INSTEAD),
    (("PR", "KO"), ("Presentation State", "Key Object"), "a set of viewer annotations", _IMAGE_INSTEAD),
)
_RADIOGRAPH_MODALITIES = ("CR", "DX", "DR", "RG", "XR", "OT", "SC", "")
_RADIOGRAPH_CLASSES = ("Computed Radiography", "Digital X-Ray", "Secondary Capture")


class DirectoryFile(RefusedFile):
    """The refusal of a DICOMDIR, a CD's index. An import ignores one that it finds in a folder or a zip."""


def require_radiograph(dataset: Dataset) -> None:
    sop_class = UID(text(dataset, "SOPClassUID"))
    name = "" if sop_class.name == sop_class else sop_class.name
    modality = text(dataset, "Modality")
    if "Media Storage Directory" in name or "DirectoryRecordSequence" in dataset:
        raise DirectoryFile("This is a DICOMDIR, only the index of a CD. Import the whole folder, or a zip of it.")
    for modalities, words, kind, instead in _OTHER_KINDS:
        if modality in modalities or any(word in name for word in words):
            raise RefusedFile(f"This is {kind}. {instead}")
    if name and not any(word in name for word in _RADIOGRAPH_CLASSES):
        raise RefusedFile(f"This is a DICOM object of the class “{name}”. {_CHEST_INSTEAD}")
    if modality not in _RADIOGRAPH_MODALITIES and (not name or "Secondary Capture" in name):
        raise RefusedFile(f"The header names a modality other than radiography. {_CHEST_INSTEAD}")
    if (frames := number(dataset, "NumberOfFrames", 1)) > 1:
        raise RefusedFile(f"This is a series of {frames:.0f} frames. Export the radiograph as a single image.")
