"""Generating the model arms' outputs, once, so that rating needs no model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cxmind.accounts.users import User
from cxmind.cases.hanging import pictures_of
from cxmind.errors import Conflict
from cxmind.imaging.covering import outgoing
from cxmind.jobs import running as jobs
from cxmind.jobs.records import Job, JobKind
from cxmind.jobs.store import last_job
from cxmind.jobs.work import Work
from cxmind.models.model import Request
from cxmind.models.opening import open_model, options_for
from cxmind.models.options import ModelOptions
from cxmind.models.tracing import read_whole
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.studies import store
from cxmind.studies.blinding import Output
from cxmind.studies.design import ArmSource
from cxmind.studies.outputs import final_words
from cxmind.studies.records import StudyState
from cxmind.studies.store import cases_of, get_study, outputs_of
from cxmind.workspace.workspace import Workspace


def start_generating(workspace: Workspace, user: User, study_id: int, options: ModelOptions) -> Job:
    get_study(workspace, user, study_id, StudyState.DRAFT)
    return jobs.start(workspace, user, JobKind.STUDY_OUTPUTS, str(study_id), None, options.as_environment())


def generating_job(workspace: Workspace, study_id: int) -> Job | None:
    return last_job(workspace, JobKind.STUDY_OUTPUTS, str(study_id))


def cancel_generating(workspace: Workspace, user: User, study_id: int) -> None:
    """Cancel the job that is generating a study's outputs. The outputs so far are kept."""
    get_study(workspace, user, study_id, StudyState.DRAFT)
    if not ((job := generating_job(workspace, study_id)) and job.is_running):
        raise Conflict("No outputs are being generated.")
    jobs.cancel(workspace, user, job.id)


def generate_as_job(work: Work) -> None:
    generate(work.workspace, work.user, int(work.subject), ModelOptions.from_environment(), work.say)


def generate(
    workspace: Workspace, user: User, study_id: int, options: ModelOptions, say: Callable[[str], None]
) -> None:
    """Generate and store the outputs that a draft study's model arms lack, so an interrupted run can resume.

    `options` say how to run the models; each arm names which model.
    """
    study, vocabulary = get_study(workspace, user, study_id, StudyState.DRAFT), load_vocabulary(workspace.folder)
    design = study.design
    for arm in (arm for arm in design.arms if arm.source is ArmSource.MODEL):
        done = outputs_of(workspace, study_id)
        missing = [case for case in cases_of(workspace, study_id) if (case.case_id, arm.key) not in done]
        if not missing:
            continue
        model = open_model(options_for(arm.model, options, workspace), workspace, lambda *_: None)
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
