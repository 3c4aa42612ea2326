"""Beginning a run: checking it, and freezing its data. Nothing here imports torch."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import psutil

from cxmind.accounts.users import User, require_administrator
from cxmind.errors import Conflict, InvalidInput
from cxmind.models.versions import check_new_name, resolve
from cxmind.serial import to_json
from cxmind.workspace.workspace import Workspace, now
from training import snapshots
from training.examples import Example
from training.recipes import REVIEWS, Recipe
from training.records import RunState, all_runs, claim, get_run
from training.sources import Sources


@dataclass(frozen=True)
class Planned:
    """`remarks` are the rows that could not be used, and the stages that have nothing to train on."""

    name: str
    remarks: tuple[str, ...]


def plan_run(
    workspace: Workspace, user: User, recipe_name: str, recipe: Recipe, parent: str, name: str | None = None
) -> Planned:
    """Records the run as this process's."""
    require_administrator(user, "train a model")
    stem = "-".join(re.findall(r"[A-Za-z0-9]+", recipe_name))[:40] or "run"
    name = name or f"{stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    check_new_name(workspace, name)
    version = resolve(parent, workspace)
    sources = Sources(workspace, user, recipe, lineage_examples(workspace, version.name))
    stages = {stage.name: sources.for_stage(stage) for stage in recipe.schedule}
    empty = [stage for stage in recipe.schedule if not stages[stage.name]]
    for stage in empty:
        if any(source.path != REVIEWS for source in stage.data):
            first = f" The first bad row is {next(iter(sources.problems))}" if sources.problems else ""
            raise InvalidInput(f"The stage {stage.name} finds nothing to train on in its data's train split.{first}")
    if len(empty) == len(stages):
        raise InvalidInput("There is nothing to train on. Sign some reviews of patients in the train split first.")
    with workspace.writing():
        require_idle(workspace)
        if workspace.value("SELECT 1 FROM runs WHERE name = ?", name):
            raise InvalidInput(f"There is already a run “{name}”. Resume it, or choose another name.")
        row = {"recipe_name": recipe_name, "recipe": to_json(recipe), "parent": version.reference(workspace)}
        workspace.insert("runs", name=name, user_id=user.id, created_at=now(), **row)
        claim(workspace, name, psutil.Process())
        for stage_name, examples in stages.items():
            if examples:
                workspace.insert("run_data", run=name, stage=stage_name, data_set=snapshots.freeze(workspace, examples))
    skipped = (f"The stage {stage.name} is skipped: no review suits it." for stage in empty)
    return Planned(name, (*sources.problems, *skipped))


def resume_run(workspace: Workspace, user: User, name: str, *, even_if_done: bool = False) -> None:
    """Records an unfinished run as this process's. It goes on with the recipe and the data that it began with."""
    require_administrator(user, "train a model")
    with workspace.writing():
        if get_run(workspace, name).state is RunState.DONE and not even_if_done:
            raise Conflict(f"The run {name} has finished. Choose another name for a new one.")
        require_idle(workspace)
        claim(workspace, name, psutil.Process())


def require_idle(workspace: Workspace) -> None:
    for run in all_runs(workspace):
        if run.state is RunState.RUNNING:
            raise Conflict(f"The run {run.name} is still going. Wait for it, or cancel it.")


def lineage_examples(workspace: Workspace, name: str) -> list[Example]:
    """Everything that a version and its ancestors in this workspace were trained on."""
    data: list[str] = []
    while row := workspace.row("SELECT parent FROM runs WHERE name = ?", name):
        data += workspace.column("SELECT data_set FROM run_data WHERE run = ? ORDER BY id", name)
        name = row["parent"]
    return list(
        dict.fromkeys(example for one in dict.fromkeys(data) for example in snapshots.remaining(workspace, one))
    )
