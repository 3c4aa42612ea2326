"""The Models page: corrections, training jobs, comparisons and promotion."""

from dataclasses import dataclass

from fastapi import APIRouter

from cxmind.errors import InvalidInput, NotFound
from cxmind.jobs import running
from cxmind.jobs.records import JobState
from cxmind.jobs.work import Work
from cxmind.models.serving import previous, roll_back, serving
from cxmind.models.store.recordings import RecordedModel, recorded_models
from cxmind.models.store.versions import used_erased_patient
from cxmind.review.learning import Learning, learning_status, serving_now, set_learning
from cxmind.review.store.summaries import count_tied
from cxmind.workspace.workspace import Workspace
from cxmind_ui.routes.common import PREFIX, Administering, Caller, Route
from training.data.releases import all_releases
from training.data.store import Snapshot, describe_snapshot
from training.recipes import Recipe, find_recipe, known_recipes
from training.runs import planning
from training.runs.overview import Backlog, Payoff, backlog, payoff
from training.runs.promotion import objections, promote
from training.runs.store import Run, Trial, all_runs, get_run, last_trial, steps_of
from training.stages.progress import StepRecord

_POINTS = 200

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class StageView:
    name: str
    method: str
    data: Snapshot | None
    steps: list[StepRecord]


@dataclass(frozen=True)
class RunView:
    name: str
    parent: str
    recipe_name: str
    recipe: Recipe
    state: JobState
    detail: str
    created_at: str
    is_trained: bool
    stages: list[StageView]
    trial: Trial | None
    objections: list[str]


@dataclass(frozen=True)
class Models:
    """All that the Models page shows.

    `recipes` maps the name of each training recipe that the page offers to its description, or to the error if it is
    invalid. `default_recipe` is the one that it selects at first.
    """

    serving: str
    previous: str | None
    recipes: dict[str, str]
    default_recipe: str
    backlog: Backlog
    unsettled: int
    runs: list[RunView]
    learning: Learning
    payoff: Payoff
    releases: list[str]
    recorded: list[RecordedModel]
    previous_is_objected_to: bool


@dataclass(frozen=True)
class Start:
    recipe: str
    release: str = ""


@dataclass(frozen=True)
class Override:
    override: bool = False


@dataclass(frozen=True)
class Switch:
    is_on: bool


@router.get("/models")
def models(call: Administering) -> Models:
    workspace, user = call.workspace, call.user
    runs = [_run_view(workspace, run) for run in reversed(all_runs(workspace))]
    return Models(
        serving_now(workspace),
        previous(workspace),
        _recipes(workspace),
        planning.default_recipe(workspace, serving(workspace)),
        backlog(workspace, user),
        count_tied(workspace),
        runs,
        learning_status(workspace),
        payoff(workspace, user),
        [one.name for one in all_releases(workspace, user)],
        recorded_models(workspace),
        used_erased_patient(workspace, previous(workspace) or ""),
    )


@router.post("/runs")
def start(call: Administering, start: Start) -> planning.Planned:
    """Start training by one of the recipes, as a job. Only one run trains at a time."""
    workspace = call.workspace
    if call.services.hosting.is_zero_gpu:
        raise InvalidInput(
            "ZeroGPU cannot train. Restore a backup of this workspace on another machine, run `cxmind train` there, "
            "and name the new version's folder in CXMIND_MODEL."
        )
    if start.recipe not in _recipes(workspace):  # a name only: the page may not point at a file on the server
        raise NotFound(f"There is no recipe “{start.recipe}”.")
    _, recipe = find_recipe(str(known_recipes(workspace.folder)[start.recipe]), workspace.folder)
    recipe = recipe.on_release(start.release) if start.release else recipe
    planned = planning.plan_run(workspace, call.user, start.recipe, recipe, recipe.base or serving(workspace))
    _launch(call, planned.name)
    return planned


@router.post("/runs/{name}/resume")
def resume(call: Administering, name: str) -> None:
    """Resume a training run. A finished run goes on to compare its version with the served model again."""
    planning.resume_run(call.workspace, call.user, name, even_if_done=True)
    _launch(call, name)


@router.post("/runs/{name}/cancel")
def cancel(call: Administering, name: str) -> None:
    running.cancel(call.workspace, call.user, get_run(call.workspace, name).job_id)


@router.post("/runs/{name}/promote")
def promote_version(call: Administering, name: str, choice: Override) -> None:
    if not any(run.name == name and (call.workspace.adapters / name).is_dir() for run in all_runs(call.workspace)):
        raise NotFound(f"There is no trained version “{name}”.")
    promote(call.workspace, call.user, name, override=choice.override)
    call.changed()


@router.post("/models/learning")
def switch_learning(call: Administering, switch: Switch) -> None:
    if switch.is_on and (call.services.hosting.is_zero_gpu or call.services.hosting.demo):
        raise InvalidInput("Learning at signing needs a model that is always at hand, which ZeroGPU and a demo lack.")
    set_learning(call.workspace, call.user, is_on=switch.is_on)
    call.changed()


@router.post("/models/rollback")
def rollback(call: Administering, override: bool = False) -> None:
    roll_back(call.workspace, call.user, override=override)
    call.changed()


def _launch(call: Caller, name: str) -> None:
    work = Work(call.workspace, call.user, get_run(call.workspace, name).job_id, name)
    running.hand_over(work, environment=call.services.model.options.as_environment())


def _recipes(workspace: Workspace) -> dict[str, str]:
    """Map the name of each recipe that the page offers to its description, or to the error if it is invalid.

    The page offers the recipes that need no data but the reviews, and all of the workspace's own.
    """
    found = {}
    for name, path in known_recipes(workspace.folder).items():
        try:
            _, recipe = find_recipe(str(path), None)
        except InvalidInput as error:
            found[name] = str(error)
        else:
            if not recipe.needs_files or path.is_relative_to(workspace.folder):
                found[name] = recipe.description
    return found


def _run_view(workspace: Workspace, run: Run) -> RunView:
    records, is_trained, stages = steps_of(workspace, run.name), (workspace.adapters / run.name).is_dir(), []
    for stage in run.recipe.schedule:
        steps = [record for record in records if record.stage == stage.name]
        data = describe_snapshot(workspace, run.data[stage.name]) if stage.name in run.data else None
        stages.append(StageView(stage.name, stage.method, data, steps[:: -(len(steps) // _POINTS + 1)][::-1]))
    return RunView(
        run.name,
        run.parent,
        run.recipe_name,
        run.recipe,
        run.state,
        run.detail,
        run.created_at,
        is_trained,
        stages,
        last_trial(workspace, run.name),
        objections(workspace, run.name) if is_trained else [],
    )
