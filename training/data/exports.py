"""Examples as files that other tools train on. No label, centre, reader's name or original file name is written."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from cxmind.errors import InvalidInput
from cxmind.imaging.rendering import Picture
from cxmind.models.profiles import Profile
from cxmind.models.prompts import main_prompt
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.context import Context
from cxmind.reasoning.shapes import Shape
from cxmind.serial import to_plain
from training.data.conversations import native_spans, trace_spans
from training.data.examples import Example, Target, made_consistent


class Format(StrEnum):
    TRACES = "traces"
    MESSAGES = "messages"
    SWIFT = "swift"
    TRL = "trl"
    EASYR1 = "easyr1"


def export(
    examples: Iterable[Example],
    pictures: Callable[[Context], Sequence[Picture]],
    profile: Profile,
    out: Path,
    kind: Format,
) -> tuple[Path, int]:
    """The JSONL file and its number of lines. `out` is that file or a folder for it; the images go beside it."""
    file = out if out.suffix in (".jsonl", ".json") else out / f"{kind}.jsonl"
    if file.is_dir() or file.parent.is_file():
        raise InvalidInput(f"{out} is in the way. Name a new folder, or a .jsonl file.")
    (file.parent / "images").mkdir(parents=True, exist_ok=True)
    partial, count = file.with_name(f"{file.name}.partial"), 0
    with partial.open("w", encoding="utf-8") as lines:
        for example in examples:
            shown = pictures(profile.given(example.context, example.question))
            frames = [profile.frame_of(picture.width, picture.height) for picture in shown]
            targets = example.targets if kind is Format.TRACES else _only_decided(example)
            if targets:
                images = [_save(picture, profile, file.parent, kind) for picture in shown]
                row = _row(replace(example, targets=targets), profile, frames, images, kind)
                lines.write(json.dumps(row, ensure_ascii=False) + "\n")
                count += 1
    partial.replace(file)
    return file, count


def _only_decided(example: Example) -> tuple[Target, ...]:
    """These formats cannot mask, so what is no target is left out, and the first and last answers follow the rest."""
    kept = {
        t.step: t if t.weights.reasoning else replace(t, checkpoint=replace(t.checkpoint, think=""))
        for t in example.targets
        if t.weights.answer
    }
    return made_consistent(example.question, kept, 1)


def _save(picture: Picture, profile: Profile, folder: Path, kind: Format) -> str:
    """Traces keep the film at full size. The other formats' boxes hold only for the picture as the model gets it."""
    stem = hashlib.sha256(picture.key.encode()).hexdigest()[:20]
    name = f"images/{stem}{'' if kind is Format.TRACES else f'-{profile.name}'}.png"
    if not (folder / name).exists():
        image = picture.load() if kind is Format.TRACES else profile.prepare(picture.load())
        image.save(partial := folder / f"{name}.{os.getpid()}", "PNG")
        partial.replace(folder / name)
    return name


def _row(example: Example, profile: Profile, frames: list[Frame], images: list[str], kind: Format) -> dict[str, object]:
    prompt = main_prompt(profile, example.context, example.question)
    is_interleaved = profile.output is Shape.INTERLEAVED
    written = (
        trace_spans(example.targets, example.question, frames)
        if is_interleaved
        else native_spans(example, profile, frames)
    )
    spans = [span for span in written if span.text]
    system = [{"role": "system", "content": profile.system}] if profile.system else []
    trace, asked = "".join(span.text for span in spans), "<image>" * len(images) + prompt
    row: dict[str, object] = {"source": example.source, "origin": example.origin, "patient": example.patient}
    row["images"] = images
    if kind is Format.TRACES:
        shown = (
            replace(one, image_id=0, content=name) for one, name in zip(example.context.images, images, strict=False)
        )
        portable = replace(example, context=replace(example.context, images=tuple(shown)), reviews=())
        return row | {
            "system": profile.system,
            "prompt": prompt,
            "trace": trace,
            "spans": list(map(to_plain, spans)),
            "example": to_plain(portable),
        }
    if kind is Format.EASYR1:
        return row | {"problem": f"{asked}\n{profile.system}".strip(), "answer": trace}  # its rows have no system turn
    if kind is Format.TRL:
        return row | {
            "prompt": [*system, {"role": "user", "content": prompt}],
            "completion": [{"role": "assistant", "content": trace}],
        }
    return row | {"messages": [*system, {"role": "user", "content": asked}, {"role": "assistant", "content": trace}]}
