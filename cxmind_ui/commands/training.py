"""`cxmind export`, `traces` and `train`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.cases.hanging import pictures_of
from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.models.loading.quantising import import_without_hub
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import find_profile, load_profiles
from cxmind.models.serving import serving
from cxmind.models.store.recordings import recorded_name
from cxmind.models.versions import resolve
from cxmind.processes import lower_priority
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import to_plain
from cxmind.words import plural
from cxmind.workspace.workspace import DEFAULT_HOME, Workspace
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, print_json, say
from training.data import exports
from training.data.examples import Example
from training.data.pairs import Pair
from training.data.reviews import gather
from training.data.trainers import Format
from training.recipes import Use, find_recipe
from training.runs.store import is_run, last_trial

Out = Annotated[Path, typer.Argument(help="A folder, or a .jsonl file. The images are written beside it.")]
Kind = Annotated[Format, typer.Option("--format", help="Only traces keeps the weights.")]
Family = Annotated[str, typer.Option(help="The family whose prompt and box frame are written.")]


def export(
    out: Out,
    kind: Kind = Format.TRACES,
    profile: Family = "smolvlm",
    model: Annotated[str, typer.Option(help="Only this recorded model's readings.")] = "",
    batch: common.InBatch = "",
    reader: common.ByReader = "",
    since: common.Since = None,
    until: common.Until = None,
    with_notes: common.WithNotes = False,
    yes: common.Prune = False,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    workspace = Workspace(home, create=False)
    user = local_user(workspace)
    if model and not recorded_name(workspace, model):
        raise InvalidInput(f"There is no recorded model “{model}”. `cxmind outputs list` has their names.")
    family = find_profile(load_profiles(workspace.folder), profile, "", None)
    gathered = gather(
        workspace, user, selection=common.selection_of(batch, reader, since, until), with_pairs=kind is Format.PAIRS
    )
    left_out, items = (
        gathered.left_out,
        list[Example | Pair](gathered.pairs if kind is Format.PAIRS else gathered.examples),
    )
    if not items:
        raise InvalidInput(
            f"There is no {'correction' if gathered.examples else 'signed review'} to export. {left_out}"
        )
    examples = common.tracker("Exporting")(items, len(items))
    written = exports.export(
        examples,
        partial(pictures_of, workspace, user),
        family,
        out,
        kind,
        with_notes=with_notes,
        confirmed=yes,
        model=model,
        vocabulary=load_vocabulary(workspace.folder),
    )
    say(f"Wrote {plural(written.lines, 'trace')} to {written.file}. {left_out}{written.omissions}", error=as_json)
    if as_json:
        print_json(
            {"file": str(written.file), "traces": written.lines, **vars(left_out), "without_a_line": written.left_out}
        )


def traces(
    data: Annotated[Path, typer.Argument(help="A data set. Only its train split is used.")],
    out: Out,
    teacher: Annotated[str | None, typer.Option(help="A model that writes the reasoning from each report.")] = None,
    server: common.Server = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Use only this many patients.")] = None,
    images: common.Images = None,
    kind: Kind = Format.TRACES,
    profile: Family = "smolvlm",
    with_notes: common.WithNotes = False,
    yes: common.Prune = False,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    from evaluation.datasets.opening import open_data
    from evaluation.datasets.samples import file_pictures
    from evaluation.runs import some_patients
    from training.data.samples import examples_of
    from training.data.teaching import Teacher

    if kind is Format.PAIRS:
        raise InvalidInput("Pairs are made of readers' corrections. Use `cxmind export`, or another --format.")
    vocabulary, family = (
        load_vocabulary(home.expanduser()),
        find_profile(load_profiles(home.expanduser()), profile, "", None),
    )
    opened = open_data(data, vocabulary, images)
    held_out = {sample.patient for sample in opened.samples if sample.split is not Split.TRAIN}
    samples = some_patients([sample for sample in opened.samples if sample.patient not in held_out], limit)
    writer, problems = None, list(map(str, opened.bad_rows))
    if teacher or server:
        # A teacher is sent no image, so on a server any profile will do.
        options = replace(ModelOptions.from_environment(), model=teacher, server=server, profile=server and profile)
        writer = Teacher(open_reasoner(options, common.existing(home), common.download_reporter()).engine, vocabulary)

    def built() -> Iterator[Example]:
        for sample in common.tracker("Building")(samples, len(samples)):
            try:
                yield from [writer.example(sample)] if writer else examples_of(sample, Use.TRACES, vocabulary)
            except InvalidInput as error:
                problems.append(f"{sample.id}: {error}")

    written = exports.export(
        built(), file_pictures, family, out, kind, with_notes=with_notes, confirmed=yes, vocabulary=vocabulary
    )
    common.report_problems(problems)
    say(
        f"Wrote {plural(written.lines, 'trace')} to {written.file}; {plural(len(problems), 'row')} gave "
        f"none.{written.omissions}",
        error=as_json,
    )
    if as_json:
        print_json({"file": str(written.file), "traces": written.lines, "problems": problems})
    if not written.lines:
        raise typer.Exit(1)


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(help="A recipe file, or the name of one that ships. The default is that of the Models page."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The new version's name. An unfinished run's name resumes it.")
    ] = None,
    stage: Annotated[str | None, typer.Option(help="Run this one stage of the recipe.")] = None,
    data: Annotated[Path | None, typer.Option(help="The folder that the recipe's data paths start from.")] = None,
    model: Annotated[str | None, typer.Option(help="The model to start from, in place of the recipe's.")] = None,
    release: Annotated[str | None, typer.Option(help="Train on this release, in place of the signed reviews.")] = None,
    profile: common.Profile = None,
    device: common.Device = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    from training.runs import planning

    def parent_of(workspace: Workspace, base: str | None = None) -> str:
        return model or base or ModelOptions.from_environment().model or serving(workspace)

    if recipe is None:
        workspace = Workspace(home, create=False)
        recipe = planning.default_recipe(workspace, parent_of(workspace))
    recipe_name, plan = find_recipe(recipe, home.expanduser(), data)
    plan = plan.on_release(release) if release else plan
    if stage:
        chosen = tuple(one for one in plan.schedule if one.name == stage)
        if not chosen:
            raise InvalidInput(
                f"{recipe_name} has no stage “{stage}”. It has {', '.join(s.name for s in plan.schedule)}."
            )
        plan = replace(plan, stages=chosen, curriculum=True)
    options = ModelOptions.from_environment(profile=profile or plan.profile, device=device)
    workspace = Workspace(home, create=plan.needs_files)
    user = local_user(workspace)

    lower_priority()
    import_without_hub()
    from accelerate.utils import broadcast_object_list

    from training.runs import running

    is_main = running.join_processes(options.device).is_main_process
    if is_main and name and is_run(workspace, name):
        planning.resume_run(workspace, user, name)
        say(f"Resuming {name}, with the recipe and the data that it began with.", error=True)
    elif is_main:
        parent = parent_of(workspace, plan.base)
        planned = planning.plan_run(workspace, user, recipe_name, replace(plan, profile=options.profile), parent, name)
        name = planned.name
        common.report_problems(planned.remarks)
        say(f"Training {name}. If it is interrupted, run this again with --name {name}.", error=True)
    (name,) = broadcast_object_list([name])
    running.carry_out(workspace, user, name, options.device, partial(say, error=True))
    if is_main:
        if (trial := last_trial(workspace, name)) and not as_json:
            common.say_trial(trial)
        say(f"Trained {name}. To serve it, run: cxmind model use {name}", error=as_json)
        if as_json:
            print_json(to_plain(resolve(name, workspace)))
