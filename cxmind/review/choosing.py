"""Whose output a reader is to review: a recorded model's, by its name, or the live model's, by the empty name."""

from cxmind.accounts.store import get_preferences
from cxmind.accounts.users import User
from cxmind.models.serving import serving
from cxmind.models.store.recordings import recorded_name
from cxmind.review.store.reviews import batch_models
from cxmind.workspace.workspace import Workspace


def named_model(workspace: Workspace, user: User, case_id: int) -> str | None:
    """The one that the reader's batches name, or else their worklist.

    Of several batches, an unfinished one comes first.
    """
    own, batches = get_preferences(workspace, user).model, batch_models(workspace, user.id, case_id)
    if batches and own not in batches:
        return min(batches, key=batches.__getitem__)
    return recorded_name(workspace, own) if own else None


def model_for(workspace: Workspace, user: User, case_id: int) -> str:
    return named_model(workspace, user, case_id) or recorded_name(workspace, serving(workspace)) or ""
