"""Matching each imported file with its row in a case table. A file whose row is in doubt is refused."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from cxmind.cases.table import CaseRow, path_parts
from cxmind.errors import RefusedFile

Parts = tuple[str, ...]


class PlacedTable:
    """A case table with its location, against which the paths in its rows are resolved.

    `is_named` is true if the user chose the file itself, and false if it was found in a folder or a zip.
    """

    def __init__(self, name: str, rows: Sequence[CaseRow], *, is_named: bool, is_broken: bool = False) -> None:
        self.name, self.rows, self.is_named, self.is_broken = name, rows, is_named, is_broken
        self.folder = path_parts(name)[:-1]
        self.used: set[int] = set()
        self._beside = {path_parts(f"{name}/../{row.image}"): row for row in rows}
        self._whole = {path_parts(row.image): row for row in rows}
        self._endings: dict[Parts, list[CaseRow]] = defaultdict(list)
        for parts, row in self._whole.items():
            for start in range(1, len(parts)):
                self._endings[parts[start:]].append(row)

    def holds(self, file: Parts) -> bool:
        return file[: len(self.folder)] == self.folder

    def rows_for(self, file: Parts, *, only_exact: bool) -> tuple[list[CaseRow], float]:
        """Return the rows whose paths best match the file's, and the number of path parts that match.

        An exact path from the table's own folder is best, and counts as infinity. Otherwise one path has to be a suffix
        of the other. A row may leave out the extension.
        """
        for wanted in (file, (*file[:-1], PurePosixPath(file[-1]).stem)):
            if row := self._beside.get(wanted):
                return [row], math.inf
            if only_exact:
                continue
            below = wanted[len(self.folder) :] if self.holds(file) else wanted
            for start in range(len(wanted)):
                ending = wanted[start:]
                if row := self._whole.get(ending):
                    return [row], len(ending)
                if ending == below and ending in self._endings:
                    return self._endings[ending], len(ending)
        return [], 0


@dataclass
class _Claim:
    """The best match so far for one table row: its closeness, and the folders of the files that reach it."""

    closeness: float = 0
    folders: set[Parts] = field(default_factory=set)


class Matcher:
    """The matcher of an import's files with the rows of its case tables.

    Call `expect` with the files' names as early as possible. Otherwise, of two files with the same name, the first
    would take the row.
    """

    def __init__(self) -> None:
        self.tables: list[PlacedTable] = []
        self._files: set[Parts] = set()
        self._folders: set[Parts] = set()
        self._unweighed: list[Parts] = []
        self._claims: dict[tuple[str, int], _Claim] = defaultdict(_Claim)

    def expect(self, names: Iterable[str]) -> None:
        for file in set(map(path_parts, names)) - self._files:
            self._files.add(file)
            self._folders.update(file[:end] for end in range(len(file)))
            self._unweighed.append(file)

    def add(self, table: PlacedTable) -> None:
        self.tables = [*(old for old in self.tables if old.name != table.name), table]
        self._claims.clear()
        self._unweighed = list(self._files)

    def is_named_in(self, cells: Iterable[str]) -> bool:
        """Return whether any cell names a file of this import.

        A name without its extension counts only if it has more than five characters.
        """
        names = {file[-1] for file in self._files}
        names |= {stem for name in names if len(stem := PurePosixPath(name).stem) > 5}
        return any(path_parts(cell)[-1] in names for cell in cells if cell)

    def row_for(self, name: str) -> CaseRow | None:
        file = path_parts(name)
        for table in self.tables:
            if table.is_broken and self._reaches(table, file):
                raise RefusedFile(f"It waits for {table.name}. Correct that table, or leave it out, and import again.")
        self.expect([name])
        self._weigh()
        fits = [
            (table, row, claim)
            for table, row, closeness in self._fits(file)
            if closeness == (claim := self._claims[table.name, row.number]).closeness
        ]
        if not fits:
            return None
        for table, row, _ in fits:
            table.used.add(row.number)
        table, row, claim = fits[0]
        for other_table, other, _ in fits[1:]:
            if other_table is table or replace(other, image=row.image) != row:
                raise RefusedFile(
                    f"Row {row.number} of {table.name} and row {other.number} of {other_table.name} both fit this "
                    "file. Import it with one table, and in the folders that the table's paths name."
                )
        if len(claim.folders) > 1:
            raise RefusedFile(
                f"Row {row.number} of {table.name} fits files in {len(claim.folders)} folders. "
                "Put the folder in its column “image”."
            )
        return row

    def _weigh(self) -> None:
        while self._unweighed:
            file = self._unweighed.pop()
            for table, row, closeness in self._fits(file):
                claim = self._claims[table.name, row.number]
                if closeness > claim.closeness:
                    claim.closeness, claim.folders = closeness, set()
                if closeness == claim.closeness:
                    claim.folders.add(file[:-1])

    def _fits(self, file: Parts) -> Iterator[tuple[PlacedTable, CaseRow, float]]:
        """Return the rows that may describe the file, each with its table and the closeness of the match.

        Tables with an exact match come first, and then the table in the nearest folder above the file; only the best
        are used. Each gives at most two rows, which is enough to show that the match is ambiguous.
        """
        found = []
        for table in self.tables:
            rows, closeness = table.rows_for(file, only_exact=not self._reaches(table, file))
            rank = (closeness == math.inf, len(table.folder) if table.holds(file) else -1)
            found += [(rank, table, row, closeness) for row in rows[:2]]
        best = max((rank for rank, *_ in found), default=None)
        return ((table, row, closeness) for rank, table, row, closeness in found if rank == best)

    def _reaches(self, table: PlacedTable, file: Parts) -> bool:
        """Return whether the table applies to the file.

        A table that was found in a folder with films in or below it applies only within that folder.
        """
        return table.is_named or table.holds(file) or table.folder not in self._folders
