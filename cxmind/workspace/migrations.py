"""The schema's history. A released migration is never edited; a change is a new function at the end."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database, Migrations

migrations = Migrations("cxmind")


def is_from_newer_version(database: Path) -> bool:
    """Whether it has a migration that this version does not. The file is not changed."""
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        if not Database(connection, execute_plugins=False)["_sqlite_migrations"].exists():
            return False
        applied = {name for (name,) in connection.execute("SELECT name FROM _sqlite_migrations")}
    return bool(applied - {step.name for step in migrations.pending(Database(memory=True))})


@migrations()
def first_schema(db: Database) -> None:
    statement = ""
    for line in Path(__file__).with_name("schema.sql").read_text(encoding="utf-8").splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):  # executescript would commit the migration's transaction
            db.execute(statement)
            statement = ""

    # Rows of these tables can go only with their review, and a review only with its case: by erasing the patient.
    refuse = "BEGIN SELECT raise(ABORT, 'the record of a review is append-only'); END"
    for table in ("acts", "checkpoints", "decisions"):
        db.execute(f"CREATE TRIGGER {table}_fixed BEFORE UPDATE ON {table} {refuse}")
        db.execute(
            f"CREATE TRIGGER {table}_kept BEFORE DELETE ON {table} "
            f"WHEN EXISTS (SELECT 1 FROM reviews WHERE id = old.review_id) {refuse}"
        )
    db.execute(
        "CREATE TRIGGER reviews_kept BEFORE DELETE ON reviews "
        f"WHEN EXISTS (SELECT 1 FROM cases WHERE id = old.case_id) {refuse}"
    )
