"""Parsing a case table: a spreadsheet with a row for each image, giving details that the image file lacks."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from cxmind.cases.layouts import plain_layout
from cxmind.cases.records import Reference, Split
from cxmind.errors import InvalidInput
from cxmind.imaging.dicom.header import OLDEST, parse_view
from cxmind.imaging.radiograph import View
from cxmind.reasoning.context import MAX_NOTE, Notes
from cxmind.reasoning.findings import means_normal
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.tables import BLANKS, Table, list_in, read_table

T = TypeVar("T")

# Each column with its other headings.
COLUMNS = {
    "image": "images file filename filepath path imagepath imagefile imagename imageindex imageid dicomid",
    "patient": "patientid subject subjectid",
    "study": "studyid exam",
    "order": "followup sequence",
    "split": "set subset partition",
    "centre": "center site hospital",
    "label": "case caselabel caseid",
    "view": "viewposition projection appa",
    "facing": "frontallateral",
    "age": "patientage",
    "sex": "gender patientsex patientgender patientsexdicom",
    "indication": "",
    "history": "clinicalhistory",
    "labs": "lab labresults laboratory laboratoryresults",
    "findings": "finding diagnosis referencefindings findinglabels labels reference",
    "uncertain": "uncertainfindings",
    "assessed": "assessedfindings",
    "report": "referencereport",
}
MAX_LABEL_LENGTH = 200
_SPLITS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), Split.VAL),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}
_SEXES = {"m": "M", "male": "M", "f": "F", "female": "F", **dict.fromkeys(("o", "other", "u", "unknown", "none"))}


@dataclass(frozen=True)
class CaseRow:
    number: int = field(default=0, compare=False)
    image: str = ""
    patient: str = ""
    study: str = ""
    order: float | None = None
    seconds: float | None = None  # when the study was made
    split: Split | None = None
    centre: str = ""
    label: str = ""
    view: View = View.UNKNOWN
    age: int | None = None
    sex: str | None = None
    notes: Notes = field(default_factory=Notes)
    reference: Reference = field(default_factory=Reference)
    extras: tuple[tuple[str, str], ...] = ()
    own_id: str = ""


def read_case_columns(data: bytes, *, is_limited: bool = True) -> Table:
    return read_table(
        data, ["image"], {column: others.split() for column, others in COLUMNS.items()}, is_limited=is_limited
    )


class CaseTable:
    """A case table's checked rows, with remarks for the importer. A table with any bad row is refused whole."""

    def __init__(
        self, table: Table, vocabulary: Vocabulary, *, keeps_columns: bool = False, keeps_id: bool = False
    ) -> None:
        width = len(table.headings)
        table, self.remarks = plain_layout(table, vocabulary)
        used = table.columns.values()
        others = {place: text for place, text in enumerate(table.headings[:width]) if text and place not in used}
        own = next((place for place, text in others.items() if text.casefold() == "id"), None)
        if keeps_id and own is None:
            raise InvalidInput("The table has no column headed “id” to keep.")
        if keeps_id and own is not None:
            table = replace(table, columns=table.columns | {"id": own})
            del others[own]
        if others:
            fate = "are kept as they are, and may identify someone" if keeps_columns else "are not used"
            self.remarks.append(f"These columns {fate}: {', '.join(others.values())}.")
        rows, problems = [], []
        for number, cells in table.rows:
            try:
                extras = (
                    (text, cells[place][:MAX_LABEL_LENGTH])
                    for place, text in others.items()
                    if keeps_columns and cells[place]
                )
                rows.append(replace(case_row(table, number, cells, vocabulary), extras=tuple(extras)))
            except InvalidInput as problem:
                problems.append(str(problem))
        if problems := problems or list(_contradictions(rows)):
            more = f" There are {len(problems) - 5} more such problems." if len(problems) > 5 else ""
            raise InvalidInput(" ".join(problems[:5]) + more)
        splits = {(row.centre, row.patient): row.split for row in rows if row.patient and row.split}
        self.rows = [
            replace(row, split=row.split or splits.get((row.centre, row.patient)))
            for row in with_assessed(list(dict.fromkeys(rows)))
        ]
        if "findings" in table.columns and "assessed" not in table.columns:
            named = ", ".join(next((row.reference.assessed for row in self.rows if row.reference.assessed), ()))
            self.remarks.append(
                f"The reference is taken to have looked only for what it names: {named[:600] or 'nothing'}."
            )


def with_assessed(rows: Sequence[CaseRow]) -> list[CaseRow]:
    """Return the rows with each reference's `assessed` (the findings looked for) filled in where it is empty.

    Such a reference is taken to have looked for every finding that its table names.
    """
    named = tuple(
        sorted({name for row in rows for name in (*(row.reference.findings or ()), *row.reference.uncertain)})
    )
    return [
        row
        if row.reference.findings is None or row.reference.assessed
        else replace(row, reference=replace(row.reference, assessed=named))
        for row in rows
    ]


def case_row(table: Table, number: int, cells: list[str], vocabulary: Vocabulary) -> CaseRow:
    named = {column: (table.headings[place], cells[place]) for column, place in table.columns.items()}
    return _Cells(number, named).row(vocabulary)


