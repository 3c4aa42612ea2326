"""The SQL of reviews, readings and rulings. Callers hold the transaction."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace

from cxmind.accounts.users import User
from cxmind.cases.records import CaseStatus, Split
from cxmind.errors import NotFound
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question
from cxmind.reasoning.renaming import Names, listed_names, renamed_step
from cxmind.reasoning.steps import DIFFERENTIAL, Step, StepKind, read_candidates
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.review.acts import Act, Action, Decision, Reason
from cxmind.review.entries import Draft, Entry
from cxmind.review.rulings import Ruling
from cxmind.review.state import Reading, ReadingStatus, RecordedAct, Review, ReviewStatus, Trace
from cxmind.serial import from_json, to_json, to_plain
from cxmind.workspace.workspace import Row, Workspace, now


def load_review(workspace: Workspace, review_id: int) -> Review:
    with workspace.snapshot():
        row = workspace.row("SELECT * FROM reviews WHERE id = ?", review_id)
        if row is None:
            raise NotFound(f"There is no review {review_id}. Its patient may have been erased.")
        question = from_json(Question, row["question"])
        reading = load_reading(workspace, row["reading_id"], question)
        decisions = workspace.rows("SELECT * FROM decisions WHERE review_id = ? ORDER BY id", review_id)
        acts = workspace.rows("SELECT act, created_at FROM acts WHERE review_id = ? ORDER BY id", review_id)
        return Review(
            id=review_id,
            user_id=row["user_id"],
            case_id=row["case_id"],
            status=ReviewStatus(row["status"]),
            revision=row["revision"],
            reading=reading,
            first=reading if reading.first_id == reading.id else load_reading(workspace, reading.first_id, question),
            decisions=tuple(map(_decision, decisions)),
            history=tuple(RecordedAct(from_json(Act, act["act"]), act["created_at"]) for act in acts),
            opened_at=row["opened_at"],
            model=row["model"],
            vocabulary=load_vocabulary(workspace.folder),
        )


def load_reading(workspace: Workspace, reading_id: int, question: Question) -> Reading:
    row = workspace.row("SELECT * FROM readings WHERE id = ?", reading_id)
    if row is None:
        raise NotFound(f"There is no reading {reading_id}. Its patient may have been erased.")
    entries = workspace.column(
        "SELECT entry FROM reading_checkpoints link JOIN checkpoints ON checkpoints.id = checkpoint_id "
        "WHERE reading_id = ? ORDER BY link.id",
        reading_id,
    )
    return Reading(
        id=reading_id,
        first_id=row["first_id"] or reading_id,
        model_version=row["model_version"],
        context=from_json(Context, row["context"]),
        status=ReadingStatus(row["status"]),
        trace=Trace(question, _entries(workspace, entries, question)),
        error=row["error"],
        draft=from_json(Draft, row["draft"]) if row["draft"] else None,
    )


def as_signed(workspace: Workspace, review: Review, place: int) -> Review:
    """Return the review as it stood just after the signing act at index `place` of its history."""
    later = {done.act.key for done in review.history[place + 1 :]}
    count = next((index for index, one in enumerate(review.decisions) if one.key in later), len(review.decisions))
    since = review.decisions[count:]
    reading = load_reading(workspace, since[0].reading_id, review.question) if since else review.reading
    decisions, history = review.decisions[:count], review.history[: place + 1]
    return replace(review, status=ReviewStatus.SIGNED, reading=reading, decisions=decisions, history=history)


def every_entry(workspace: Workspace, review: Review) -> dict[str, Entry]:
    """The checkpoints of all the review's readings, by id."""
    texts = workspace.column("SELECT entry FROM checkpoints WHERE review_id = ?", review.id)
    return {entry.id: entry for entry in _entries(workspace, texts, review.question)}


def reviews_of_case(workspace: Workspace, case_id: int, user: User | None = None) -> list[Review]:
    sql = "SELECT id FROM reviews WHERE case_id = ? AND user_id = coalesce(?, user_id) ORDER BY id"
    return [load_review(workspace, review_id) for review_id in workspace.column(sql, case_id, user and user.id)]


