"""Analysing a study, and exporting its data, protocol, figures and report as one zip."""

import json
from collections.abc import Iterator
from dataclasses import replace

from cxmind.accounts.users import User
from cxmind.errors import InvalidInput
from cxmind.sheets import Cell, Rows, as_csv, as_xlsx
from cxmind.studies.design import Measure
from cxmind.studies.exchange import all_observations, departures, late_installs, protocol_of
from cxmind.studies.marks import Phase
from cxmind.studies.records import Observation, Study
from cxmind.studies.rubrics import Criterion, Kind, Rubric
from cxmind.studies.store import log_of, returns_of
from cxmind.workspace.workspace import Workspace
from evaluation.documents import Document, Results, Table, as_word
from evaluation.mrmc.orh import Components
from evaluation.studies.analysis import Analysis
from evaluation.studies.figures import draw, figures_of
from evaluation.studies.methods import methods

DICTIONARY = {
    "reader": "The reader's pseudonym. Another install's readers have that install's code before theirs.",
    "centre": "The reader's centre, when they joined the study.",
    "experience": "The reader's years of experience, as a band.",
    "case": "The case's number on this install, or another install's code and its own count.",
    "arm": "The arm that was rated. Side by side, the first of the two in the design's order.",
    "other_arm": "Side by side, the second arm.",
    "left_arm": "Side by side, the arm that was shown on the left.",
    "criterion": "The rubric's criterion.",
    "checkpoint": "Where each checkpoint is rated, its number in the output.",
    "phase": "In an aided read, unaided or aided.",
    "purpose": "main, repeat (hidden; for consistency only) or practice (never counted).",
    "status": "rated, cannot assess or not rated.",
    "score": "The standing score; protocol.json has the anchors. Side by side, low favours arm and high other_arm.",
    "earlier_scores": "The scores that the reader gave before it, in order; x is cannot assess.",
    "truth": "In an aided read, 1 if the case's reference has the finding, else 0.",
    "position": "The item's place in the reader's own order.",
    "item_seconds": "The active time on the whole item, repeated on each of its lines.",
    "comment": "The reader's comment, on the item's first line. The CSV puts ' before a leading =, +, - or @.",
    "session": "In a crossover, 1 or 2.",
    "phase_seconds": "In an aided read, the active time in this phase.",
}


def analyse(workspace: Workspace, user: User, study_id: int) -> tuple[Study, Analysis]:
    study, observations = all_observations(workspace, user, study_id)
    left = [
        departures(workspace, study),
        *filter(None, (other.departures for other in returns_of(workspace, study_id))),
    ]
    return study, Analysis(study.design, observations, frozenset(late_installs(workspace, study_id)), left)


def pilot_components(workspace: Workspace, user: User, study_id: int, measure: Measure) -> Components:
    """Return an aided study's variance components, with which to size a larger study.

    They come from the study's first finding and first aid. Their number of cases is the total, even where the measure
    uses only the diseased or only the healthy cases.
    """
    trials = analyse(workspace, user, study_id)[1].trials
    if not trials or len(trials[0].reads.readers) < 2:
        raise InvalidInput("A pilot is an aided study in which two readers have each rated two cases of each kind.")
    return replace(trials[0].fits[measure].components, cases=len(trials[0].reads.truth))


def results(workspace: Workspace, study: Study, analysis: Analysis) -> Results:
    captions = {name: caption for name, (caption, _) in figures_of(analysis).items()}
    return Results(methods(workspace, study, analysis), analysis.tables(), captions)


