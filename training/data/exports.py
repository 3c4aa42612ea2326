"""Exporting examples as files that other tools train on.

No case's label, centre, reader's name or original file name is written.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cxmind.errors import Damaged, InvalidInput, NotFound
from cxmind.imaging.covering import outgoing
from cxmind.imaging.rendering import Picture
from cxmind.models.listed import in_own_names
from cxmind.models.profiles import Profile
from cxmind.models.prompts import main_prompt
from cxmind.publishing import publish, staging
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.context import Context
from cxmind.reasoning.outputs.writing import write_output
from cxmind.reasoning.shapes import Shape
from cxmind.reasoning.steps import DIFFERENTIAL
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.serial import to_json, to_plain
from evaluation.datasets.samples import size_of
from training.data import trainers
from training.data.conversations import Span, native_spans, trace_spans
from training.data.examples import Example, Target
from training.data.gold import Gold
from training.data.pairs import Pair
from training.data.trainers import Format

_OURS = r"[0-9a-f]{20}(?:-[\w.-]+?)?\.png"


@dataclass(frozen=True)
class Exported:
    """The result of an export. `left_out` counts the examples that have no line in the file, by the cause."""

    file: Path
    lines: int
    left_out: dict[str, int]

    @property
    def omissions(self) -> str:
        return "".join(f" Left out: {count} with {cause}." for cause, count in self.left_out.items())


def export(
    items: Iterable[Example | Pair],
    pictures: Callable[[Context], Sequence[Picture]],
    profile: Profile,
    out: Path,
    kind: Format,
    *,
    with_notes: bool = False,
    confirmed: bool = False,
    model: str = "",
    vocabulary: Vocabulary | None = None,
) -> Exported:
    """Write examples or preference pairs to a file in a trainer's format.

    `out` is the file or a folder for it. The images and the trainer's configuration go beside it.

    A recorded model's rows are in that model's own shape, whatever the `profile`. With `model`, only that recorded
    model's rows are written.
    """
    suffixes = (".parquet",) if kind is Format.VERL else (".jsonl", ".json")
    file = out if out.suffix in suffixes else out / f"{kind}{suffixes[0]}"
    if file.is_dir() or file.parent.is_file():
        raise InvalidInput(f"{out} is in the way. Name a new folder, or a {suffixes[0]} file.")
    count, left_out, vocabulary = 0, Counter[str](), vocabulary or load_vocabulary()
    with staging(file.parent) as staged:
        (staged / "images").mkdir()
        sizes: list[list[tuple[int, int]]] = []
        with (staged / file.name).open("w", encoding="utf-8") as lines:
            for item in items:
                example = item.before if isinstance(item, Pair) else item
                example = example if with_notes else replace(example, context=example.context.without_notes())
                if model and (example.wording is None or example.wording.model.casefold() != model.casefold()):
                    left_out["another model's reading"] += 1
                    continue
                if kind not in (Format.TRACES, Format.PAIRS) and not example.decided:
                    left_out["no decided final answer"] += 1
                    continue
                wording = example.wording
                if not (wording or kind is Format.TRACES):  # which are read back under the list's names
                    example = example.in_names_of(profile.own_findings, vocabulary)
                try:
                    shown = pictures(_given(example, profile, kind))
                    resizer = None if wording or kind is Format.TRACES else profile
                    images = [_save(picture, resizer, staged) for picture in shown]
                except (Damaged, NotFound):
                    left_out["a damaged or erased film"] += 1
                    continue
                frames = [
                    (wording.form if wording else profile).frame_of(picture.width, picture.height) for picture in shown
                ]
                row = (
                    _pair_row(replace(item, before=example), profile, frames, images, vocabulary)
                    if isinstance(item, Pair)
                    else _row(example, profile, frames, images, kind, vocabulary)
                )
                sizes.append([size_of(staged / name) for name in images])
                row |= {"id": shown[0].own_id} if shown and shown[0].own_id else {}
                lines.write(json.dumps(row, ensure_ascii=False) + "\n")
                count += 1
        if kind is Format.VERL:
            trainers.as_parquet(staged / file.name)
        for name, text in trainers.configuration(kind, file, profile, sizes).items():
            (staged / name).write_text(text, encoding="utf-8")
        publish(staged, _pictures_only_of(file), confirmed=confirmed)
    return Exported(file, count, dict(left_out))


def _pair_row(
    pair: Pair, profile: Profile, frames: list[Frame], images: list[str], vocabulary: Vocabulary
) -> dict[str, object]:
    example = pair.before

    def answer(last: Target) -> list[dict[str, str]]:
        names = () if example.wording else profile.own_findings
        (last,) = replace(example, targets=(last,)).in_names_of(names, vocabulary).targets
        spans = _spans(example, (*example.targets, last), profile, frames)
        return [{"role": "assistant", "content": "".join(span.text for span in spans)}]

    return {
        "prompt": [*_system(example, profile), {"role": "user", "content": _prompt(example, profile)}],
        "chosen": answer(pair.chosen),
        "rejected": answer(pair.rejected),
        "images": images,
        "reason": pair.reason,
        "matters": pair.matters,
        "case": pair.case,
        "patient": example.patient,
        "model": pair.model,
    }


def _given(example: Example, profile: Profile, kind: Format) -> Context:
    """Return the example's context, narrowed to the images that its exported row shows.

    A recorded model's row shows only the image that the model read. The `traces` format keeps them all, since it holds
    the whole example, which may have boxes on any.
    """
    context, wording = example.context, example.wording
    if wording is None:
        return profile.given(context, example.question)
    return context if kind is Format.TRACES else replace(context, images=(context.images[wording.image],))


def _prompt(example: Example, profile: Profile) -> str:
    recorded = example.wording and example.wording.form.prompt
    return recorded or main_prompt(profile, example.context, example.question)


def _system(example: Example, profile: Profile) -> list[dict[str, str]]:
    return (
        [{"role": "system", "content": profile.system_prompt}] if profile.system_prompt and not example.wording else []
    )


def _spans(example: Example, targets: Sequence[Target], profile: Profile, frames: Sequence[Frame]) -> list[Span]:
    """Return the targets as spans of text, in their recorded model's output format or else in the profile's."""
    if example.wording:
        return _as_recorded(example, targets, frames)
    if profile.layout and targets:
        steps = [(target.step, target.checkpoint) for target in targets if target.step != DIFFERENTIAL]
        return [Span(write_output(steps, example.question, profile.form, frames[0]), 1)] if steps else []
    if profile.output is Shape.INTERLEAVED or not targets:
        return [span for span in trace_spans(targets, example.question, frames, profile) if span.text]
    return [span for span in native_spans(replace(example, targets=tuple(targets)), profile, frames) if span.text]


def _as_recorded(example: Example, targets: Sequence[Target], frames: Sequence[Frame]) -> list[Span]:
    assert example.wording is not None
    place, steps = example.wording.image, []
    for target in targets:
        boxes = tuple(replace(box, image=0) for box in target.checkpoint.boxes if box.image == place)
        steps.append((target.step, replace(target.checkpoint, boxes=boxes)))
    frame = frames[min(place, len(frames) - 1)]
    return [Span(write_output(steps, example.question, example.wording.form, frame), 1)] if steps else []


def _pictures_only_of(file: Path) -> list[Path]:
    """Return the exported pictures beside `file` that no other JSON file in its folder refers to."""
    named = set[str]()
    for other in set(file.parent.glob("*.json*")) - {file}:
        with other.open("rb") as lines:
            named.update(name.decode() for line in lines for name in re.findall(_OURS.encode(), line))
    return [one for one in file.parent.glob("images/*") if re.fullmatch(_OURS, one.name) and one.name not in named]


def _save(picture: Picture, profile: Profile | None, folder: Path) -> str:
    """Save a picture as a PNG under `folder`, unless it is there already, and return its relative path.

    It is resized as the profile's model would get it, since that model's box coordinates hold only at that size.
    Without a profile, it keeps its full size.
    """
    stem = hashlib.sha256(picture.key.encode()).hexdigest()[:20]
    name = f"images/{stem}{f'-{profile.name}' if profile else ''}.png"
    if not (folder / name).exists():
        image = outgoing(picture)
        (profile.prepare(image) if profile else image).save(folder / name, "PNG")
    return name


def _row(
    example: Example, profile: Profile, frames: list[Frame], images: list[str], kind: Format, vocabulary: Vocabulary
) -> dict[str, object]:
    prompt, system, decided = _prompt(example, profile), _system(example, profile), example.decided
    instruction = "".join(turn["content"] for turn in system)
    trace = "".join(span.text for span in _spans(example, decided, profile, frames))
    asked = "<image>" * len(images) + prompt
    row: dict[str, object] = {"source": example.source, "origin": example.origin, "patient": example.patient}
    row |= {"images": images, "model": example.wording.model if example.wording else ""}
    row["authors"] = json.dumps(
        [to_plain(target.checkpoint.authors) for target in decided]
    )  # as text, for Arrow's sake
    if kind is Format.TRACES:
        shown = (
            replace(one, image_id=0, content=name) for one, name in zip(example.context.images, images, strict=False)
        )
        portable = replace(example, context=replace(example.context, images=tuple(shown)), reviews=())
        return row | {
            "system": instruction,
            "prompt": prompt,
            "trace": trace,
            "spans": list(
                map(to_plain, _spans(example, decided if example.wording else example.targets, profile, frames))
            ),
            "example": to_plain(portable),
        }
    if kind in (Format.EASYR1, Format.VERL):
        form = example.wording.form if example.wording else profile.form if profile.layout else None
        own = in_own_names(vocabulary, () if example.wording else profile.own_findings)
        gold = to_json(Gold.of(replace(example, targets=decided), frames, profile.output, form, own))
        if kind is Format.EASYR1:  # its rows have no system turn
            return row | {"problem": f"{asked}\n{instruction}".strip(), "answer": trace, "gold": gold}
        turns = [*system, {"role": "user", "content": asked}]
        return row | {"data_source": "cxmind", "prompt": turns, "reward_model": {"style": "rule", "ground_truth": gold}}
    if kind is Format.TRL:
        return row | {
            "prompt": [*system, {"role": "user", "content": prompt}],
            "completion": [{"role": "assistant", "content": trace}],
        }
    return row | {"messages": [*system, {"role": "user", "content": asked}, {"role": "assistant", "content": trace}]}
