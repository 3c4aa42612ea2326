"""This package's rewards as reward functions for EasyR1 and verl. An export's configuration names them.

Neither trainer can keep the state of CX-Mind's gate, so the process rewards are always paid for a right answer.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from cxmind.errors import InvalidInput
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.outputs.reading import read_output
from cxmind.reasoning.shapes import parse_output
from cxmind.reasoning.vocabulary import Term, Vocabulary, load_vocabulary
from cxmind.serial import from_json
from training.data.gold import Gold
from training.recipes import RewardSettings
from training.rewards.total import rewards_of

REWARD_NAME, REWARD_TYPE = "cxmind", "batch"  # EasyR1 reads these from the module


def easyr1(reward_inputs: list[dict[str, Any]]) -> list[dict[str, float]]:
    return [_scored(one["response"], one["ground_truth"], "overall") for one in reward_inputs]


def verl(data_source: str, solution_str: str, ground_truth: str, **_: object) -> dict[str, float]:
    return _scored(solution_str, ground_truth, "score")


def _scored(text: str, ground_truth: str, total: str) -> dict[str, float]:
    gold = from_json(Gold, ground_truth)
    vocabulary = _vocabulary(tuple(gold.synonyms.items()))
    found = rewards_of(_trace(text, gold, vocabulary), gold.example, vocabulary, RewardSettings())
    return {total: found.outcome + found.process, "format": found.format, "accuracy": found.final}


def _trace(text: str, gold: Gold, vocabulary: Vocabulary) -> tuple[Checkpoint, ...]:
    if gold.form is None:
        return parse_output(text, gold.shape, gold.frames)
    try:
        parsed = read_output(text, gold.example.question, vocabulary, gold.frames[0], gold.form)
    except InvalidInput:  # it is empty
        return ()
    trace = tuple(replace(one, answer=one.implied or one.answer) for _, one in parsed.steps if one.answer)
    return trace if parsed.form.layout is gold.form.layout else ()


@lru_cache(8)
def _vocabulary(synonyms: tuple[tuple[str, tuple[str, ...]], ...]) -> Vocabulary:
    default = load_vocabulary()
    terms = {name: Term(own, phrases=default.term(name).phrases) for name, own in synonyms}
    return Vocabulary(terms, default.regions)
