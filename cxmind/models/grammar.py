"""GBNF grammars with which llama.cpp and vLLM make a model write a whole checkpoint in one request.

No repeat has a bound. xgrammar unrolls each bounded repeat, and nested ones cost it seconds to compile and a tenth of a
second a token. The request's limit on tokens ends a text that runs on.
"""

import json
from collections.abc import Iterable

END = "</answer>"
PROSE = "prose"


def one_of(options: Iterable[str]) -> str:
    """
    >>> one_of(["Mass ✅", 'a "b"'])
    '("Mass ✅" | "a \\\\"b\\\\"")'
    """
    return f"({' | '.join(json.dumps(option, ensure_ascii=False) for option in options)})"


def list_after(opening: str) -> str:
    """Return the GBNF for a bracketed list of any names, which begins with `opening`.

    Allowing only listed names would force the model into another finding where it means a synonym.
    """
    return f'{one_of([opening])} [^<\\]\\n]* "]"'


def checkpoint(answer: str | None) -> str:
    """Return the GBNF grammar of a checkpoint: reasoning, and then the `answer` if one is asked for.

    In prose, "<" may be a sign, but may not open a tag.
    """
    ending = f'"</think>" space "<answer>" space {answer} space "{END}"' if answer else '"</think>"'
    rules = {"root": f"{PROSE} {ending}", PROSE: '([^<] | "<" [0-9 =.])*', "space": "[ \\n]?"}
    return "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())
