import gzip
import random
import shutil
from contextlib import suppress

import pytest

from cxmind.accounts.store import local_user
from cxmind.cases.editing import erase_patient, set_notes
from cxmind.cases.store.cases import get_case
from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.context import Notes
from cxmind.workspace.health import health
from cxmind.workspace.mirror import Mirror
from tests.support.films import write
from tests.support.scripted import add_case


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture
def mirror(tmp_path, bucket):
    mirror = Mirror(tmp_path / "first", bucket)
    add_case(mirror.workspace, local_user(mirror.workspace))
    write(mirror.workspace.adapters / "v1" / "weights", "old")
    mirror.copy()
    return mirror


def note(mirror, text, case=1):
    set_notes(mirror.workspace, local_user(mirror.workspace), case, Notes(text))
    mirror.copy()


def dump(workspace):
    return [workspace.rows(f"SELECT * FROM {table}") for table in ("cases", "images", "users")]


def test_a_wiped_workspace_comes_back_and_a_change_costs_only_its_pages(mirror, bucket, tmp_path):
    note(mirror, "okapi")
    mirror.copy()
    base, change = sorted(bucket.glob("states/*"))
    assert len(gzip.decompress(change.read_bytes())) < len(gzip.decompress(base.read_bytes())) / 4
    restored = Mirror(tmp_path / "second", bucket).workspace
    assert dump(restored) == dump(mirror.workspace) and (restored.adapters / "v1" / "weights").read_text() == "old"
    assert restored.films.read(restored.value("SELECT content FROM images"))[0].any()


def test_a_state_that_the_bucket_had_not_flushed_is_passed_over(mirror, bucket, tmp_path):
    before = dump(mirror.workspace)
    for text in ("lost", "after the gap"):
        note(mirror, text)
    state = sorted(bucket.glob("states/*"))[1]
    state.write_bytes(state.read_bytes()[:-20])
    again = Mirror(tmp_path / "second", bucket)
    assert dump(again.workspace) == before
    note(again, "later")
    assert dump(Mirror(tmp_path / "third", bucket).workspace) == dump(again.workspace)


def test_a_film_that_either_side_has_lost_marks_its_case_and_all_else_goes_on(mirror, bucket, tmp_path):
    shutil.rmtree(bucket / "images")
    case = add_case(mirror.workspace, user := local_user(mirror.workspace))
    mirror.workspace.films.path(get_case(mirror.workspace, user, case).images[0].content).unlink()
    add_case(mirror.workspace, user)
    note(mirror, "kept")
    restored = Mirror(tmp_path / "second", bucket).workspace
    assert dump(restored) == dump(mirror.workspace) and [one.case for one in health(restored).damaged] == [
        "0001",
        "0002",
    ]


def test_no_change_is_missed_however_the_log_is_checkpointed(mirror, bucket, tmp_path):
    workspace, chance = mirror.workspace, random.Random(0)
    workspace.execute("PRAGMA wal_autocheckpoint = 3")
    for turn in range(60):
        for _ in range(chance.randrange(4)):
            workspace.store_setting(f"filler {chance.randrange(9)}", chance.randbytes(chance.randrange(30_000)))
        if turn % 7 == 0:
            with suppress(ZeroDivisionError), workspace.writing():
                workspace.store_setting("rolled back", chance.randbytes(3_000_000))
                raise ZeroDivisionError
        mirror.copy()
    sql = "SELECT * FROM settings WHERE name LIKE 'filler%' OR name = 'rolled back'"
    assert Mirror(tmp_path / "second", bucket).workspace.rows(sql) == workspace.rows(sql)
    assert len(list(bucket.glob("states/*-00000000.gz"))) == 1


def test_an_erasure_reaches_the_durable_copy(mirror, bucket, tmp_path):
    add_case(mirror.workspace, user := local_user(mirror.workspace))
    note(mirror, "okapi")
    erase_patient(mirror.workspace, user, 1)
    mirror.copy()
    mirror.prune()
    assert len(list(bucket.glob("images/*/*"))) == 2  # until the new state has had time to be flushed
    mirror.prune(grace=0)
    (state,) = bucket.glob("states/*")
    assert b"okapi" not in gzip.decompress(state.read_bytes()) and len(list(bucket.glob("images/*/*"))) == 1
    assert dump(Mirror(tmp_path / "second", bucket).workspace) == dump(mirror.workspace)


def test_a_server_that_has_been_replaced_stops_writing_and_its_stale_disk_is_refused(mirror, bucket, tmp_path):
    note(Mirror(tmp_path / "second", bucket), "newer")
    with pytest.raises(Conflict, match="Another server"):
        note(mirror, "stale")
    for folder in ("first", "unrelated"):
        Mirror(tmp_path / folder, tmp_path / f"{folder}-bucket")
        with pytest.raises(Conflict, match="holds work"):
            Mirror(tmp_path / folder, bucket)
    assert Mirror(tmp_path / "second", bucket).workspace.value("SELECT notes ->> 'indication' FROM cases") == "newer"


def test_a_bucket_without_a_whole_copy_is_never_taken_for_an_empty_one(mirror, bucket, tmp_path):
    next(bucket.glob("states/*")).write_bytes(b"")
    with pytest.raises(InvalidInput, match="no whole copy"):
        Mirror(tmp_path / "second", bucket)
    with pytest.raises(InvalidInput, match="local disk"):
        Mirror(bucket / "inside", bucket)
