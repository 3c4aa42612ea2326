"""Exporting signed diagnoses: into a folder in one of several formats, or back to the PACS."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxmind.accounts.users import User
from cxmind.cases.origins import linked_origin, origins_in
from cxmind.cases.outgoing import outgoing_film
from cxmind.errors import Damaged, InvalidInput, NeedsConfirmation
from cxmind.exchange import coco, spreadsheet
from cxmind.exchange.signed import Signed, signed_diagnoses
from cxmind.exchange.tally import DAMAGED, Tally
from cxmind.imaging.radiograph import Origin
from cxmind.imaging.rendering import render
from cxmind.publishing import publish, staging
from cxmind.sheets import as_csv, as_xlsx
from cxmind.team.selecting import Selection
from cxmind.workspace.workspace import Workspace

if TYPE_CHECKING:  # highdicom and the PACS's client are slow to import
    from pydicom import Dataset

    from cxmind.exchange.pacs import Pacs

_NO_SOURCE = "no link to a DICOM source"


class ResultFormat(StrEnum):
    CSV = "csv"
    XLSX = "xlsx"
    COCO = "coco"
    PDF = "pdf"
    DICOM = "dicom"


# The files of an earlier export, which go unless this one writes them again.
_OURS = {
    ResultFormat.COCO: "images/case-[0-9]*-[0-9]*.png",
    ResultFormat.PDF: "case-[0-9]*-review-[0-9]*.pdf",
    ResultFormat.DICOM: "case-[0-9]*-review-[0-9]*.dcm",
}


class Results:
    """An export of the selected signed diagnoses, to be written to a folder or sent to a PACS.

    `key` is an import's key table. It gives the images' DICOM sources, in place of the links that the workspace may
    keep.
    """

    def __init__(
        self,
        workspace: Workspace,
        user: User,
        selection: Selection,
        key: bytes | None = None,
        *,
        with_notes: bool = False,
    ) -> None:
        self._with_notes = with_notes
        self._workspace, self._user, self.tally = workspace, user, Tally()
        self._origins: Mapping[int, Origin] = origins_in(workspace, key) if key else {}
        self._reviews = list(signed_diagnoses(workspace, user, selection, self.tally))

    def write(
        self,
        out: Path,
        kind: ResultFormat,
        track: Callable[[Any, int], Iterable[Any]] = lambda own, _: own,
        *,
        confirmed: bool = False,
    ) -> None:
        self._narrow(kind)
        with staging(out) as staged:
            for name, content in self._files(kind, track):
                (staged / name).parent.mkdir(exist_ok=True)
                (staged / name).write_bytes(content)
            publish(staged, out.glob(_OURS[kind]) if kind in _OURS else (), confirmed=confirmed)

    def send(
        self, pacs: "Pacs", track: Callable[[Any, int], Iterable[Any]] = lambda own, _: own, *, confirmed: bool
    ) -> None:
        """Send the reviews to the PACS as DICOM objects, leaving out any whose source study the PACS lacks.

        Sending must be `confirmed`. A review that the PACS refuses does not stop the rest, but `InvalidInput` is raised
        at the end.
        """
        self._narrow(ResultFormat.DICOM, pacs)
        if not confirmed:
            raise NeedsConfirmation(
                f"This sends {self.tally} to the patients' records at {pacs.host}, marked as research and with the "
                "readers' names. They cannot be taken back from here."
            )
        selected = self.tally.reviews
        for one in track(self._reviews, selected):
            if refusal := pacs.store(list(self._dicom(one).values())):
                self.tally.reviews -= 1
                self.tally.leave_out(one.case.id, f"the PACS's refusal with {refusal}")
        if self.tally.reviews < selected:
            raise InvalidInput(f"Sent {self.tally}.")

    def _narrow(self, kind: ResultFormat, pacs: "Pacs | None" = None) -> None:
        if kind is ResultFormat.DICOM:
            self._keep(lambda one: bool(self._sources(one)), _NO_SOURCE)
            if pacs:
                has_study = cache(pacs.has_study)
                self._keep(
                    lambda one: has_study(self._sources(one)[0].StudyInstanceUID), "a study that this PACS lacks"
                )
            self.tally.marks = sum(
                place not in self._sources(one) for one in self._reviews for place in one.marked_places
            )
        self.tally.reviews = len(self._reviews)
        if not self._reviews:
            advice = " Give their key table, or turn the link on and import them again."
            raise InvalidInput(
                f"There is nothing to export: {self.tally}.{advice if _NO_SOURCE in self.tally.cases else ''}"
            )

    def _keep(self, is_wanted: Callable[[Signed], bool], cause: str) -> None:
        reviews, self._reviews = self._reviews, []
        for one in reviews:
            if is_wanted(one):
                self._reviews.append(one)
            else:
                self.tally.leave_out(one.case.id, cause)

    def _files(self, kind: ResultFormat, track: Callable[[Any, int], Iterable[Any]]) -> Iterator[tuple[str, bytes]]:
        reviews = self._reviews
        if kind is ResultFormat.CSV:
            yield "findings.csv", as_csv(spreadsheet.finding_rows(reviews))
            yield "measurements.csv", as_csv(spreadsheet.measurement_rows(reviews))
        elif kind is ResultFormat.XLSX:
            sheets = {
                "Findings": spreadsheet.finding_rows(reviews),
                "Measurements": spreadsheet.measurement_rows(reviews),
            }
            yield (
                "reviews.xlsx",
                as_xlsx(sheets | {"Dictionary": [("column", "meaning"), *spreadsheet.COLUMNS.items()]}),
            )
        else:
            whole, seen = list[Signed](), set[str]()
            for one in track(reviews, len(reviews)):
                try:
                    yield from self._files_of(one, kind, seen)
                    whole.append(one)
                except Damaged:
                    self.tally.reviews -= 1
                    self.tally.leave_out(one.case.id, DAMAGED)
            if kind is ResultFormat.COCO:
                yield "annotations.json", json.dumps(coco.as_coco(whole), indent=1).encode()

    def _files_of(self, one: Signed, kind: ResultFormat, seen: set[str]) -> Iterator[tuple[str, bytes]]:
        stem = f"case-{one.case.number}-review-{one.review.id}"
        if kind is ResultFormat.PDF:
            from cxmind.exchange.pdf import report_pdf

            yield f"{stem}.pdf", report_pdf(self._workspace, self._user, one.review, with_notes=self._with_notes)
        elif kind is ResultFormat.DICOM:
            for name, dataset in self._dicom(one).items():
                dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
                yield f"{stem}-{name}.dcm", file.getvalue()
        else:
            for image in (image for image in coco.shown_images([one]) if coco.picture_name(image) not in seen):
                render(outgoing_film(self._workspace, image), overlays=False).save(
                    file := io.BytesIO(), "PNG", compress_level=1
                )
                seen.add(coco.picture_name(image))
                yield coco.picture_name(image), file.getvalue()

    def _dicom(self, one: Signed) -> dict[str, "Dataset"]:
        from cxmind.exchange.dicom.common import Outgoing, header_of
        from cxmind.exchange.dicom.presentation import presentation_state
        from cxmind.exchange.dicom.report import structured_report

        out = Outgoing(self._workspace, one, {place: header_of(own) for place, own in self._sources(one).items()})
        marked = sorted({0, *one.marked_places} & out.sources.keys())
        states = {f"boxes-{place + 1}": presentation_state(out, place) for place in marked}
        return {"report": structured_report(out), **states}

    def _sources(self, one: Signed) -> dict[int, Origin]:
        """Return the known DICOM origins of the review's images by index, within the first image's study.

        A presentation state cannot refer to an image of another study.
        """
        origins = [self._origins.get(image.id) or linked_origin(self._workspace, image.id) for image in one.images]
        study = origins[0].StudyInstanceUID if origins[0] else None
        return {place: own for place, own in enumerate(origins) if own and own.StudyInstanceUID == study}
