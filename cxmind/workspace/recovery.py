"""Restoring a workspace from its durable copy."""

import logging
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from cxmind.errors import InvalidInput
from cxmind.workspace import states
from cxmind.workspace.checking import Damage, contents_in, database_damage, file_damage
from cxmind.workspace.contents import DATABASE, is_inside
from cxmind.workspace.films import film_file
from cxmind.workspace.health import record_damage
from cxmind.workspace.migrations import is_from_newer_version
from cxmind.workspace.scratch import scratch_in, sweep
from cxmind.workspace.workspace import Workspace

logger = logging.getLogger(__name__)


def recover(folder: Path, home: Path) -> str:
    """Restore the newest intact database in the durable `folder`, with its files, to the workspace `home`.

    Return a message that says from when saved work is missing, or an empty string if none is. A lost or damaged file is
    recorded as damage, and the restore goes on. A damaged film is also deleted from the durable copy, so that it is
    copied again once repaired.
    """
    sweep(home)
    names = states.names_in(folder)
    with scratch_in(home) as scratch:
        database = scratch / DATABASE
        tried = (states.rebuild(folder, one, database) for one in sorted({n.generation for n in names}, reverse=True))
        name, header = next((found for found in tried if found and not database_damage(database)), (None, None))
        if name is None or header is None:
            raise InvalidInput(
                f"{folder} holds no whole copy of a workspace. Restore a backup, or empty the folder to start afresh."
            )
        if is_from_newer_version(database):
            raise InvalidInput(f"The copy in {folder} was made by a newer version. Upgrade CX-Mind Review.")
        with closing(sqlite3.connect(database)) as connection:
            sources = {file: file for file in map(film_file, contents_in(connection))}
        for file, source in (sources | {file: f"files/{digest}" for file, digest in header.files.items()}).items():
            if is_inside(file) and is_inside(source) and (folder / source).is_file():
                (home / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / source, home / file)
        damaged = file_damage(database, home)
        database.replace(home / DATABASE)  # last, so that a restore that is interrupted starts again
    gap = "" if name == names[-1] else _gap(folder, name)
    logger.info("The workspace was restored from %s.", folder)
    record_damage(Workspace(home), damaged := [Damage(gap, DATABASE), *damaged] if gap else damaged)
    for damage in damaged:
        logger.error("Damaged: %s", damage)
        if damage.image is not None:  # so that a repaired film is copied again
            (folder / damage.file).unlink(missing_ok=True)
    return gap


def _gap(folder: Path, last_whole: states.Name) -> str:
    written = datetime.fromtimestamp(states.state_path(folder, last_whole).stat().st_mtime, UTC)
    return (
        f"The durable copy had a gap, so work that was saved after {written:%Y-%m-%d %H:%M:%S} UTC is missing. "
        "Do that work again, erasures included."
    )
