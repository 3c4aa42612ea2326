"""Updating what is derived from a case's reviews: its worklist statuses, summaries and search facts."""

from collections.abc import Iterator, Sequence
from functools import partial

from cxmind.accounts.store import get_preferences, set_preferences
from cxmind.accounts.users import Preferences, User
from cxmind.cases.records import Case, CaseStatus, Split
from cxmind.cases.search import Disagreement
from cxmind.cases.store.cases import load_case
from cxmind.cases.store.index import reindex, set_signed_facts
from cxmind.cases.store.worklist import is_returned, set_case_status
from cxmind.errors import NotFound
from cxmind.models.store.recordings import recorded_name
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.vocabulary import FILE, load_vocabulary
from cxmind.review.acts import Action
from cxmind.review.choosing import named_model
from cxmind.review.differences import differences
from cxmind.review.entries import Entry
from cxmind.review.merging import Merged, merged_by_question
from cxmind.review.signatures import Signature, signature_of
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.store import summaries
from cxmind.review.store.reviews import as_signed, batch_models, cases_reviewed_by, reviews_of_case, set_batch_status
from cxmind.review.store.scored_cases import excluded_readers, set_soft_labels
from cxmind.workspace.workspace import Workspace


def update_progress(workspace: Workspace, user: User, case_id: int, *, is_signing: bool) -> None:
    reviews = reviews_of_case(workspace, case_id, None if is_signing else user)

    def status(model: str | None) -> CaseStatus:
        own = [review for review in reviews if review.user_id == user.id and model in (None, review.model)]
        return CaseStatus.IN_PROGRESS if is_returned(workspace, user, case_id) else _status(own)

    for model in batch_models(workspace, user.id, case_id):
        set_batch_status(workspace, user.id, case_id, model, status(model))
    set_case_status(workspace, user, case_id, status(named_model(workspace, user, case_id)))
    set_batch_status(workspace, user.id, case_id, "", status(None))  # whatever model the worklist shows
    if is_signing:
        summarise(workspace, case_id, reviews)
    else:
        reindex(workspace, case_id)


def change_preferences(workspace: Workspace, user: User, preferences: Preferences) -> None:
    """Save the user's preferences, and update their cases' statuses if they have chosen another model.

    A case that is signed for one model is still unread for another.
    """
    if preferences.model and preferences.model != recorded_name(workspace, preferences.model):
        raise NotFound(f"There is no recorded model “{preferences.model}”. It may have been removed.")
    earlier = get_preferences(workspace, user).model
    set_preferences(workspace, user, preferences)
    if preferences.model != earlier:
        workspace.in_turns(
            cases_reviewed_by(workspace, user), partial(update_progress, workspace, user, is_signing=False)
        )


def catch_up(workspace: Workspace) -> None:
    """Rebuild every stale summary of a case's reviews.

    Summaries go stale with an upgrade, or with a change to a patient, a reference or the list of findings.
    """
    if (digest := load_vocabulary(workspace.folder).digest) != (earlier := workspace.setting("findings_digest")):
        with workspace.writing():
            workspace.store_setting("findings_digest", digest)
            if earlier or (workspace.folder / FILE).exists():
                summaries.mark_all_stale(workspace)
    if stale := summaries.stale_cases(workspace):
        workspace.in_turns(stale, partial(summarise_if_stale, workspace))


def summarise_if_stale(workspace: Workspace, case_id: int) -> None:
    if summaries.is_stale(workspace, case_id):
        with workspace.writing(durable=False):
            summarise(workspace, case_id)


def summarise(workspace: Workspace, case_id: int, reviews: Sequence[Review] | None = None) -> None:
    case, reviews = load_case(workspace, case_id), reviews or reviews_of_case(workspace, case_id)
    signed = [(signature, review) for review in reviews if (signature := _signature(workspace, review))]
    diagnoses = {review.id for _, review in _diagnoses(signed)}
    summaries.set_signatures(workspace, case, ((s, r.id in diagnoses, r.history[-1].time) for s, r in signed))

    merged = merged_by_question(workspace, case.patient_id, reviews)
    summaries.set_tied(workspace, case_id, is_tied=any(one.unsettled for one in merged))
    diagnosis = next((one for one in merged if one.question == Question() and case.split is Split.TRAIN), None)
    support = (
        diagnosis.without(excluded_readers(workspace)).support(load_vocabulary(workspace.folder)) if diagnosis else {}
    )
    set_soft_labels(workspace, case_id, min((signature.signed_at for signature, _ in signed), default=""), support)

    signers = {review.user_id for signature, review in signed if signature.is_standing}
    set_signed_facts(workspace, case_id, signers, set(_facts(case, signed, merged)))
    reindex(workspace, case_id)


