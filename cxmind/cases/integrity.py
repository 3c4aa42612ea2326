"""Checking a whole workspace for damage, from the command line or as a background job."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from cxmind.cases.store.cases import cases_by_id, load_case, load_radiograph
from cxmind.errors import Damaged, NotFound
from cxmind.imaging.rendering import shows_nothing
from cxmind.jobs.work import Work
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.tables import list_in
from cxmind.workspace.backup import whole_copy
from cxmind.workspace.checking import Damage, Track, file_damage, untracked
from cxmind.workspace.health import record_damage
from cxmind.workspace.workspace import Workspace


def check(home: Path, track: Track = untracked) -> list[Damage]:
    with whole_copy(home) as (database, damaged):
        damaged += file_damage(database, home, track)
    return note_damage(home, damaged)


def note_damage(home: Path, damaged: Sequence[Damage]) -> list[Damage]:
    """Record the damage that a check found, if the database can be written, and return that damage.

    If there is none, film files that no image uses are deleted. A film that was erased or blacked out during the check
    does not count as damage.
    """
    with suppress(Damaged, sqlite3.DatabaseError):
        workspace = Workspace(home, create=False)
        damaged = [one for one in damaged if one.image is None or workspace.films.is_used(Path(one.file).name[:64])]
        record_damage(workspace, damaged)
        if not damaged:  # a damaged database may have lost the row of a file that is whole
            files = (
                file
                for file in home.glob("images/*/*")
                if not workspace.films.is_used(file.name.removesuffix(".npy.gz"))
            )
            workspace.in_turns(files, workspace.films.remove_if_stray)
    return list(damaged)


def misread_cases(workspace: Workspace) -> Iterator[tuple[str, str]]:
    """Yield (case number, symptom) for each case that the app's first version may have imported wrongly."""
    vocabulary = load_vocabulary(workspace.folder)
    for case_id in cases_by_id(workspace, workspace.setting("last_case_of_first_release") or 0):
        case = load_case(workspace, case_id)
        if any(set(name) & set("[]'\"") for name in case.reference.findings or ()):
            yield case.number, "Its reference holds part of a list as a finding."
        elif case.reference.findings is None and any(map(vocabulary.listed, list_in(case.label))):
            yield case.number, "Its label is a finding, and it has no reference."
        with suppress(Damaged, NotFound):
            if any(
                shows_nothing(f.pixels, f.display) for f in (load_radiograph(workspace, one) for one in case.images)
            ):
                yield case.number, "Its film's first window shows nothing."


def check_as_job(work: Work) -> None:
    check(work.workspace.folder, partial(work.track, detail="Checking the films"))
