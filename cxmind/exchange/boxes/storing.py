"""Storing imported boxes as their cases' reference, or as the outputs of a study's arm."""

from collections import defaultdict
from dataclasses import replace

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.store import case_exists
from cxmind.accounts.users import User
from cxmind.cases.store.cases import image_boxes, load_case, set_reference_boxes, update_case
from cxmind.cases.store.index import reindex
from cxmind.errors import NeedsConfirmation
from cxmind.exchange.boxes.placing import Boxed, BoxedFilm
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.steps import Step, StepKind
from cxmind.studies.blinding import Output
from cxmind.studies.outputs import store_outputs
from cxmind.words import case_number, plural
from cxmind.workspace.workspace import Workspace


def consequences(workspace: Workspace, boxed: Boxed) -> str:
    """Return a warning of what the boxes would replace or contradict in the reference, or "" if nothing."""
    replaced = [one for one in boxed.films if set(image_boxes(workspace, one.image.id)) - set(one.boxes)]
    denied = [
        case_id
        for case_id, films in _by_case(boxed).items()
        if any(
            load_case(workspace, case_id).reference.verdicts.get(box.label) is False
            for one in films
            for box in one.boxes
        )
    ]
    said = (
        replaced
        and (
            f"This replaces the reference boxes of {plural(len(replaced), 'film')}, such as that of case "
            f"{case_number(replaced[0].image.case_id)}."
        ),
        denied
        and (
            f"In {plural(len(denied), 'case')}, such as {case_number(denied[0])}, a box affirms a finding that the "
            "reference has as absent."
        ),
    )
    return " ".join(one for one in said if isinstance(one, str))


def use_as_reference(workspace: Workspace, user: User, boxed: Boxed, *, confirmed: bool) -> None:
    """Store imported boxes as their cases' reference, and mark each boxed finding as present.

    Where the file calls a case's films normal, the file's findings are marked absent, except any that the reference
    already has. Replacing boxes or contradicting the reference must be `confirmed`.
    """
    require_coordinator(user, "import boxes")
    if not confirmed and (said := consequences(workspace, boxed)):
        raise NeedsConfirmation(said)

    def store(item: tuple[int, list[BoxedFilm]]) -> None:
        case_id, films = item
        if not case_exists(workspace, case_id):
            return
        for film in films:
            set_reference_boxes(workspace, film.image.id, film.boxes)
        old, named = (
            (case := load_case(workspace, case_id)).reference,
            [box.label for one in films for box in one.boxes],
        )
        denied = boxed.findings if all(one.is_normal for one in films) else ()
        if named or denied:
            doubted = (name for one in films for name in one.doubted if name not in old.verdicts)
            findings = tuple(dict.fromkeys((*(old.findings or ()), *named)))
            uncertain = tuple(name for name in dict.fromkeys((*old.uncertain, *doubted)) if name not in findings)
            new = replace(
                old, findings=findings, uncertain=uncertain, assessed=tuple(sorted({*old.assessed, *named, *denied}))
            )
            update_case(workspace, replace(case, reference=new))
            reindex(workspace, case_id)

    workspace.in_turns(_by_case(boxed).items(), store)


def use_as_arm(workspace: Workspace, user: User, study_id: int, arm: str, boxed: Boxed) -> int:
    """Store imported boxes as the outputs of a study's arm, and return how many of its cases got an output."""
    outputs = {}
    for case_id, films in _by_case(boxed).items():
        places, named = [image.id for image in load_case(workspace, case_id).images], defaultdict[str, list[Box]](list)
        for film in films:
            for box in film.boxes:
                named[box.label].append(replace(box, image=places.index(film.image.id)))
        steps = (
            Checkpoint("", Step(StepKind.FINDING, name).answer(Verdict.PRESENT), tuple(named[name])) for name in named
        )
        outputs[case_id] = Output(final := ", ".join(named) or NO_FINDING, (*steps, Checkpoint("", final)))
    return store_outputs(workspace, user, study_id, arm, outputs)


def _by_case(boxed: Boxed) -> dict[int, list[BoxedFilm]]:
    found = defaultdict(list)
    for film in boxed.films:
        found[film.image.case_id].append(film)
    return found
