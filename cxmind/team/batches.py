"""Batches: named sets of cases that are handed to readers, under the same rules."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from cxmind.accounts.access import may_know_others, require_case, require_coordinator
from cxmind.accounts.store import case_exists, get_user, has_signed, is_active
from cxmind.accounts.users import MAX_NAME, Role, User, tidy
from cxmind.cases.records import CaseStatus
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.index import reindex
from cxmind.cases.store.worklist import assign, case_status, holders_of, set_focus, unassign
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.models.store.recordings import questions_answered, recorded_name
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.progress import update_progress
from cxmind.review.store.reviews import reviews_of_case
from cxmind.team import store
from cxmind.team.records import Batch, Rules, Skip
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace

ASSIGNED = "Assigned cases"  # the batch of what is handed out with no batch named
MOST_LISTED = 50
MOST_FOCUSED = 2000


def create_batch(
    workspace: Workspace, user: User, name: str, rules: Rules, case_ids: Sequence[int], reader_ids: Sequence[int]
) -> int:
    require_coordinator(user, "make a batch")
    if not 0 < len(name := tidy(name)) <= MAX_NAME or not name.isprintable():
        raise InvalidInput(f"A batch needs a name of at most {MAX_NAME} characters.")
    _check(workspace, user, case_ids, reader_ids, rules.reads_per_case)
    rules = _understood(workspace, rules)
    case_ids = _with_outputs(workspace, rules, case_ids)
    with workspace.writing():
        if store.batch_named(workspace, name):
            raise Conflict(f"There is already a batch “{name}”. Add the cases to it, or choose another name.")
        batch_id = store.insert_batch(workspace, name, rules)
    _deal(workspace, batch_id, case_ids, reader_ids, rules.reads_per_case)
    return batch_id


def add_cases(
    workspace: Workspace, user: User, batch_id: int, case_ids: Sequence[int], reader_ids: Sequence[int] = ()
) -> None:
    """Add cases to an open batch, and deal them to its own readers unless others are named.

    A case that is already in the batch keeps its readers.
    """
    batch = _open_batch(workspace, user, batch_id)
    reader_ids = reader_ids or [share.user_id for share in batch.shares]
    _check(workspace, user, case_ids, reader_ids, batch.rules.reads_per_case)
    _deal(workspace, batch_id, _with_outputs(workspace, batch.rules, case_ids), reader_ids, batch.rules.reads_per_case)


def hand_out(
    workspace: Workspace, user: User, case_ids: Sequence[int], reader_ids: Sequence[int], *, share: bool = False
) -> None:
    """Assign cases to readers in the default batch, which is created or reopened if need be.

    Every reader gets every case; with `share`, each case goes to one of the readers.
    """
    require_coordinator(user, "assign cases")
    _check(workspace, user, case_ids, reader_ids, None)
    with workspace.writing():
        batch_id = store.batch_named(workspace, ASSIGNED) or store.insert_batch(workspace, ASSIGNED, Rules())
        store.mark_open(workspace, batch_id)
    _deal(workspace, batch_id, case_ids, reader_ids, 1 if share else None)


def change_rules(workspace: Workspace, user: User, batch_id: int, rules: Rules) -> None:
    with workspace.writing():
        old = _open_batch(workspace, user, batch_id).rules
        if (rules.is_blind, rules.reads_per_case, rules.model) != (old.is_blind, old.reads_per_case, old.model):
            raise Conflict("A batch's blinding, model and reads per case are fixed. Close it to end the blinding.")
        store.set_rules(workspace, batch_id, _understood(workspace, rules))


def move_cases(
    workspace: Workspace,
    user: User,
    batch_id: int,
    reader_id: int,
    to: int | None,
    case_ids: Sequence[int] | None = None,
) -> int:
    """Take back a reader's unsigned cases in a batch, and return how many were taken.

    They go to the reader `to`, if one is named. `case_ids` limits which are taken. A case that `to` already has in the
    batch stays where it is.
    """
    _open_batch(workspace, user, batch_id)
    reader, moved = get_user(workspace, reader_id), []
    if to is not None:
        _check_readers(workspace, [to])

    def move(case_id: int) -> None:
        others = store.readers_of(workspace, batch_id, case_id)
        if reader_id in others and to not in others and not has_signed(workspace, reader, case_id):
            if not store.delete_reads(workspace, batch_id, case_id, reader_id):
                unassign(workspace, reader, case_id)
            if to is not None:
                _give(workspace, batch_id, case_id, to)
            reindex(workspace, case_id)
            moved.append(case_id)

    workspace.in_turns(store.unsigned_cases(workspace, batch_id, reader_id) if case_ids is None else case_ids, move)
    return len(moved)


def clear_skip(workspace: Workspace, user: User, case_id: int, reader_id: int, to: int | None) -> None:
    """Take a skipped case off its reader's worklist and open batches, and give it to the reader `to`, if any."""
    require_coordinator(user, "deal with a skipped case")
    with workspace.writing():
        reader = get_user(workspace, reader_id)
        if has_signed(workspace, reader, case_id) or case_status(workspace, reader, case_id) is not CaseStatus.SKIPPED:
            raise Conflict("That case is no longer skipped, or its reader has signed a part of it.")
        batches = store.open_batches_of(workspace, reader, case_id)
        if to is not None and any(holder.user_id == to for holder in holders_of(workspace, case_id)):
            raise InvalidInput("That reader already has this case. Choose another.")
        for batch_id in batches:
            store.delete_reads(workspace, batch_id, case_id, reader_id)
        unassign(workspace, reader, case_id)
        for batch_id in batches if to is not None else ():
            _give(workspace, batch_id, case_id, to or 0)
        if to is not None and not batches:
            hand_out(workspace, user, [case_id], [to])
        reindex(workspace, case_id)


