"""A checkpoint's form in GBNF, which llama.cpp and vLLM hold a model to, so that it is written in one request."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby

from cxmind.reasoning.boxes import Frame

BETWEEN, END = "</think><answer>", "</answer>"
PROSE = "prose"
_TOKENS_A_SENTENCE = 28
_BOX_OPENERS = r"(\["


def one_of(options: Iterable[str]) -> str:
    """
    >>> one_of(["Mass ✅", 'a "b"'])
    '("Mass ✅" | "a \\\\"b\\\\"")'
    """
    return f"({' | '.join(json.dumps(option, ensure_ascii=False) for option in options)})"


def list_of(opening: str, names: Sequence[str], most: int) -> str:
    return f'{one_of([opening])} {one_of(names)} (", " {one_of(names)}){{0,{most - 1}}} "]"'


def checkpoint(tokens: int, regions: Sequence[str], frames: Sequence[Frame], answer: str | None) -> str:
    """Reasoning of about so many `tokens`, with a box if there are `frames`, and then the `answer`, if it is asked for.

    That a box's second corner lies beyond its first is more than a grammar can say.
    """
    boxes = ' box (("," | " and") box){0,3} "."? (words [.!?])?' if frames else ""
    ending = f'"{BETWEEN}" {answer} "{END}"' if answer else '"</think>"'
    rules = {
        "root": f"prose{boxes} [ \\n]? {ending}",
        PROSE: f"(words [.!?]){{0,{max(tokens // _TOKENS_A_SENTENCE, 1) - 1}}} words [.!?]?",
        "words": f"[^<.!?{_BOX_OPENERS if frames else ''}]{{1,{min(4 * tokens, 300)}}}",
    }
    if frames:
        places = []
        for image, frame in enumerate(frames):
            rules[f"first{image}"], rules[f"second{image}"] = map(_numbers, frame.spans())
            corners = ' ", " '.join([f"first{image}", f"second{image}"] * 2)
            places.append(f"{one_of([f', image {image + 1} [' if image else ' ['])} {corners}")
        rules["box"] = f'" (" {one_of(regions)} ({" | ".join(places)}) "])"'
    return "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())


def _numbers(span: range) -> str:
    """
    >>> _numbers(range(8, 22))
    '[8-9] | "1" [0-9] | "2" [0-1]'
    """
    decades = ((tens, [number % 10 for number in own]) for tens, own in groupby(span, lambda number: number // 10))
    return " | ".join(f'"{tens}" [{own[0]}-{own[-1]}]' if tens else f"[{own[0]}-{own[-1]}]" for tens, own in decades)
