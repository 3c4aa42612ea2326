"""Salvaging a damaged database, by building a sound one from every row that can still be read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from cxmind.words import case_number
from cxmind.workspace.checking import Damage
from cxmind.workspace.contents import DATABASE
from cxmind.workspace.migrations import migrations

_NOT_COPIED = ("sqlite_", "_sqlite_migrations", "case_index")
_LONGEST_GAP = 2**16  # in rowids; a page holds far fewer rows
# What cannot be shown without the rows that it has lost, though no foreign key says so.
_INCOMPLETE = {
    "cases": "id NOT IN (SELECT case_id FROM images)",
    "reviews": "reading_id NOT IN (SELECT id FROM readings)",
}


def salvage(damaged: Path, out: Path) -> list[Damage]:
    """Copy every readable row of a damaged database into a new one, and return what was lost.

    The result names the tables that lost rows, and the cases that lost something with them.
    """
    with closing(sqlite3.connect(damaged, timeout=30)) as old, closing(sqlite3.connect(out)) as new:
        migrations.apply(Database(new, execute_plugins=False))
        triggers = new.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for name, _ in triggers:
            new.execute(f"DROP TRIGGER {name}")
        listed = new.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = [name for (name,) in listed if not name.startswith(_NOT_COPIED)]
        with suppress(sqlite3.DatabaseError):
            old.execute("BEGIN")
        holed = [table for table in tables if not _copy(old, new, table)]
        with suppress(sqlite3.DatabaseError):  # an erased row's id is never given to another
            for name, last in old.execute("SELECT name, seq FROM sqlite_sequence"):
                new.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (last, name))
        cases = _drop_orphans(new, tables)
        new.execute("INSERT OR IGNORE INTO stale_cases SELECT id FROM cases")
        for _, sql in triggers:
            new.execute(sql)
        new.commit()
    lost = [Damage(f"Some rows cannot be read in: {', '.join(holed)}.", DATABASE)] if holed else []
    return lost + [Damage("Some or all of its record cannot be read.", DATABASE, case_number(one)) for one in cases]


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> bool:
    """Copy a table's readable rows to the new database, and return whether every row could be read.

    A table or column that an older schema lacks is no loss.
    """
    try:
        there = {row[1] for row in old.execute(f"PRAGMA table_info({table})")}
    except sqlite3.DatabaseError:
        return False
    described = [row for row in new.execute(f"PRAGMA table_info({table})") if row[1] in there]
    if not described:
        return True
    columns, gaps = ", ".join(row[1] for row in described), list[object]()
    (sql,) = new.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    key = ", ".join(f"{row[1]} DESC" for row in sorted(described, key=lambda row: row[5]) if row[5])
    rows = (
        _from_both_ends(old, table, columns, key, gaps)
        if "WITHOUT ROWID" in sql
        else _around(old, table, columns, gaps)
    )
    for row in rows:
        with suppress(sqlite3.DatabaseError):
            new.execute(f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({', '.join('?' * len(row))})", row)
    return not gaps


def _around(old: sqlite3.Connection, table: str, columns: str, gaps: list[object]) -> Iterator[Any]:
    """Yield a table's readable rows in rowid order, stepping over bad pages and noting them in `gaps`.

    Rows are read one at a time, since a cursor that reads ahead loses the row before a bad page.
    """
    sql, last, failures = (
        f"SELECT rowid, {columns} FROM {table} NOT INDEXED WHERE rowid > ? ORDER BY rowid LIMIT 1",
        0,
        0,
    )
    while failures < _LONGEST_GAP:
        try:
            row = old.execute(sql, (last,)).fetchone()
        except sqlite3.DatabaseError:
            gaps.append(last)
            last, failures = last + 1, failures + 1
            continue
        if row is None:
            return
        last, failures = row[0], 0
        yield row[1:]


def _from_both_ends(old: sqlite3.Connection, table: str, columns: str, key: str, gaps: list[object]) -> Iterator[Any]:
    for order in (key.replace(" DESC", ""), key):
        try:
            yield from old.execute(f"SELECT {columns} FROM {table} ORDER BY {order}")
            return
        except sqlite3.DatabaseError:
            gaps.append(order)


def _drop_orphans(new: sqlite3.Connection, tables: list[str]) -> list[int]:
    """Delete or detach the rows that have lost a row they depend on, and return the affected cases' ids."""
    rules = [(table, "DELETE FROM {}", condition) for table, condition in _INCOMPLETE.items()]
    for table in tables:
        for _, _, parent, column, key, _, on_delete, _ in new.execute(f"PRAGMA foreign_key_list({table})").fetchall():
            keys = [row[1] for row in new.execute(f"PRAGMA table_info({parent})") if row[5]]
            action = f"UPDATE {{}} SET {column} = NULL" if on_delete == "SET NULL" else "DELETE FROM {}"
            rules.append(
                (
                    table,
                    action,
                    f"{column} NOT IN (SELECT {key or (column if column in keys else keys[0])} FROM {parent}) "
                    f"AND {column} NOTNULL",
                )
            )
    cases, before = set[int](), -1
    while before != new.total_changes:
        before = new.total_changes
        for table, action, condition in rules:
            if owner := {"cases": "id", "images": "case_id", "reviews": "case_id"}.get(table):
                cases.update(case for (case,) in new.execute(f"SELECT {owner} FROM {table} WHERE {condition}"))
            new.execute(f"{action.format(table)} WHERE {condition}")
    return sorted(cases)
