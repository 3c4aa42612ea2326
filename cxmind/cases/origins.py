"""Tracing a case back to its source files, by a key table or by links.

A key table is a CSV file of cases and their sources' identifiers, which the person importing keeps. A link is an
image's DICOM identifiers, which the workspace keeps in its private folder if that is turned on.
"""

import shutil
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, fields

from cxmind.accounts.access import require_administrator, require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.store.cases import fingerprint_of
from cxmind.errors import InvalidInput
from cxmind.imaging.radiograph import Origin
from cxmind.serial import from_json, to_json
from cxmind.sheets import Cell, as_csv
from cxmind.tables import read_table
from cxmind.words import case_number
from cxmind.workspace.private import LINKS, note_private
from cxmind.workspace.workspace import Workspace

_ORIGIN = tuple(part.name for part in fields(Origin))


@dataclass(frozen=True)
class Key:
    file: str
    case_id: int
    patient_id: int
    image_id: int
    origin: Origin | None


def key_table(workspace: Workspace, user: User, keys: Iterable[Key]) -> bytes:
    """Return the CSV table that maps each imported file to its case, patient, image and DICOM identifiers.

    The column `seal` is a keyed hash that ties a row to its image, so that no edit can send a report to another
    patient.
    """
    require_coordinator(user, "download a key table")
    rows: list[list[Cell]] = [["file", "case", "patient", "image", *_ORIGIN, "seal"]]
    for key in keys:
        origin = key.origin or Origin()
        own: list[Cell] = [key.file, case_number(key.case_id), f"P{key.patient_id}", key.image_id]
        rows.append([*own, *vars(origin).values(), _seal(workspace, key.image_id, origin)])
    return as_csv(rows)


def origins_in(workspace: Workspace, table: bytes) -> dict[int, Origin]:
    """Return the DICOM origins in a key table by image id, refusing a row that does not match its seal.

    Images that have been erased since, and those that were not DICOM, are left out.
    """
    found, columns = {}, ("image", "seal", *_ORIGIN)
    for number, (image, seal, *cells) in read_table(table, columns).cells(*columns):
        origin = Origin(*(cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell for cell in cells))
        if image.isdecimal() and len(image) < 16 and not fingerprint_of(workspace, int(image)):
            continue
        if not (image.isdecimal() and len(image) < 16) or seal != _seal(workspace, int(image), origin):
            raise InvalidInput(
                f"Row {number} of the key table has been changed, or is another workspace's. Use the file as it was "
                "downloaded: a spreadsheet drops leading zeros."
            )
        if origin.SOPInstanceUID:
            found[int(image)] = origin
    return found


def keeps_links(workspace: Workspace) -> bool:
    return (workspace.private / LINKS).is_dir()


def set_linking(workspace: Workspace, user: User, *, is_on: bool) -> None:
    """Turn on or off the keeping of links from images to their DICOM sources. Off deletes every link."""
    require_administrator(user, "turn the link to the sources on or off")
    if is_on:
        workspace.private.mkdir(mode=0o700, exist_ok=True)
        (workspace.private / LINKS).mkdir(exist_ok=True)
    elif keeps_links(workspace):
        shutil.rmtree(workspace.private / LINKS)
    note_private(workspace, removed="" if is_on else LINKS)


def keep_link(workspace: Workspace, image_id: int, origin: Origin | None) -> None:
    """Store an image's link to its DICOM source, if links are on and the image has none yet.

    Call this under the write lock, so that the image cannot be erased meanwhile.
    """
    if (
        origin
        and keeps_links(workspace)
        and not (file := workspace.link_file(fingerprint_of(workspace, image_id))).exists()
    ):
        file.parent.mkdir(exist_ok=True)
        file.write_text(to_json(origin), encoding="utf-8")


def linked_origin(workspace: Workspace, image_id: int) -> Origin | None:
    try:
        return from_json(Origin, workspace.link_file(fingerprint_of(workspace, image_id)).read_bytes())
    except (FileNotFoundError, InvalidInput):
        return None


def _seal(workspace: Workspace, image_id: int, origin: Origin) -> str:
    cells = (
        unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in vars(origin).values()
    )  # as a table is read
    return f"s{workspace.keyed_hash('seal', str(image_id), *cells)[:15]}"
