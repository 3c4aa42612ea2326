"""An import: many files in, an outcome for each. One bad file never stops the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib.metadata import distribution
from pathlib import Path

from cxmind import tables
from cxmind.accounts.users import User
from cxmind.cases.filing import file_image
from cxmind.cases.records import Split, case_number
from cxmind.cases.sources import Source, ZipBudget, file_source, find_files, open_zip
from cxmind.cases.store.cases import count_images, has_held_a_case
from cxmind.cases.table import CaseRow, CaseTable
from cxmind.errors import InvalidInput, RefusedFile
from cxmind.imaging.dicom.kinds import DirectoryFile
from cxmind.imaging.formats import SNIFF_BYTES, Format, refusal, sniff
from cxmind.imaging.limits import check_file_size
from cxmind.imaging.reading import read_radiograph
from cxmind.reasoning.findings import load_vocabulary
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace

SAMPLE = Path(str(distribution("pydicom-data").locate_file("data_store/data/RG1_UNCR.dcm")))

_IMAGE_SUFFIXES = (".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".zip")
_TABLE_WARNING = (
    "A case table's labels and free text are stored as they are, and may identify someone. Labels and centres are left "
    "out of exports; indication, history and laboratory results reach the model and are exported."
)


class Result(StrEnum):
    IMPORTED = "imported"
    DUPLICATE = "duplicate"
    REFUSED = "refused"
    IGNORED = "ignored"
    TABLE = "table"


@dataclass(frozen=True)
class Outcome:
    """The only record of which file became which case: it is handed to the importer, and not stored."""

    file: str
    result: Result
    reason: str = ""
    case: str | None = None
    patient: int | None = None
    warnings: tuple[str, ...] = ()


class Import:
    """Files may be added in several calls; a case table applies to the files that come after it."""

    def __init__(self, workspace: Workspace, user: User, centre: str = "", most_images: int | None = None) -> None:
        self._most_images = most_images
        self._workspace, self.user, self._centre = workspace, user, centre.strip()
        self._tables: list[tuple[str, CaseTable, set[int]]] = []
        self._bad_table: str | None = None
        self.found = 0  # the number of outcomes that the files seen so far will give

    def add_paths(self, paths: Sequence[Path]) -> Iterator[Outcome]:
        """Files, folders and zips on this machine. Case tables alone bring the images that they name."""
        sources = [source for path in paths for source in find_files(path)]
        yield from self.add(sources)
        for path in paths:
            if path.is_dir() and not any(file.is_file() for file in path.rglob("*")):
                yield Outcome(str(path), Result.REFUSED, "The folder is empty.")
        if all(_is_table(source) for source in sources):
            for name, table, _ in self._tables:
                files = (Path(name).parent / row.image for row in table.rows)
                yield from self.add([file_source(file) for file in files if file.is_file()])
        yield from self.finish()

    def add(self, sources: Iterable[Source], budget: ZipBudget | None = None, depth: int = 0) -> Iterator[Outcome]:
        ordered = sorted(sources, key=lambda source: not _is_table(source))
        self.found += len(ordered)
        for source in ordered:
            try:
                yield from self._add(source, budget, depth)
            except InvalidInput as error:
                is_clutter = isinstance(error, DirectoryFile) and source.inside
                yield Outcome(
                    source.name,
                    Result.IGNORED if is_clutter else Result.REFUSED,
                    "A CD's index." if is_clutter else str(error),
                )

    def finish(self) -> Iterator[Outcome]:
        """A refusal for each table row that no file matched."""
        for name, table, used in self._tables:
            for row in table.rows:
                if row.number not in used:
                    reason = f"Row {row.number}, column “image”: there is no file “{row.image}” in this import."
                    yield Outcome(name, Result.REFUSED, reason)

    def _add(self, source: Source, budget: ZipBudget | None, depth: int) -> Iterator[Outcome]:
        if self._most_images and count_images(self._workspace) >= self._most_images:
            raise InvalidInput(f"This workspace may hold {self._most_images} images. Install the app to read more.")
        if source.inside and (source.path.name.startswith("._") or "__MACOSX" in source.path.parts):
            yield Outcome(source.name, Result.IGNORED, "A system file.")
            return
        if _is_table(source):
            yield self._add_table(source)
            return
        suffix = source.path.suffix.lower()
        found = Format.UNKNOWN if suffix in (".docx", ".jar", *tables.SUFFIXES) else sniff(source.read(SNIFF_BYTES))
        if found is Format.ZIP:
            budget = budget or ZipBudget(source.size)
            with open_zip(source, budget, depth + 1) as entries:
                if not entries:
                    raise RefusedFile("The zip is empty.")
                self.found -= 1
                yield from self.add(entries, budget, depth + 1)
        elif found in (Format.DICOM, Format.PICTURE):
            yield self._add_image(source)
        elif source.inside and found in (Format.UNKNOWN, Format.EMPTY) and suffix not in _IMAGE_SUFFIXES:
            hint = (
                " To use it as the case table, name it “cases”, or add it by itself."
                if suffix in tables.SUFFIXES
                else ""
            )
            yield Outcome(source.name, Result.IGNORED, f"Not an image.{hint}")
        else:
            self._row_for(source)
            raise refusal(found)

    def _add_table(self, source: Source) -> Outcome:
        try:
            table = CaseTable(source.read(tables.MAX_TABLE_BYTES + 1), load_vocabulary(self._workspace.folder))
        except InvalidInput:
            self._bad_table = source.path.name
            raise
        self._tables.append((source.name, table, set()))
        unused = [f"These columns are not used: {', '.join(table.unused_headings)}."] if table.unused_headings else []
        reason = f"A case table with {plural(len(table.rows), 'row')}."
        return Outcome(source.name, Result.TABLE, reason, warnings=(_TABLE_WARNING, *unused))

    def _add_image(self, source: Source) -> Outcome:
        if self._bad_table:  # patient and split are permanent, so they must not be assigned without the table
            raise RefusedFile(f"It waits for {self._bad_table}. Correct that table and import again.")
        row = self._row_for(source)
        check_file_size(source.size)
        film, identity = read_radiograph(source.read(source.size))
        known = row or CaseRow()
        stored = file_image(
            self._workspace, self.user, film, identity, replace(known, centre=known.centre or self._centre)
        )
        unlisted = ("The case table has no row for this file.",) if self._tables and row is None else ()
        return Outcome(
            source.name,
            Result.IMPORTED if stored.is_new else Result.DUPLICATE,
            case=case_number(stored.case_id),
            patient=stored.patient_id,
            warnings=(*stored.warnings, *unlisted),
        )

    def _row_for(self, source: Source) -> CaseRow | None:
        for _, table, used in reversed(self._tables):
            if row := table.row_for(source.name):
                used.add(row.number)
                return row
        return None


def add_sample(workspace: Workspace, user: User) -> None:
    """Gives a workspace that has never held a case a real film to start on."""
    if not has_held_a_case(workspace):
        file_image(workspace, user, *read_radiograph(SAMPLE.read_bytes()), CaseRow(split=Split.TRAIN, label="Sample"))


def _is_table(source: Source) -> bool:
    """Folders hold all sorts of tables, so one that was not named by the user counts only if it is called "cases"."""
    return source.path.suffix.lower() in tables.SUFFIXES and (not source.inside or source.path.stem.lower() == "cases")
