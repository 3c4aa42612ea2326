"""`cxmind export` and `cxmind train`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.users import local_user
from cxmind.cases.hanging import pictures_of
from cxmind.errors import InvalidInput
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import find_profile, load_profiles
from cxmind.serial import to_plain
from cxmind.workspace.workspace import DEFAULT_HOME
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, print_json, say
from training import exports
from training.exports import Format
from training.recipes import find_recipe
from training.reviews import gather


def export(
    out: Annotated[Path, typer.Argument(help="A folder, or a .jsonl file. The images are written beside it.")],
    kind: Annotated[Format, typer.Option("--format", help="Only traces keeps the weights.")] = Format.TRACES,
    profile: Annotated[str, typer.Option(help="The family whose prompt and box frame are written.")] = "smolvlm",
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Write the signed reviews of training patients as interleaved traces."""
    workspace = common.require_existing(home)
    user = local_user(workspace)
    family = find_profile(load_profiles(workspace.folder), profile, "", None)
    gathered = gather(workspace, user)
    left_out = f"Left out: {gathered.held_out} of held-out patients, {gathered.undecided} with nothing decided."
    if not gathered.examples:
        raise InvalidInput(f"There is no signed review to export. {left_out}")
    with common.progress_bar() as bar:
        examples = bar.track(gathered.examples, description="Exporting")
        file, count = exports.export(examples, lambda e: pictures_of(workspace, user, e.context), family, out, kind)
    say(f"Wrote {count} trace(s) to {file}. {left_out}", error=as_json)
    if as_json:
        print_json({"file": str(file), "traces": count, "held_out": gathered.held_out, "undecided": gathered.undecided})


def train(
    recipe: Annotated[str, typer.Argument(help="A recipe file, or the name of one that ships.")] = "corrections",
    name: Annotated[str | None, typer.Option(help="The new version's name.")] = None,
    model: Annotated[str | None, typer.Option(help="The model to start from, in place of the recipe's.")] = None,
    profile: common.Profile = None,
    device: common.Device = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Train a new model version. The served model stays as it is until you run `cxmind model use`."""
    found = find_recipe(recipe)
    workspace = common.require_existing(home)
    options = ModelOptions.from_environment(model=model, profile=profile, device=device, precision=found[1].precision)

    from training import runs

    def report(step: runs.StepReport) -> None:
        say(f"{step.stage}: step {step.step} of {step.steps}, loss {step.loss:.3f}", error=True)

    name = name or f"{found[0]}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    version = runs.train(workspace, local_user(workspace), found, name, options, common.download_reporter(), report)
    say(f"Trained {version.name}. To serve it, run: cxmind model use {version.name}", error=as_json)
    if as_json:
        print_json(to_plain(version))
