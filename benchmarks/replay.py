"""Five radiologists' published reads, replayed as reviews through the code that the page calls.

A replayed reader accepts each verdict that agrees with their read, rejects the others, adds what the model did not
test, and signs with "nothing else". The reads have no boxes and no words, so neither is ever corrected.
"""

import csv
import secrets
from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import Event

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role, User
from cxmind.cases.store.worklist import assign
from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Engine, Limits, Prompt
from cxmind.models.opening import served
from cxmind.models.reasoner import Reasoner
from cxmind.models.starter.assembling import assembled
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.acting import perform
from cxmind.review.acts import Act, Action, Edit
from cxmind.review.opening import get_review, open_review
from cxmind.review.state import Review
from cxmind.worker.queue import awaited_jobs, mark_served
from cxmind.worker.worker import Worker
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.samples import NIH_FINDINGS

Reads = dict[str, dict[str, frozenset[str]]]  # by film, then by reader


def published_reads(cxr: Path) -> Reads:
    reads: Reads = defaultdict(dict)
    with (cxr / "five_readers.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            reads[Path(row["Image ID"]).stem][row["Reader ID"]] = frozenset(n for n in NIH_FINDINGS if row[n] == "YES")
    return reads


class Remembering:
    """Decoding is greedy, so what the model wrote for one reader it need not write again for the next."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.forget, self.continues = engine, engine.forget, engine.continues
        self._choose, self._affirm = lru_cache(4096)(engine.choose), lru_cache(64)(engine.affirm)
        self._written: dict[tuple[Prompt, str, Limits], list[str]] = {}

    def write(self, prompt: Prompt, prefix: str, limits: Limits) -> Generator[str, None, None]:
        pieces = self._written.setdefault((prompt, prefix, limits), [])
        yield from (known := list(pieces))
        for index, piece in enumerate(self._engine.write(prompt, prefix, limits)):
            if index >= len(known):
                pieces.append(piece)
                yield piece

    def choose(self, prompt: Prompt, prefix: str, options: Sequence[str]) -> str | None:
        return self._choose(prompt, prefix, tuple(options))

    def affirm(self, pictures: tuple[Picture, ...], questions: Sequence[str]) -> Sequence[float | None]:
        return self._affirm(pictures, tuple(questions))


class Replay:
    def __init__(self, workspace: Workspace, model: Reasoner) -> None:
        self._workspace, self._findings = workspace, model.version.scope.findings
        self._worker = Worker(
            workspace, served(assembled(replace(model, engine=Remembering(model.engine)))), Event(), lambda _: None
        )
        mark_served(workspace, model.version, model.version.reference(workspace))

    def review(self, case_id: int, reader: str, present: frozenset[str]) -> None:
        """A finding that the model calls by its parent counts for that parent."""
        present |= {wider for name in present for wider in load_vocabulary().ancestors(name) if wider in self._findings}
        user = ensure_user(self._workspace, f"Replayed reader {reader}", Role.READER)
        with self._workspace.writing():
            assign(self._workspace, user, case_id)
        review_id = open_review(self._workspace, user, case_id)

        def do(action: Action, *checkpoints: str, edit: Edit = Edit()) -> None:  # noqa: B008 (frozen)
            act = Act(secrets.token_hex(8), action, checkpoints, edit, nothing_else=action is Action.SIGN)
            perform(self._workspace, user, review_id, act)

        entries = self._finished(user, review_id).entries
        tests = [entry for step, entry in entries.items() if step.kind is StepKind.FINDING]
        wrong = [e for e in tests if (e.checkpoint.verdict is Verdict.PRESENT) != (e.step.subject in present)]
        for entry in (entries[DIFFERENTIAL], *(entry for entry in tests if entry not in wrong)):
            do(Action.ACCEPT, entry.id)
        for entry in reversed(wrong):  # from the end, so that no checkpoint is rewritten before its turn
            do(Action.REJECT, entry.id)
        for name in sorted(present - {entry.step.subject for entry in tests}):
            do(Action.ADD, edit=Edit(finding=Finding(name)))
        while lifted := [e for e in self._finished(user, review_id).undecided if e.step.kind is StepKind.FINDING]:
            do(Action.REJECT, lifted[0].id)  # a correction has brought it in, and the reader did not see it
        do(Action.ACCEPT, self._finished(user, review_id).entries[SUMMARY].id)
        do(Action.SIGN)

    def _finished(self, user: User, review_id: int) -> Review:
        while any(awaited_jobs(self._workspace, {})):
            self._worker.step()
        return get_review(self._workspace, user, review_id)
