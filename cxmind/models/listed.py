"""A wrapper that translates between a model's own names for findings and those in the list of findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from cxmind.models.model import Request, Scores, Wrapper
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.renaming import listed_names, renamed_step, renamed_steps
from cxmind.reasoning.steps import Step, Written
from cxmind.reasoning.vocabulary import Term, Vocabulary


class Listed(Wrapper):
    def write(self, request: Request) -> Iterator[Written]:
        names = self._names(request)
        return (renamed_steps(steps, names) for steps in self.inner.write(self._in_own_names(request)))

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        listed = self._names(request)
        own = {theirs: name for name, theirs in listed.items()}
        found = self.inner.scores(self._in_own_names(request), names and [own.get(name, name) for name in names])
        return {listed.get(name, name): score for name, score in found.items()}

    def _names(self, request: Request) -> dict[str, str]:
        return listed_names(self.about.version.scope.findings, request.vocabulary)

    def _in_own_names(self, request: Request) -> Request:
        own, question = {theirs: name for name, theirs in self._names(request).items()}, request.question
        if question.kind in (QuestionKind.LOCATE, QuestionKind.COMPARE):
            question = replace(question, text=own.get(question.text, question.text))

        def relead(step: Step, checkpoint: Checkpoint) -> Checkpoint:
            old, new = (one.lead(request.question) for one in (step, renamed_step(step, own)))
            return replace(checkpoint, think=checkpoint.think.replace(old, new, 1))

        return replace(
            request,
            vocabulary=in_own_names(request.vocabulary, self.about.version.scope.findings),
            question=question,
            written=renamed_steps(request.written, own),
            spoken=renamed_steps({step: relead(step, one) for step, one in request.spoken.items()}, own),
            step=request.step and renamed_step(request.step, own),
        )


@lru_cache(8)
def in_own_names(vocabulary: Vocabulary, findings: tuple[str, ...]) -> Vocabulary:
    """Return the vocabulary under the model's names for its `findings`, adding any that the vocabulary lacks."""
    if set(findings) <= vocabulary.findings.keys():
        return vocabulary
    own = {theirs: name for name, theirs in listed_names(findings, vocabulary).items()}
    terms = {
        own.get(name, name): replace(term, synonyms=(name, *term.synonyms))
        for name, term in vocabulary.findings.items()
    }
    return Vocabulary(dict.fromkeys(findings, Term()) | terms, vocabulary.regions)
