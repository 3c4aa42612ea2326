"""Whether the worklist and the Cases page answer as fast at 50,000 cases as at 500.

python -m benchmarks.listing
"""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import seconds, show
from cxmind.accounts.store import local_user, set_preferences
from cxmind.accounts.users import Preferences, User
from cxmind.cases.filing import file_image
from cxmind.cases.records import CaseStatus, Reference
from cxmind.cases.search import Filters, search
from cxmind.cases.store.cases import centres
from cxmind.cases.store.index import reindex
from cxmind.cases.table import CaseRow
from cxmind.cases.worklist import get_worklist, resume_case
from cxmind.imaging.radiograph import Display, Identity, Radiograph, full_range
from cxmind.reasoning.context import Notes
from cxmind.workspace.workspace import Workspace

FILM = Radiograph(np.zeros((16, 16), np.uint16), np.zeros((16, 16), np.uint8), Display((full_range(0, 1),)))
HISTORIES = ("cough and fever", "chest pain after a fall", "short of breath")


def filled(folder: Path, count: int) -> tuple[Workspace, User]:
    """Synthetic cases through the importer's own storing, of which the first half are marked as signed."""
    workspace = Workspace(folder)
    user = local_user(workspace)
    with workspace.writing():
        for number in range(count):
            reference = Reference(("Effusion",) if number % 2 else ())
            row = CaseRow(
                centre=f"Centre {number % 5}", notes=Notes(history=HISTORIES[number % 3]), reference=reference
            )
            case_id = file_image(workspace, user, FILM, Identity(study=str(number)), row).case_id
            if number < count // 2:
                workspace.execute("UPDATE worklist SET status = 'signed' WHERE case_id = ?", case_id)
                reindex(workspace, case_id)
    return workspace, user


def requests(workspace: Workspace, user: User) -> dict[str, Callable[[], object]]:
    def worklist(preferences: Preferences) -> object:
        set_preferences(workspace, user, preferences)
        return get_worklist(workspace, user, resume_case(workspace, user))

    def cases(filters: Filters) -> object:
        return search(workspace, user, filters), centres(workspace)

    return {
        "worklist": partial(worklist, Preferences()),
        "worklist, uncertain first": partial(worklist, Preferences(uncertain_first=True)),
        "Cases": partial(cases, Filters()),
        "Cases, a word": partial(cases, Filters("cough")),
        "Cases, a longer word": partial(cases, Filters("breath short")),
        "Cases, unread with a finding": partial(cases, Filters(status=CaseStatus.UNREAD, finding="Effusion")),
        "Cases, one centre": partial(cases, Filters(centre="Centre 3")),
        "Cases, one number": partial(cases, Filters("0499")),  # one match at either size
    }


def main() -> None:
    with TemporaryDirectory() as scratch:
        small, large = (requests(*filled(Path(scratch) / str(count), count)) for count in (500, 50_000))
        for name in small:
            few, many = (statistics.median(seconds(one[name]) for _ in range(25)) * 1000 for one in (small, large))
            show(name, f"{many / few:.2f}× ({many:.1f} ms and {few:.1f} ms)", "within 2×")


if __name__ == "__main__":
    main()
