"""Generating the model arms' outputs, once, so that rating needs no model."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.hanging import pictures_of
from cxmind.errors import Conflict, CxMindError
from cxmind.imaging.covering import outgoing
from cxmind.models.model import Request
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.tracing import read_whole
from cxmind.processes import alive, lower_priority, start_python
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.studies import store
from cxmind.studies.blinding import Output
from cxmind.studies.design import ArmSource
from cxmind.studies.outputs import final_words
from cxmind.studies.records import Job, StudyState
from cxmind.studies.store import cases_of, get_study, load_study, outputs_of
from cxmind.workspace.workspace import Workspace


def start_generating(workspace: Workspace, user: User, study_id: int) -> None:
    with workspace.writing():
        if get_study(workspace, user, study_id, StudyState.DRAFT).job.is_running:
            raise Conflict("The outputs are already being generated.")
        log = workspace.folder / "logs" / f"study-{study_id}.log"
        _record(workspace, study_id, start_python(__name__, workspace.folder, user.id, study_id, log=log))


def cancel_generating(workspace: Workspace, user: User, study_id: int) -> None:
    """The outputs so far are kept."""
    job = get_study(workspace, user, study_id, StudyState.DRAFT).job
    if not (job.pid and (process := alive(job.pid, job.started))):
        raise Conflict("No outputs are being generated.")
    with suppress(psutil.NoSuchProcess):
        process.kill()
    _record(workspace, study_id, None, "It was cancelled.")


def generate(
    workspace: Workspace, user: User, study_id: int, options: ModelOptions, say: Callable[[str], None]
) -> None:
    """Only what is missing, so an interrupted run goes on. `options` say how to run each arm's own model."""
    study, vocabulary = get_study(workspace, user, study_id, StudyState.DRAFT), load_vocabulary(workspace.folder)
    design = study.design
    for arm in (arm for arm in design.arms if arm.source is ArmSource.MODEL):
        done = outputs_of(workspace, study_id)
        missing = [case for case in cases_of(workspace, study_id) if (case.case_id, arm.key) not in done]
        if not missing:
            continue
        model = open_model(replace(options, model=arm.model, detector=None), workspace, lambda *_: None)
        weights, earlier = model.fingerprint(), {one.weights for (_, key), one in done.items() if key == arm.key}
        if (earlier | {arm.weights if study.is_joined else ""}) - {"", weights}:
            whose = "the protocol names" if study.is_joined else "wrote this arm's other outputs"
            raise Conflict(f"{arm.model} here does not have the weights that {whose}. Use the very same model.")
        for count, case in enumerate(missing, 1):
            # The model sees what the study's readers will, so that it cannot read a name out to them.
            pictures = [replace(one, load=partial(outgoing, one)) for one in pictures_of(workspace, user, case.context)]
            checkpoints = read_whole(
                model, Request(vocabulary, case.context, tuple(pictures), design.question)
            ).checkpoints
            with workspace.writing():
                now = get_study(workspace, user, study_id, StudyState.DRAFT).design
                if now.question != design.question or all(replace(new, name=arm.name) != arm for new in now.arms):
                    raise Conflict("The design was changed while its outputs were being generated. Generate again.")
                if cases_of(workspace, study_id, case.case_id):
                    output = Output(final_words(checkpoints, design.question), checkpoints, weights)
                    store.put_output(workspace, study_id, case.case_id, arm, output)
            say(f"{arm.name}: {count} of {len(missing)}")


def _record(workspace: Workspace, study_id: int, process: psutil.Process | None, problem: str = "") -> None:
    """A process that is killed cannot say so, hence the problem that is recorded beforehand."""
    job = (
        Job(process.pid, process.create_time(), "Its process ended unexpectedly.") if process else Job(problem=problem)
    )
    with workspace.writing():
        store.update_study(workspace, replace(load_study(workspace, study_id), job=job))


def _main(folder: str, user_id: str, study: str) -> None:
    lower_priority()
    workspace = Workspace(Path(folder), create=False)
    user, study_id = get_user(workspace, int(user_id)), load_study(workspace, int(study)).id
    try:
        generate(workspace, user, study_id, replace(ModelOptions.from_environment(), server=None, profile=None), print)
    except CxMindError as error:
        _record(workspace, study_id, None, str(error))
    else:
        _record(workspace, study_id, None)


if __name__ == "__main__":
    _main(*sys.argv[1:])