def find_review(workspace: Workspace, user: User, case_id: int, question: Question, model: str) -> int | None:
    sql = "SELECT id FROM reviews WHERE case_id = ? AND user_id = ? AND question = ?"
    review_id: int | None = workspace.value(sql, case_id, user.id, _asked(question, model))
    return review_id


def own_reviews(workspace: Workspace, user: User, case_id: int, model: str) -> list[tuple[Question, ReviewStatus]]:
    """Return the question and the status of each of the reader's reviews of this model on the case."""
    sql = "SELECT * FROM reviews WHERE case_id = ? AND user_id = ? AND model = ? ORDER BY id"
    rows = workspace.rows(sql, case_id, user.id, model)
    return [(from_json(Question, row["question"]), ReviewStatus(row["status"])) for row in rows]


def visible_revision(workspace: Workspace, user: User, review_id: int) -> int | None:
    """Return the review's revision number as the user may know it, or None if they may not see the review.

    The revision gives away how much the model has written, so until the reading is revealed to the reader, the number
    of their acts is returned instead.
    """
    revision: int | None = workspace.value(
        "SELECT iif(revealed, revision, (SELECT count(*) FROM acts WHERE review_id = reviews.id)) "
        "FROM reviews JOIN worklist USING (user_id, case_id) WHERE reviews.id = ?1 AND user_id = ?2 "
        "AND case_id NOT IN (SELECT case_id FROM masked_cases WHERE user_id = ?2)",
        review_id,
        user.id,
    )
    return revision


def current_review(workspace: Workspace, user: User) -> int | None:
    review_id: int | None = workspace.value("SELECT current_review FROM users WHERE id = ?", user.id)
    return review_id


def signed_groups(workspace: Workspace, split: Split | None) -> list[tuple[int, list[int]]]:
    """Return the patient's id and the signed reviews' ids for each case that has been signed."""
    rows = workspace.rows(
        "SELECT patient_id, group_concat(reviews.id) AS ids FROM reviews "
        "JOIN cases ON cases.id = case_id JOIN patients ON patients.id = patient_id "
        "WHERE status = 'signed' AND split = coalesce(?, split) GROUP BY case_id ORDER BY min(reviews.id)",
        split,
    )
    return [(row["patient_id"], sorted(map(int, row["ids"].split(",")))) for row in rows]


def rulings(workspace: Workspace, case_id: int, question: Question) -> dict[Step, Ruling]:
    """The last ruling on each step."""
    rows = workspace.rows(
        "SELECT step, verdict, review_id, name, adjudications.created_at FROM adjudications "
        "JOIN users ON users.id = user_id WHERE case_id = ? AND question = ? ORDER BY adjudications.id",
        *(case_id, to_json(question)),
    )
    steps, vocabulary = [from_json(Step, row["step"]) for row in rows], load_vocabulary(workspace.folder)
    names = _listed_names(steps, question, vocabulary)
    return {
        renamed_step(step, names): Ruling(Verdict(row["verdict"]), row["review_id"], row["name"], row["created_at"])
        for step, row in zip(steps, rows, strict=True)
    }


def insert_ruling(
    workspace: Workspace,
    user: User,
    case_id: int,
    question: Question,
    step: Step,
    verdict: Verdict,
    review_id: int | None,
) -> None:
    ruling = {"question": to_json(question), "step": to_json(step), "verdict": verdict, "review_id": review_id}
    workspace.insert("adjudications", case_id=case_id, user_id=user.id, created_at=now(), **ruling)


def act_under(workspace: Workspace, key: str) -> tuple[int, Act] | None:
    """Return the review's id and the recorded act that has this key, or None if the key is unused."""
    row = workspace.row("SELECT review_id, act FROM acts WHERE key = ?", key)
    return (row["review_id"], from_json(Act, row["act"])) if row else None


def is_checkpoint(workspace: Workspace, checkpoint_id: str) -> bool:
    return workspace.exists("SELECT 1 FROM checkpoints WHERE id = ?", checkpoint_id)


