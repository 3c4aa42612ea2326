"""Cleaning a model's reply: removing the echoed prompt and markup, and splitting it into passages."""

import html
import re
from collections.abc import Iterator

from cxmind.reasoning.outputs.forms import Layout

_TURN = re.compile(
    r"(?:^|<\|im_start\|>)assistant[ \t]*\n|\bASSISTANT:|^Assistant:|\[/INST\]|(?:^|<start_of_turn>)model\n",
    re.MULTILINE,
)
_MARKUP = re.compile(
    r"</?[A-Za-z_][\w]{0,24}>|<\|[\w/]{1,24}\|>|```\w*|\$\$|\*\*|__|`|\\[\[\]()]|^[ \t]*(?:#+|>|[-=*_]{3,}$)",
    re.MULTILINE,
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_BULLET = re.compile(r"^(\s*)(?:(\d{1,2}[.)])|[-*•])\s+")
_SENTENCE = re.compile('(?<=[a-z)%"”][.!?])\\s+(?=[A-Z])|(?<=\ue001[.!?])\\s+|(?<=[.!?]")\\s+(?=[A-Z])')
_LONG_PASSAGE = 420  # characters


def without_echo(text: str, prompt: str) -> str:
    """Return the model's reply without the echoed prompt or earlier chat turns.

    >>> without_echo("system\\nBe brief.\\nuser\\nAny mass?\\nassistant\\nNo.", "")
    'No.'
    >>> without_echo("Any mass? No.", "Any mass?")
    'No.'
    """
    reply = _TURN.split(text.replace("\r\n", "\n"))[-1].strip()
    return reply.removeprefix(prompt.strip()).strip()


def parts_of(reply: str) -> tuple[Layout, str, str]:
    """Detect a reply's layout, and return that with its reasoning and its answer.

    The answer is empty unless the layout sets a single one apart.
    """
    if reply.count("</answer>") > 1 and reply.count("<think>") > 1:
        return Layout.INTERLEAVED, reply, ""
    if "<findings>" in reply:
        return Layout.CURV, reply, ""
    if "<answer>" in reply:
        think, _, rest = reply.rpartition("<answer>")
        answer, _, after = rest.partition("</answer>")
        return Layout.THINKVG if "<response>" in think else Layout.SINGLE, f"{think}\n\n{after}", answer
    if boxed := list(_BOXED.finditer(reply)):
        return Layout.BOXED, _BOXED.sub("", reply), re.sub(r"\\text\w*\{([^{}]*)\}", r"\1", boxed[-1][1])
    if "<unused94>" in reply or "<unused95>" in reply:
        think, _, answer = re.sub(r"<unused94>\s*(?:thought\b)?", "", reply).partition("<unused95>")
        return Layout.MEDGEMMA, think, answer
    if "</think>" in reply:
        think, _, answer = reply.rpartition("</think>")
        return Layout.THOUGHT, think, answer
    if "<obj>" in reply:
        return Layout.OBJECTS, reply.replace("</obj>", "\n\n"), ""
    return Layout.SINGLE if "<think>" in reply else Layout.PROSE, reply, ""


def plain(text: str) -> str:
    """Return the text without tags, special tokens and Markdown, keeping its line breaks."""
    text = re.sub(r"(?<![\w*])\*(?=\S)([^*\n]{1,80})(?<=\S)\*(?![\w*])", r"\1", _MARKUP.sub("", html.unescape(text)))
    return re.sub(
        r"^[ \t\[\],]*$",
        "",
        re.sub(r"(?i)^\s*final answer:\s*(?=\[?\s*$)", "", text, flags=re.MULTILINE),
        flags=re.MULTILINE,
    )


def passages(text: str) -> list[list[str]]:
    """The sentences of each paragraph or list item. A heading joins what follows it, and a long paragraph is split."""
    found: list[list[str]] = []
    blocks = list(_blocks(plain(text)))
    for block in blocks:
        sentences = [one for line in block for one in _SENTENCE.split(line)]
        if found and found[-1][-1].endswith(":"):
            found[-1] += sentences
        elif len(block) == 1 and (len(blocks) == 1 or len(block[0]) > _LONG_PASSAGE):
            found += [[one] for one in sentences]
        else:
            found.append(sentences)
    return found


def _blocks(text: str) -> Iterator[list[str]]:
    """Yield the lines of each paragraph or list item.

    A bullet under a heading or a numbered item belongs to that. Any other bullet is a block of its own.
    """
    block: list[str] = []
    for line in text.splitlines():
        bullet, words = _BULLET.match(line), " ".join(_BULLET.sub("", line).split())
        is_below = bool(bullet and not bullet[2] and block and (bullet[1] or block[0].endswith(":")))
        if block and (not words or (bullet and not is_below)):
            yield block
            block = []
        if words:
            block.append(words)
    if block:
        yield block
