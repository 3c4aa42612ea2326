"""`cxmind outputs`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.errors import InvalidInput
from cxmind.jobs import running as jobs
from cxmind.jobs.records import JobKind
from cxmind.models.serving import serving
from cxmind.models.store.recordings import recorded_models
from cxmind.outputs.importing import Settings, import_outputs, remove_model
from cxmind.outputs.previews import samples_of
from cxmind.reasoning.outputs.forms import QWEN_MAX_PIXELS, AmbiguousFrame, BoxFrame
from cxmind.serial import from_plain, to_plain
from cxmind.words import plural
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, print_json, say

_MOST_SAID = 5

app = typer.Typer(no_args_is_help=True)


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="Traces, a table of probabilities, or scored boxes.")],
    model: Annotated[str, typer.Option(help="The name under which readers meet the model.")],
    frame: Annotated[BoxFrame | None, typer.Option(help="The frame of its boxes, where they do not show it.")] = None,
    max_pixels: Annotated[int, typer.Option(help="The run's max_pixels, for --frame resized.")] = QWEN_MAX_PIXELS,
    question: Annotated[str, typer.Option(help="For rows that have no prompt. The default is open diagnosis.")] = "",
    threshold: Annotated[float, typer.Option(help="The score from which a finding is present.")] = 0.5,
    inputs: Annotated[Path | None, typer.Option(help="The file that the model was run on, or COCO's index.")] = None,
    by_order: Annotated[bool, typer.Option("--by-order", help="Each row is about the same row of --inputs.")] = False,
    preview: common.Preview = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Import what a model wrote elsewhere, for readers to correct."""
    workspace = Workspace(home, create=False)
    asked = {"frame": frame, "max_pixels": max_pixels, "question": question, "threshold": threshold}
    settings = from_plain(Settings, {"model": model, "by_order": by_order, **asked})
    job = nullcontext() if preview else jobs.here(workspace, local_user(workspace), JobKind.OUTPUT_IMPORT, model)
    with file.open("rb") as results, inputs.open("rb") if inputs else nullcontext() as given, job:
        try:
            survey = import_outputs(workspace, local_user(workspace), results, given, settings, store=not preview)
        except AmbiguousFrame as error:
            raise InvalidInput(f"{error} Give it with --frame, and check it with --preview.") from None
    if preview:
        samples, picture = samples_of(workspace, survey)
        preview.write_bytes(picture)
        for sample in samples:
            steps = (
                f"\n  {' '.join(filter(None, (f'{one.title}:', one.words, one.think and f'({one.think})')))}"
                for one in sample.steps
            )
            say(f"Row {sample.row}, case {sample.case}: {sample.question}{''.join(steps)}", error=as_json)
    if as_json:
        return print_json({name: one for name, one in to_plain(survey).items() if name != "samples"})
    for unused in (survey.unmatched, survey.malformed, survey.differing):
        more = [f"and {unused.count - _MOST_SAID:,} more such rows, which --json lists."] * (unused.count > _MOST_SAID)
        common.report_problems((*unused.rows[:_MOST_SAID], *more))
    for line in survey.remarks:
        say(line)
    if preview:
        return say(f"The file has {survey}. A few films are drawn in {preview}, and nothing is stored.")
    how = (
        "Readers now get them."
        if serving(workspace) == survey.model
        else "Choose it on the worklist, or name it in a batch."
    )
    return say(f"Stored {survey}." + f" {how}" * bool(survey.new))


@app.command("list")
def list_models(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the models whose outputs have been imported."""
    found = recorded_models(Workspace(home, create=False))
    lines = (f"{one.name}: {plural(one.outputs, 'output')}, {plural(one.reviews, 'review')}" for one in found)
    print_json(list(map(to_plain, found))) if as_json else say("\n".join(lines) or "No outputs have been imported.")


@app.command()
def remove(model: Annotated[str, typer.Argument(help="Its name.")], home: Home = DEFAULT_HOME) -> None:
    """Delete a recorded model and its imported outputs, unless a reader has worked on any of them."""
    workspace = Workspace(home, create=False)
    remove_model(workspace, local_user(workspace), model)
    say(f"Removed {model}.")
