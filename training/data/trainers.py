"""The formats of an export, and the configuration files with which each trainer reads an export unchanged.

Left to their defaults, LLaMA-Factory shrinks the pictures, so that boxes written in pixels no longer fit, and EasyR1
drops every full-size film as too long. A configuration's paths are relative, so a trainer is run in the export's
folder.
"""

import json
import re
import shlex
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cxmind.assets import ASSETS
from cxmind.models.profiles import Profile
from cxmind.serial import from_json

_TEXT_TOKENS = 2048  # for a prompt's words, and again for an answer
_PATCH = 28  # the side of the smallest image token among the families that resize
_TAGS = {"role_tag": "role", "content_tag": "content"} | {
    f"{role}_tag": role for role in ("user", "assistant", "system")
}


class Format(StrEnum):
    TRACES = "traces"
    MESSAGES = "messages"
    SWIFT = "swift"
    TRL = "trl"
    EASYR1 = "easyr1"
    VERL = "verl"
    PAIRS = "pairs"


_TEMPLATES = {
    Format.MESSAGES: ("llamafactory.yaml",),
    Format.SWIFT: ("swift.sh",),
    Format.EASYR1: ("easyr1.yaml", "reward.py"),
    Format.VERL: ("verl.sh", "reward.py"),
}


def configuration(
    kind: Format, file: Path, profile: Profile, sizes: Sequence[Sequence[tuple[int, int]]]
) -> dict[str, str]:
    """Return the text of each configuration file that this format's trainer needs, by the file's name.

    `sizes` has the sizes of each row's pictures, which no trainer may change.
    """
    pixels = [[width * height for width, height in row] for row in sizes] or [[]]
    each = [count for row in pixels for count in row] or [profile.max_pixels]
    stem = re.sub(r"\W+", "_", file.stem)
    values = {
        "file": file.name,
        "stem": stem,
        "template": profile.template,
        "least_pixels": min(each),
        "most_pixels": max(each),
        "most_images": max(*map(len, pixels), 1),
        "prompt_tokens": _TEXT_TOKENS + max(map(sum, pixels)) // _PATCH**2,
        "answer_tokens": _TEXT_TOKENS,
    }
    templates = Environment(
        loader=FileSystemLoader(ASSETS / "trainers"), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.filters |= {"shell": shlex.quote, "json": json.dumps}
    files = {
        name if name == "reward.py" else f"{stem}.{name}": templates.get_template(f"{name}.jinja").render(values)
        for name in _TEMPLATES.get(kind, ())
    }
    return files | ({"dataset_info.json": _data_sets(file, stem)} if kind is Format.MESSAGES else {})


def as_parquet(file: Path) -> None:
    """Rewrite a file of JSON lines as verl's Parquet, which holds the pictures themselves."""
    import pyarrow as pa
    from pyarrow import parquet

    source, writer = file.rename(file.with_suffix(".lines")), None
    with source.open(encoding="utf-8") as lines:
        for index, row in enumerate(map(json.loads, lines)):
            images = [{"bytes": (file.parent / name).read_bytes(), "path": name} for name in row["images"]]
            table = pa.Table.from_pylist([{"id": ""} | row | {"images": images, "extra_info": {"index": index}}])
            writer = writer or parquet.ParquetWriter(file, table.schema)
            writer.write_table(table)
    writer.close() if writer else parquet.write_table(pa.table({"prompt": []}), file)
    source.unlink()


def _data_sets(file: Path, name: str) -> str:
    """Return the text of LLaMA-Factory's dataset_info.json, with `file` added to any data sets already in it."""
    listed = file.with_name("dataset_info.json")
    columns = {"messages": "messages", "images": "images"}
    own = {"file_name": file.name, "formatting": "sharegpt", "columns": columns, "tags": _TAGS}
    return json.dumps(
        (from_json(dict[str, object], listed.read_bytes()) if listed.exists() else {}) | {name: own}, indent=2
    )
