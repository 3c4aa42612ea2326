"""Carrying out a planned run: its stages, the new model version, and its comparison with the served model."""

import gc
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from accelerate import PartialState
from transformers import set_seed

from cxmind.accounts.users import User
from cxmind.errors import CxMindError, Damaged, NotFound
from cxmind.jobs.records import JobState
from cxmind.jobs.store import end_job
from cxmind.jobs.work import Work
from cxmind.models.listed import in_own_names
from cxmind.models.loading.base import failure
from cxmind.models.loading.files import download_progress
from cxmind.models.loading.hardware import pick_device
from cxmind.models.options import ModelOptions
from cxmind.models.versions import READOUT, ModelVersion, register, resolve
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import from_json
from cxmind.workspace.workspace import Workspace
from training.data.examples import Detections, Example, StageData
from training.data.sources import pictures
from training.data.store import describe_snapshot, thaw
from training.recipes import Method
from training.runs import store as run_store
from training.runs.checkpointing import DETECTIONS, run_stage
from training.runs.comparing import compare_with_served
from training.runs.finishing import new_version
from training.runs.planning import has_lost_examples, lineage_examples, plan_again
from training.runs.store import Run
from training.stages.calibration import calibrated
from training.stages.progress import StepRecord
from training.stages.trainable import trainable


def join_processes(device: str | None) -> PartialState:
    """Join the processes that `accelerate launch` started, if any, and return this one's distributed state."""
    return PartialState(cpu=pick_device(device).type == "cpu")


def carry_out(workspace: Workspace, user: User, name: str, device: str | None, tell: Callable[[str], None]) -> None:
    """Train a planned run from wherever it stopped, then compare the new version with the served model.

    The served model is left alone, whatever happens.
    """
    is_main = join_processes(device).is_main_process
    work = Work(workspace, user, run_store.get_run(workspace, name).job_id, name)

    def say(detail: str) -> None:
        if is_main:
            work.say(detail)
            tell(detail)

    try:
        if not (workspace.adapters / name).exists():
            _train_on_what_is_left(workspace, user, name, device, say)
        if is_main:
            shutil.rmtree(run_store.run_folder(workspace, name), ignore_errors=True)
            _compare(work, device, say)
    except KeyboardInterrupt:
        end_job(workspace, work.id, JobState.CANCELLED)
        raise
    except Exception as error:
        explained = error if isinstance(error, CxMindError) else failure("Training failed", error)
        end_job(workspace, work.id, JobState.FAILED, str(explained))
        raise explained from error


def _train_on_what_is_left(
    workspace: Workspace, user: User, name: str, device: str | None, say: Callable[[str], None]
) -> None:
    """Train the run, restarting whenever an example is lost, so that it never learns from an erased patient.

    A run on several processes cannot restart them all together, so it stops instead, and begins again when it is
    resumed.
    """
    processes = join_processes(device)
    while True:
        if processes.is_main_process and has_lost_examples(workspace, run := run_store.get_run(workspace, name)):
            say("A patient has been erased, or a film is damaged. The run begins again without them.")
            plan_again(workspace, run)
        processes.wait_for_everyone()
        try:
            return _train(workspace, user, run := run_store.get_run(workspace, name), device, say)
        except (NotFound, Damaged):
            if processes.num_processes > 1 or not has_lost_examples(workspace, run):
                raise


def _train(workspace: Workspace, user: User, run: Run, device: str | None, say: Callable[[str], None]) -> None:
    recipe, folder = run.recipe, run_store.run_folder(workspace, run.name)
    options = ModelOptions(profile=recipe.profile, device=device, precision=recipe.precision)
    parent, vocabulary = resolve(run.parent, workspace), load_vocabulary(workspace.folder)
    version = replace(parent, tower=parent.tower or recipe.tower, profile=recipe.profile or parent.profile)
    stages = [stage for stage in recipe.schedule if stage.name in run.data]
    examples: list[Example] = []
    detections: Detections = {}

    def require_patients() -> None:
        if any(describe_snapshot(workspace, one).used_erased_patient for one in run.data.values()):
            raise NotFound("A patient in this run has been erased. Resume it, and it begins again without them.")

    def report(step: StepRecord) -> None:
        require_patients()
        run_store.record_step(workspace, run.name, step)
        figures = (f"{name} {value:.3f}" for name, value in list(vars(step).items())[3:] if value is not None)
        say(f"{step.stage}: step {step.step} of {step.steps}, {', '.join(figures)}")

    for stage in stages:
        require_patients()
        own = thaw(workspace, run.data[stage.name])
        examples += own
        if not (folder / stage.name / "adapter").exists():
            say(f"{stage.name}: loading the model")
            set_seed(recipe.seed)
            steers, readout = recipe.calibration.steers(parent), version.readout_file if version.readout else None
            named = _within_scope([one.in_names_of(parent.scope.findings, vocabulary) for one in own], parent)
            own_list = in_own_names(vocabulary, parent.scope.findings)
            stage_data = StageData(named, partial(pictures, workspace, user), own_list, detections, steers, readout)
            with trainable(
                version, recipe, stage, options, workspace.folder, lambda *n: say(download_progress(*n))
            ) as subject:
                say(f"{stage.name}: working on the first step")
                run_stage(subject, recipe, stage, stage_data, folder / stage.name, report)
            del subject
            gc.collect()
        adapter = folder / stage.name / "adapter"
        if version.readout and not (adapter / READOUT).exists():
            shutil.copy(version.readout_file, adapter)
        version = replace(version, adapter=adapter, weights_of=None, readout=(adapter / READOUT).exists())
        if (folder / stage.name / DETECTIONS).exists():
            detections = from_json(Detections, (folder / stage.name / DETECTIONS).read_bytes())
        name = run.name if stage is stages[-1] else f"{run.name}.{stage.name}"
        is_kept = stage is stages[-1] or (recipe.keep_stages and stage.method is not Method.TOWER)
        if is_kept and join_processes(device).is_main_process and not (workspace.adapters / name).exists():
            card = new_version(name, run, version, parent, examples, vocabulary, folder / "final")
            trained = [*examples, *lineage_examples(workspace, parent.name)]
            card = calibrated(workspace, user, card, recipe.calibration, trained, device, say)
            require_patients()
            register(workspace, card, folder / "final", {int(e.patient[1:]) for e in examples if e.reviews})


def _within_scope(examples: list[Example], parent: ModelVersion) -> list[Example]:
    """Return the examples with their `absent` lists cut to findings that the model knows or will be shown.

    A finding stays if it is in the parent's scope or present in some example. If the parent's scope names no findings,
    nothing is cut.
    """
    shown = {step.subject for one in examples for step, verdict in one.verdicts.items() if verdict is Verdict.PRESENT}
    known = {*parent.scope.findings, *shown}
    narrowed = (replace(one, absent=tuple(name for name in one.absent if name in known)) for one in examples)
    return list(narrowed) if parent.scope.findings else examples


def _compare(work: Work, device: str | None, say: Callable[[str], None]) -> None:
    """Compare the new version with the served model, and end the job as done.

    A comparison that fails leaves the new version in place, to be compared later.
    """
    try:
        compare_with_served(work.workspace, work.user, work.subject, ModelOptions(device=device), say)
    except CxMindError as error:
        say(detail := f"It was not compared with the served model. {error}")
        end_job(work.workspace, work.id, JobState.DONE, detail)
    else:
        end_job(work.workspace, work.id, JobState.DONE)
