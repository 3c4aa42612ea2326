"""`cxmind errors` and `cxmind pool`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.errors import InvalidInput, NotFound
from cxmind.jobs import running as jobs
from cxmind.jobs.records import JobKind
from cxmind.models.opening import open_model, options_for
from cxmind.models.options import ModelOptions
from cxmind.models.serving import serving
from cxmind.models.store.recordings import recorded_name
from cxmind.models.versions import resolve
from cxmind.serial import to_json, to_plain
from cxmind.words import case_number
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, say
from evaluation.errors import reports
from evaluation.errors.analysis import analyse
from evaluation.errors.comparing import compare
from evaluation.errors.judging import judge_waiting
from evaluation.errors.pooling import merge, site_counts
from evaluation.errors.scoring import Scoring, score_cases, unscored_cases
from evaluation.errors.store import models_with_calls
from evaluation.estimates import Transition

_MOST_LISTED = 20
Report = Annotated[Path | None, typer.Option(help="Write the report to this HTML file, or its bundle to this .zip.")]


def errors(
    model: common.Model = None,
    against: Annotated[str | None, typer.Option(help="An earlier model, to see what has been fixed since.")] = None,
    report: Report = None,
    counts: Annotated[Path | None, typer.Option(help="Write this site's counts, for `cxmind pool`, to a file.")] = None,
    site: Annotated[str, typer.Option(help="The name that the counts are sent under.")] = "",
    read: Annotated[
        bool, typer.Option("--read/--no-read", help="Have a live model read the referenced cases that it has not.")
    ] = True,
    device: common.Device = None,
    server: common.Server = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    workspace = Workspace(home, create=False)
    user, options = local_user(workspace), ModelOptions(device=device, server=server)
    if counts and not site.strip():
        raise InvalidInput("Name this site with --site, so that the lead can tell its counts from the others.")
    judge_waiting(workspace, common.tracker("Judging"))
    names = [
        _with_its_calls(workspace, one, options) if read else one
        for one in filter(None, (model or serving(workspace), against))
    ]
    found, compared = analyse(workspace, user, names[0]), compare(workspace, user, *names) if against else None
    if as_json:
        common.print_json(to_plain(compared or found))
    elif compared:
        say(str(reports.comparison_table(compared)))
        for outcome in (one for one in Transition if compared.having(one)):
            own = [f"{case_number(one.case)} {one.finding}" for one in compared.having(outcome)]
            more = [f"and {len(own) - _MOST_LISTED:,} more, which --json lists"] * (len(own) > _MOST_LISTED)
            say(f"\n{outcome.capitalize()}: {', '.join((*own[:_MOST_LISTED], *more))}")
    else:
        say("\n\n".join(map(str, reports.error_tables(found))))
    if report:
        common.write_document(reports.errors_document(found, compared), report)
    if counts:
        counts.write_text(to_json(site_counts(workspace, user, found.model, site)), encoding="utf-8")
        say(f"Wrote {counts}.", error=True)


def pool(
    files: Annotated[list[Path], typer.Argument(help="The files that `cxmind errors --counts` wrote at each site.")],
    report: Report = None,
    counts: Annotated[Path | None, typer.Option(help="Write the merged counts, which can be merged again.")] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    merged = merge({str(file): common.contents(file) for file in files})
    document = reports.pooled_document(merged)
    say("\n\n".join((document.title, *(str(table) for table in document.tables if "slice" not in table.title))))
    if report:
        common.write_document(document, report)
    if counts:
        counts.write_text(to_json(merged), encoding="utf-8")


def _with_its_calls(workspace: Workspace, reference: str, options: ModelOptions) -> str:
    """Have a model read its unread cases that have a reference standard, and return its results' model name.

    `reference` names the model. One that is recorded, or that cannot be opened by that name, reads nothing, and
    `reference` is returned as it is.
    """
    if recorded_name(workspace, reference) or ("+" in reference and reference in models_with_calls(workspace)):
        return reference
    user, wanted = local_user(workspace), Scoring(diagnoses=True)
    try:
        name = reference if options.server else resolve(reference, workspace).name
    except NotFound:
        return reference  # it may have read cases here on a server, or from a folder that has gone
    if not unscored_cases(workspace, user, name, wanted):
        return name
    with jobs.here(workspace, user, JobKind.SCORING, reference) as work:
        opened = open_model(options_for(reference, options, workspace), workspace, common.download_reporter())
        work.result = scored = score_cases(workspace, user, opened, wanted, common.job_tracker(work, "Reading"))
    return scored.model
