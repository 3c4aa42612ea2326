"""Making every arm's outputs look alike. What `cards` returns is all of an output that a reader is ever sent."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Author, Checkpoint, Verdict, verdict_of
from cxmind.reasoning.steps import DIFFERENTIAL_OPENING
from cxmind.studies.design import Design

_LEAD = re.compile(r"^[^.:]{1,60}:\s+")
_MARKED = re.compile(r"(?:^|(?<=[,.;:!?\n✅❌❓]))([^,.;:!?\n✅❌❓]*)([✅❌❓])\ufe0f?")
_COMMON = re.compile(r"an|as|at|be|by|if|in|is|it|no|of|on|or|so|to|up|we", re.IGNORECASE)


@dataclass(frozen=True)
class Output:
    """One arm's answer to a case: its final text, and the checkpoints that led to it.

    A plain text, such as a report, has no checkpoints. `weights` is the fingerprint of the model that wrote it.
    """

    final: str
    checkpoints: tuple[Checkpoint, ...] = ()
    weights: str = ""


@dataclass(frozen=True)
class Parts:
    """Which parts of an output a study's readers are shown besides the final answer."""

    reasoning: bool
    boxes: bool
    probabilities: bool


@dataclass(frozen=True)
class BlindCard:
    think: str
    answer: str
    boxes: tuple[Box, ...] = ()
    probability: float | None = None
    is_absent: bool = False


def shared_parts(arms: Iterable[Sequence[Output]]) -> Parts:
    """Return which parts (reasoning, boxes, probabilities) every arm has, and readers may therefore be shown.

    If only one arm showed boxes, readers could tell the arms apart.
    """
    arms = list(arms)
    steps = [[checkpoint for output in arm for checkpoint in output.checkpoints] for arm in arms]
    reasoning = all(output.checkpoints for arm in arms for output in arm)
    return Parts(
        reasoning,
        reasoning and all(any(checkpoint.boxes for checkpoint in own) for own in steps),
        reasoning and all(any(checkpoint.probability is not None for checkpoint in own) for own in steps),
    )


def written_by_rule(outputs: Iterable[Output]) -> list[str]:
    """Return phrases that name the parts of an arm's outputs that fixed rules wrote, and not its model.

    The arm must not be credited with those parts. Readers are never told, since that would unmask the arm.
    """
    authors = [checkpoint.authors for output in outputs for checkpoint in output.checkpoints if checkpoint.authors]
    parts = {
        "some or all of the answers": any(one.answer is Author.RULE for one in authors),
        "part of the reasoning, such as its hedges": any(
            one.by_rule or one.reasoning is Author.RULE for one in authors
        ),
    }
    return [part for part, is_by_rule in parts.items() if is_by_rule]


def cards(output: Output, parts: Parts) -> tuple[BlindCard, ...]:
    """
    >>> traced = Output("Mass", (Checkpoint("Mass: **Dense** (apex).", "Mass ✅", (Box(0, 0, 1, 1, "apex"),), 0.7),))
    >>> cards(traced, Parts(reasoning=True, boxes=False, probabilities=False))
    (BlindCard(think='Dense.', answer='Mass: present', boxes=(), probability=None, is_absent=False),)
    """
    if not parts.reasoning:
        return (BlindCard("", _plain(output.final)),)
    *steps, last = (_card(checkpoint, parts) for checkpoint in output.checkpoints)
    return (*steps, replace(last, answer=f"Final answer: {last.answer}") if steps else last)


def names_in(text: str, design: Design) -> list[str]:
    """Return the names of the design's arms and models that occur in the text, and so would unmask them."""
    names = {name for arm in design.arms for name in (arm.name, arm.model, arm.model.rpartition("/")[2])}
    return [name for name in sorted(names) if name and re.search(_spellings(name), text, re.MULTILINE)]


def _spellings(name: str) -> str:
    """Return a regular expression for the name in any capitals and with any separators.

    A name that is a single letter or a plain word matches only as a label, as in "arm A" or "A:".

    >>> [bool(re.search(_spellings(name), "A.I. (gpt 4o): a mass")) for name in ("AI", "GPT-4o", "A", "B")]
    [True, True, False, False]
    """
    parts = re.findall(r"\d+|[^\W\d_]+", name) or [name]
    if len(name) == 1 or _COMMON.fullmatch(name):
        word = re.escape(name)
        return rf"(?i:(?:arm|model|system|reader|group)\W{{1,2}}){word}(?!\w)|^\W*{word}(?::|\s(?i:report|output))"
    letters = r"\.?".join(map(re.escape, name)) if len(name) == 2 else r"[\W_]{0,3}".join(map(re.escape, parts))
    return rf"(?<![^\W_])(?i:{letters})(?![^\W_])"


def _card(checkpoint: Checkpoint, parts: Parts) -> BlindCard:
    think = _LEAD.sub("", checkpoint.think)
    for box in () if parts.boxes else checkpoint.boxes:
        think = think.replace(f" ({box.label})", "")
    answer = checkpoint.answer
    if answer.startswith(DIFFERENTIAL_OPENING):
        answer = f"Differential: {answer.removeprefix(DIFFERENTIAL_OPENING).removesuffix(']')}"
    return BlindCard(
        _plain(think),
        _plain(answer),
        tuple(_rounded(box) for box in checkpoint.boxes) if parts.boxes else (),
        round(checkpoint.probability, 2) if parts.probabilities and checkpoint.probability is not None else None,
        checkpoint.verdict is Verdict.ABSENT,
    )


def _plain(text: str) -> str:
    """Return the text without the verdict marks, Markdown and line breaks that could identify its system.

    A mark becomes a word only after a name. After a sentence or a denial the mark is dropped, since a word there could
    reverse the meaning.

    >>> _plain("Mass ✅, Edema ❌"), _plain("No Finding.❌"), _plain("✅ No effusion ✅")
    ('Mass: present, Edema: absent', 'No Finding.', 'No effusion')
    """

    def worded(match: re.Match[str]) -> str:
        name = match[1].rstrip()
        is_named = re.search(r"\w", name) and not re.match(r"\W*(?:no|not|normal)\b", name, re.IGNORECASE)
        return f"{name}: {verdict_of(match[2])}" if is_named else name

    text = _MARKED.sub(worded, text)
    return " ".join(re.sub(r"\*\*|__|`|^\s*(?:#+|[-*•])\s", "", text, flags=re.MULTILINE).split())


def _rounded(box: Box) -> Box:
    """Round a box's coordinates to hundredths, since more digits would betray the model's coordinate system."""
    x1, y1 = (min(round(low * 100), 99) for low in (box.x1, box.y1))
    x2, y2 = max(round(box.x2 * 100), x1 + 1), max(round(box.y2 * 100), y1 + 1)
    return Box(x1 / 100, y1 / 100, x2 / 100, y2 / 100, box.label, box.image)