def close_batch(workspace: Workspace, user: User, batch_id: int) -> None:
    """Close a batch, which ends its rules and with them its blinding."""
    with workspace.writing():
        batch = _open_batch(workspace, user, batch_id)
        if batch.rules.is_blind and store.unsigned_cases(workspace, batch_id, user.id):
            raise Forbidden("You still have cases to read in this blind batch. Finish them, or move them, first.")
        store.mark_closed(workspace, batch_id)


def batches_for(workspace: Workspace, user: User, skip: int = 0) -> list[Batch]:
    """Return a page of the batches that the user may see.

    A reader gets only the open batches that they read in, without the other readers' progress.
    """
    is_reader = user.role is Role.READER
    with workspace.snapshot():
        found = [
            store.get_batch(workspace, one)
            for one in store.batch_ids(workspace, user if is_reader else None, MOST_LISTED, skip)
        ]
    return [_as_reader_sees(batch, user) for batch in found] if is_reader else found


def batch_for(workspace: Workspace, user: User, name: str) -> Batch:
    """Return the batch of this name.

    A reader gets only a batch that they read in, without the other readers' progress.
    """
    batch = find_batch(workspace, name)
    if user.role is Role.READER and all(share.user_id != user.id for share in batch.shares):
        raise NotFound(f"You have no cases in a batch “{name}”.")
    return _as_reader_sees(batch, user) if user.role is Role.READER else batch


def has_rules(workspace: Workspace, batch: Batch, rules: Rules) -> bool:
    return batch.rules == _understood(workspace, rules)


def batches_of_case(workspace: Workspace, user: User, case_id: int) -> list[Batch]:
    """Return the open batches in which the user reads the case."""
    return [
        _as_reader_sees(store.get_batch(workspace, one), user)
        for one in store.open_batches_of(workspace, user, case_id)
    ]


def find_batch(workspace: Workspace, name: str) -> Batch:
    if (batch_id := store.batch_named(workspace, tidy(name))) is None:
        raise NotFound(f"There is no batch “{name}”. `cxmind batch list` has their names.")
    return store.get_batch(workspace, batch_id)


def skipped(workspace: Workspace, user: User) -> list[Skip]:
    require_coordinator(user, "see skipped cases")
    return [skip for skip in store.skips(workspace, MOST_LISTED) if may_know_others(workspace, user, skip.case_id)]


