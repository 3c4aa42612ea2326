"""A training run: from the signed reviews, through a recipe's stages, to a new model version."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import PrinterCallback, TrainerCallback, set_seed

from cxmind.accounts.users import User
from cxmind.cases.hanging import pictures_of
from cxmind.errors import InvalidInput
from cxmind.models.files import Progress
from cxmind.models.options import ModelOptions
from cxmind.models.versions import SMALL_MODEL, ModelVersion, Scope, check_new_name, chosen, register, resolve
from cxmind.reasoning.steps import StepKind
from cxmind.workspace.workspace import Workspace
from training.adapters import trainable
from training.arguments import common_arguments
from training.conversations import conversations
from training.examples import Example
from training.recipes import Recipe
from training.reviews import gather
from training.sft import sft_trainer


@dataclass(frozen=True)
class StepReport:
    stage: str
    step: int
    steps: int
    loss: float


def train(
    workspace: Workspace,
    user: User,
    recipe: tuple[str, Recipe],
    name: str,
    options: ModelOptions,
    download: Progress,
    report: Callable[[StepReport], None],
) -> ModelVersion:
    """The served model is left alone, whatever happens."""
    recipe_name, plan = recipe
    check_new_name(workspace, name)
    examples = gather(workspace, user).examples
    if not examples:
        raise InvalidInput("There is nothing to train on. Sign some reviews of patients in the train split first.")
    version = parent = resolve(options.model or plan.base or chosen(workspace) or SMALL_MODEL, workspace)
    workspace.adapters.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=workspace.folder) as scratch:
        for stage in plan.stages:
            set_seed(plan.seed)
            folder = Path(scratch) / stage.name
            with trainable(version, plan, stage, options, workspace.folder, download) as subject:
                profile = subject.chat.profile
                data = [c for e in examples for c in conversations(e, pictures_of(workspace, user, e.context), profile)]
                trainer = sft_trainer(subject, data, common_arguments(plan, stage, subject.placement, folder))
                trainer.remove_callback(PrinterCallback)
                trainer.add_callback(_Reporter(stage.name, report))
                trainer.train()
                subject.model.save_pretrained(folder / "adapter")
            version = replace(version, adapter=folder / "adapter")
        reviews = tuple(review for example in examples for review in example.reviews)
        card = ModelVersion(
            name, parent.base, None, profile.name, parent.scope | _scope(examples), parent.name, recipe_name, reviews
        )
        patients = {int(example.patient[1:]) for example in examples}
        return register(workspace, card, Path(shutil.move(folder / "adapter", Path(scratch) / "final")), patients)


def _scope(examples: tuple[Example, ...]) -> Scope:
    findings = {
        t.step.subject for e in examples for t in e.targets if t.step.kind is StepKind.FINDING and t.weights.answer
    }
    return Scope(tuple(findings), (), tuple({example.question.kind for example in examples}))


class _Reporter(TrainerCallback):
    def __init__(self, stage: str, report: Callable[[StepReport], None]) -> None:
        self._stage, self._report = stage, report

    def on_log(self, args: Any, state: Any, control: Any, **extra: Any) -> None:
        if "loss" in extra["logs"]:
            self._report(StepReport(self._stage, state.global_step, state.max_steps, float(extra["logs"]["loss"])))
