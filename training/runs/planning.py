"""Beginning a training run: checking its recipe, and snapshotting its data. Nothing here imports torch."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.cases.store.films import has_damaged_film
from cxmind.errors import Conflict, InvalidInput, NotFound
from cxmind.jobs.records import JobKind, JobState
from cxmind.jobs.running import claim
from cxmind.models.plugins import find_plugin
from cxmind.models.store.recordings import recorded_name
from cxmind.models.versions import ModelVersion, check_new_name, resolve
from cxmind.review.progress import catch_up
from cxmind.review.store.summaries import count_diagnosed_training_cases
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.referenced import referenced_cases
from training.data.examples import Example
from training.data.sources import Sources
from training.data.store import describe_snapshot, freeze, remaining_examples
from training.recipes import REVIEWS, Method, Recipe, Stage
from training.runs.store import Run, all_runs, get_run, insert_run, is_run, run_folder, set_data

GRPO_FROM = 100


@dataclass(frozen=True)
class Planned:
    """A run that has just been planned.

    `remarks` are the rows that could not be used, and the stages that have nothing to train on.
    """

    name: str
    remarks: tuple[str, ...]


def default_recipe(workspace: Workspace, parent: str) -> str:
    """Return the name of the recipe that trains `parent` on the signed reviews, where the user names none.

    It includes GRPO where that has been shown to help: for a model with a read-out, and from `GRPO_FROM` cases.
    """
    catch_up(workspace)
    with suppress(NotFound, InvalidInput):  # planning the run will say what is wrong with the parent
        if resolve(parent, workspace).readout and count_diagnosed_training_cases(workspace, GRPO_FROM) == GRPO_FROM:
            return "curriculum"
    return "corrections"


def plan_run(
    workspace: Workspace, user: User, recipe_name: str, recipe: Recipe, parent: str, name: str | None = None
) -> Planned:
    """Check that a recipe can run, snapshot each stage's data, and record the run as this process's job."""
    require_administrator(user, "train a model")
    stem = "-".join(re.findall(r"[A-Za-z0-9]+", recipe_name))[:40] or "run"
    name = name or f"{stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    check_new_name(workspace, name)
    if recorded_name(workspace, parent) or find_plugin(parent):
        raise InvalidInput(
            f"{parent} has no weights that can be trained here. Export its corrections with `cxmind export`, "
            "or name a reasoner to start from."
        )
    version = resolve(parent, workspace)
    sources = Sources(workspace, user, recipe, lineage_examples(workspace, version.name))
    rule = recipe.calibration
    if (
        rule.steers(version)
        and rule.path == REVIEWS
        and len({one.sample.patient for one in referenced_cases(workspace, user, Split.VAL)}) < rule.patients
    ):
        sources.hold_back()
    stages = {stage.name: sources.for_stage(stage) for stage in recipe.schedule}
    stages = {stage.name: stages[stage.name] if _applies(stage, recipe, version) else [] for stage in recipe.schedule}
    empty = [stage for stage in recipe.schedule if not stages[stage.name] and _applies(stage, recipe, version)]
    for stage in empty:
        if any(source.is_file for source in stage.data):
            first = f" The first bad row is {next(iter(sources.problems))}" if sources.problems else ""
            raise InvalidInput(f"The stage {stage.name} finds nothing to train on in its data's train split.{first}")
    if not any(stages.values()):
        raise InvalidInput("There is nothing to train on. Sign some reviews of patients in the train split first.")
    with workspace.writing():
        require_idle(workspace)
        if is_run(workspace, name):
            raise InvalidInput(f"There is already a run “{name}”. Resume it, or choose another name.")
        data = {stage: freeze(workspace, examples) for stage, examples in stages.items() if examples}
        insert_run(workspace, user, name, recipe_name, recipe, version.reference(workspace), data)
        claim(workspace, user, JobKind.TRAINING, name)
    skipped = (f"The stage {stage.name} is skipped: no review suits it." for stage in empty)
    return Planned(name, (*sources.problems, *skipped))


def _applies(stage: Stage, recipe: Recipe, parent: ModelVersion) -> bool:
    """Return whether a stage can run on this parent: a read-out stage needs a data set or an existing read-out.

    A new read-out needs a data set's labelled films. Reviews can only fine-tune an existing one.
    """
    return stage.method is not Method.READOUT or parent.readout or any(source.is_file for source in stage.data)


def resume_run(workspace: Workspace, user: User, name: str, *, even_if_done: bool = False) -> None:
    """Claim an unfinished run as this process's job, to go on with the recipe and data that it began with."""
    require_administrator(user, "train a model")
    with workspace.writing():
        if get_run(workspace, name).state is JobState.DONE and not even_if_done:
            raise Conflict(f"The run {name} has finished. Choose another name for a new one.")
        require_idle(workspace)
        claim(workspace, user, JobKind.TRAINING, name)


def require_idle(workspace: Workspace) -> None:
    for run in all_runs(workspace):
        if run.state is JobState.RUNNING:
            raise Conflict(f"The run {run.name} is still going. Wait for it, or cancel it.")


def lineage_examples(workspace: Workspace, name: str) -> list[Example]:
    """Everything that a version and its ancestors in this workspace were trained on."""
    data: list[str] = []
    while is_run(workspace, name):
        run = get_run(workspace, name)
        data += run.data.values()
        name = run.parent
    return list(dict.fromkeys(example for one in dict.fromkeys(data) for example in remaining_examples(workspace, one)))


def has_lost_examples(workspace: Workspace, run: Run) -> bool:
    """Whether a patient in the run's data has been erased, or a film in it is damaged."""
    return any(
        len(_usable(workspace, one)) < describe_snapshot(workspace, one).examples for one in set(run.data.values())
    )


def plan_again(workspace: Workspace, run: Run) -> None:
    """Reset a run to begin again without its erased or damaged examples.

    Its remaining data gets a new snapshot. Its saved progress is deleted, since that was trained on the lost examples.
    """
    left = {stage: examples for stage, one in run.data.items() if (examples := _usable(workspace, one))}
    shutil.rmtree(run_folder(workspace, run.name), ignore_errors=True)
    if not left:
        raise InvalidInput("Every example of this run has been erased, or has a damaged film.")
    with workspace.writing():
        set_data(workspace, run.name, {stage: freeze(workspace, examples) for stage, examples in left.items()})


def _usable(workspace: Workspace, data_set: str) -> list[Example]:
    examples = remaining_examples(workspace, data_set)
    return [one for one in examples if not has_damaged_film(workspace, (s.image_id for s in one.context.images))]