def choose_worklist(workspace: Workspace, user: User, filters: Filters | None) -> None:
    """Narrow the user's worklist to a batch or to a filter's cases, or widen it again if there is no filter.

    Narrowed to a batch, the worklist follows that batch as it changes. A filter is applied only once: the cases that
    match now are assigned to the user, and stay the selection.
    """
    with workspace.writing():
        if filters is None or filters == Filters():
            return set_focus(workspace, user, None, None, ())
        if filters == Filters(batch=filters.batch):
            batch = store.get_batch(workspace, filters.batch)
            if all(share.user_id != user.id for share in batch.shares):
                raise Forbidden("You have no cases in that batch.")
            return set_focus(workspace, user, batch.name, batch.id, ())
        cases = matching(workspace, user, filters, MOST_FOCUSED + 1)
        if not 0 < len(cases) <= MOST_FOCUSED:
            raise InvalidInput(f"A filter must match 1 to {MOST_FOCUSED:,} cases to be a worklist. Change it.")
        for case_id in cases:
            assign(workspace, user, case_id)
        return set_focus(workspace, user, f"{plural(len(cases), 'chosen case')}", None, cases)


def _as_reader_sees(batch: Batch, user: User) -> Batch:
    return replace(batch, model=None, shares=tuple(share for share in batch.shares if share.user_id == user.id))


def _open_batch(workspace: Workspace, user: User, batch_id: int) -> Batch:
    require_coordinator(user, "change a batch")
    batch = store.get_batch(workspace, batch_id)
    if batch.closed_at:
        raise Conflict(f"The batch “{batch.name}” is closed. Make a new one.")
    return batch


def _understood(workspace: Workspace, rules: Rules) -> Rules:
    vocabulary = load_vocabulary(workspace.folder)
    findings = tuple(dict.fromkeys(vocabulary.required(name) for name in rules.findings if name.strip()))
    if (model := recorded_name(workspace, rules.model) if rules.model else "") is None:
        raise NotFound(
            f"There is no recorded model “{rules.model}”. Import its outputs, or leave it out for the served model."
        )
    return replace(rules, findings=findings, model=model)


def _with_outputs(workspace: Workspace, rules: Rules, case_ids: Sequence[int]) -> Sequence[int]:
    """Return the cases that the batch's recorded model has an output for, or all of them if it names none."""
    found = [one for one in case_ids if not rules.model or questions_answered(workspace, rules.model, one)]
    if not found:
        raise InvalidInput(f"{rules.model} has no output for any of these cases.")
    return found


def _check(
    workspace: Workspace, user: User, case_ids: Sequence[int], reader_ids: Sequence[int], reads: int | None
) -> None:
    if not (case_ids and reader_ids):
        raise InvalidInput(f"Choose at least one {'reader' if case_ids else 'case'}.")
    if reads is not None and not 1 <= reads <= len(set(reader_ids)):
        raise InvalidInput(
            f"{plural(reads, 'read')} a case cannot be had from {plural(len(set(reader_ids)), 'reader')}."
        )
    _check_readers(workspace, reader_ids)
    for case_id in case_ids:
        require_case(workspace, user, case_id)


def _check_readers(workspace: Workspace, reader_ids: Sequence[int]) -> None:
    for reader in (get_user(workspace, reader_id) for reader_id in reader_ids):
        if not is_active(workspace, reader.id):
            raise InvalidInput(f"{reader.name} is deactivated. Activate them, or choose another reader.")


def _deal(
    workspace: Workspace, batch_id: int, case_ids: Sequence[int], reader_ids: Sequence[int], reads: int | None
) -> None:
    """Assign cases to a batch's readers, each case to the `reads` readers who have the fewest so far.

    If `reads` is None, every reader gets every case. Dealing the same cases again only fills what is missing.
    """
    load = Counter({share.user_id: share.assigned for share in store.get_batch(workspace, batch_id).shares})

    def deal(case_id: int) -> None:
        if not case_exists(workspace, case_id):
            return
        has = set(store.readers_of(workspace, batch_id, case_id))
        free = sorted((one for one in dict.fromkeys(reader_ids) if one not in has), key=load.__getitem__)
        for reader_id in free if reads is None else free[: max(reads - len(has & set(reader_ids)), 0)]:
            _give(workspace, batch_id, case_id, reader_id)
            load[reader_id] += 1
        reindex(workspace, case_id)

    workspace.in_turns(dict.fromkeys(case_ids), deal)


def _give(workspace: Workspace, batch_id: int, case_id: int, reader_id: int) -> None:
    reader = get_user(workspace, reader_id)
    assign(workspace, reader, case_id)
    store.insert_read(workspace, batch_id, case_id, reader_id)
    if reviews_of_case(workspace, case_id, reader):  # they had it before
        update_progress(workspace, reader, case_id, is_signing=False)
