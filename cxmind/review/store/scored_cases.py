"""The SQL of learning at signing. Callers hold the transaction."""

import json
from collections.abc import Mapping

from cxmind.models.adapting import Adaptation, ScoredCase
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace

_UNSTUDIED = (
    "NOT EXISTS (SELECT 1 FROM cases this JOIN cases other USING (patient_id) "
    "JOIN study_cases ON study_cases.case_id = other.id WHERE this.id = soft_labels.case_id)"
)
_KEPT = 20


def set_soft_labels(workspace: Workspace, case_id: int, signed_at: str, support: Mapping[str, float]) -> None:
    """Store a case's soft labels, the readers' support for each finding, or delete them if `support` is empty."""
    if not support:
        return workspace.execute("DELETE FROM soft_labels WHERE case_id = ?", case_id)
    return workspace.execute(
        "INSERT INTO soft_labels VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET signed_at = ?2, support = ?3 "
        "WHERE (signed_at, support) != (?2, ?3)",
        *(case_id, signed_at, json.dumps(support, sort_keys=True)),
    )


def excluded_readers(workspace: Workspace) -> set[int]:
    """The readers whose verdicts learning at signing leaves out."""
    return set(json.loads(workspace.setting("excluded_readers") or "[]"))


def set_excluded_readers(workspace: Workspace, readers: set[int]) -> None:
    """Set the readers whom learning at signing leaves out, and mark stale the cases of any added or removed."""
    workspace.execute(
        "INSERT OR IGNORE INTO stale_cases SELECT case_id FROM reviews "
        "WHERE user_id IN (SELECT value FROM json_each(?))",
        json.dumps(list(readers ^ excluded_readers(workspace))),
    )
    workspace.store_setting("excluded_readers", json.dumps(sorted(readers)))


def latest_scored_cases(workspace: Workspace, model: str, most: int) -> dict[int, ScoredCase | None]:
    """Return the model's scores and the soft labels of the latest signed cases, by case id, oldest first.

    A case has None if this model has yet to score it. Cases that the model failed to score are left out, and so are
    those of any patient who is in a study.
    """
    rows = workspace.rows(
        "SELECT soft_labels.case_id, support, scores FROM soft_labels LEFT JOIN film_scores ON "
        f"film_scores.case_id = soft_labels.case_id AND model = ? WHERE {_UNSTUDIED} "
        "ORDER BY signed_at DESC, soft_labels.case_id DESC LIMIT ?",
        *(model, most),
    )
    return {
        row["case_id"]: ScoredCase(json.loads(row["scores"]), json.loads(row["support"])) if row["scores"] else None
        for row in reversed(rows)
        if row["scores"] != "{}"  # the model could not score it
    }


def scores_of(workspace: Workspace, case_id: int, model: str) -> dict[str, float]:
    text = workspace.value("SELECT scores FROM film_scores WHERE case_id = ? AND model = ?", case_id, model)
    scores: dict[str, float] = json.loads(text or "{}")
    return scores


def put_scores(workspace: Workspace, case_id: int, model: str, scores: Mapping[str, float]) -> None:
    """Store a model's scores for a case, unless the case already has scores from that model.

    The first scores stay, so that learning from the case is reproducible.
    """
    sql = "INSERT OR IGNORE INTO film_scores SELECT id, ?, ? FROM cases WHERE id = ?"
    workspace.execute(sql, model, json.dumps(scores), case_id)


def get_adaptation(workspace: Workspace, name: str) -> Adaptation | None:
    text = workspace.value("SELECT adaptation FROM adaptations WHERE name = ?", name)
    return from_json(Adaptation, text) if text else None


def parent_of(workspace: Workspace, name: str) -> str | None:
    parent: str | None = workspace.value("SELECT parent FROM adaptations WHERE name = ?", name)
    return parent


def put_adaptation(workspace: Workspace, name: str, parent: str, adaptation: Adaptation) -> None:
    """Store a version learnt at signing, and delete all but the latest `_KEPT` such versions.

    An older one stays while a reading on screen or an open batch needs it.
    """
    row = name, parent, to_json(adaptation)
    workspace.execute("INSERT OR REPLACE INTO adaptations (name, parent, adaptation) VALUES (?, ?, ?)", *row)
    workspace.execute(
        "DELETE FROM adaptations WHERE id <= (SELECT max(id) FROM adaptations) - ? AND name NOT IN ("
        "SELECT model_version FROM users JOIN reviews ON reviews.id = current_review "
        "JOIN readings ON readings.id = reading_id "
        "UNION SELECT model FROM batches WHERE model NOTNULL AND closed_at ISNULL)",
        _KEPT,
    )
