"""Comparing a candidate with the served model, on held-out patients."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from cxmind.accounts.users import User
from cxmind.cases.hanging import pictures_of
from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.models.loading.files import download_progress
from cxmind.models.model import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.serving import serving
from cxmind.reasoning.findings import load_vocabulary
from cxmind.review.standard import Basis
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.referenced import Referenced, referenced_cases
from evaluation.judging import Judged
from evaluation.predicting import Prediction, Predictor
from evaluation.runs import judge, some_patients
from evaluation.scoring import compare
from training.recipes import Promotion
from training.runs.store import Trial, get_run, record_trial


def compare_with_served(
    workspace: Workspace, user: User, name: str, options: ModelOptions, say: Callable[[str], None]
) -> Trial:
    rule, served = get_run(workspace, name).recipe.promotion, serving(workspace)
    if served == name:
        raise InvalidInput(f"{name} is the served model, so there is nothing to compare it with.")
    split, chosen = _references(workspace, user, rule)
    samples = [one.sample for one in chosen]

    def judged(reference: str) -> list[Judged]:
        def track(predictions: Iterable[Prediction], total: int) -> Iterator[Prediction]:
            for done, prediction in enumerate(predictions, 1):
                say(f"Comparing: {model.version.name} has read {done} of {total} held-out cases")
                yield prediction

        model = open_model(replace(options, model=reference), workspace, lambda *n: say(download_progress(*n)))
        predictor = Predictor(model, load_vocabulary(workspace.folder), partial(pictures_of, workspace, user), False)
        return judge(predictor, samples, None, track)

    independent = len({one.sample.patient for one in chosen if one.basis is not Basis.REVIEWED})
    trial = Trial(
        served, split, Counter(one.basis for one in chosen), independent, rule, compare(judged(served), judged(name))
    )
    record_trial(workspace, name, trial)
    return trial


def _references(workspace: Workspace, user: User, rule: Promotion) -> tuple[Split, list[Referenced]]:
    """Validation patients; test patients only where there are no others, since choosing on them wears them out.

    Ordinary reviews flatter the served model, so they are used only where the better references are too few.
    """
    for split in (Split.VAL, Split.TEST):
        if found := referenced_cases(workspace, user, split):
            better = some_patients([one.sample for one in found if one.basis is not Basis.REVIEWED], rule.limit)
            count = len({sample.patient for sample in better})
            rest = [one.sample for one in found if one.basis is Basis.REVIEWED and count < rule.patients]
            kept = {sample.id for sample in (*better, *some_patients(rest, rule.limit - count))}
            return split, [one for one in found if one.sample.id in kept]
    raise InvalidInput(
        "No held-out patient has a reference yet. Import cases with a split of val and their findings, or sign more: "
        "two of every ten new patients are held out."
    )
