"""Retraining on parts of a replayed workspace, and asking each new version about the test films."""

import sqlite3
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence, Sized
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import torch
from peft import set_peft_model_state_dict
from safetensors.torch import load_file

from cxmind.accounts.store import local_user
from cxmind.models.engines.engine import Prompt
from cxmind.models.options import ModelOptions
from cxmind.models.prompts import direct_question, main_prompt
from cxmind.models.versions import ModelVersion, resolve
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind, write_candidates
from cxmind.reasoning.writer import BETWEEN_CHECKPOINTS
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.samples import Sample, file_pictures
from training.data.conversations import Conversation, Span, direct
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
    """The direct questions on the panel's findings, in training's arithmetic. `encoded` is the tower's cache."""

    def __init__(self, subject: Trainable, encoded: Sized) -> None:
        self._subject, self._collate, self.encoded = subject, Collator(subject.chat), encoded
        self._answers = [subject.chat.encode(subject.chat.tail("", word))[-1] for word in ("Yes", "No")]

    def raw(self, version: ModelVersion, samples: Sequence[Sample]) -> dict[str, dict[str, float]]:
        self._take_on(version)
        found, steps = {}, [Step(StepKind.FINDING, name) for name in PANEL_FINDINGS]
        for sample in samples:
            pictures = tuple(file_pictures(sample.context))
            asked = (direct_question(self._subject.chat.profile, sample.context, Question(), step) for step in steps)
            logits, _ = self._logits([one for text in asked for one in direct(Prompt(pictures, text), 1)])
            yes, no = logits[:, self._answers].T
            own = zip(PANEL_FINDINGS, (yes - no).sigmoid().tolist(), strict=True)
            found[sample.id] = {name: float(f"{value:.4g}") for name, value in own}
        return found

    def stops(self, version: ModelVersion, samples: Sequence[Sample]) -> float:
        """The mean probability that the first finding's think ends straight after its name."""
        self._take_on(version)
        differential = (
            f"<think>Several findings need a look.</think><answer>{write_candidates(PANEL_FINDINGS[:3])}</answer>"
        )
        spans = Span(f"{differential}{BETWEEN_CHECKPOINTS}<think>{PANEL_FINDINGS[0]}:", 0), Span("</think>", 1)
        found = []
        for one in samples:
            asked = main_prompt(self._subject.chat.profile, one.context, Question())
            logits, tokens = self._logits([Conversation(Prompt(tuple(file_pictures(one.context)), asked), spans, 0)])
            found.append(float(logits.softmax(1)[range(len(tokens)), tokens].prod()))
        return fmean(found)

    def _take_on(self, version: ModelVersion) -> None:
        set_peft_model_state_dict(self._subject.model.eval(), load_file(version.weights / "adapter_model.safetensors"))

    @torch.no_grad()
    def _logits(self, told: Sequence[Conversation]) -> tuple[torch.Tensor, torch.Tensor]:
        """The scores at each target, and the target's token."""
        batch, dtype = self._collate(told), self._subject.placement.dtype
        with torch.autocast("cpu", dtype, enabled=dtype is not torch.float32):
            logits = target_logits(self._subject.model, batch | {"pixel_values": batch["pixel_values"].to(dtype)})
        return logits, batch["targets"][:, -1]


@contextmanager
def asker(home: Path) -> Iterator[Asker]:
    """The versions share a frozen tower, so while this lasts, all their runs share its cache too."""
    encoded, (_, recipe) = OrderedDict[bytes, object](), find_recipe("corrections", None)
    with (
        patch("training.stages.tower_cache.OrderedDict", lambda: encoded),
        trainable(resolve("starter"), recipe, recipe.stages[0], ModelOptions(), home, print) as subject,
    ):
        yield Asker(subject, encoded)