def insert_review(workspace: Workspace, user: User, case_id: int, question: Question, model: str) -> int:
    return workspace.insert("reviews", user_id=user.id, case_id=case_id, question=_asked(question, model))


def set_status(workspace: Workspace, review_id: int, status: ReviewStatus) -> None:
    workspace.update("reviews", review_id, status=status)


def mark_opened(workspace: Workspace, review_id: int) -> None:
    workspace.execute("UPDATE reviews SET opened_at = coalesce(opened_at, ?) WHERE id = ?", now(), review_id)


def pin_version(workspace: Workspace, case_id: int, version: str) -> str | None:
    """Pin the case's open blind batches to `version` if they have none yet, and return the pinned version.

    Return None if the case is in no such batch. Batches that name a recorded model do not count.
    """
    batches = (
        "closed_at ISNULL AND is_blind AND coalesce(rules ->> 'model', '') = '' AND id IN (SELECT batch_id FROM "
        "batch_reads WHERE case_id = ?1)"
    )
    workspace.execute(f"UPDATE batches SET model = ?2 WHERE {batches} AND model ISNULL", case_id, version)
    pinned: str | None = workspace.value(f"SELECT model FROM batches WHERE {batches} ORDER BY id", case_id)
    return pinned


def must_read_first(workspace: Workspace, user: User, case_id: int) -> bool:
    sql = "SELECT 1 FROM open_reads WHERE user_id = ? AND case_id = ? AND rules ->> 'read_first'"
    return workspace.exists(sql, user.id, case_id)


def required_findings(workspace: Workspace, user_id: int, case_id: int) -> list[str]:
    """Return the findings that the reader's open batches require them to answer on the case."""
    sql = "SELECT DISTINCT value FROM open_reads, json_each(rules, '$.findings') WHERE user_id = ? AND case_id = ?"
    return list(map(load_vocabulary(workspace.folder).canonical, workspace.column(sql, user_id, case_id)))


def batch_models(workspace: Workspace, user_id: int, case_id: int) -> dict[str, bool]:
    """Return the recorded models that the reader's open batches name for the case.

    Each name maps to whether the reader has signed or skipped the case in that model's batch.
    """
    sql = (
        "SELECT rules ->> 'model', status IN ('signed', 'skipped') FROM open_reads "
        "WHERE user_id = ? AND case_id = ? AND rules ->> 'model' != '' ORDER BY batch_id"
    )
    return dict(workspace.db.execute(sql, (user_id, case_id)).fetchall())


def blind_versions(workspace: Workspace, user_id: int, case_id: int) -> list[str | None]:
    """Return the pinned model version of each open blind batch in which the reader has the case.

    A batch that is not pinned yet gives None, and one that names a recorded model is left out.
    """
    sql = (
        "SELECT model FROM open_reads own JOIN batches ON batches.id = batch_id WHERE user_id = ? AND case_id = ? "
        "AND own.is_blind AND coalesce(own.rules ->> 'model', '') = '' ORDER BY batch_id"
    )
    return workspace.column(sql, user_id, case_id)


def set_batch_status(workspace: Workspace, user_id: int, case_id: int, model: str, status: CaseStatus) -> None:
    workspace.execute(
        "UPDATE batch_reads SET status = ?1 WHERE user_id = ?2 AND case_id = ?3 AND status != ?1 "
        "AND batch_id IN (SELECT id FROM batches WHERE closed_at ISNULL AND coalesce(rules ->> 'model', '') = ?4)",
        *(status, user_id, case_id, model),
    )


def cases_reviewed_by(workspace: Workspace, user: User) -> list[int]:
    return workspace.column("SELECT DISTINCT case_id FROM reviews WHERE user_id = ?", user.id)


def has_live_work(workspace: Workspace) -> bool:
    """Return whether any reader has acted on the output of a model that the app ran, rather than an imported one."""
    return workspace.exists("SELECT 1 FROM acts JOIN reviews ON reviews.id = review_id WHERE model = ''")


