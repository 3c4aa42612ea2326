"""A study's ratings in long format, one line for each thing that a reader was asked to score."""

from collections.abc import Iterator

from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.studies import store
from cxmind.studies.blinding import cards
from cxmind.studies.marks import Phase, sheet_of, slots_of
from cxmind.studies.records import Observation, Standing, Status, Study, pseudonym
from cxmind.studies.rubrics import Kind
from cxmind.studies.store import cases_of, outputs_of, readers_of
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace

# Exact years, beside a centre, would name most readers.
BANDS = {"under 5 years": 0, "5 to 9 years": 5, "10 years or more": 10}
UNKNOWN_BAND = "not given"


def band(years: int | None) -> str:
    """
    >>> band(0), band(9), band(None)
    ('under 5 years', '5 to 9 years', 'not given')
    """
    return UNKNOWN_BAND if years is None else [name for name, least in BANDS.items() if years >= least][-1]


def own_observations(workspace: Workspace, study: Study) -> Iterator[Observation]:
    """Yield the ratings made on this install, one for each thing that a reader was asked to score.

    Side by side, the arms are put in the design's order, and the score is mirrored to match.
    """
    assert study.parts is not None
    design, rubric, vocabulary = study.design, study.design.rubric, load_vocabulary(workspace.folder)
    findings = {criterion.name: vocabulary.listed(criterion.name) for criterion in rubric.criteria}
    truths = {case.case_id: case.truth for case in cases_of(workspace, study.id)}
    sizes = {key: len(cards(output, study.parts)) for key, output in outputs_of(workspace, study.id).items()}
    readers = [reader for reader in readers_of(workspace, study.id) if reader.standing is not Standing.EXCLUDED]
    for reader in sorted(readers, key=lambda reader: reader.pseudonym or 0):
        marks = store.marks_by_item(workspace, reader)
        for listed in store.items_of(workspace, reader):
            item, sheet = listed.item, sheet_of(marks.get(listed.id, ()))
            seconds = {Phase.UNAIDED: sheet.unaided_seconds, Phase.AIDED: sheet.seconds - sheet.unaided_seconds}
            arms = [arm for arm in design.arms if arm.key in (item.arm, item.other_arm)]
            for index, slot in enumerate(slots_of(rubric, sizes[item.case_id, item.arm], item.phase)):
                scores = sheet.history.get(index, [])
                if arms[0].key != item.arm:
                    mirror = round(2 * rubric.middle(slot.criterion))
                    scores = [None if score is None else mirror - score for score in scores]
                truth = truths[item.case_id] if rubric.kind is Kind.AIDED else None
                yield Observation(
                    pseudonym(reader.pseudonym),
                    reader.centre,
                    band(reader.experience),
                    case_number(item.case_id),
                    arms[0].name,
                    arms[1].name if item.other_arm else "",
                    design.arm(item.arm).name if item.other_arm else "",
                    slot.criterion.name,
                    slot.checkpoint,
                    slot.phase,
                    item.purpose,
                    Status.NOT_RATED if not scores else Status.CANNOT_ASSESS if scores[-1] is None else Status.RATED,
                    scores[-1] if scores else None,
                    tuple(scores[:-1]),
                    None if truth is None else findings[slot.criterion.name] in truth,
                    listed.position,
                    round(sheet.seconds, 1),
                    sheet.comment if index == 0 else "",
                    item.session,
                    round(sheet.seconds if item.phase else seconds[slot.phase], 1) if slot.phase else None,
                )
