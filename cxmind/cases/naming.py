"""Finding an image by its source's file name, accession number or UID. Only keyed hashes are stored."""

import re
import unicodedata

from cxmind.cases.store.cases import images_with_name, insert_source_name
from cxmind.imaging.radiograph import Origin
from cxmind.workspace.workspace import Workspace

_MOST_PARTS = 4  # of a path: enough for MIMIC-CXR's and CheXpert's
_EXTENSION = re.compile(r"\.(?:dcm|dicom|png|jpe?g|tiff?)$")


def remember_source(workspace: Workspace, image_id: int, file_name: str, origin: Origin | None) -> None:
    identifiers = (origin.AccessionNumber, origin.SOPInstanceUID) if origin else ()
    for name in {*spellings(file_name), *(one.casefold() for one in identifiers if one)}:
        insert_source_name(workspace, image_id, workspace.keyed_hash("source", name))


def images_named(workspace: Workspace, name: str) -> list[int]:
    """Return the ids of the images whose source path shares the longest suffix with `name`."""
    found = (images_with_name(workspace, workspace.keyed_hash("source", one)) for one in spellings(name))
    return next(filter(None, found), [])


def spellings(name: str) -> list[str]:
    """The endings of a path, longest first, each with its extension and then without it.

    >>> spellings(r"Site\\A/1.PNG")
    ['site/a/1.png', 'site/a/1', 'a/1.png', 'a/1', '1.png', '1']
    """
    parts = [part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", name).casefold().strip()) if part]
    endings = ("/".join(parts[start:]) for start in range(max(len(parts) - _MOST_PARTS, 0), len(parts)))
    return list(dict.fromkeys(one for ending in endings for one in (ending, _EXTENSION.sub("", ending))))
