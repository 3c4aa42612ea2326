"""A study from its launch to its unblinding."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from cxmind.accounts.users import User
from cxmind.cases.store.patients import log_in_study
from cxmind.errors import Conflict, NotFound
from cxmind.serial import to_plain
from cxmind.studies import store
from cxmind.studies.assignment import Purpose, items_for, share_out
from cxmind.studies.design import digest
from cxmind.studies.drafting import enlist, include_reader
from cxmind.studies.readiness import parts_of, readiness
from cxmind.studies.records import UNBLINDED, ListedItem, Standing, Study, StudyReader, StudyState, pseudonym
from cxmind.studies.store import cases_of, get_study, outputs_of, readers_of
from cxmind.studies.truth import truth_of
from cxmind.workspace.workspace import Workspace


def launch(workspace: Workspace, user: User, study_id: int) -> None:
    """Launch a draft study: freeze its design, cases, references and outputs, and give the readers their items."""
    with workspace.writing():
        study = get_study(workspace, user, study_id, StudyState.DRAFT)
        if blockers := readiness(workspace, study).blockers:
            raise Conflict(f"The study cannot be launched yet. {' '.join(blockers)}")
        for case_id in store.case_ids(workspace, study_id):
            store.set_truth(workspace, study_id, case_id, truth_of(workspace, study.design, case_id))
        cases, outputs = cases_of(workspace, study_id), outputs_of(workspace, study_id)
        cases_hash = digest([*map(to_plain, cases), *((*key, to_plain(output)) for key, output in outputs.items())])
        if not study.is_joined:  # the centres that join must then run the same weights
            weights = {key: output.weights for (_, key), output in outputs.items()}
            arms = tuple(replace(arm, weights=weights.get(arm.key, "")) for arm in study.design.arms)
            study = replace(study, design=replace(study.design, arms=arms))
        parts = parts_of(study.design, outputs)
        store.update_study(workspace, replace(study, state=StudyState.RUNNING, cases_hash=cases_hash, parts=parts))

        readers = readers_of(workspace, study_id)
        real = [case.case_id for case in cases if not case.is_practice]
        shares = share_out(study.design, real, {reader.id: reader.centre for reader in readers})
        # The pseudonyms do not come from the seed, which is published with the results.
        for reader in random.SystemRandom().sample(readers, len(readers)):
            _deal(workspace, study, reader, shares[reader.id])
        log_in_study(workspace, user, study_id, f"Launched: design {study.design.hash[:12]}, cases {cases_hash[:12]}")


def add_reader(workspace: Workspace, user: User, study_id: int, user_id: int, replaces: int | None = None) -> None:
    """Add a reader to a study, and deal them their items if it is running.

    With `replaces`, that user is withdrawn if still active, with their ratings kept, and the new reader gets every case
    that they have not finished (all their cases, if they were excluded). Otherwise the new reader gets a share of
    average size.
    """
    with workspace.writing():
        if replaces is None and get_study(workspace, user, study_id).state is StudyState.DRAFT:
            include_reader(workspace, user, study_id, user_id, is_in=True)
            return
        study = get_study(workspace, user, study_id, StudyState.RUNNING)
        if replaces is None:
            cases, action = _usual_share(workspace, study), "Added {}"
        else:
            leaving = _reader(workspace, study_id, replaces)
            place = f"in place of {pseudonym(leaving.pseudonym)}"
            if any(entry.action.endswith(place) for entry in store.log_of(workspace, study_id)):
                raise Conflict(
                    f"{leaving.name} has been replaced already. Add the new reader without replacing anybody."
                )
            if leaving.standing is Standing.ACTIVE:
                withdraw(workspace, user, study_id, replaces, keep_ratings=True)
            cases = sorted(
                _main_cases(
                    workspace, leaving, lambda listed: not listed.is_finished or leaving.standing is Standing.EXCLUDED
                )
            )
            action = f"Added {{}} {place}"
        if not cases:
            raise Conflict("There is no case left to hand over. Add the new reader without replacing anybody.")
        enlist(workspace, study_id, user_id)
        if not (added := _reader(workspace, study_id, user_id)).is_usable or not added.centre:
            raise Conflict(f"{added.name} needs an active account and a centre. See the People page.")
        log_in_study(workspace, user, study_id, action.format(pseudonym(_deal(workspace, study, added, cases))))


def withdraw(workspace: Workspace, user: User, study_id: int, user_id: int, *, keep_ratings: bool) -> None:
    """Take a reader out of a study, keeping their ratings or leaving them out.

    This is refused once the study is unblinded, since leaving a reader out could then be used to bias the results.
    """
    with workspace.writing():
        if get_study(workspace, user, study_id).state is StudyState.DRAFT:
            include_reader(workspace, user, study_id, user_id, is_in=False)
            return
        get_study(workspace, user, study_id, StudyState.RUNNING, StudyState.CLOSED)
        reader = _reader(workspace, study_id, user_id)
        standing = Standing.WITHDRAWN if keep_ratings else Standing.EXCLUDED
        store.update_reader(workspace, replace(reader, standing=standing))
        ratings = "kept" if keep_ratings else "left out"
        log_in_study(workspace, user, study_id, f"Withdrew {pseudonym(reader.pseudonym)}; ratings {ratings}")


def close(workspace: Workspace, user: User, study_id: int) -> None:
    _move(workspace, user, study_id, StudyState.RUNNING, StudyState.CLOSED, "Closed")


def reopen(workspace: Workspace, user: User, study_id: int) -> None:
    _move(workspace, user, study_id, StudyState.CLOSED, StudyState.RUNNING, "Reopened")


def unblind(workspace: Workspace, user: User, study_id: int) -> None:
    """Unblind a closed study for good: no rating can be made or changed afterwards."""
    store.require_finished(workspace, user, get_study(workspace, user, study_id), "unblind it")
    _move(workspace, user, study_id, StudyState.CLOSED, StudyState.UNBLINDED, UNBLINDED)


def _move(workspace: Workspace, user: User, study_id: int, before: StudyState, after: StudyState, action: str) -> None:
    with workspace.writing():
        store.update_study(workspace, replace(get_study(workspace, user, study_id, before), state=after))
        log_in_study(workspace, user, study_id, action)


def _deal(workspace: Workspace, study: Study, reader: StudyReader, cases: Sequence[int]) -> int:
    """Give the reader the next pseudonym and their items, and return the pseudonym's number.

    The reader's centre and experience are frozen as they are now.
    """
    number = 1 + sum(bool(other.pseudonym) for other in readers_of(workspace, study.id))
    store.update_reader(workspace, replace(reader, pseudonym=number))
    practice = store.case_ids(workspace, study.id, is_practice=True)
    store.insert_items(workspace, reader, items_for(study.design, number, cases, practice))
    return number


def _main_cases(workspace: Workspace, reader: StudyReader, wanted: Callable[[ListedItem], bool]) -> set[int]:
    own = store.items_of(workspace, reader)
    return {listed.item.case_id for listed in own if listed.item.purpose is Purpose.MAIN and wanted(listed)}


def _usual_share(workspace: Workspace, study: Study) -> list[int]:
    """Return the cases for an added reader: those with the fewest readers, as many as others have on average."""
    cases = store.case_ids(workspace, study.id, is_practice=False)
    if study.design.readers_per_case is None:
        return cases
    shares = [
        _main_cases(workspace, reader, lambda listed: listed.is_finished or reader.standing is Standing.ACTIVE)  # noqa: B023
        for reader in readers_of(workspace, study.id)
        if reader.standing is not Standing.EXCLUDED
    ]
    covered, readers = Counter(case for share in shares for case in share), sum(map(bool, shares))
    shuffled = random.Random(study.design.seed).sample(cases, len(cases))
    return sorted(sorted(shuffled, key=lambda case: covered[case])[: covered.total() // readers if readers else None])


def _reader(workspace: Workspace, study_id: int, user_id: int) -> StudyReader:
    found = next((reader for reader in readers_of(workspace, study_id) if reader.user_id == user_id), None)
    if found is None:
        raise NotFound("That person is not a reader of this study.")
    return found
