"""The schema's history. A released migration is never edited; a change is a new function at the end."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database, Migrations

migrations = Migrations("cxmind")


def is_from_newer_version(database: Path) -> bool:
    """Return whether the database has a migration that this version lacks, without changing the file."""
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        if not Database(connection, execute_plugins=False)["_sqlite_migrations"].exists():
            return False
        applied = {name for (name,) in connection.execute("SELECT name FROM _sqlite_migrations")}
    return bool(applied - {step.name for step in migrations.pending(Database(memory=True))})


@migrations()
def first_schema(db: Database) -> None:
    _run_script(db, "first.sql")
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


@migrations()
def corrections_and_changes(db: Database) -> None:
    db.execute("ALTER TABLE cases ADD COLUMN has_edited_notes INTEGER NOT NULL DEFAULT 0")
    # The first schema does not say who wrote a note, so any of them may be a person's.
    db.execute("UPDATE cases SET has_edited_notes = EXISTS (SELECT 1 FROM json_each(notes) WHERE value != '')")
    db.execute("CREATE INDEX cases_label ON cases (label COLLATE NOCASE)")
    db.execute(
        "CREATE TABLE patient_corrections (id INTEGER PRIMARY KEY AUTOINCREMENT, "
        "patient_id INTEGER NOT NULL REFERENCES patients ON DELETE CASCADE, "
        "user_id INTEGER NOT NULL REFERENCES users, description TEXT NOT NULL, created_at TEXT NOT NULL)"
    )
    db.execute("CREATE INDEX patient_corrections_patient ON patient_corrections (patient_id)")
    # Counted here, so that open pages follow the command line and other servers too.
    db.execute("INSERT INTO settings VALUES ('changes', 0)")
    listed = {
        "cases": ("INSERT", "UPDATE", "DELETE"),
        "images": ("INSERT", "UPDATE"),
        "patients": ("UPDATE OF split",),
        "worklist": ("INSERT",),
        "users": ("INSERT", "UPDATE OF name, role, centre, experience, is_active, password"),
        "flags": ("INSERT", "UPDATE"),
        "studies": ("INSERT", "UPDATE", "DELETE"),
        "study_cases": ("INSERT", "UPDATE", "DELETE"),
        "study_outputs": ("INSERT", "DELETE"),
        "study_readers": ("INSERT", "UPDATE", "DELETE"),
        "study_log": ("INSERT",),
        "promotions": ("INSERT",),
    }
    for table, events in listed.items():
        for event in events:
            db.execute(
                f"CREATE TRIGGER {table}_counted_{event.split()[0].lower()} AFTER {event} ON {table} "
                "BEGIN UPDATE settings SET value = value + 1 WHERE name = 'changes'; END"
            )


@migrations()
def summaries_and_learning(db: Database) -> None:
    _run_script(db, "summaries.sql")


@migrations()
def teams(db: Database) -> None:
    _run_script(db, "teams.sql")


@migrations()
def films_in_detail(db: Database) -> None:
    _run_script(db, "films.sql")


@migrations()
def leases(db: Database) -> None:
    _run_script(db, "leases.sql")


@migrations()
def crossover(db: Database) -> None:
    _run_script(db, "crossover.sql")


@migrations()
def privacy(db: Database) -> None:
    _run_script(db, "privacy.sql")


@migrations()
def references(db: Database) -> None:
    _run_script(db, "references.sql")


@migrations()
def recorded_outputs(db: Database) -> None:
    _run_script(db, "outputs.sql")


@migrations()
def plain_names(db: Database) -> None:
    (trigger,) = db.execute("SELECT sql FROM sqlite_schema WHERE name = 'marks_fixed'").fetchone()
    db.execute("DROP TRIGGER marks_fixed")
    db.execute("""UPDATE marks SET mark = replace(mark, '","deed":"', '","action":"') WHERE mark ->> 'deed' NOTNULL""")
    db.execute(trigger)
    db.execute("ALTER TABLE study_log RENAME COLUMN deed TO action")
    _, _, database = db.execute("PRAGMA database_list").fetchone()
    for file in Path(database).parent.glob("runs/*/*/sightings.json") if database else ():
        file.rename(file.with_name("detections.json"))


@migrations()
def jobs(db: Database) -> None:
    _run_script(db, "jobs.sql")


@migrations()
def errors(db: Database) -> None:
    _run_script(db, "errors.sql")
    # Whatever a case is sliced by, or judged against, has it judged again when it changes.
    image = "(SELECT case_id FROM images WHERE id = {row}.image_id)"
    sources = {
        ("cases", "UPDATE OF patient_id, reference, assessed, centre, age, sex, extras"): "{row}.id",
        **dict.fromkeys((("images", "INSERT"), ("images", "UPDATE OF facts")), "{row}.case_id"),
        **dict.fromkeys((("image_boxes", "INSERT"), ("image_boxes", "UPDATE"), ("image_boxes", "DELETE")), image),
        **dict.fromkeys((("tags", "INSERT"), ("tags", "DELETE"), ("adjudications", "INSERT")), "{row}.case_id"),
    }
    for (table, event), case in sources.items():
        case_id = case.format(row="old" if event == "DELETE" else "new")
        db.execute(
            f"CREATE TRIGGER unjudged_by_{table}_{event.split()[0].lower()} AFTER {event} ON {table} BEGIN "
            f"INSERT INTO unjudged_cases SELECT id FROM cases WHERE id = {case_id} "
            "AND EXISTS (SELECT 1 FROM model_calls WHERE case_id = cases.id) ON CONFLICT DO NOTHING; END"
        )


@migrations()
def api(db: Database) -> None:
    _run_script(db, "api.sql")


@migrations()
def soft_labels(db: Database) -> None:
    named = "SELECT type, name, sql FROM sqlite_schema WHERE name LIKE 'lessons!_%' ESCAPE '!'"
    others = db.execute(named).fetchall()
    for kind, name, _ in others:
        db.execute(f"DROP {kind} {name}")
    db.execute("ALTER TABLE lessons RENAME TO soft_labels")
    db.execute("UPDATE settings SET name = 'soft_labels_changed' WHERE name = 'lessons_changed'")
    for _, _, sql in others:
        db.execute(sql.replace("lessons", "soft_labels"))


def _run_script(db: Database, name: str) -> None:
    statement = ""
    for line in (Path(__file__).with_name("schema") / name).read_text(encoding="utf-8").splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):  # executescript would commit the migration's transaction
            db.execute(statement)
            statement = ""
