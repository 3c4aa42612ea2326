"""Importing many files, with an outcome for each. One bad file never stops the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib.metadata import distribution
from pathlib import Path, PurePosixPath

from cxmind import tables
from cxmind.accounts.users import User
from cxmind.cases.filing import file_image, find_image
from cxmind.cases.layouts import plain_layout
from cxmind.cases.matching import Matcher, PlacedTable
from cxmind.cases.origins import Key
from cxmind.cases.records import Split
from cxmind.cases.sources import Source, ZipBudget, file_source, find_files, open_zip
from cxmind.cases.store.cases import count_images, has_held_a_case, load_case
from cxmind.cases.table import MAX_LABEL_LENGTH, CaseRow, CaseTable, read_case_columns
from cxmind.errors import Forbidden, InvalidInput, RefusedFile
from cxmind.imaging.dicom.kinds import DirectoryFile
from cxmind.imaging.formats import SNIFF_BYTES, Format, refusal, sniff
from cxmind.imaging.limits import MAX_TABLE_BYTES, check_file_size
from cxmind.imaging.radiograph import Identity, Radiograph
from cxmind.imaging.reading import read_radiograph
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.words import case_number, plural
from cxmind.workspace.workspace import Workspace

SAMPLE = Path(str(distribution("pydicom-data").locate_file("data_store/data/RG1_UNCR.dcm")))

_IMAGE_SUFFIXES = (".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".zip")
_TABLE_WARNING = "A case table's labels and free text are stored as they are, and may identify someone."


# A table that was merely found is used if it gives any of these.
_LASTING = {"patient", "study", "split", "findings", "report"}
# How the list that the page saves, and a key table, begin.
_OWN_HEADINGS = (["file", "result", "case", "patient"], ["file", "case", "patient", "image"])


class Result(StrEnum):
    IMPORTED = "imported"
    DUPLICATE = "duplicate"
    REPAIRED = "repaired"
    REFUSED = "refused"
    IGNORED = "ignored"
    TABLE = "table"
    FOUND = "found"


@dataclass(frozen=True)
class Outcome:
    """The result of importing one file, which is shown to the person importing and is not stored.

    For a case that already existed, `updated` names the columns that the table row changed, and `kept` the columns that
    the row was not allowed to change.
    """

    file: str
    result: Result
    reason: str = ""
    case: str | None = None
    patient: int | None = None
    warnings: tuple[str, ...] = ()
    updated: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()


class Import:
    """One import of files, folders, zips and case tables, which gives an outcome for each file.

    Files may be added in several calls; a case table applies to the files that come after it.

    With `overwrite`, a table also replaces references, and notes that people have edited. With `keeps_columns`, its
    other columns are stored too. With `only_keys`, nothing is stored: each film is only matched with its case.
    """

    def __init__(
        self,
        workspace: Workspace,
        user: User,
        centre: str = "",
        most_images: int | None = None,
        *,
        overwrite: bool = False,
        keeps_columns: bool = False,
        keeps_id: bool = False,
        only_keys: bool = False,
    ) -> None:
        self._workspace, self.user, self._centre = workspace, user, centre.strip()
        if len(self._centre) > MAX_LABEL_LENGTH or not self._centre.isprintable():
            raise InvalidInput(f"A centre's name is one line of at most {MAX_LABEL_LENGTH} characters. Shorten it.")
        self._most_images, self._overwrite = most_images, overwrite
        self._keeps_columns, self._keeps_id, self._only_keys = keeps_columns, keeps_id, only_keys
        self._matcher = Matcher()
        self._chosen_folders: set[PurePosixPath] = set()  # those that have a table called "cases"
        self.keys: list[Key] = []
        self.fetched: set[tuple[str, ...]] = set()  # from a PACS, where one film may be both asked for and a prior
        self.is_finished = False
        self.found = 0  # the number of outcomes that the files seen so far will give

    def expect(self, names: Iterable[str]) -> None:
        """Announce the names of files yet to be added, so that table rows are matched with the right files."""
        paths = [PurePosixPath(name.replace("\\", "/")) for name in names]
        self._matcher.expect(str(path) for path in paths if _may_be_film(path))
        self._chosen_folders.update(path.parent for path in paths if _is_called_cases(path))

    def add_paths(self, paths: Sequence[Path]) -> Iterator[Outcome]:
        """Import files, folders and zips from this machine, and finish the import.

        If only case tables are given, the images that they name are imported too.
        """
        sources = [source for path in paths for source in find_files(path)]
        yield from self.add(sources)
        for path in paths:
            if path.is_dir() and not any(file.is_file() for file in path.rglob("*")):
                yield Outcome(str(path), Result.REFUSED, "The folder is empty.")
        if all(_is_table(source) and not source.inside for source in sources):
            for table in list(self._matcher.tables):
                yield from self.add(map(file_source, _files_named_by(table)))
        yield from self.finish()

    def add(self, sources: Iterable[Source], budget: ZipBudget | None = None, depth: int = 0) -> Iterator[Outcome]:
        ordered = sorted(sources, key=lambda source: (not _is_table(source), _is_table(source) and source.inside))
        self.found += len(ordered)
        self.expect(source.name for source in ordered)
        for source in ordered:
            try:
                yield from self._add(source, budget, depth)
            except (InvalidInput, Forbidden) as error:
                is_clutter = isinstance(error, DirectoryFile) and source.inside
                yield Outcome(
                    source.name,
                    Result.IGNORED if is_clutter else Result.REFUSED,
                    "A CD's index." if is_clutter else str(error),
                )

    def finish(self) -> Iterator[Outcome]:
        """End the import, and yield a refusal for each table row that no file matched.

        A table that was found in a folder or a zip, and is not called “cases”, gets one note instead, since it may list
        the whole of a public data set.
        """
        self.is_finished = True
        for table in self._matcher.tables:
            unused = [row for row in table.rows if row.number not in table.used]
            if table.is_named or _is_called_cases(PurePosixPath(table.name)):
                for row in unused:
                    reason = f"Row {row.number}, column “image”: there is no file “{row.image}” in this import."
                    yield Outcome(table.name, Result.REFUSED, reason)
            elif unused:
                yield Outcome(table.name, Result.IGNORED, f"This import has no file for {plural(len(unused), 'row')}.")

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
        found = Format.UNKNOWN if suffix in (".docx", ".jar") else sniff(source.read(SNIFF_BYTES))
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
            yield Outcome(source.name, Result.IGNORED, "Not an image.")
        else:
            self._matcher.row_for(source.name)
            raise refusal(found)

    def _add_table(self, source: Source) -> Outcome:
        is_named = not source.inside
        try:
            columns = self._case_columns(source)
            if columns is None:
                return Outcome(source.name, Result.IGNORED, "Not used as a case table. To use it, name it “cases”.")
            table = CaseTable(
                columns,
                load_vocabulary(self._workspace.folder),
                keeps_columns=self._keeps_columns,
                keeps_id=self._keeps_id,
            )
        except InvalidInput:  # its films wait, since they would otherwise get the wrong patients and splits
            self._matcher.add(PlacedTable(source.name, [], is_named=is_named, is_broken=True))
            raise
        self._matcher.add(PlacedTable(source.name, table.rows, is_named=is_named))
        reason = f"A case table with {plural(len(table.rows), 'row')}."
        return Outcome(source.name, Result.TABLE, reason, warnings=(_TABLE_WARNING, *table.remarks))

    def _case_columns(self, source: Source) -> tables.Table | None:
        """Read the file as a case table, or return None if it is some other table found in a folder or a zip."""
        data = source.read(MAX_TABLE_BYTES + 1)
        if not source.inside or _is_called_cases(source.path):
            return read_case_columns(data)
        is_outranked = source.path.parent in self._chosen_folders or any(one.is_named for one in self._matcher.tables)
        if is_outranked or not data.strip():
            return None
        try:
            columns = read_case_columns(data)
        except tables.MissingColumn:
            if self._matcher.is_named_in(cell for _, cells in tables.read_table(data, ()).rows for cell in cells):
                raise
            return None
        lasting = _LASTING & set(plain_layout(columns, load_vocabulary(self._workspace.folder))[0].columns)
        return columns if lasting and columns.headings[:4] not in _OWN_HEADINGS else None

    def _add_image(self, source: Source) -> Outcome:
        row = self._matcher.row_for(source.name)
        check_file_size(source.size)
        film, identity = read_radiograph(source.read(source.size))
        if self._only_keys:
            return self._add_key(source.name, film, identity)
        known = replace(row or CaseRow(), centre=(row and row.centre) or self._centre)
        stored = file_image(self._workspace, self.user, film, identity, known, source.name, overwrite=self._overwrite)
        self.keys.append(Key(source.name, stored.case_id, stored.patient_id, stored.image_id, identity.origin))
        unlisted = ("The case table has no row for this file.",) if self._matcher.tables and row is None else ()
        return Outcome(
            source.name,
            Result.IMPORTED if stored.is_new else Result.REPAIRED if stored.is_repaired else Result.DUPLICATE,
            case=case_number(stored.case_id),
            patient=stored.patient_id,
            warnings=(*stored.warnings, *unlisted),
            updated=stored.updated,
            kept=stored.kept,
        )

    def _add_key(self, name: str, film: Radiograph, identity: Identity) -> Outcome:
        if (image := find_image(self._workspace, self.user, film, identity)) is None:
            return Outcome(name, Result.IGNORED, "It is not in this workspace.")
        case = load_case(self._workspace, image.case_id)
        self.keys.append(Key(name, case.id, case.patient_id, image.id, identity.origin))
        return Outcome(name, Result.FOUND, case=case.number, patient=case.patient_id)


def add_sample(workspace: Workspace, user: User) -> None:
    """Import a real sample film, if the workspace has never held a case."""
    if not has_held_a_case(workspace):
        file_image(workspace, user, *read_radiograph(SAMPLE.read_bytes()), CaseRow(split=Split.TRAIN, label="Sample"))


def _is_table(source: Source) -> bool:
    return source.path.suffix.lower() in tables.SUFFIXES


def _is_called_cases(path: PurePosixPath) -> bool:
    return path.stem.lower() == "cases" and path.suffix.lower() in tables.SUFFIXES


def _may_be_film(path: PurePosixPath) -> bool:
    """Return whether a file's name could be a film's.

    DICOM files often have no extension, or end in a part of their UID.
    """
    suffix = path.suffix.lower()
    return suffix in _IMAGE_SUFFIXES or not suffix[1:].isalpha()


def _files_named_by(table: PlacedTable) -> Iterator[Path]:
    """Return the existing files that a table's rows name.

    Their paths start from the table's folder or, as CheXpert's do, with that folder's own name.
    """
    folder = Path(table.name).parent
    own_name = f"{folder.resolve().name}/"
    files = (
        folder / row.image if (folder / row.image).is_file() else folder / row.image.removeprefix(own_name)
        for row in table.rows
    )
    return filter(Path.is_file, files)