def start_reading(
    workspace: Workspace,
    review_id: int,
    model_version: str,
    context: Context,
    trace: Trace,
    parent: Reading | None = None,
    branch: str | None = None,
) -> int:
    """Create a reading that starts with `trace`, make it the review's reading on screen, and return its id."""
    reading_id = workspace.insert(
        "readings",
        review_id=review_id,
        parent_id=parent and parent.id,
        first_id=parent and parent.first_id,
        branch=branch,
        model_version=model_version,
        context=to_json(context),
        status=ReadingStatus.ACTIVE if trace.pending else ReadingStatus.DONE,
        created_at=now(),
    )
    link(workspace, review_id, reading_id, trace.linked)
    show_reading(workspace, review_id, reading_id)
    return reading_id


def show_reading(workspace: Workspace, review_id: int, reading_id: int) -> None:
    workspace.execute("UPDATE reviews SET reading_id = ?, revision = revision + 1 WHERE id = ?", reading_id, review_id)


def link(workspace: Workspace, review_id: int, reading_id: int, entries: Iterable[Entry]) -> None:
    for entry in entries:
        workspace.execute("INSERT OR IGNORE INTO checkpoints VALUES (?, ?, ?)", entry.id, review_id, to_json(entry))
        workspace.insert("reading_checkpoints", reading_id=reading_id, checkpoint_id=entry.id)


def set_reading_status(workspace: Workspace, reading_id: int, status: ReadingStatus, error: str | None = None) -> None:
    workspace.execute("UPDATE readings SET status = ?, error = ? WHERE id = ?", status, error, reading_id)


def set_draft(workspace: Workspace, reading_id: int, draft: Draft | None) -> None:
    workspace.execute("UPDATE readings SET draft = ? WHERE id = ?", draft and to_json(draft), reading_id)


def touch(workspace: Workspace, review_id: int) -> None:
    """Increment the review's revision number, so that open pages see that the review has changed."""
    workspace.execute("UPDATE reviews SET revision = revision + 1 WHERE id = ?", review_id)


def record(workspace: Workspace, review: Review, act: Act, decisions: Iterable[Decision]) -> None:
    workspace.insert("acts", key=act.key, review_id=review.id, act=to_json(act), created_at=now())
    record_decisions(workspace, review, decisions)


def record_decisions(workspace: Workspace, review: Review, decisions: Iterable[Decision]) -> None:
    time = now()
    writers = {entry.id: entry.model_version for entry in review.entries.values()}
    for decision in decisions:
        workspace.insert(
            "decisions",
            **asdict(decision),
            review_id=review.id,
            user_id=review.user_id,
            model_version=writers.get(decision.checkpoint_id or "") or review.reading.model_version,
            created_at=time,
        )
    touch(workspace, review.id)


def _asked(question: Question, model: str) -> str:
    return json.dumps(to_plain(question) | {"model": model}) if model else to_json(question)


def _entries(workspace: Workspace, texts: Iterable[str], question: Question) -> tuple[Entry, ...]:
    """Parse stored entries, and rename their findings to match the current list of findings.

    The stored rows keep the names that the reader saw.
    """
    entries = tuple(from_json(Entry, text) for text in texts)
    listed = (read_candidates(one.checkpoint.answer) for one in entries if one.step == DIFFERENTIAL)
    steps = (*(one.step for one in entries), *(Step(StepKind.FINDING, name) for names in listed for name in names))
    names = _listed_names(steps, question, load_vocabulary(workspace.folder))
    return tuple(entry.renamed(names) for entry in entries) if names else entries


def _listed_names(steps: Iterable[Step], question: Question, vocabulary: Vocabulary) -> Names:
    """Map the steps' outdated finding names to today's. A finding that the question names keeps that name."""
    names = listed_names({step.subject for step in steps if step.kind is StepKind.FINDING}, vocabulary)
    return {old: new for old, new in names.items() if old != question.text}


def _decision(row: Row) -> Decision:
    return Decision(
        key=row["key"],
        action=Action(row["action"]),
        reading_id=row["reading_id"],
        checkpoint_id=row["checkpoint_id"],
        result_id=row["result_id"],
        reason=row["reason"] and Reason(row["reason"]),
        matters=None if row["matters"] is None else bool(row["matters"]),
        undoes=row["undoes"],
    )
