"""The SQL for storing models' calls, the counts of their errors, and how batches were chosen."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cxmind.accounts.users import User
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace
from evaluation.errors.calls import Calls
from evaluation.errors.marking import Judgement, Mark

Cell = tuple[str, str, str, str]  # a slice, its value, a finding and a measure
_AMONG = "case_id IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Marked:
    """A model's marks on one case. `slices` has the groups that the case counts in."""

    case_id: int
    slices: list[tuple[str, str]]
    marks: list[Mark]


def unjudged_cases(workspace: Workspace) -> list[int]:
    return workspace.column("SELECT case_id FROM unjudged_cases")


def is_unjudged(workspace: Workspace, case_id: int) -> bool:
    return workspace.exists("SELECT 1 FROM unjudged_cases WHERE case_id = ?", case_id)


def models_with_calls(workspace: Workspace) -> list[str]:
    sql = (
        "WITH RECURSIVE own(name) AS (SELECT min(model) FROM model_calls UNION ALL SELECT (SELECT min(model) FROM "
        "model_calls WHERE model > name) FROM own WHERE name NOTNULL) SELECT name FROM own WHERE name NOTNULL"
    )
    return workspace.column(sql)


def scored_calls(workspace: Workspace, case_id: int) -> dict[str, Calls]:
    """Return the calls that scoring jobs have made on a case, by model."""
    rows = workspace.db.execute("SELECT model, calls FROM model_calls WHERE case_id = ? AND is_scored", (case_id,))
    return {model: from_json(Calls, text) for model, text in rows}


def replace_calls(
    workspace: Workspace, case_id: int, own: Mapping[str, tuple[Calls, Marked]], scored: Collection[str]
) -> None:
    """Replace every model's stored calls and marks on a case, and take it off the list of unjudged cases.

    Rows are deleted and inserted, since the triggers that keep the counts do not follow updates.
    """
    workspace.execute("DELETE FROM model_calls WHERE case_id = ?", case_id)
    for model, (calls, marked) in own.items():
        texts = {"calls": to_json(calls), "slices": json.dumps(marked.slices), "marks": json.dumps(marked.marks)}
        workspace.insert("model_calls", case_id=case_id, model=model, is_scored=model in scored, **texts)
    workspace.execute("DELETE FROM unjudged_cases WHERE case_id = ?", case_id)


def calls_of(workspace: Workspace, model: str, case_ids: Collection[int]) -> dict[int, Calls]:
    sql = f"SELECT case_id, calls FROM model_calls WHERE model = ? AND {_AMONG}"
    return {one: from_json(Calls, text) for one, text in workspace.db.execute(sql, (model, json.dumps([*case_ids])))}


def cases_with_calls(workspace: Workspace, model: str, *, only_final: bool = False) -> set[int]:
    sql = "SELECT case_id FROM model_calls WHERE model = ? AND (NOT ? OR calls ->> 'is_final')"
    return set(workspace.column(sql, model, only_final))


def marks_on(workspace: Workspace, model: str, case_ids: Collection[int]) -> Iterator[Marked]:
    sql = f"SELECT case_id, slices, marks FROM model_calls WHERE model = ? AND {_AMONG} ORDER BY case_id"
    for case_id, slices, marks in workspace.db.execute(sql, (model, json.dumps([*case_ids]))):
        own = [Mark(finding, Judgement(measure), basis) for finding, measure, basis in json.loads(marks)]
        yield Marked(case_id, [(name, value) for name, value in json.loads(slices)], own)


def hidden_cases(workspace: Workspace, user: User) -> set[int]:
    """Return the cases whose reference and reviews the user must not see yet, as a reader in a batch or study."""
    sql = "SELECT case_id FROM blind_cases WHERE user_id = ?1 UNION SELECT case_id FROM masked_cases WHERE user_id = ?1"
    return set(workspace.column(sql, user.id))


