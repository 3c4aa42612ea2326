"""Examples as files that other tools train on. No label, centre, reader's name or original file name is written."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from cxmind.errors import Damaged, InvalidInput, NotFound
from cxmind.imaging.covering import outgoing
from cxmind.imaging.rendering import Picture
from cxmind.models.profiles import Profile
from cxmind.models.prompts import main_prompt
from cxmind.publishing import publish, staging
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.checkpoints import Author, Authorship, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.shapes import Shape
from cxmind.reasoning.stances import plain_summary
from cxmind.reasoning.steps import SUMMARY
from cxmind.serial import to_plain
from cxmind.words import in_series
from training.data.conversations import native_spans, trace_spans
from training.data.examples import Example, Target, made_consistent
from training.data.pairs import Pair

_OURS = r"[0-9a-f]{20}(?:-[\w.-]+?)?\.png"
_LOOKED = "I look over the film."
_STATEMENTS: dict[Verdict | None, str] = {
    Verdict.PRESENT: "On a close look, it is there.",
    Verdict.ABSENT: "On a close look, it is not there.",
    Verdict.UNSURE: "The film does not settle it.",
}


logger = logging.getLogger("cxmind")


class Format(StrEnum):
    TRACES = "traces"
    MESSAGES = "messages"
    SWIFT = "swift"
    TRL = "trl"
    EASYR1 = "easyr1"
    PAIRS = "pairs"


def export(
    items: Iterable[Example | Pair],
    pictures: Callable[[Context], Sequence[Picture]],
    profile: Profile,
    out: Path,
    kind: Format,
    *,
    with_notes: bool = False,
    confirmed: bool = False,
) -> tuple[Path, int]:
    """The JSONL file and its number of lines. `out` is that file or a folder for it; the images go beside it."""
    file = out if out.suffix in (".jsonl", ".json") else out / f"{kind}.jsonl"
    if file.is_dir() or file.parent.is_file():
        raise InvalidInput(f"{out} is in the way. Name a new folder, or a .jsonl file.")
    count = 0
    with staging(file.parent) as staged:
        (staged / "images").mkdir()
        with (staged / file.name).open("w", encoding="utf-8") as lines:
            for item in items:
                example = item.before if isinstance(item, Pair) else item
                example = example if with_notes else replace(example, context=example.context.without_notes())
                targets = example.targets if kind in (Format.TRACES, Format.PAIRS) else _only_decided(example)
                if not (targets or isinstance(item, Pair)):
                    continue
                try:
                    shown = pictures(profile.given(example.context, example.question))
                    images = [_save(picture, profile, staged, kind) for picture in shown]
                except (Damaged, NotFound) as error:
                    logger.warning("Left out. %s", error)
                    continue
                frames = [profile.frame_of(picture.width, picture.height) for picture in shown]
                row = (
                    _pair_row(replace(item, before=example), profile, frames, images)
                    if isinstance(item, Pair)
                    else _row(replace(example, targets=targets), profile, frames, images, kind)
                )
                lines.write(json.dumps(row, ensure_ascii=False) + "\n")
                count += 1
        publish(staged, _pictures_only_of(file), confirmed=confirmed)
    return file, count


def _only_decided(example: Example) -> tuple[Target, ...]:
    """These formats cannot mask, so what is no target is left out, and the first and last answers follow the rest."""
    kept = {
        t.step: t if t.weights.reasoning else replace(t, checkpoint=replace(t.checkpoint, think=""))
        for t in example.targets
        if t.weights.answer
    }
    return _reasoned(made_consistent(example.question, kept, 1))


def _reasoned(targets: Sequence[Target]) -> tuple[Target, ...]:
    """A step with no reasoning gets a plain statement by rule, or it would teach a model to stop on the hard steps."""
    written = {target.step: target.checkpoint for target in targets}
    filled = []
    for target in targets:
        checkpoint = target.checkpoint
        if not checkpoint.think:
            boxes = checkpoint.boxes if checkpoint.verdict is Verdict.PRESENT else ()
            where = f" It lies at {in_series([f'({box.label})' for box in boxes])}." if boxes else ""
            said = _STATEMENTS.get(checkpoint.verdict) if target.step.has_verdict else None
            think = f"{said}{where}" if said else plain_summary(written).strip() if target.step == SUMMARY else _LOOKED
            authors = replace(checkpoint.authors or Authorship(), reasoning=Author.RULE, by_rule=())
            target = replace(target, checkpoint=replace(checkpoint, think=think, authors=authors))
        filled.append(target)
    return tuple(filled)


def _pair_row(pair: Pair, profile: Profile, frames: list[Frame], images: list[str]) -> dict[str, object]:
    example = pair.before

    def answer(last: Target) -> list[dict[str, str]]:
        spans = trace_spans(_reasoned((*example.targets, last)), example.question, frames)
        return [{"role": "assistant", "content": "".join(span.text for span in spans)}]

    return {
        "prompt": [{"role": "user", "content": main_prompt(profile, example.context, example.question)}],
        "chosen": answer(pair.chosen),
        "rejected": answer(pair.rejected),
        "images": images,
        "reason": pair.reason,
        "matters": pair.matters,
        "case": pair.case,
        "patient": example.patient,
        "model": pair.model,
    }


def _pictures_only_of(file: Path) -> list[Path]:
    """The pictures that an earlier export left beside the file, and that no other file there names."""
    named = set[str]()
    for other in set(file.parent.glob("*.json*")) - {file}:
        with other.open("rb") as lines:
            named.update(name.decode() for line in lines for name in re.findall(_OURS.encode(), line))
    return [one for one in file.parent.glob("images/*") if re.fullmatch(_OURS, one.name) and one.name not in named]


def _save(picture: Picture, profile: Profile, folder: Path, kind: Format) -> str:
    """Traces keep the film at full size. The other formats' boxes hold only for the picture as the model gets it."""
    stem = hashlib.sha256(picture.key.encode()).hexdigest()[:20]
    name = f"images/{stem}{'' if kind is Format.TRACES else f'-{profile.name}'}.png"
    if not (folder / name).exists():
        image = outgoing(picture)
        (image if kind is Format.TRACES else profile.prepare(image)).save(folder / name, "PNG")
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
    row["authors"] = json.dumps(
        [to_plain(target.checkpoint.authors) for target in example.targets]
    )  # as text, for Arrow's sake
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
