"""Putting a study together, before its launch."""

import random
import secrets
from collections.abc import Sequence
from dataclasses import replace

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.cases import get_case, load_case
from cxmind.cases.store.patients import log_in_study
from cxmind.errors import Conflict, InvalidInput, NeedsConfirmation
from cxmind.review.progress import catch_up
from cxmind.studies import store
from cxmind.studies.blinding import Output
from cxmind.studies.design import ArmSource, Design
from cxmind.studies.records import Study, StudyState
from cxmind.studies.rubrics import load_rubrics
from cxmind.studies.store import get_study
from cxmind.words import in_series, plural
from cxmind.workspace.workspace import Workspace

MAX_CASES = 5000
GUIDELINES = "Look at the film first, and only then at what is written about it."


def new_design(workspace: Workspace, title: str) -> Design:
    rubric = next(iter(load_rubrics(workspace.folder).values()))
    return Design(title.strip(), rubric, seed=new_seed(), guidelines=GUIDELINES)


def create_study(workspace: Workspace, user: User, design: Design, *, is_joined: bool = False) -> int:
    require_coordinator(user, "make a study")
    with workspace.writing():
        study_id = store.insert_study(workspace, design, is_joined=is_joined)
        log_in_study(workspace, user, study_id, "Joined another install's study" if is_joined else "Created")
    return study_id


def delete_draft(workspace: Workspace, user: User, study_id: int) -> None:
    with workspace.writing():
        get_study(workspace, user, study_id, StudyState.DRAFT)
        store.delete_study(workspace, study_id)


def set_design(workspace: Workspace, user: User, study_id: int, design: Design, *, confirmed: bool = True) -> None:
    """Replace a draft study's design, and delete the outputs that no longer fit it.

    An arm keeps its outputs unless its source or model changes; a model arm also loses them when the question changes.
    Unless `confirmed`, a change that would lose outputs or edits to the rubric raises `NeedsConfirmation`.
    """
    with workspace.writing():
        study = get_study(workspace, user, study_id, StudyState.DRAFT)
        if study.is_joined:
            raise Conflict("This design is the lead centre's, and every centre must run it unchanged.")
        old, counts, known = study.design, store.count_outputs(workspace, study_id), load_rubrics(workspace.folder)
        emptied = [
            arm
            for arm in old.arms
            if all(replace(new, name=arm.name) != arm for new in design.arms)
            or (arm.source is ArmSource.MODEL and design.question != old.question)
        ]
        losses = [f"{plural(counts[arm.key], 'output')} of “{arm.name}”" for arm in emptied if arm.key in counts]
        if old.rubric not in known.values() and design.rubric in known.values():
            losses.append("your edits to the rubric")
        if losses and not confirmed:
            raise NeedsConfirmation(f"This deletes {in_series(losses)}.")
        for arm in emptied:
            store.delete_outputs(workspace, study_id, arm)
        store.update_study(workspace, study := replace(study, design=design))
        _copy_reports(workspace, study)


def add_cases(
    workspace: Workspace, user: User, study_id: int, case_ids: Sequence[int], *, is_practice: bool = False
) -> None:
    """Add cases to a draft study. For a case that it already has, only `is_practice` is updated."""
    with workspace.writing():
        study = get_study(workspace, user, study_id, StudyState.DRAFT)
        for case_id in case_ids:
            context = case_context(workspace, get_case(workspace, user, case_id))
            store.put_case(workspace, study_id, case_id, context, is_practice=is_practice)
        if len(store.case_ids(workspace, study_id)) > MAX_CASES:
            raise InvalidInput(f"A study may have {MAX_CASES:,} cases. Narrow the choice, or draw a sample.")
        _copy_reports(workspace, study)


def draw_cases(workspace: Workspace, user: User, study_id: int, filters: Filters, count: int | None) -> list[int]:
    """Return the ids of the cases that match the filters and are not yet in the study, without adding them.

    With `count`, return a random sample of that size, drawn with the study's seed.
    """
    seed = get_study(workspace, user, study_id).design.seed
    taken = set(store.case_ids(workspace, study_id))
    catch_up(workspace)
    free = [case_id for case_id in matching(workspace, user, filters) if case_id not in taken]
    if not free or not 0 < (count or len(free)) <= len(free):
        raise InvalidInput(
            f"The search finds {plural(len(free), 'case')} not yet in the study. Widen the search, or ask for fewer."
        )
    return sorted(random.Random(seed).sample(free, count)) if count else free


def remove_cases(
    workspace: Workspace, user: User, study_id: int, case_ids: Sequence[int], *, confirmed: bool = True
) -> None:
    with workspace.writing():
        get_study(workspace, user, study_id, StudyState.DRAFT)
        leaving = set(case_ids)
        lost = sum(case_id in leaving for case_id, _ in store.outputs_of(workspace, study_id))
        if lost and not confirmed:
            raise NeedsConfirmation(f"This deletes {plural(lost, 'output')}.")
        for case_id in case_ids:
            store.delete_case(workspace, study_id, case_id)


def set_readers(workspace: Workspace, user: User, study_id: int, user_ids: Sequence[int]) -> None:
    with workspace.writing():
        get_study(workspace, user, study_id, StudyState.DRAFT)
        store.delete_readers(workspace, study_id)
        for user_id in dict.fromkeys(user_ids):
            enlist(workspace, study_id, user_id)


def include_reader(workspace: Workspace, user: User, study_id: int, user_id: int, *, is_in: bool) -> None:
    with workspace.writing():
        get_study(workspace, user, study_id, StudyState.DRAFT)
        store.delete_reader(workspace, study_id, user_id)
        if is_in:
            enlist(workspace, study_id, user_id)


def enlist(workspace: Workspace, study_id: int, user_id: int) -> None:
    reader = get_user(workspace, user_id)
    if any(one.user_id == user_id for one in store.readers_of(workspace, study_id)):
        raise Conflict(f"{reader.name} is already in this study.")
    store.insert_reader(workspace, study_id, user_id)


def _copy_reports(workspace: Workspace, study: Study) -> None:
    for arm in (arm for arm in study.design.arms if arm.source is ArmSource.REPORTS):
        for case_id in store.case_ids(workspace, study.id):
            if report := load_case(workspace, case_id).reference.report.strip():
                store.put_output(workspace, study.id, case_id, arm, Output(report))


def new_seed() -> int:
    return secrets.randbelow(10**6)
