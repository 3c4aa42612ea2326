"""Writing an export into a folder that may hold an earlier one, whose files are deleted only when the user agrees."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cxmind.errors import InvalidInput, NeedsConfirmation
from cxmind.words import plural

_STAGING = ".cxmind-partial-"


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield a temporary hidden folder in `out` to build an export in, deleting any left by a killed export."""
    if out.is_file():
        raise InvalidInput(f"{out} is a file. Name a folder.")
    out.mkdir(parents=True, exist_ok=True)
    for left in out.glob(f"{_STAGING}*"):
        shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=out) as folder:
        yield Path(folder)


def publish(staged: Path, outdated: Iterable[Path], *, confirmed: bool) -> None:
    """Move the staged files into the export's folder, and delete the `outdated` files that they do not replace.

    If any would be deleted, `NeedsConfirmation` is raised first, unless `confirmed`.
    """
    out = staged.parent
    moves = {out / file.relative_to(staged): file for file in sorted(staged.rglob("*")) if file.is_file()}
    if (doomed := sorted(set(outdated) - moves.keys())) and not confirmed:
        raise NeedsConfirmation(
            f"This deletes {plural(len(doomed), 'file')} of an earlier export in {out}, such as {doomed[0].name}. "
            "To keep them, name a new folder."
        )
    for target, file in sorted(moves.items(), key=lambda move: -len(move[0].parts)):  # pictures before their lists
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
    for file in doomed:
        file.unlink()