def _diagnoses(signed: Sequence[tuple[Signature, Review]]) -> list[tuple[Signature, Review]]:
    """Return each reader's first signed diagnosis of a case.

    A reader counts once on a case, with the diagnosis that they signed before other models' outputs could sway them.
    """
    first = dict[int, tuple[Signature, Review]]()
    for signature, review in sorted(signed, key=lambda pair: pair[0].signed_at):
        if review.question == Question():
            first.setdefault(review.user_id, (signature, review))
    return list(first.values())


def _signature(workspace: Workspace, review: Review) -> Signature | None:
    places = [place for place, done in enumerate(review.history) if done.act.action is Action.SIGN]
    if not places:
        return None
    first, latest = (as_signed(workspace, review, places[end]) for end in (0, -1))
    return signature_of(review, first, latest, load_vocabulary(workspace.folder))


def _status(own: Sequence[Review]) -> CaseStatus:
    """Return a case's status on a reader's worklist, from their reviews of it.

    Skipping the diagnosis skips the case. Skipping another question only sets that one aside.
    """
    if any(r.status is ReviewStatus.SKIPPED and r.question.kind is QuestionKind.DIAGNOSIS for r in own):
        return CaseStatus.SKIPPED
    if any(
        r.status is ReviewStatus.OPEN and (r.undoable or r.last(Action.REOPEN) or r.last(Action.FIRST_READ))
        for r in own
    ):
        return CaseStatus.IN_PROGRESS
    return CaseStatus.SIGNED if any(r.status is ReviewStatus.SIGNED for r in own) else CaseStatus.UNREAD


def _facts(
    case: Case, signed: Sequence[tuple[Signature, Review]], merged: Sequence[Merged]
) -> Iterator[tuple[str, str]]:
    imported = case.reference.verdicts
    for signature, review in ((signature, review) for signature, review in signed if signature.is_standing):
        opinion = signature.latest
        yield "reader", str(review.user_id)
        is_normal = review.question == Question() and not opinion.present and not opinion.undecided
        yield from (("finding", name) for name in ([NO_FINDING] if is_normal else opinion.present))
        yield from (("corrected", name) for name, _ in signature.corrections)
        if any(_overrules_model(review, entry) for entry in review.entries.values()):
            yield "disagreement", Disagreement.MODEL
        if any(
            opinion.verdict(name) is (Verdict.ABSENT if is_there else Verdict.PRESENT)
            for name, is_there in imported.items()
        ):
            yield "disagreement", Disagreement.REFERENCE
    diagnoses = [signature for signature, _ in _diagnoses(signed)]
    differing = {one.finding for one in differences(diagnoses)}
    ruled = {step.subject for one in merged if one.question == Question() for step in one.adjudicated}
    is_split = any(
        len(set(votes.values())) > 1 for one in merged if one.question != Question() for votes in one.votes.values()
    )
    is_open = any(one.unsettled for one in merged)
    if differing or is_split or is_open:
        yield "disagreement", Disagreement.READERS
    if differing - ruled or is_open:
        yield "disagreement", Disagreement.UNSETTLED


def _overrules_model(review: Review, entry: Entry) -> bool:
    """Return whether the reader added this entry, or changed the model's verdict or answer in it.

    A moved box is no disagreement.
    """
    first = review.first.trace.written.get(entry.step)
    if entry.model_version or first is None:
        return entry.model_version is None
    if entry.step.has_verdict:
        return entry.checkpoint.verdict is not first.verdict
    return entry.struck or entry.checkpoint.answer != first.answer