def export(workspace: Workspace, user: User, study_id: int) -> bytes:
    study, analysis = analyse(workspace, user, study_id)
    found, figures = results(workspace, study, analysis), {name: draw(analysis, name) for name in figures_of(analysis)}
    ratings: Rows = [list(DICTIONARY), *map(_line, analysis.observations)]
    dictionary: Rows = [("column", "meaning"), *DICTIONARY.items()]
    hashes = {study.site[:4]: study.cases_hash} | {r.site[:4]: r.cases_hash for r in returns_of(workspace, study_id)}
    events = [(event.time, event.action) for event in log_of(workspace, study_id)]
    protocol = protocol_of(workspace, user, study_id) | {"cases_hashes": hashes, "log": events}
    design, tables = study.design, {table.title: [table.columns, *table.rows] for table in found.tables}
    record = (
        ("Design", design.hash),
        *((f"Cases of install {site}", str(own)) for site, own in hashes.items()),
        *((f"{time[:16].replace('T', ' ')} UTC", action) for time, action in events),
    )
    appendix = (_rubric(design.rubric), Table("Record", ("", ""), record))
    files = {
        "ratings.csv": as_csv(ratings),
        "ratings.xlsx": as_xlsx({"Long format": ratings, "Dictionary": dictionary, **tables}),
        "dictionary.csv": as_csv(dictionary),
        "protocol.json": json.dumps(protocol, indent=2, ensure_ascii=False).encode(),
    }
    for number, criterion in enumerate(
        study.design.rubric.criteria if study.design.rubric.kind is Kind.AIDED else (), 1
    ):
        files[f"imrmc/{number}-{as_word(criterion.name)}.imrmc"] = "\n".join(_imrmc(analysis, criterion)).encode()
    return Document(design.title, found.methods, found.tables, figures, appendix=appendix).bundle(files)


def _rubric(rubric: Rubric) -> Table:
    rows = tuple(
        (
            one.name,
            one.question,
            "\n".join(f"{score}: {words}" for score, words in enumerate(one.anchors, rubric.lowest)),
        )
        for one in rubric.criteria
    )
    sides = "As readers saw it, with A on the left. In the results, the scores follow the arms."
    return Table(
        f"Rubric: {rubric.title}", ("Criterion", "Question", "Anchors"), rows, sides * (rubric.kind is Kind.PREFERENCE)
    )


def _line(one: Observation) -> list[Cell]:
    earlier = " ".join("x" if score is None else str(score) for score in one.earlier_scores)
    cells = vars(one) | {"earlier_scores": earlier, "truth": None if one.truth is None else int(one.truth)}
    return [str(cells[name]) if isinstance(cells[name], str) else cells[name] for name in DICTIONARY]


def _imrmc(analysis: Analysis, criterion: Criterion) -> Iterator[str]:
    """Yield the lines of an input file for the FDA's iMRMC program, for one finding.

    After the header comes each case's truth, under the reader -1, and then a line for each read.
    """
    own = [one for one in analysis.main if one.criterion == criterion.name and None not in (one.score, one.truth)]
    trials = [trial for trial in analysis.trials if trial.criterion == criterion]
    analysed = {reader for trial in trials for reader in trial.reads.readers}
    left_out = sorted({one.reader for one in own} - analysed) if analysed else []
    own = [one for one in own if one.reader not in left_out]
    aids = {arm.name: f"aided{number}_{as_word(arm.name)}" for number, arm in enumerate(analysis.design.arms, 1)}
    lines = [(one.reader, one.case, aids[one.arm] if one.phase is Phase.AIDED else "unaided", one.score) for one in own]
    truths = {one.case: int(bool(one.truth)) for one in own}
    yield f"Confidence in {as_word(criterion.name)}, unaided and aided"
    yield from (f"Left out, for too few cases of each kind: {as_word(reader)}" for reader in left_out)
    yield from (f"N{truth}: {sum(value == truth for value in truths.values())}" for truth in (0, 1))
    yield from (f"{name}: {len({line[place] for line in lines})}" for name, place in (("NR", 0), ("NM", 2)))
    yield "BEGIN DATA:"
    yield from (f"-1,case{as_word(case)},truth,{truth}" for case, truth in truths.items())
    yield from (f"{as_word(reader)},case{as_word(case)},{aid},{score}" for reader, case, aid, score in lines)
