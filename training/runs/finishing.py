"""A trained adapter as a model version: its weights alone, and a card that says what it was trained for."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load_file, save_file

from cxmind.models.listed import in_own_names
from cxmind.models.versions import ModelVersion, Scope
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from training.data.examples import Example, Style
from training.recipes import RELEASE
from training.runs.store import Run

_VIEWS = {"PA": "PA", "AP": "AP", "lateral": "LAT"}
_WEIGHTS = "adapter_model.safetensors"


def new_version(
    name: str,
    run: Run,
    trained: ModelVersion,
    parent: ModelVersion,
    examples: Sequence[Example],
    vocabulary: Vocabulary,
    folder: Path,
) -> ModelVersion:
    """Return the card of a newly trained version, and copy its adapter to `folder` without the trainer's files."""
    assert trained.adapter is not None
    folder.mkdir(exist_ok=True)
    shutil.copy(trained.adapter / "adapter_config.json", folder)
    if trained.readout:
        shutil.copy(trained.readout_file, folder)
    weights = load_file(trained.adapter / _WEIGHTS)
    save_file(
        {key: value.half() if run.recipe.lora.half else value for key, value in weights.items()}, folder / _WEIGHTS
    )
    named = [example.in_names_of(parent.scope.findings, vocabulary) for example in examples]
    own_list = in_own_names(vocabulary, parent.scope.findings)
    scope = parent.scope | _scope(named, own_list, only_seen=bool(parent.scope.findings))
    return replace(
        trained,
        name=name,
        adapter=folder,
        scope=replace(scope, findings=tuple(sorted(run.recipe.findings)) or scope.findings),
        readout_share=parent.readout_share if run.recipe.readout_share is None else run.recipe.readout_share,
        parent=parent.name,
        recipe=run.recipe_name,
        release=next(
            (s.path.removeprefix(RELEASE) for one in run.recipe.stages for s in one.data if s.path.startswith(RELEASE)),
            None,
        ),
        reviews=tuple(sorted({review for example in examples for review in example.reviews})),
    )


def _scope(examples: Sequence[Example], vocabulary: Vocabulary, *, only_seen: bool) -> Scope:
    """Return the scope that the examples train: their findings in the vocabulary, views and kinds of question.

    With `only_seen`, a finding counts only if some example has it present. That is for a parent version that already
    has its own list of findings.
    """
    judged = {
        step.subject
        for example in examples
        for step, verdict in example.verdicts.items()
        if step.kind is StepKind.FINDING and (verdict is Verdict.PRESENT or not only_seen)
    }
    captions = [shown.caption for example in examples for shown in example.context.images]
    views = map(_VIEWS.get, (*captions, *(example.labelled.view for example in examples if example.labelled)))
    traced = [example for example in examples if example.style is Style.TRACE]
    kinds = set(QuestionKind) if any(e.labelled for e in traced) else {example.question.kind for example in traced}
    return Scope(tuple(judged & set(vocabulary.findings)), tuple(set(filter(None, views))), tuple(kinds))