def cases_with_a_standard(workspace: Workspace) -> set[int]:
    sql = "SELECT id FROM cases WHERE reference ->> 'findings' NOTNULL UNION SELECT case_id FROM signatures"
    return set(workspace.column(sql))


def taken_cases(workspace: Workspace) -> set[int]:
    """Return the cases that have a signed diagnosis, or have been chosen for a batch that is still open."""
    signed = "SELECT case_id FROM signatures WHERE is_diagnosis AND signature ->> 'is_standing'"
    return set(workspace.column(f"{signed} UNION SELECT case_id FROM open_reads JOIN batch_choices USING (batch_id)"))


def patients_of(workspace: Workspace, case_ids: Collection[int]) -> dict[int, int]:
    sql = "SELECT id, patient_id FROM cases WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    return dict(workspace.db.execute(sql, (json.dumps([*case_ids]),)))


def kept_counts(workspace: Workspace, model: str, most_values: int) -> tuple[Counter[Cell], list[str]]:
    """Return a model's stored error counts over all cases, and the names of the slices left out of them.

    A slice is left out if it has more than `most_values` values.
    """
    counts, crowded, name = Counter[Cell](), list[str](), ""
    while name := workspace.value("SELECT min(slice) FROM error_counts WHERE model = ? AND slice > ?", model, name):
        own = "FROM error_counts WHERE model = ? AND slice = ?"
        if len(workspace.column(f"SELECT DISTINCT value {own} LIMIT ?", model, name, most_values + 1)) > most_values:
            crowded.append(name)
        else:
            rows = workspace.db.execute(f"SELECT slice, value, finding, measure, count {own}", (model, name))
            counts.update({row[:4]: row[4] for row in rows})
    return counts, crowded


def counts_of(workspace: Workspace, model: str, case_ids: Collection[int]) -> Counter[Cell]:
    sql = (
        f"SELECT slice, value, finding, measure, count(*) FROM error_cells WHERE model = ? AND {_AMONG} "
        "GROUP BY 1, 2, 3, 4"
    )
    return Counter({row[:4]: row[4] for row in workspace.db.execute(sql, (model, json.dumps([*case_ids])))})


def cases_in(
    workspace: Workspace, model: str, group: tuple[str, str], finding: str | None, measures: Sequence[str], after: int
) -> Iterator[int]:
    """Return the ids above `after` of the cases in a (slice, value) group that have any of these marks.

    The mark must be on `finding`, unless that is None.
    """
    sql = (
        "SELECT DISTINCT case_id FROM error_cells WHERE model = ? AND slice = ? AND value = ? AND case_id > ? AND "
        "finding = coalesce(?, finding) AND measure IN (SELECT value FROM json_each(?)) ORDER BY case_id"
    )
    return (row[0] for row in workspace.db.execute(sql, (model, *group, after, finding, json.dumps(measures))))


def insert_choice(workspace: Workspace, batch_id: int, chosen: str, weights: Iterable[tuple[int, int]]) -> None:
    workspace.insert("batch_choices", batch_id=batch_id, choice=chosen)
    for case_id, weight in weights:
        workspace.execute(
            "INSERT INTO random_shares SELECT ?, id, ? FROM cases WHERE id = ?", batch_id, weight, case_id
        )


def choice_of(workspace: Workspace, batch_id: int) -> str | None:
    text: str | None = workspace.value("SELECT choice FROM batch_choices WHERE batch_id = ?", batch_id)
    return text


def chosen_batches(workspace: Workspace, most: int) -> list[int]:
    return workspace.column("SELECT batch_id FROM batch_choices ORDER BY 1 DESC LIMIT ?", most)


def random_share(workspace: Workspace, batch_id: int) -> dict[int, int]:
    """Return the cases that were drawn at random for a batch, each with its sampling weight."""
    return dict(workspace.db.execute("SELECT case_id, weight FROM random_shares WHERE batch_id = ?", (batch_id,)))
