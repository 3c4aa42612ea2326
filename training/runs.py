"""Carrying out a planned run: its stages, the new model version, and its comparison with the served model."""

import gc
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from accelerate import PartialState
from transformers import set_seed

from cxmind.accounts.users import User
from cxmind.errors import CxMindError
from cxmind.models.hardware import pick_device
from cxmind.models.loading import failure
from cxmind.models.options import ModelOptions
from cxmind.models.status import download_progress
from cxmind.models.versions import register, resolve
from cxmind.reasoning.findings import load_vocabulary
from cxmind.serial import from_json
from cxmind.workspace.workspace import Workspace
from training import records, snapshots
from training.adapters import trainable
from training.calibration import calibrated
from training.examples import Example, Lesson, Sightings
from training.finishing import new_version
from training.promotion import compare_with_served
from training.recipes import Method
from training.records import Run, RunState, StepRecord
from training.sources import pictures
from training.stages import SIGHTINGS, run_stage


def join_processes(device: str | None) -> PartialState:
    """This process's place among those that `accelerate launch` has started; it may be the only one."""
    return PartialState(cpu=pick_device(device).type == "cpu")


def carry_out(workspace: Workspace, user: User, name: str, device: str | None, tell: Callable[[str], None]) -> None:
    """Goes on from wherever the run stopped. The served model is left alone, whatever happens."""
    run, is_main = records.get_run(workspace, name), join_processes(device).is_main_process

    def say(detail: str) -> None:
        if is_main:
            records.set_detail(workspace, name, detail)
            tell(detail)

    try:
        if not (workspace.adapters / name).exists():
            _train(workspace, user, run, device, say)
        if is_main:
            shutil.rmtree(records.run_folder(workspace, name), ignore_errors=True)
            _compare(workspace, user, name, device, say)
    except KeyboardInterrupt:
        records.set_state(workspace, name, RunState.CANCELLED)
        raise
    except Exception as error:
        explained = error if isinstance(error, CxMindError) else failure("Training failed", error)
        records.set_state(workspace, name, RunState.FAILED, str(explained))
        raise explained from error


def _train(workspace: Workspace, user: User, run: Run, device: str | None, say: Callable[[str], None]) -> None:
    recipe, folder = run.recipe, records.run_folder(workspace, run.name)
    options = ModelOptions(profile=recipe.profile, device=device, precision=recipe.precision)
    parent, vocabulary = resolve(run.parent, workspace), load_vocabulary(workspace.folder)
    version = replace(parent, tower=parent.tower or recipe.tower, profile=recipe.profile or parent.profile)
    stages = [stage for stage in recipe.schedule if stage.name in run.data]
    examples: list[Example] = []
    sightings: Sightings = {}

    def report(step: StepRecord) -> None:
        records.record_step(workspace, run.name, step)
        figures = (f"{name} {value:.3f}" for name, value in list(vars(step).items())[3:] if value is not None)
        say(f"{step.stage}: step {step.step} of {step.steps}, {', '.join(figures)}")

    for stage in stages:
        own = snapshots.thaw(workspace, run.data[stage.name])
        examples += own
        if not (folder / stage.name / "adapter").exists():
            say(f"{stage.name}: loading the model")
            set_seed(recipe.seed)
            lesson = Lesson(own, partial(pictures, workspace, user), vocabulary, sightings)
            with trainable(
                version, recipe, stage, options, workspace.folder, lambda *n: say(download_progress(*n))
            ) as subject:
                say(f"{stage.name}: working on the first step")
                run_stage(subject, recipe, stage, lesson, folder / stage.name, report)
            del subject
            gc.collect()
        version = replace(version, adapter=folder / stage.name / "adapter")
        if stage.method is Method.TOWER:
            sightings = from_json(Sightings, (folder / stage.name / SIGHTINGS).read_bytes())
        name = run.name if stage is stages[-1] else f"{run.name}.{stage.name}"
        is_kept = stage is stages[-1] or (recipe.keep_stages and stage.method is not Method.TOWER)
        if is_kept and join_processes(device).is_main_process and not (workspace.adapters / name).exists():
            card = new_version(name, run, version, parent, examples, vocabulary, folder / "final")
            card = calibrated(workspace, user, card, recipe.calibration, device, say)
            register(workspace, card, folder / "final", {int(e.patient[1:]) for e in examples if e.reviews})


def _compare(workspace: Workspace, user: User, name: str, device: str | None, say: Callable[[str], None]) -> None:
    """A comparison that fails leaves the new version in place, to be compared later."""
    try:
        compare_with_served(workspace, user, name, ModelOptions(device=device), say)
    except CxMindError as error:
        say(detail := f"It was not compared with the served model. {error}")
        records.set_state(workspace, name, RunState.DONE, detail)
    else:
        records.set_state(workspace, name, RunState.DONE)
