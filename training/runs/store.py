"""Training runs and their comparisons, as the workspace records them. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.errors import NotFound
from cxmind.jobs.records import JobKind, JobState
from cxmind.jobs.store import last_job
from cxmind.review.standard import Basis
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace, now
from evaluation.estimates import Comparison, Paired
from training.recipes import Promotion, Recipe
from training.stages.progress import StepRecord


@dataclass(frozen=True)
class Run:
    """A recorded training run.

    `parent` is the name, path or hub id of the model that the run starts from. `detail` says what the run is doing, or
    why it failed.
    """

    name: str
    recipe_name: str
    recipe: Recipe
    parent: str
    state: JobState
    detail: str
    created_at: str
    data: dict[str, str]  # each stage's data set
    job_id: int


@dataclass(frozen=True)
class Trial:
    """The result of comparing a candidate version with the served model.

    `references` counts the cases by the source of their reference standard. `independent` counts the patients whose
    reference does not come from ordinary reviews, in which readers accept the served model's own words. `changes`
    counts the calls that the candidate fixes, and those that it newly gets wrong.
    """

    served: str
    split: Split
    references: dict[Basis, int]
    independent: int
    rule: Promotion
    comparison: Comparison
    changes: Paired | None = None


def run_folder(workspace: Workspace, name: str) -> Path:
    return workspace.folder / "runs" / name


def get_run(workspace: Workspace, name: str) -> Run:
    """Return the training run of this name, with the state of its last job."""
    row = workspace.row("SELECT * FROM runs WHERE name = ?", name)
    if row is None:
        raise NotFound(f"There is no training run “{name}”.")
    job = last_job(workspace, JobKind.TRAINING, name)
    assert job is not None  # a run is recorded together with its first job
    data = {
        one["stage"]: one["data_set"]
        for one in workspace.rows("SELECT * FROM run_data WHERE run = ? ORDER BY id", name)
    }
    recipe = from_json(Recipe, row["recipe"])
    return Run(name, row["recipe_name"], recipe, row["parent"], job.state, job.detail, row["created_at"], data, job.id)


def all_runs(workspace: Workspace) -> list[Run]:
    """Return every training run, oldest first."""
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
    """Record each stage's data snapshot for a run, and delete the run's recorded training steps."""
    for table in ("run_data", "run_steps"):
        workspace.execute(f"DELETE FROM {table} WHERE run = ?", name)
    for stage, data_set in data.items():
        workspace.insert("run_data", run=name, stage=stage, data_set=data_set)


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
