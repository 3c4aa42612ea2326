"""A reader's side of a study. Nothing that is returned from here names an arm, or tells of another reader."""

from dataclasses import dataclass, replace

from cxmind.accounts.users import User
from cxmind.cases.records import StoredImage
from cxmind.cases.store.cases import get_image, load_image
from cxmind.cases.triage import record_flag
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.reasoning.context import Context
from cxmind.studies import store
from cxmind.studies.assignment import Item, Purpose, items_for
from cxmind.studies.blinding import BlindCard, Parts, cards
from cxmind.studies.marks import Mark, MarkAction, Phase, Scoresheet, Slot, sheet_of, slots_of
from cxmind.studies.readiness import parts_of
from cxmind.studies.records import ListedItem, Standing, Study, StudyReader, StudyState
from cxmind.studies.rubrics import Kind
from cxmind.studies.store import cases_of, get_study, load_study, outputs_of
from cxmind.studies.washout import open_session
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace, now


@dataclass(frozen=True)
class Invitation:
    """A study as one of its readers sees it.

    During a crossover's washout, `second_opens` is the time at which the second session opens.
    """

    id: int
    title: str
    guidelines: str
    consent: str
    is_open: bool
    has_consented: bool
    items: int
    finished: int
    washout_days: int | None
    second_opens: str | None


@dataclass(frozen=True)
class ShownItem:
    """An item as its reader sees it: the case, the blinded outputs, and the reader's scores and progress.

    `outputs` has one list of cards, or two side by side; in an aided study it is empty while the read is unaided.
    `positions` are the positions of the reader's items in this session, with gaps where a patient was erased.
    """

    position: int
    positions: tuple[int, ...]
    finished: tuple[int, ...]
    is_practice: bool
    question: str
    context: Context
    outputs: tuple[tuple[BlindCard, ...], ...]
    lowest: int
    slots: tuple[Slot, ...]
    scores: dict[int, int | None]
    comment: str


def invitations(workspace: Workspace, user: User) -> list[Invitation]:
    found = []
    for study_id in store.studies_rated_by(workspace, user):
        study, reader = load_study(workspace, study_id), _as_reader(workspace, user, study_id)
        is_open = study.state is StudyState.RUNNING and reader.standing is Standing.ACTIVE
        design = study.design
        finished = [listed.is_finished for listed in store.items_of(workspace, reader)]
        washout = study.design.washout_days if study.design.is_crossover else None
        state, opens = (
            (is_open, bool(reader.consented_at), len(finished), sum(finished)),
            open_session(workspace, study, reader),
        )
        found.append(
            Invitation(study.id, design.title, design.guidelines, design.consent, *state, washout, opens.second_opens)
        )
    return found


def consent(workspace: Workspace, user: User, study_id: int) -> None:
    with workspace.writing():
        _, reader = _open_to(workspace, user, study_id, needs_consent=False)
        store.update_reader(workspace, replace(reader, consented_at=reader.consented_at or now()))


def show_item(workspace: Workspace, user: User, study_id: int, position: int | None = None) -> ShownItem:
    """Return the reader's item at a position in their list, or by default their first unfinished one."""
    with workspace.snapshot():
        study, reader = _open_to(workspace, user, study_id)
        session = _session(workspace, study, reader)
        own = [listed for listed in store.items_of(workspace, reader) if listed.item.session == session]
        finished = tuple(listed.position for listed in own if listed.is_finished)
        positions = tuple(listed.position for listed in own)
        position = position or min(set(positions) - set(finished) or positions[-1:], default=1)
        listed = _item_at(workspace, reader, position, session)
        sheet = sheet_of(store.marks_on(workspace, listed))
        assert study.parts is not None  # set at the launch
        return _shown(workspace, study, study.parts, listed.item, sheet, position, positions, finished)


def preview(workspace: Workspace, user: User, study_id: int, position: int, *, is_revealed: bool) -> ShownItem:
    """Return an item as a reader would see it, for a coordinator to preview. Nothing is stored.

    Only the cases that have an output from every arm are used.
    """
    study = get_study(workspace, user, study_id)
    store.require_finished(workspace, user, study, "preview it")
    outputs, design = outputs_of(workspace, study_id), study.design
    ready = [
        case for case in cases_of(workspace, study_id) if all((case.case_id, a.key) in outputs for a in design.arms)
    ]
    if not ready or len(design.arms) < 1 + (design.rubric.kind is Kind.PREFERENCE):
        raise InvalidInput("There is nothing to preview yet. A case needs an output from every arm.")
    real, practice = ([case.case_id for case in ready if case.is_practice is one] for one in (False, True))
    items = items_for(design, 0, real, practice)
    positions, position = tuple(range(1, len(items) + 1)), min(position, len(items))
    sheet, parts = Scoresheet(is_revealed=is_revealed), parts_of(design, outputs)
    return _shown(workspace, study, parts, items[position - 1], sheet, position, positions, ())


