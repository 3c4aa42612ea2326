"""A reader's side of a study. Nothing that leaves here names an arm, or tells of another reader."""

from dataclasses import dataclass

from cxmind.accounts.users import User
from cxmind.cases.records import StoredImage, get_image, load_image
from cxmind.cases.triage import record_flag
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.reasoning.context import Context
from cxmind.serial import from_json, to_json
from cxmind.studies.assignment import Item, Purpose, items_for
from cxmind.studies.blinding import Card, Parts, cards
from cxmind.studies.marks import Deed, Mark, Phase, Sheet, Slot, sheet_of, slots_of
from cxmind.studies.readiness import parts_of
from cxmind.studies.records import Standing, State, Study, cases_of, get_study, load_study, outputs_of
from cxmind.studies.rubrics import Kind
from cxmind.words import plural
from cxmind.workspace.workspace import Row, Workspace, now


@dataclass(frozen=True)
class Invitation:
    """A study as one of its readers sees it."""

    id: int
    title: str
    guidelines: str
    consent: str
    is_open: bool
    has_consented: bool
    items: int
    finished: int


@dataclass(frozen=True)
class Shown:
    """`outputs` has one list of cards, or two side by side; none until an unaided read is committed.

    `positions` are the reader's items, which have gaps where a patient was erased.
    """

    position: int
    positions: tuple[int, ...]
    finished: tuple[int, ...]
    is_practice: bool
    question: str
    context: Context
    outputs: tuple[tuple[Card, ...], ...]
    lowest: int
    slots: tuple[Slot, ...]
    scores: dict[int, int | None]
    comment: str


def invitations(workspace: Workspace, user: User) -> list[Invitation]:
    found = []
    for row in workspace.rows(
        "SELECT study_id, standing, consented_at, count(study_items.id) AS items, total(is_finished) AS finished "
        "FROM study_readers LEFT JOIN study_items ON reader_id = study_readers.id WHERE user_id = ? AND pseudonym "
        "GROUP BY study_id ORDER BY study_id DESC",
        user.id,
    ):
        study = load_study(workspace, row["study_id"])
        is_open = study.state is State.RUNNING and row["standing"] == Standing.ACTIVE
        texts = study.design.title, study.design.guidelines, study.design.consent
        found.append(
            Invitation(study.id, *texts, is_open, bool(row["consented_at"]), row["items"], int(row["finished"]))
        )
    return found


def consent(workspace: Workspace, user: User, study_id: int) -> None:
    with workspace.writing():
        _, reader_id = _open_to(workspace, user, study_id, needs_consent=False)
        workspace.execute(
            "UPDATE study_readers SET consented_at = coalesce(consented_at, ?) WHERE id = ?", now(), reader_id
        )


def show_item(workspace: Workspace, user: User, study_id: int, position: int | None = None) -> Shown:
    """Without a position, the first unfinished item."""
    with workspace.snapshot():
        study, reader_id = _open_to(workspace, user, study_id)
        own = workspace.rows("SELECT position, is_finished FROM study_items WHERE reader_id = ? ORDER BY 1", reader_id)
        finished = tuple(row["position"] for row in own if row["is_finished"])
        positions = tuple(row["position"] for row in own)
        position = position or min(set(positions) - set(finished) or positions[-1:], default=1)
        row = _item_row(workspace, reader_id, position)
        assert study.parts is not None  # set at the launch
        return _shown(
            workspace, study, study.parts, as_item(row), _sheet(workspace, row), position, positions, finished
        )


def preview(workspace: Workspace, user: User, study_id: int, position: int, *, is_revealed: bool) -> Shown:
    """An item as a reader would get it, from the cases that have all their outputs. Nothing is stored."""
    study = get_study(workspace, user, study_id)
    outputs, design = outputs_of(workspace, study_id), study.design
    ready = [
        case for case in cases_of(workspace, study_id) if all((case.case_id, a.key) in outputs for a in design.arms)
    ]
    if not ready or len(design.arms) < 1 + (design.rubric.kind is Kind.PREFERENCE):
        raise InvalidInput("There is nothing to preview yet. A case needs an output from every arm.")
    real, practice = ([case.case_id for case in ready if case.is_practice is one] for one in (False, True))
    items = items_for(design, 0, real, practice)
    positions, position = tuple(range(1, len(items) + 1)), min(position, len(items))
    sheet, parts = Sheet(is_revealed=is_revealed), parts_of(design, outputs)
    return _shown(workspace, study, parts, items[position - 1], sheet, position, positions, ())


