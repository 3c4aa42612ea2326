"""Retraining on parts of a replayed workspace, and asking each new version about the test films."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import torch
from peft import set_peft_model_state_dict
from safetensors.torch import load_file

from cxmind.accounts.store import local_user
from cxmind.models.engines.engine import Prompt
from cxmind.models.options import ModelOptions
from cxmind.models.prompts import direct_question
from cxmind.models.versions import ModelVersion, resolve
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.samples import Sample, file_pictures
from training.data.conversations import direct
from training.recipes import Recipe, find_recipe
from training.runs.planning import plan_run
from training.runs.running import carry_out
from training.stages.batches import Collator
from training.stages.sft import target_logits
from training.stages.trainable import Trainable, trainable


def part_of(replayed: Path, folder: Path, cases: Sequence[int], without: str) -> Workspace:
    """A copy in which only these cases are signed, and not by the reader called `without`."""
    if not folder.exists():
        folder.mkdir()
        (folder / "images").symlink_to(replayed / "images")
        with closing(sqlite3.connect(folder / "cxmind.db")) as copy:
            Workspace(replayed).db.conn.backup(copy)
            copy.execute(
                f"UPDATE reviews SET status = 'open' WHERE case_id NOT IN ({', '.join(map(str, cases))}) "
                "OR user_id = (SELECT id FROM users WHERE name = ?)",
                (f"Replayed reader {without}",),
            )
            copy.execute("INSERT OR IGNORE INTO stale_cases SELECT id FROM cases")
            copy.commit()
    return Workspace(folder)


def retrain(workspace: Workspace, recipe: Recipe, parent: str) -> tuple[ModelVersion, float | None]:
    """As the Models page does. It gives the new version, and the processor time unless it was resumed."""
    user, start = local_user(workspace), time.process_time()
    if is_new := not workspace.value("SELECT 1 FROM runs"):
        plan_run(workspace, user, "corrections", recipe, parent, "new")
    carry_out(workspace, user, "new", None, lambda _: None)
    return resolve("new", workspace), time.process_time() - start if is_new else None


class Asker:
    """The direct questions on the panel's findings, in training's arithmetic.

    The versions share a frozen tower, so a film is encoded once.
    """

    def __init__(self, subject: Trainable) -> None:
        self._subject, self._collate = subject, Collator(subject.chat)
        self._answers = [subject.chat.encode(subject.chat.tail("", word))[-1] for word in ("Yes", "No")]

    @torch.no_grad()
    def raw(self, version: ModelVersion, samples: Sequence[Sample]) -> dict[str, dict[str, float]]:
        model, dtype = self._subject.model.eval(), self._subject.placement.dtype
        set_peft_model_state_dict(model, load_file(version.weights / "adapter_model.safetensors"))
        found = {}
        for sample in samples:
            pictures, steps = (
                tuple(file_pictures(sample.context)),
                (Step(StepKind.FINDING, name) for name in PANEL_FINDINGS),
            )
            asked = (direct_question(self._subject.chat.profile, sample.context, Question(), step) for step in steps)
            batch = self._collate([one for text in asked for one in direct(Prompt(pictures, text), 1)])
            with torch.autocast("cpu", dtype, enabled=dtype is not torch.float32):
                yes, no = target_logits(model, batch | {"pixel_values": batch["pixel_values"].to(dtype)})[
                    :, self._answers
                ].T
            own = dict(zip(PANEL_FINDINGS, (yes - no).sigmoid().tolist(), strict=True))

            found[sample.id] = {name: float(f"{value:.4g}") for name, value in own.items()}
        return found


@contextmanager
def asker(home: Path) -> Iterator[Asker]:
    _, recipe = find_recipe("corrections", None)
    with trainable(resolve("starter"), recipe, recipe.stages[0], ModelOptions(), home, print) as subject:
        yield Asker(subject)
