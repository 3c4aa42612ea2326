"""Comments on a case, a step or a box. They are never trained on, and never exported."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from cxmind.accounts.access import may_know_others, require_case, require_coordinator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import Role, User
from cxmind.cases.store.worklist import assign, holders_of
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.reasoning.context import MAX_NOTE
from cxmind.review.progress import update_progress
from cxmind.review.state import ReviewStatus
from cxmind.review.store.reviews import load_review
from cxmind.team import store
from cxmind.team.records import About, CaseComment
from cxmind.workspace.workspace import MAX_ID, Workspace

_MOST_THREADS = 50


@dataclass(frozen=True)
class NewComment:
    """A comment to be posted on a case, which starts a thread or answers one.

    `key` makes a retry harmless. With `returns`, the signed review that the comment is about goes back on its reader's
    worklist.
    """

    key: Annotated[str, Field(min_length=8, max_length=64)]
    text: str
    about: About = About()
    thread: Annotated[int, Field(ge=0, le=MAX_ID)] | None = None
    returns: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.text.strip()) <= MAX_NOTE:
            raise InvalidInput(f"A comment has 1 to {MAX_NOTE} characters.")


def comments_on(workspace: Workspace, user: User, case_id: int) -> list[CaseComment]:
    """Return the comments on a case that the user may see.

    A user who may not yet know the other readers' views sees only the threads that they began or that returned their
    review. Replies by others who have the case on their worklist are hidden from them.
    """
    with workspace.snapshot():
        require_case(workspace, user, case_id)
        comments = store.comments_of(workspace, case_id)
        if may_know_others(workspace, user, case_id):
            return comments
        own = {one.id for one in comments if one.thread is None and user.id in (one.user_id, one.returned_to)}
        colleagues = {holder.user_id for holder in holders_of(workspace, case_id)} - {user.id}
        return [one for one in comments if one.id in own or (one.thread in own and one.user_id not in colleagues)]


def add_comment(workspace: Workspace, user: User, case_id: int, new: NewComment) -> None:
    with workspace.writing():
        threads = [one.id for one in comments_on(workspace, user, case_id) if one.thread is None]
        if new.thread is not None and new.thread not in threads:
            raise NotFound("That comment is not there to be answered.")
        review = load_review(workspace, new.about.review_id) if new.about.review_id else None
        if review and (
            review.case_id != case_id or not (review.user_id == user.id or may_know_others(workspace, user, case_id))
        ):
            raise Forbidden("That review is not one that you can see here.")
        reader = None
        if new.returns:
            require_coordinator(user, "return a case to its reader")
            if review is None or review.status is not ReviewStatus.SIGNED or new.thread is not None:
                raise InvalidInput("Only a signed review can be returned, by a new comment on it.")
            if store.is_in_blind_batch(workspace, reader := get_user(workspace, review.user_id), case_id):
                raise Conflict("Returning it would tell the reader of a disagreement. Close the blind batch first.")
        store.insert_comment(
            workspace, user, case_id, new.key, new.text.strip(), new.about, new.thread, reader.id if reader else None
        )
        if reader:
            assign(workspace, reader, case_id)
            update_progress(workspace, reader, case_id, is_signing=False)


def resolve_thread(workspace: Workspace, user: User, case_id: int, comment_id: int, *, is_resolved: bool) -> None:
    with workspace.writing():
        first = next(
            (one for one in comments_on(workspace, user, case_id) if one.id == comment_id and not one.thread), None
        )
        if first is None:
            raise NotFound("That comment is not there to be resolved.")
        if user.role is Role.READER and user.id not in (first.user_id, first.returned_to):
            raise Forbidden("Only its author or a coordinator may resolve a comment.")
        store.mark_resolved(workspace, comment_id, user if is_resolved else None)
        if first.returned_to:
            update_progress(workspace, get_user(workspace, first.returned_to), case_id, is_signing=False)


def open_threads(workspace: Workspace, user: User) -> list[CaseComment]:
    require_coordinator(user, "see every open comment")
    return [
        one for one in store.open_threads(workspace, _MOST_THREADS) if may_know_others(workspace, user, one.case_id)
    ]
