"""The faults that once kept corrections from teaching, each put back into today's recipe by itself."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from cxmind.models.profiles import Profile
from cxmind.reasoning.steps import Step
from cxmind.review.merging import Merged
from training.data import conversations
from training.data.conversations import Span, trace_spans
from training.data.examples import OWN, Example, Target
from training.recipes import Recipe, find_recipe

# A one-token example that is averaged by itself weighs this much more than one among a whole diagnosis's.
_LONE_SHARE = 33

ARMS = {
    "corrections": "the Models page's recipe",
    "default": "the same, from the default starter",
    "labels": "the same reviews' verdicts alone, by majority",
    "careless": "one of the five readers accepts everything",
    "grpo": "half of the same compute goes to GRPO",
    "lone": "each corrected finding is also an example of its own",
    "weighted": "a correction's weight reaches its direct question",
    "accepted": "all accepted reasoning is trained on, and weighs as much as the verdicts",
    "unmasked": "the same, and the tags after an empty think are learnt too",
}


def recipe_for(arm: str, seed: int) -> Recipe:
    if arm == "grpo":
        _, recipe = find_recipe("curriculum", None)
        return replace(recipe, seed=seed, stages=tuple(replace(stage, epochs=0.5) for stage in recipe.stages[:2]))
    _, recipe = find_recipe("corrections", None)
    if arm == "default":
        return replace(recipe, seed=seed)
    sft = recipe.stages[0]
    if arm in ("accepted", "unmasked"):
        sft = replace(sft, accepted=1, direct=1)
    return replace(recipe, seed=seed, stages=(replace(sft, accepted=0) if arm == "labels" else sft,))


def changed_for(arm: str) -> AbstractContextManager[Any]:
    """What no recipe can say."""
    if arm == "labels":
        support = Merged.support
        return patch.object(Merged, "support", lambda *given: {n: round(one) for n, one in support(*given).items()})
    if arm in ("lone", "weighted"):
        return _corrections_weighing(_LONE_SHARE if arm == "lone" else OWN)
    return patch.object(conversations, "trace_spans", _unmasked) if arm == "unmasked" else nullcontext()


def _corrections_weighing(factor: float) -> AbstractContextManager[Any]:
    even = conversations._verdicts

    def weighted(example: Example, profile: Profile) -> dict[Step, tuple[float, float]]:
        corrected = {target.step for target in example.targets if target.is_correction}
        own = even(example, profile).items()
        return {step: (yes, weight * factor if step in corrected else weight) for step, (yes, weight) in own}

    return patch.object(conversations, "_verdicts", weighted)


def _unmasked(targets: Sequence[Target], *given: Any) -> Iterator[Span]:
    return (Span(span.text, 1) if "</think>" in span.text else span for span in trace_spans(targets, *given))
