"""The rows of the files that batch inference writes, one at a time."""

import codecs
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

import ijson

from cxmind.errors import InvalidInput
from cxmind.imaging.limits import MB

# The keys of each part of a row. Where a row has several of them, the first counts.
TEXTS = ("predict", "pred", "prediction", "response", "output", "completion", "generation", "trace")
FILES = ("images", "image", "image_path", "image_paths", "file", "file_name", "filename", "path", "image_index")
IDS = ("id", "custom_id", "item_id", "image_id", "dicom_id")
PROMPTS = ("question", "prompt", "problem", "query", "input")
_LONGEST_LINE = 20 * MB
_BLOCK = re.compile(r"\[(prompt|output|ground_truth|score)\] ?")
_LAST_TURN = re.compile(r"(?:.*(?:^|\n|<\|im_start\|>)user\n)?(.*?)(?:<\|im_end\|>.*|\nassistant\s*)?", re.DOTALL)


@dataclass(frozen=True)
class Row:
    """One row of a result file: a model's prompt and text, and what identifies the film.

    `names` are the file names and ids by which the film may be found, and `case` is one of this app's case numbers or
    labels. `fault` says why the row cannot be used.
    """

    number: int
    names: tuple[str, ...] = ()
    case: str = ""
    prompt: str = ""
    text: str = ""
    fault: str = ""


def opening_of(file: IO[bytes]) -> bytes:
    """Return a file's first bytes (up to 4 KB), without any byte order mark or leading white space.

    The file is rewound to its start, or to just after the mark.
    """
    file.seek(0)
    head = file.read(4096)
    file.seek(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
    return head.removeprefix(codecs.BOM_UTF8).lstrip()


def is_table(file: IO[bytes]) -> bool:
    return not opening_of(file).startswith((b"{", b"["))


def records(file: IO[bytes]) -> Iterator[tuple[int, Mapping[str, Any] | str]]:
    """Yield each record of a JSON array, JSON Lines file or EasyR1 log, with its row number.

    A record that cannot be read is yielded as a string that says why.
    """
    opening = opening_of(file)
    if opening.startswith(b"[prompt]"):
        yield from enumerate(_blocks(file), 1)
    elif opening.startswith(b"[") or re.match(rb"\{\s*\n", opening):
        number, prefix = 0, "item" if opening.startswith(b"[") else ""
        try:
            for number, one in enumerate(ijson.items(file, prefix, use_float=True, multiple_values=True), 1):
                yield number, one if isinstance(one, dict) else "it is not a JSON object"
        except (ijson.JSONError, UnicodeDecodeError):
            raise InvalidInput(f"The file is not valid JSON after row {number}. It may have been cut off.") from None
    else:
        yield from ((number, _parsed(line)) for number, line in enumerate(_lines(file), 1) if line.strip())


def row_of(number: int, record: Mapping[str, Any] | str) -> Row:
    """Return the film names, prompt and output in a record, or a row that says what is wrong with it.

    The last turn of `messages` is never taken for the output, since scripts leave the right answer there.
    """
    if isinstance(record, str):
        return Row(number, fault=record)
    parts = {re.sub(r"[\s-]+", "_", str(key).strip().casefold()): value for key, value in record.items()}
    names = tuple(filter(None, (_name(parts.get(key)) for key in (*FILES, *IDS))))
    turns = parts.get("messages") or parts.get("prompt")
    asked = (
        [_content(one) for one in turns if isinstance(one, dict) and one.get("role") == "user"]
        if isinstance(turns, list)
        else []
    )
    prompt = next((one for one in (*map(parts.get, PROMPTS), *asked[-1:]) if isinstance(one, str) and one.strip()), "")
    key = next((key for key in TEXTS if key in parts and not isinstance(parts[key], int | float)), None)
    text = _reply(parts[key]) if key else ""
    fault = (
        ""
        if text.strip()
        else f"its “{key}” is empty, or is not one text"
        if key
        else f"it has no text under any of the keys {', '.join(TEXTS)}. Scores go in a table"
    )
    return Row(number, names, _name(parts.get("case")), _users_words(prompt), text, fault)


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(_LONGEST_LINE + 1):
        if len(line) > _LONGEST_LINE:
            raise InvalidInput(f"A line is longer than the limit of {_LONGEST_LINE // MB} MB.")
        yield line


def _parsed(line: bytes) -> Mapping[str, Any] | str:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return "it is not valid JSON"
    return record if isinstance(record, dict) else "it is not a JSON object"


def _blocks(file: IO[bytes]) -> Iterator[dict[str, str]]:
    block, key = dict[str, str](), ""
    for line in (one.decode(errors="replace") for one in _lines(file)):
        if heading := _BLOCK.match(line):
            if (key := heading[1]) == "prompt" and block:
                yield block
                block = {}
            line = line[heading.end() :]
        block[key] = block.get(key, "") + line
    yield block


def _name(value: object) -> str:
    """Return the name or id in a field as text. Of several images, the first is the film that was asked about."""
    value = value[0] if isinstance(value, list) and value else value
    value = value.get("path") if isinstance(value, dict) else value
    return _valid(str(value).strip()[:4096]) if isinstance(value, str | int) else ""


def _reply(value: Any) -> str:
    """Return the model's text from an output field that holds a string or a chat completion, or else "".

    Reasoning that a server returned separately is put back in front, in think tags.
    """
    if isinstance(value, dict):
        try:
            message = value.get("body", value)["choices"][0]["message"]
            thought = message.get("reasoning") or message.get("reasoning_content")
            return _valid((f"<think>{thought}</think>" if thought else "") + _content(message))
        except (LookupError, TypeError, AttributeError):
            return ""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return _valid(value) if isinstance(value, str) else ""


def _content(turn: Mapping[str, Any]) -> str:
    content = turn.get("content") or ""
    return (
        "".join(str(one.get("text", "")) for one in content if isinstance(one, dict))
        if isinstance(content, list)
        else str(content)
    )


def _users_words(prompt: str) -> str:
    """Return the last user turn of a prompt, without chat template tokens or image placeholders."""
    turn = _LAST_TURN.fullmatch(prompt)
    return _valid(re.sub(r"<image>|<\|\w+\|>", "", turn[1] if turn else prompt).strip())


def _valid(text: str) -> str:
    """Return the text with each lone surrogate replaced, since JSON can spell one but nothing can store it."""
    return text.encode(errors="replace").decode()
