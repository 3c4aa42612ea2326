"""The flags and the output that commands share."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from cxmind.errors import InvalidInput
from cxmind.imaging.limits import MAX_TABLE_BYTES, MB
from cxmind.jobs.work import Work
from cxmind.models.loading.files import Progress as Download
from cxmind.models.loading.files import download_progress
from cxmind.team.selecting import Selection
from cxmind.words import plural
from cxmind.workspace.contents import DATABASE
from cxmind.workspace.offline import kept_durable
from cxmind.workspace.workspace import Workspace

if TYPE_CHECKING:  # most commands need neither package, and both are slow to import
    from evaluation.documents import Document
    from evaluation.estimates import Comparison, Estimate
    from training.runs.store import Trial


def _keep_durable(context: typer.Context, home: Path) -> Path:
    if context.command.name != "serve":  # a server keeps the copy up by itself
        context.with_resource(kept_durable(home))
    return home


Home = Annotated[
    Path, typer.Option("--workspace", envvar="CXMIND_HOME", callback=_keep_durable, help="The workspace's folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Model = Annotated[
    str | None, typer.Option(help="A hub id, a model's or an adapter's folder, a trained version or a recorded model.")
]
Detector = Annotated[
    str | None, typer.Option(help="A classifier or a detector that gives the model its probabilities and boxes.")
]
Profile = Annotated[str | None, typer.Option(help="The model's family, where its name and type do not tell.")]
Device = Annotated[str | None, typer.Option(help="cuda, mps or cpu.")]
Precision = Annotated[str | None, typer.Option(help="auto, fp32, 16bit, 8bit or 4bit.")]
Server = Annotated[str | None, typer.Option(help="An OpenAI-compatible server's address. Images are sent to it.")]
SendNotes = Annotated[bool, typer.Option("--send-notes", help="Send the clinical notes to the --server too.")]
Preview = Annotated[Path | None, typer.Option(help="Store nothing, and draw a few of the films in this JPEG file.")]
WithNotes = Annotated[
    bool, typer.Option("--with-notes", help="Include clinical notes and reports, which may name people.")
]
Prune = Annotated[bool, typer.Option("--yes", help="Delete an earlier export's files that no longer apply.")]

Images = Annotated[Path | None, typer.Option(help="MIMIC-CXR-JPG's folder, for GEMeX files outside it.")]

InBatch = Annotated[str, typer.Option("--batch", help="Only this batch's reviews.")]
ByReader = Annotated[str, typer.Option("--reader", help="Only this reader's reviews.")]
Since = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Signed on this day or later, in UTC.")]
Until = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Signed on this day or earlier.")]
T = TypeVar("T")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def existing(home: Path) -> Workspace | None:
    return Workspace(home) if (home.expanduser() / DATABASE).exists() else None


def contents(file: Path | None) -> bytes:
    """Return the bytes of a table or another small file, or empty bytes for None.

    A file over the size limit is refused without being read whole.
    """
    if file is None:
        return b""
    with file.open("rb") as stream:
        data = stream.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise InvalidInput(f"{file} is larger than the limit of {MAX_TABLE_BYTES // MB} MB. Split it.")
    return data


def say(text: str, *, error: bool = False) -> None:
    """Print a line with control characters replaced, so no file name or model output can steer the terminal."""
    typer.echo(_CONTROL.sub("\ufffd", text), err=error)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a progress bar that is drawn on standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=not console.is_terminal
    ) as bar:
        yield bar


def download_reporter() -> Download:
    """Return a progress callback that prints a line for each tenth of a download."""
    reported = -1

    def report(done: int, total: int) -> None:
        nonlocal reported
        if (tenth := 10 * done // max(total, 1)) > reported:
            reported = tenth
            say(download_progress(done, total), error=True)

    return report


def tracker(description: str) -> Callable[[Iterable[T], int], Iterator[T]]:
    """Return a function that yields items while showing the progress through them.

    It shows a bar on a terminal, and elsewhere a line for each tenth of a long task.
    """

    def track(items: Iterable[T], total: int) -> Iterator[T]:
        with progress_bar() as bar:
            for done, item in enumerate(bar.track(items, total, description=description), 1):
                yield item
                if bar.disable and total >= 20 and done % (total // 10) == 0:
                    say(f"{description}: {done} of {total}", error=True)

    return track


def narrator(work: Work) -> Callable[[str], None]:
    """Return a function that prints what a job is doing, and stores that in the job's record."""

    def tell(detail: str) -> None:
        work.say(detail)
        say(detail, error=True)

    return tell


def job_tracker(work: Work, description: str) -> Callable[[Iterable[T], int], Iterator[T]]:
    """Return a `tracker` that also stores the progress in the job's record."""
    return lambda items, total: tracker(description)(work.track(items, total, description), total)


def report_problems(problems: Iterable[object]) -> None:
    for problem in problems:
        say(f"Not used: {problem}", error=True)


def with_interval(estimate: "Estimate") -> str:
    interval = "" if estimate.low is None else f" ({estimate.low:.3f} to {estimate.high:.3f})"
    return "undefined" if estimate.value is None else f"{estimate.value:.3f}{interval}"


def say_comparison(comparison: "Comparison") -> None:
    for change in comparison.overall.values():
        say(f"{change.title:46}{change.before:.3f} to {change.after:.3f}, by {with_interval(change.difference)}")
    say(f"Findings that got worse: {', '.join(comparison.worse_findings) or 'none'}")


def say_trial(trial: "Trial") -> None:
    used = ", ".join(plural(count, basis) for basis, count in trial.references.items())
    say(f"Against {trial.served}, on held-out {trial.split} patients: {used}")
    say_comparison(trial.comparison)
    if trial.changes:
        say(str(trial.changes))


def selection_of(batch: str, reader: str, since: datetime | None, until: datetime | None) -> Selection:
    return Selection(batch, reader, since.date() if since else None, until.date() if until else None)


def write_document(document: "Document", out: Path) -> None:
    """Write a report as one HTML file or, if `out` ends in .zip, as a bundle with its tables and figures."""
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(document.bundle() if out.suffix.lower() == ".zip" else document.html().encode())
    say(f"Wrote {out}.", error=True)
