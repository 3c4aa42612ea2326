"""Checking a draft study before its launch, for problems that block the launch and others that only warn."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from cxmind.accounts.store import get_user
from cxmind.accounts.users import Role
from cxmind.cases.store.films import has_damaged_film
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.studies import store
from cxmind.studies.blinding import Output, Parts, cards, names_in, shared_parts, written_by_rule
from cxmind.studies.design import ArmSource, Design
from cxmind.studies.records import Study, StudyCase, StudyReader
from cxmind.studies.rubrics import Kind
from cxmind.studies.store import cases_of, outputs_of, readers_of, seen_in_training
from cxmind.studies.truth import truth_of
from cxmind.words import case_number, in_series, plural
from cxmind.workspace.workspace import Workspace

_REMEDIES = {
    ArmSource.MODEL: "They have to be generated.",
    ArmSource.IMPORTED: "Import its table.",
    ArmSource.REPORTS: "Import the cases with a “report” column and add them again, or remove them.",
}

Outputs = dict[tuple[int, str], Output]


@dataclass(frozen=True)
class Readiness:
    blockers: tuple[str, ...]
    warnings: tuple[str, ...]


def readiness(workspace: Workspace, study: Study) -> Readiness:
    design, cases, readers = study.design, cases_of(workspace, study.id), readers_of(workspace, study.id)
    outputs = outputs_of(workspace, study.id)
    blockers = [*_of_design(design, cases, readers), *_of_outputs(design, cases, outputs)]
    if design.rubric.kind is Kind.AIDED:
        blockers += _of_truth(workspace, design, cases)
    if damaged := [c.case_id for c in cases if has_damaged_film(workspace, (one.image_id for one in c.context.images))]:
        blockers.append(f"These cases have a damaged film: {_numbers(damaged)}. Import it again, or remove them.")
    if workspace.setting("is_ephemeral"):
        blockers.append("This server has no durable storage, so a restart would lose the ratings. Mount a bucket.")
    return Readiness(tuple(blockers), tuple(_warnings(workspace, study, readers, outputs)))


def parts_of(design: Design, outputs: Outputs) -> Parts:
    by_arm = ([output for (_, key), output in outputs.items() if key == arm.key] for arm in design.arms)
    return shared_parts(filter(None, by_arm))


def _of_design(design: Design, cases: Sequence[StudyCase], readers: Sequence[StudyReader]) -> Iterator[str]:
    if len(design.arms) < (least := 1 if design.rubric.kind is Kind.AIDED else 2):
        yield "Add an arm." if least - len(design.arms) == 1 else "Add two arms."
    if all(case.is_practice for case in cases):
        yield "Add the cases to be rated."
    if len(readers) < (design.readers_per_case or 1):
        yield (
            f"Choose at least {design.readers_per_case} readers." if design.readers_per_case else "Choose the readers."
        )
    if names := [reader.name for reader in readers if not reader.is_usable]:
        yield f"Remove {_some(names)}: a deactivated account cannot rate."
    if names := [reader.name for reader in readers if not reader.centre]:
        yield f"Give {_some(names)} a centre, on the People page."
    if not design.consent.strip():
        yield "Write the consent text."
    alone = [case.case_id for case in cases if not any(image.prior for image in case.context.images)]
    if design.question.kind is QuestionKind.COMPARE and alone:
        yield f"Remove the cases that have no prior to compare with: {_numbers(alone)}."
    criteria = (text for one in design.rubric.criteria for text in (one.name, one.question, *one.anchors))
    if names := names_in(
        "\n".join((design.title, design.guidelines, design.consent, design.question.title, *criteria)), design
    ):
        yield f"Readers would see “{names[0]}” in the title, texts or rubric. Reword it, or rename the arm."


def _of_outputs(design: Design, cases: Sequence[StudyCase], outputs: Outputs) -> Iterator[str]:
    parts = parts_of(design, outputs)
    for arm in design.arms:
        if missing := [case.case_id for case in cases if (case.case_id, arm.key) not in outputs]:
            which = f"{plural(len(missing), 'case')}: {_numbers(missing)}"
            yield f"“{arm.name}” has no output for {which}. {_REMEDIES[arm.source]}"
    notes = {case.case_id: " ".join(vars(case.context.notes).values()) for case in cases}
    for (case_id, _), output in outputs.items():
        shown = (
            text
            for card in cards(output, parts)
            for text in (card.think, card.answer, *(box.label for box in card.boxes))
        )
        if names := names_in("\n".join((notes[case_id], *shown)), design):
            yield f"Readers would see “{names[0]}” with case {case_number(case_id)}. Edit it, or rename the arm."
            return


def _of_truth(workspace: Workspace, design: Design, cases: Sequence[StudyCase]) -> Iterator[str]:
    real = (case.case_id for case in cases if not case.is_practice)
    if unknown := [case_id for case_id in real if truth_of(workspace, design, case_id) is None]:
        rated = in_series([criterion.name for criterion in design.rubric.criteria])
        yield (
            f"An aided read is judged against reference findings. The rubric rates {rated}, and in these cases the "
            f"reference does not settle each of those: {_numbers(unknown)}. Edit the rubric, import a table with an "
            "“assessed” column, or have the cases read and settled on the Team page."
        )
    vocabulary = load_vocabulary(workspace.folder)
    if names := [criterion.name for criterion in design.rubric.criteria if not vocabulary.listed(criterion.name)]:
        yield f"In an aided read each criterion is named after a listed finding, which {_some(names)} is not."


def _warnings(workspace: Workspace, study: Study, readers: Sequence[StudyReader], outputs: Outputs) -> Iterator[str]:
    for name, seen in seen_in_training(workspace, study).items():
        yield f"“{name}” was trained on the patients of {plural(len(seen), 'case')}: {_numbers(seen)}."
    if names := store.readers_who_reviewed(workspace, study.id):
        yield f"{_some(names)} may have seen some of these cases in the reading room, with a model's reading."
    has_text = any(not output.checkpoints for output in outputs.values())
    if (
        has_text
        and any(arm.model for arm in study.design.arms)
        and study.design.question.kind is QuestionKind.DIAGNOSIS
    ):
        yield "Beside plain text, a model's bare list of findings gives it away. Ask the arms for a report instead."
    if study.design.rubric.kind is Kind.AIDED:
        yield from _one_sided(workspace, study)
        if study.design.hypothesis is None:
            yield "No hypothesis is declared, so every comparison will be reported as exploratory."
    if names := [one.name for one in readers if get_user(workspace, one.user_id).role is not Role.READER]:
        yield f"{_some(names)} can see this draft's outputs and its cases' references, and so may not be blind."
    if 0 < len(readers) < 3:
        yield "With fewer than three readers, the intervals will be very wide."
    parts, everything = (
        parts_of(study.design, outputs),
        [one for output in outputs.values() for one in output.checkpoints],
    )
    some = Parts(bool(everything), any(c.boxes for c in everything), any(c.probability is not None for c in everything))
    if dropped := [name for name, is_shared in vars(parts).items() if getattr(some, name) and not is_shared]:
        yield f"Not every arm has {in_series(dropped)}, so readers will be shown none of that for any arm."
    for arm in study.design.arms:
        if by_rule := written_by_rule(output for (_, key), output in outputs.items() if key == arm.key):
            yield f"In “{arm.name}”, rules wrote {in_series(by_rule)}. The methods will say so."
    yield from _telltales(study.design, outputs)


def _telltales(design: Design, outputs: Outputs) -> Iterator[str]:
    """Yield a warning for each arm whose outputs all open with the same words, while another arm's do not."""
    parts, openings = parts_of(design, outputs), defaultdict(list)
    for (_, key), output in outputs.items():
        first = cards(output, parts)[0]
        openings[key].append(re.split(r"[.:!?](?:\s|$)", first.think or first.answer)[0])
    for arm in design.arms:
        own = openings.get(arm.key, [])
        if len(own) > 1 and len(set(own)) == 1 and any(set(other) != set(own) for other in openings.values()):
            yield f"Every output of “{arm.name}” opens with “{own[0][:60]}”, so readers may recognise it."


def _one_sided(workspace: Workspace, study: Study) -> Iterator[str]:
    real = (case.case_id for case in cases_of(workspace, study.id) if not case.is_practice)
    truths = [truth_of(workspace, study.design, case_id) or () for case_id in real]
    for criterion in study.design.rubric.criteria:
        seen = {load_vocabulary(workspace.folder).listed(criterion.name) in truth for truth in truths}
        if len(seen) == 1:
            yield f"“{criterion.name}” is in the reference of {'every' if True in seen else 'no'} case."


def _numbers(case_ids: Iterable[int]) -> str:
    return _some(list(map(case_number, case_ids)))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