def save_mark(workspace: Workspace, user: User, study_id: int, position: int, mark: Mark) -> None:
    """Store a reader's mark on an item, unless a mark with its key is already stored.

    The score that fills the item's last empty slot also marks the item as finished.
    """
    with workspace.writing():
        if earlier := store.mark_under(workspace, user, mark.key):
            if earlier != mark:
                raise Conflict("This mark's key has been used for a different mark.")
            return
        study, reader = _open_to(workspace, user, study_id)
        # A mark that has waited out an outage still counts during the washout, which then starts again.
        listed = _item_at(workspace, reader, position, open_session(workspace, study, reader).number or 1)
        assert study.parts is not None
        output = outputs_of(workspace, study_id, listed.item.case_id)[listed.item.case_id, listed.item.arm]
        slots = slots_of(study.design.rubric, len(cards(output, study.parts)), listed.item.phase)
        sheet = sheet_of(store.marks_on(workspace, listed))
        sheet.is_revealed |= listed.item.phase is Phase.AIDED
        _check(study, slots, sheet, mark)
        store.insert_mark(workspace, user, listed, mark)
        if mark.action is MarkAction.SCORE and len({*sheet.scores, mark.slot}) == len(slots):
            store.finish_item(workspace, listed)


def flag_item(workspace: Workspace, user: User, study_id: int, position: int, note: str) -> None:
    with workspace.writing():
        _, reader = _open_to(workspace, user, study_id)
        record_flag(workspace, user, _item_at(workspace, reader, position).item.case_id, note)


def image_to_see(workspace: Workspace, user: User, image_id: int) -> tuple[StoredImage, bool]:
    """Return an image that the user may see, and whether they may see it only as a reader in a running study.

    That is so if they have no access to its case, but the image is shown with one of their items.
    """
    try:
        return get_image(workspace, user, image_id), False
    except Forbidden:
        image = load_image(workspace, image_id)
        contexts = store.contexts_to_rate(workspace, user, image.case_id)
        if not any(shown.image_id == image_id for context in contexts for shown in context.images):
            raise
        return image, True


def _check(study: Study, slots: list[Slot], sheet: Scoresheet, mark: Mark) -> None:
    if mark.action is MarkAction.REVEAL:
        unaided = [index for index, slot in enumerate(slots) if slot.phase is Phase.UNAIDED]
        if len(unaided) in (0, len(slots)) or not set(unaided) <= set(sheet.scores):
            raise Conflict("Answer every question unaided first.")
    elif mark.action is MarkAction.SCORE:
        if not 0 <= mark.slot < len(slots):
            raise InvalidInput(f"This item has {plural(len(slots), 'thing')} to score, but got number {mark.slot + 1}.")
        slot = slots[mark.slot]
        if mark.score not in (None, *(scale := study.design.rubric.scale(slot.criterion))):
            raise InvalidInput(f"“{slot.criterion.name}” runs from {scale[0]} to {scale[-1]}, but got {mark.score}.")
        if slot.phase is Phase.UNAIDED and sheet.is_revealed:
            raise Conflict("The aid has been shown, so the unaided read can no longer be changed.")
        if slot.phase is Phase.AIDED and not sheet.is_revealed:
            raise Conflict("Commit the unaided read first.")


def _shown(
    workspace: Workspace,
    study: Study,
    parts: Parts,
    item: Item,
    sheet: Scoresheet,
    position: int,
    positions: tuple[int, ...],
    finished: tuple[int, ...],
) -> ShownItem:
    rubric, stored = study.design.rubric, outputs_of(workspace, study.id, item.case_id)
    outputs = tuple(cards(stored[item.case_id, arm], parts) for arm in filter(None, (item.arm, item.other_arm)))
    is_shown = item.phase is Phase.AIDED if item.phase else rubric.kind is not Kind.AIDED or sheet.is_revealed
    return ShownItem(
        position,
        positions,
        finished,
        item.purpose is Purpose.PRACTICE,
        study.design.question.title,
        cases_of(workspace, study.id, item.case_id)[0].context,
        outputs if is_shown else (),
        rubric.lowest,
        tuple(slots_of(rubric, len(outputs[0]), item.phase)),
        sheet.scores,
        sheet.comment,
    )


def _as_reader(workspace: Workspace, user: User, study_id: int) -> StudyReader:
    for reader in store.readers_of(workspace, study_id):
        if reader.user_id == user.id and reader.pseudonym:
            return reader
    raise Forbidden("You are not a reader of this study.")


def _open_to(
    workspace: Workspace, user: User, study_id: int, *, needs_consent: bool = True
) -> tuple[Study, StudyReader]:
    reader, study = _as_reader(workspace, user, study_id), load_study(workspace, study_id)
    if study.state is not StudyState.RUNNING or reader.standing is not Standing.ACTIVE:
        raise Conflict("This study is no longer open to you. Your ratings so far are saved.")
    if needs_consent and not reader.consented_at:
        raise Conflict("Read the guidelines and give your consent first.")
    return study, reader


def _session(workspace: Workspace, study: Study, reader: StudyReader) -> int:
    session = open_session(workspace, study, reader)
    if session.number is None:
        raise Conflict(
            "You have finished the first session. The second opens on "
            f"{str(session.second_opens)[:16].replace('T', ' at ')} "
            "UTC, so that you no longer remember these films."
        )
    return session.number


def _item_at(workspace: Workspace, reader: StudyReader, position: int, session: int | None = None) -> ListedItem:
    for listed in store.items_of(workspace, reader, position):
        if session not in (None, listed.item.session):
            raise Conflict(f"Item {position} belongs to the other session, which is not open.")
        return listed
    raise NotFound(f"There is no item {position}. Its patient may have been erased.")
