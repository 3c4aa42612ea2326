"""Choosing the model whose output a reader reviews on a case.

A recorded model is identified by its name, and the live model by the empty string.
"""

from cxmind.accounts.store import get_preferences
from cxmind.accounts.users import User
from cxmind.models.serving import serving
from cxmind.models.store.recordings import questions_answered, recorded_name
from cxmind.review.store.reviews import batch_models, blind_versions
from cxmind.workspace.workspace import Workspace


def named_model(workspace: Workspace, user: User, case_id: int) -> str | None:
    """Return the recorded model that the reader's batches, or else their worklist, name for the case, or None.

    Among batches, the model that the worklist also names comes first, and then an unfinished batch's. A worklist's
    choice alone holds only where that model has an output, and never in a blind batch.
    """
    own, batches = get_preferences(workspace, user).model, batch_models(workspace, user.id, case_id)
    if batches:
        return own if own in batches else min(batches, key=batches.__getitem__)
    is_free = own and not blind_versions(workspace, user.id, case_id)
    return own if is_free and questions_answered(workspace, own, case_id) else None


def model_for(workspace: Workspace, user: User, case_id: int) -> str:
    """Return the recorded model whose output the reader gets on a case, or an empty name for the live model.

    Unless a batch or worklist names one, it is the served model, or the one that was served when the reader's blind
    batch began.
    """
    usual = next(filter(None, blind_versions(workspace, user.id, case_id)), serving(workspace))
    return named_model(workspace, user, case_id) or recorded_name(workspace, usual) or ""
