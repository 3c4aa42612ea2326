"""Training runs and their comparisons, as the workspace records them. Nothing here imports torch."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import psutil

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.errors import NotFound
from cxmind.processes import alive
from cxmind.review.standard import Basis
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace, now
from evaluation.estimates import Comparison
from training.recipes import Promotion, Recipe
from training.stages.progress import StepRecord


class RunState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Run:
    """`parent` is the reference of the model that it starts from, and `detail` what it is doing or why it failed."""

    name: str
    recipe_name: str
    recipe: Recipe
    parent: str
    state: RunState
    detail: str
    created_at: str
    data: dict[str, str]  # each stage's data set
    process: psutil.Process | None


@dataclass(frozen=True)
class Trial:
    """`references` counts the cases by where their reference came from. `independent` counts the patients whose
    reference is not made of the served model's own accepted words."""

    served: str
    split: Split
    references: dict[Basis, int]
    independent: int
    rule: Promotion
    comparison: Comparison


def run_folder(workspace: Workspace, name: str) -> Path:
    return workspace.folder / "runs" / name


def get_run(workspace: Workspace, name: str) -> Run:
    """A run whose process has gone without a word is given as failed."""
    row = workspace.row("SELECT * FROM runs WHERE name = ?", name)
    if row is None:
        raise NotFound(f"There is no training run “{name}”.")
    state, detail, process = RunState(row["state"]), row["detail"], alive(row["pid"], row["started"])
    if state is RunState.RUNNING and process is None:
        state, detail = RunState.FAILED, f"Its process ended unexpectedly, at: {detail}"
    data = {
        one["stage"]: one["data_set"]
        for one in workspace.rows("SELECT * FROM run_data WHERE run = ? ORDER BY id", name)
    }
    recipe = from_json(Recipe, row["recipe"])
    return Run(name, row["recipe_name"], recipe, row["parent"], state, detail, row["created_at"], data, process)


def all_runs(workspace: Workspace) -> list[Run]:
    """Oldest first."""
    return [get_run(workspace, name) for name in workspace.column("SELECT name FROM runs ORDER BY created_at")]


def is_run(workspace: Workspace, name: str | None) -> bool:
    return workspace.exists("SELECT 1 FROM runs WHERE name = ?", name)


def last_trained_at(workspace: Workspace) -> str | None:
    """When the newest run that made a version was planned."""
    time: str | None = workspace.value(
        "SELECT max(created_at) FROM runs WHERE name IN (SELECT name FROM model_versions)"
    )
    return time


def insert_run(
    workspace: Workspace, user: User, name: str, recipe_name: str, recipe: Recipe, parent: str, data: dict[str, str]
) -> None:
    row = {"recipe_name": recipe_name, "recipe": to_json(recipe), "parent": parent}
    workspace.insert("runs", name=name, user_id=user.id, created_at=now(), **row)
    set_data(workspace, name, data)


def set_data(workspace: Workspace, name: str, data: dict[str, str]) -> None:
    """Give the run each stage's data set, and forget any steps that it took on other data."""
    for table in ("run_data", "run_steps"):
        workspace.execute(f"DELETE FROM {table} WHERE run = ?", name)
    for stage, data_set in data.items():
        workspace.insert("run_data", run=name, stage=stage, data_set=data_set)


def set_state(workspace: Workspace, name: str, state: RunState, detail: str = "") -> None:
    with workspace.writing():
        workspace.execute("UPDATE runs SET state = ?, detail = ? WHERE name = ?", state, detail, name)


def set_detail(workspace: Workspace, name: str, detail: str) -> None:
    with workspace.writing(durable=False):
        workspace.execute("UPDATE runs SET detail = ? WHERE name = ? AND state = 'running'", detail, name)


def claim(workspace: Workspace, name: str, process: psutil.Process) -> None:
    """Records the process that carries out the run."""
    with workspace.writing():
        sql = "UPDATE runs SET state = 'running', detail = 'Starting', pid = ?, started = ? WHERE name = ?"
        workspace.execute(sql, process.pid, process.create_time(), name)


def record_step(workspace: Workspace, name: str, step: StepRecord) -> None:
    with workspace.writing(durable=False):
        workspace.execute("INSERT OR REPLACE INTO run_steps VALUES (?, ?, ?, ?, ?, ?, ?)", name, *vars(step).values())


def steps_of(workspace: Workspace, name: str) -> list[StepRecord]:
    sql = "SELECT stage, step, steps, loss, reward, accuracy FROM run_steps WHERE run = ? ORDER BY stage, step"
    return [StepRecord(**row) for row in workspace.rows(sql, name)]


def record_trial(workspace: Workspace, name: str, trial: Trial) -> None:
    with workspace.writing():
        workspace.insert("trials", model_version=name, trial=to_json(trial), created_at=now())


def last_trial(workspace: Workspace, name: str) -> Trial | None:
    text = workspace.value("SELECT trial FROM trials WHERE model_version = ? ORDER BY id DESC", name)
    return from_json(Trial, text) if text else None
