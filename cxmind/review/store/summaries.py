"""The SQL of signed reviews' summaries. Callers hold the transaction.

The summaries are signatures, tallies of corrections, and tied cases, which are those that wait for a ruling.
"""

import json
from collections import defaultdict
from collections.abc import Iterable

from cxmind.cases.records import Case, Split
from cxmind.review.signatures import Signature
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace


def stale_cases(workspace: Workspace) -> list[int]:
    return workspace.column("SELECT case_id FROM stale_cases")


def is_stale(workspace: Workspace, case_id: int) -> bool:
    return workspace.exists("SELECT 1 FROM stale_cases WHERE case_id = ?", case_id)


def set_signatures(workspace: Workspace, case: Case, signatures: Iterable[tuple[Signature, bool, str]]) -> None:
    """Replace a case's stored signatures, and clear the case's stale mark.

    Each signature comes with whether it is its reader's first signed diagnosis of the case, and when it was last
    signed.
    """
    for table in ("signatures", "stale_cases"):
        workspace.execute(f"DELETE FROM {table} WHERE case_id = ?", case.id)
    for signature, is_diagnosis, last_signed in signatures:
        workspace.insert(
            "signatures",
            review_id=signature.review_id,
            case_id=case.id,
            is_diagnosis=is_diagnosis,
            signed_at=signature.signed_at,
            run=workspace.value("SELECT coalesce(max(created_at), '') FROM runs WHERE created_at < ?", last_signed),
            is_train=case.split is Split.TRAIN,
            signature=to_json(signature),
        )


def diagnoses_of(workspace: Workspace, case_id: int) -> list[Signature]:
    sql = (
        "SELECT signature FROM signatures INDEXED BY signatures_case WHERE case_id = ? AND is_diagnosis "
        "ORDER BY signed_at"
    )
    return [from_json(Signature, text) for text in workspace.column(sql, case_id)]


def latest_corrections(workspace: Workspace, most: int) -> list[tuple[str, list[str]]]:
    """Return the signing time and the corrected findings of each of the latest diagnoses, oldest first."""
    sql = "SELECT signed_at, signature -> 'corrections' FROM signatures WHERE is_diagnosis = 1 ORDER BY 1 DESC LIMIT ?"
    return [(time, [name for name, _ in json.loads(text)]) for time, text in workspace.db.execute(sql, (most,))][::-1]


def who_corrected(workspace: Workspace, most: int) -> list[dict[int, bool]]:
    """Return, for each case of the latest `most` diagnoses, whether each of its readers corrected anything.

    Readers are keyed by id. A diagnosis that has been reopened and not signed again is left out.
    """
    sql = (
        "SELECT case_id, signature ->> 'user_id', json_array_length(signature, '$.corrections') FROM signatures "
        "WHERE is_diagnosis = 1 AND signature ->> 'is_standing' ORDER BY signed_at DESC LIMIT ?"
    )
    cases: dict[int, dict[int, bool]] = defaultdict(dict)
    for case_id, user_id, count in workspace.db.execute(sql, (most,)):
        cases[case_id][user_id] = count > 0
    return list(cases.values())


def diagnoses_between(workspace: Workspace, start: str, end: str) -> list[Signature]:
    sql = (
        "SELECT signature FROM signatures WHERE is_diagnosis = 1 AND signed_at >= ? AND signed_at < ? "
        "ORDER BY signed_at"
    )
    return [from_json(Signature, text) for text in workspace.column(sql, start, end)]


def count_diagnosed_training_cases(workspace: Workspace, most: int) -> int:
    """Return how many training cases have a signed diagnosis, counting no further than `most`."""
    sql = (
        "SELECT count(*) FROM (SELECT DISTINCT case_id FROM signatures "
        "WHERE is_diagnosis = 1 AND is_train AND signature ->> 'is_standing' LIMIT ?)"
    )
    return int(workspace.value(sql, most))


def held_out_signatures(workspace: Workspace) -> list[tuple[int, int, str]]:
    """Return the case id, reader id and first signing time of each signed review of a held-out patient."""
    sql = (
        "SELECT case_id, signature ->> 'user_id', signed_at FROM signatures WHERE NOT is_train AND signature ->> "
        "'is_standing'"
    )
    return list(workspace.db.execute(sql))


def tallies_since(workspace: Workspace, run: str) -> list[tuple[bool, str, str, int]]:
    """Return the counts of corrections since a training run, the commonest first.

    `run` is the time at which the run was created. Each row has whether the patients are in the train split, the
    finding, the reason and the count.
    """
    sql = "SELECT is_train, finding, reason, sum(count) FROM tallies WHERE run >= ? GROUP BY 1, 2, 3 ORDER BY 4 DESC"
    return [(bool(row[0]), row[1], row[2], row[3]) for row in workspace.db.execute(sql, (run,))]


def set_tied(workspace: Workspace, case_id: int, *, is_tied: bool) -> None:
    sql = "INSERT OR IGNORE INTO tied_cases VALUES (?)" if is_tied else "DELETE FROM tied_cases WHERE case_id = ?"
    workspace.execute(sql, case_id)


def tied_cases(workspace: Workspace, after: int, most: int) -> list[int]:
    return workspace.column("SELECT case_id FROM tied_cases WHERE case_id > ? ORDER BY 1 LIMIT ?", after, most)


def count_tied(workspace: Workspace) -> int:
    return int(workspace.value("SELECT count(*) FROM tied_cases"))


def mark_all_stale(workspace: Workspace) -> None:
    workspace.execute("INSERT OR IGNORE INTO unjudged_cases SELECT case_id FROM model_calls")
    workspace.execute("INSERT INTO feed (kind, case_id) SELECT DISTINCT 'amendment', case_id FROM signatures")
    workspace.execute(
        "INSERT OR IGNORE INTO stale_cases SELECT id FROM cases "
        "WHERE reference ->> 'findings' NOTNULL OR id IN (SELECT case_id FROM reviews)"
    )


def readings_between(workspace: Workspace, start: str, end: str) -> list[Signature]:
    """Return the signatures of diagnoses, and of reviews of recorded models, first signed in the period.

    The earliest comes first.
    """
    sql = (
        "SELECT signature FROM signatures JOIN reviews ON reviews.id = review_id WHERE signed_at >= ? AND "
        "signed_at < ? "
        "AND (model != '' OR question ->> 'kind' = 'diagnosis') ORDER BY signed_at, review_id"
    )
    return [from_json(Signature, text) for text in workspace.column(sql, start, end)]
