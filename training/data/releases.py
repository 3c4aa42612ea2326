"""Releases: named, frozen selections of signed reviews, for whoever trains on them."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.hanging import pictures_of
from cxmind.cases.store.films import has_damaged_film
from cxmind.errors import Conflict, InvalidInput, NotFound
from cxmind.models.profiles import Profile
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import from_json, to_json
from cxmind.team.selecting import Selection
from cxmind.workspace.workspace import Workspace, now
from training.data import store
from training.data.examples import Example
from training.data.exports import export
from training.data.reviews import LeftOut, gather
from training.data.trainers import Format


@dataclass(frozen=True)
class Manifest:
    """The description of a release: how it was selected, and counts of what it holds now.

    `erased` counts the examples lost since the release because their patients were erased. The last three fields are
    set in an export: `held_since` counts the examples left out for a damaged film, `lines` the rows of the file, and
    `without_a_line` the examples that got no row, by the cause.
    """

    name: str
    created_at: str
    batch: str
    period: str
    data_set: str
    examples: int
    reviews: int
    patients: int
    pairs: int
    left_out: LeftOut
    erased: int = 0
    held_since: int = 0
    lines: int | None = None
    without_a_line: dict[str, int] = field(default_factory=dict)


def create_release(workspace: Workspace, user: User, name: str, selection: Selection) -> Manifest:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise InvalidInput(f"A release's name is 1 to 64 letters, digits, dots or dashes, but got “{name}”.")
    found = gather(workspace, user, selection=selection, with_pairs=True)
    if not found.examples:
        raise InvalidInput(f"There is nothing to release. {found.left_out}")
    _require_new(workspace, name)
    data = store.describe_snapshot(workspace, store.freeze(workspace, found.examples))
    counts = (data.examples, data.reviews, data.patients, len(found.pairs))
    manifest = Manifest(name, now(), selection.batch, period_of(selection), data.hash, *counts, found.left_out)
    with workspace.writing():
        _require_new(workspace, name)
        store.insert_release(workspace, name, data.hash, to_json(manifest), found.pairs)
    return manifest


def period_of(selection: Selection) -> str:
    days = selection.since, selection.until
    return " to ".join(str(day or "") for day in days) if any(days) else ""


def all_releases(workspace: Workspace, user: User) -> list[Manifest]:
    """Return every release's manifest, newest first."""
    require_coordinator(user, "see the releases")
    return [_as_it_is_now(workspace, from_json(Manifest, text)) for text in store.manifests(workspace)]


def released(workspace: Workspace, name: str) -> list[Example]:
    return store.remaining_examples(workspace, _manifest(workspace, name).data_set)


def write_release(
    workspace: Workspace,
    user: User,
    name: str,
    out: Path,
    kind: Format,
    profile: Profile,
    *,
    with_notes: bool = False,
    confirmed: bool = False,
) -> Manifest:
    """Export a release to a folder, as the data file, its images and manifest.json, and return the manifest."""
    require_coordinator(user, "export a release")
    manifest, examples = _manifest(workspace, name), released(workspace, name)

    def is_free(example: Example) -> bool:
        return not has_damaged_film(workspace, (shown.image_id for shown in example.context.images))

    pairs, free = (
        [pair for pair in store.pairs_in(workspace, manifest.name) if is_free(pair.before)],
        list(filter(is_free, examples)),
    )
    written = export(
        pairs if kind is Format.PAIRS else free,
        partial(pictures_of, workspace, user),
        profile,
        out,
        kind,
        with_notes=with_notes,
        confirmed=confirmed,
        vocabulary=load_vocabulary(workspace.folder),
    )
    manifest = replace(
        _as_it_is_now(workspace, manifest),
        examples=len(free),
        reviews=len({review for example in free for review in example.reviews}),
        patients=len({example.patient for example in free}),
        pairs=len(pairs),
        held_since=len(examples) - len(free),
        lines=written.lines,
        without_a_line=written.left_out,
    )
    written.file.with_name("manifest.json").write_text(to_json(manifest), encoding="utf-8")
    return manifest


def _as_it_is_now(workspace: Workspace, made: Manifest) -> Manifest:
    if not store.describe_snapshot(workspace, made.data_set).used_erased_patient:
        return made
    examples, reviews, patients, pairs = store.counts_of_release(workspace, made.name, made.data_set)
    return replace(
        made, examples=examples, reviews=reviews, patients=patients, pairs=pairs, erased=made.examples - examples
    )


def _manifest(workspace: Workspace, name: str) -> Manifest:
    for text in store.manifests(workspace, name):
        return from_json(Manifest, text)
    raise NotFound(f"There is no release “{name}”. `cxmind release list` has their names.")


def _require_new(workspace: Workspace, name: str) -> None:
    if store.manifests(workspace, name):
        raise Conflict(f"There is already a release “{name}”, and a release never changes. Choose another name.")