@dataclass(frozen=True)
class _Cells:
    """A parser of one case table row. `cells` maps each known column to its heading and the cell's text."""

    number: int
    cells: Mapping[str, tuple[str, str]]

    def row(self, vocabulary: Vocabulary) -> CaseRow:
        if not self._text("image").strip("./\\ "):
            raise InvalidInput(f"Row {self.number}, column “image”: it is empty. Name the file, or delete the row.")
        age = self._parsed("age", _age, "an age in years")
        findings, uncertain, assessed = (
            self._parsed(column, lambda text: _findings(text, vocabulary), "a list of short names")
            for column in ("findings", "uncertain", "assessed")
        )
        return CaseRow(
            number=self.number,
            image=self._text("image", MAX_NOTE).replace("\\", "/"),
            patient=self._parsed("patient", _identifier, "an ID; format the column as text") or "",
            study=self._parsed("study", _identifier, "an ID; format the column as text") or "",
            order=self._parsed("order", _count, "a whole number"),
            seconds=self._parsed("seconds", float, "a time"),
            split=self._parsed("split", lambda text: _SPLITS[text.lower()], "train, val or test"),
            centre=self._text("centre", MAX_LABEL_LENGTH),
            label=self._text("label", MAX_LABEL_LENGTH),
            own_id=self._parsed(
                "id", _own_id, f"an ID of up to {MAX_LABEL_LENGTH} characters; format the column as text"
            )
            or "",
            view=self._parsed("view" if self._text("view") else "facing", _view, "PA, AP or lateral") or View.UNKNOWN,
            age=age if age is None else min(age, OLDEST),
            sex=self._parsed("sex", lambda text: _SEXES[text.lower()], "M, F or other"),
            notes=Notes(self._text("indication"), self._text("history"), self._text("labs")),
            reference=Reference(findings, self._text("report", 10 * MAX_NOTE), uncertain or (), assessed or ()),
        )

    def _text(self, column: str, limit: int = MAX_NOTE) -> str:
        heading, text = self.cells.get(column, ("", ""))
        if len(text) > limit:
            raise InvalidInput(
                f"Row {self.number}, column “{heading}”: it has {len(text)} characters; the limit is {limit}."
            )
        return "" if text.lower() in BLANKS else text

    def _parsed(self, column: str, parse: Callable[[str], T], expected: str) -> T | None:
        text = self._text(column)
        try:
            return parse(text) if text else None
        except (KeyError, ValueError, InvalidInput):
            heading = self.cells[column][0]
            raise InvalidInput(f"Row {self.number}, column “{heading}”: “{text[:40]}” is not {expected}.") from None


def _contradictions(rows: Iterable[CaseRow]) -> Iterator[str]:
    images: dict[tuple[str, ...], CaseRow] = {}
    patients: dict[tuple[str, str], CaseRow] = {}
    for row in rows:
        if (first := images.setdefault(path_parts(row.image), row)) != row:
            yield f"Rows {first.number} and {row.number}, column “image”: they describe one file differently. Keep one."
        if (
            row.patient
            and row.split
            and (first := patients.setdefault((row.centre, row.patient), row)).split != row.split
        ):
            splits = f"{first.split} and {row.split}"
            yield f"Rows {first.number} and {row.number}, column “split”: one patient is in {splits}."


def path_parts(path: str) -> tuple[str, ...]:
    """
    >>> path_parts(r"Sites\\a/../B/./1.JPG")
    ('sites', 'b', '1.jpg')
    """
    plain = posixpath.normpath(unicodedata.normalize("NFC", path).casefold().replace("\\", "/"))
    return tuple(part for part in plain.split("/") if part not in ("", ".", "..")) or ("",)


def _identifier(text: str) -> str:
    if re.fullmatch(
        r"\d(?:[.,]\d+)?E\+\d+", text, re.IGNORECASE
    ):  # a spreadsheet has rounded it; many IDs now look alike
        raise ValueError
    return re.sub(r"^(\d+)[.,]0$", r"\1", text)


def _own_id(text: str) -> str:
    if len(text) > MAX_LABEL_LENGTH:
        raise ValueError
    return _identifier(text)


def _count(text: str) -> float:
    return float(int(re.sub(r"[.,]0{1,2}$", "", text)))


def _age(text: str) -> int:
    match = re.fullmatch(r"(\d{1,3})(?:[.,]\d+)? ?(?:y|yrs?|years?)?", text, re.IGNORECASE)
    if match is None:
        raise ValueError
    return int(match[1])


def _view(text: str) -> View:
    view = View.LATERAL if text.upper() == "L" else parse_view(text)
    if not view and text.lower() not in ("frontal", "unknown", "unk", "other", "costal", "exclude"):  # PadChest's too
        raise ValueError
    return view


def _findings(text: str, vocabulary: Vocabulary) -> tuple[str, ...]:
    names = (vocabulary.canonical(name) for name in list_in(text))
    return tuple(dict.fromkeys(name for name in names if not means_normal(name)))