def save_mark(workspace: Workspace, user: User, study_id: int, position: int, mark: Mark) -> None:
    """Stores the mark, unless its key shows that it has been stored."""
    with workspace.writing():
        if earlier := workspace.value("SELECT mark FROM marks WHERE key = ?", key := f"{user.id}:{mark.key}"):
            if from_json(Mark, earlier) != mark:
                raise Conflict("This mark's key has been used for a different mark.")
            return
        study, reader_id = _open_to(workspace, user, study_id)
        row = _item_row(workspace, reader_id, position)
        assert study.parts is not None
        output = outputs_of(workspace, study_id, row["case_id"])[row["case_id"], row["arm"]]
        slots, sheet = slots_of(study.design.rubric, len(cards(output, study.parts))), _sheet(workspace, row)
        _check(study, slots, sheet, mark)
        workspace.insert("marks", key=key, item_id=row["id"], mark=to_json(mark), created_at=now())
        if mark.deed is Deed.SCORE and len({*sheet.scores, mark.slot}) == len(slots):
            workspace.execute("UPDATE study_items SET is_finished = 1 WHERE id = ?", row["id"])


def flag_item(workspace: Workspace, user: User, study_id: int, position: int, note: str) -> None:
    with workspace.writing():
        _, reader_id = _open_to(workspace, user, study_id)
        record_flag(workspace, user, _item_row(workspace, reader_id, position)["case_id"], note)


def image_to_see(workspace: Workspace, user: User, image_id: int) -> StoredImage:
    """One of a case that the user may open, or one that is hung with an item of theirs in a running study."""
    try:
        return get_image(workspace, user, image_id)
    except Forbidden:
        image = load_image(workspace, image_id)
        contexts = workspace.column(
            "SELECT context FROM cases this JOIN cases other USING (patient_id) "
            "JOIN study_items ON study_items.case_id = other.id JOIN study_readers ON study_readers.id = reader_id "
            "JOIN study_cases USING (study_id, case_id) JOIN studies ON studies.id = study_id "
            "WHERE this.id = ? AND user_id = ? AND state = 'running' AND standing = 'active' AND consented_at NOTNULL",
            image.case_id,
            user.id,
        )
        if not any(shown.image_id == image_id for text in contexts for shown in from_json(Context, text).images):
            raise
        return image


def as_item(row: Row) -> Item:
    return Item(row["case_id"], row["arm"], row["other_arm"], Purpose(row["purpose"]))


def _check(study: Study, slots: list[Slot], sheet: Sheet, mark: Mark) -> None:
    if mark.deed is Deed.REVEAL:
        unaided = [index for index, slot in enumerate(slots) if slot.phase is Phase.UNAIDED]
        if not unaided or not set(unaided) <= set(sheet.scores):
            raise Conflict("Answer every question unaided first.")
    elif mark.deed is Deed.SCORE:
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
    sheet: Sheet,
    position: int,
    positions: tuple[int, ...],
    finished: tuple[int, ...],
) -> Shown:
    rubric, stored = study.design.rubric, outputs_of(workspace, study.id, item.case_id)
    outputs = tuple(cards(stored[item.case_id, arm], parts) for arm in filter(None, (item.arm, item.other_arm)))
    return Shown(
        position,
        positions,
        finished,
        item.purpose is Purpose.PRACTICE,
        study.design.question.title,
        cases_of(workspace, study.id, item.case_id)[0].context,
        () if rubric.kind is Kind.AIDED and not sheet.is_revealed else outputs,
        rubric.lowest,
        tuple(slots_of(rubric, len(outputs[0]))),
        sheet.scores,
        sheet.comment,
    )


def _open_to(workspace: Workspace, user: User, study_id: int, *, needs_consent: bool = True) -> tuple[Study, int]:
    row = workspace.row(
        "SELECT * FROM study_readers WHERE study_id = ? AND user_id = ? AND pseudonym", study_id, user.id
    )
    if row is None:
        raise Forbidden("You are not a reader of this study.")
    study = load_study(workspace, study_id)
    if study.state is not State.RUNNING or row["standing"] != Standing.ACTIVE:
        raise Conflict("This study is no longer open to you. Your ratings so far are saved.")
    if needs_consent and not row["consented_at"]:
        raise Conflict("Read the guidelines and give your consent first.")
    return study, row["id"]


def _item_row(workspace: Workspace, reader_id: int, position: int) -> Row:
    row = workspace.row("SELECT * FROM study_items WHERE reader_id = ? AND position = ?", reader_id, position)
    if row is None:
        raise NotFound(f"There is no item {position}. Its patient may have been erased.")
    return row


def _sheet(workspace: Workspace, item: Row) -> Sheet:
    marks = workspace.column("SELECT mark FROM marks WHERE item_id = ? ORDER BY id", item["id"])
    return sheet_of(from_json(Mark, mark) for mark in marks)
