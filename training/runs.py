"""Carrying out a planned run: its stages, the new model version, and its comparison with the served model."""

import gc
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from accelerate import PartialState
from transformers import set_seed

from cxmind.accounts.users import User
from cxmind.errors import CxMindError
from cxmind.models.hardware import pick_device
from cxmind.models.loading import failure
from cxmind.models.options import ModelOptions
from cxmind.models.status import download_progress
from cxmind.models.versions import ModelVersion, Scope, register, resolve
from cxmind.reasoning.findings import load_vocabulary
from cxmind.reasoning.steps import StepKind
from cxmind.workspace.workspace import Workspace
from training import records, snapshots
from training.adapters import trainable
from training.examples import Example, Style
from training.promotion import compare_with_served
from training.records import Run, RunState, StepRecord
from training.sources import pictures
from training.stages import Lesson, run_stage

_VIEWS = {"PA": "PA", "AP": "AP", "lateral": "LAT"}
_ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")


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
    version = parent = resolve(run.parent, workspace)
    examples: list[Example] = []

    def report(step: StepRecord) -> None:
        records.record_step(workspace, run.name, step)
        figures = (f"{name} {value:.3f}" for name, value in list(vars(step).items())[3:] if value is not None)
        say(f"{step.stage}: step {step.step} of {step.steps}, {', '.join(figures)}")

    for stage in (stage for stage in recipe.schedule if stage.name in run.data):
        lesson = Lesson(
            snapshots.thaw(workspace, run.data[stage.name]),
            partial(pictures, workspace, user),
            load_vocabulary(workspace.folder),
        )
        examples += lesson.examples
        if not (folder / stage.name / "adapter").exists():
            say(f"{stage.name}: loading the model")
            set_seed(recipe.seed)
            with trainable(
                version, recipe, stage, options, workspace.folder, lambda *n: say(download_progress(*n))
            ) as subject:
                run_stage(subject, recipe, stage, lesson, folder / stage.name, report)
            del subject
            gc.collect()
        version = replace(version, adapter=folder / stage.name / "adapter")
    if join_processes(device).is_main_process and version.adapter:
        card = ModelVersion(
            run.name,
            parent.base,
            profile=recipe.profile or parent.profile,
            scope=parent.scope | _scope(examples, list(load_vocabulary(workspace.folder).findings)),
            parent=parent.name,
            recipe=run.recipe_name,
            reviews=tuple(sorted({review for example in examples for review in example.reviews})),
        )
        patients = {int(example.patient[1:]) for example in examples if example.reviews}
        register(workspace, card, _weights_only(version.adapter, folder / "final"), patients)


def _compare(workspace: Workspace, user: User, name: str, device: str | None, say: Callable[[str], None]) -> None:
    """A comparison that fails leaves the new version in place, to be compared later."""
    try:
        compare_with_served(workspace, user, name, ModelOptions(device=device), say)
    except CxMindError as error:
        say(detail := f"It was not compared with the served model. {error}")
        records.set_state(workspace, name, RunState.DONE, detail)
    else:
        records.set_state(workspace, name, RunState.DONE)


def _weights_only(adapter: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for name in _ADAPTER_FILES:
        shutil.copy(adapter / name, folder)
    return folder


def _scope(examples: list[Example], listed: list[str]) -> Scope:
    """The listed findings that were judged, the views that were shown, and the questions that were traced."""
    judged = {step.subject for example in examples for step in example.verdicts if step.kind is StepKind.FINDING}
    views = {_VIEWS.get(shown.caption) for example in examples for shown in example.context.images}
    kinds = {example.question.kind for example in examples if example.style is Style.TRACE}
    return Scope(tuple(judged & set(listed)), tuple(filter(None, views)), tuple(kinds))
