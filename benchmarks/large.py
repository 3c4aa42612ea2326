"""Large synthetic workspaces: a hundred cases that are reviewed through the app's own code, and copied in SQL."""

from pathlib import Path

import numpy as np

from cxmind.accounts.store import ensure_user, local_user
from cxmind.accounts.users import Role
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.imaging.radiograph import Display, Radiograph, full_range
from cxmind.team.batches import hand_out
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.workspace import Workspace
from evaluation.errors.judging import judge_waiting
from tests.support.scripted import Desk, add_case

BLOCK = 100
_TABLES = (
    *("patients", "cases", "images", "worklist", "batch_reads", "reviews", "readings", "checkpoints"),
    *("reading_checkpoints", "acts", "decisions", "signed_facts", "signatures", "tied_cases", "soft_labels"),
    *("model_calls", "feed"),
)
_OWNERS = {
    "patient_id": "patients",
    "case_id": "cases",
    "review_id": "reviews",
    "reading_id": "readings",
    "parent_id": "readings",
    "first_id": "readings",
}
_TEXT_KEYS = ("key", "checkpoint_id", "result_id", "branch", "link", "study", "fingerprint")


def large_workspace(folder: Path, cases: int) -> Workspace:
    """It has as many signed reviews as cases. Of every ten cases, one is read twice and is tied, and one is unread."""
    workspace = Workspace(folder)
    owner, desks = (
        local_user(workspace),
        [Desk(workspace, ensure_user(workspace, name, Role.READER)) for name in ("Ada", "Ben")],
    )
    with workspace.writing():
        for number in range(BLOCK):
            case = add_case(workspace, owner, CaseRow(split=Split.TRAIN, centre=f"Centre {number % 5}"))
            readers = desks if number % 10 == 0 else [] if number % 10 == 1 else desks[:1]
            for place, desk in enumerate(readers):
                hand_out(workspace, owner, [case], [desk.user.id])
                desk.open(case, run=False).run().do("reject" if place else "accept", "Effusion")
                desk.do("sign")
        judge_waiting(workspace)
        last = {
            table: workspace.value(f"SELECT max(id) FROM {table}")
            for table in (*_OWNERS.values(), "images", "acts", "decisions", "reading_checkpoints", "feed")
        }
        workspace.execute(
            "CREATE TEMP TABLE copies AS WITH RECURSIVE c(k) AS (VALUES (1) UNION ALL SELECT k + 1 "
            "FROM c LIMIT ?) SELECT k FROM c",
            cases // BLOCK - 1,
        )
        for table in _TABLES:
            columns = [row["name"] for row in workspace.rows(f"PRAGMA table_info({table})")]
            values = ", ".join(_copied(table, column, last) for column in columns)
            workspace.execute(
                f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM copies CROSS JOIN (SELECT * "
                f"FROM {table} LIMIT -1)"
            )
        workspace.execute(
            f"INSERT INTO case_index (rowid, words, facets) SELECT id + k * {BLOCK}, words, facets "
            "FROM copies CROSS JOIN (SELECT rowid AS id, * FROM case_index LIMIT -1)"
        )
        workspace.execute("DELETE FROM unjudged_cases")  # their marks were copied too
        for image in range(BLOCK + 1, cases + 1):
            film = Radiograph(
                np.full((48, 40), image % 65536, np.uint16), np.zeros((48, 40), np.uint8), Display((full_range(0, 1),))
            )
            film.pixels[0, 0] = image // 65536
            (path := workspace.films.path(content := content_hash(film))).parent.mkdir(exist_ok=True)
            path.write_bytes(pack(film))
            workspace.update("images", image, content=content)
    workspace.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return workspace


def _copied(table: str, column: str, last: dict[str, int]) -> str:
    def moved(name: str, owner: str) -> str:
        return f"{name} + k * {last[owner]}"

    if column in _TEXT_KEYS or (table, column) == ("checkpoints", "id"):
        return f"{column} || '-' || k"
    if column == "id" or column in _OWNERS:
        return moved(column, _OWNERS.get(column, table))
    return {
        "entry": "json_set(entry, '$.id', id || '-' || k)",
        "context": f"json_set(context, '$.images[0].image_id', (context ->> '$.images[0].image_id') + k * {BLOCK})",
        "signature": (
            f"json_set(signature, '$.review_id', {moved('review_id', 'reviews')}, '$.case_id', "
            f"{moved('case_id', 'cases')})"
        ),
    }.get(column, column)
