"""Importing an uploaded archive as a job."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

from cxmind.accounts.users import User
from cxmind.cases.importing import Import, Result
from cxmind.cases.sources import file_source
from cxmind.jobs.work import Work, without_names
from cxmind.workspace.workspace import Workspace

ARCHIVE = "upload.zip"
_MOST_REASONS = 20


@dataclass(frozen=True)
class Importing:
    """The options of an import. With `only_keys`, nothing is stored, and the films are only looked up."""

    centre: str = ""
    overwrite: bool = False
    keeps_columns: bool = False
    keeps_id: bool = False
    only_keys: bool = False

    def begin(self, workspace: Workspace, user: User, most_images: int | None = None) -> Import:
        options = {name: value for name, value in vars(self).items() if name != "centre"}
        return Import(workspace, user, self.centre, most_images, **options)


@dataclass(frozen=True)
class Imported:
    """An import job's summary: the number of files with each result, and with each reason for a refusal.

    The summary is stored, so it holds no file's name.
    """

    counts: dict[Result, int]
    refusals: dict[str, int]


def import_as_job(work: Work) -> Imported:
    run = work.arguments(Importing).begin(work.workspace, work.user)
    counts, refusals = Counter[Result](), Counter[str]()
    # Not `add_paths`, for which a table would bring in the files that it names on the server's own disk.
    outcomes = chain(run.add([file_source(work.folder / ARCHIVE)]), run.finish())
    for outcome in work.track(outcomes, 0, "Importing"):
        counts[outcome.result] += 1
        refusals.update([without_names(outcome.reason)] * (outcome.result is Result.REFUSED))
    return Imported(dict(counts), dict(refusals.most_common(_MOST_REASONS)))
