import gzip
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from cxmind.accounts.store import local_user
from cxmind.cases.editing import erase_patient, set_notes
from cxmind.cases.store.cases import get_case
from cxmind.errors import Conflict, InvalidInput, NotDurable
from cxmind.reasoning.context import Notes
from cxmind.workspace.health import health
from cxmind.workspace.mirror import Mirror
from cxmind.workspace.workspace import Workspace
from tests.support.films import picture, write
from tests.support.scripted import add_case
from tests.support.serving import App, until


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket").mkdir()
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


def test_a_state_that_the_bucket_had_not_flushed_is_passed_over_and_the_gap_is_reported(mirror, bucket, tmp_path):
    before = dump(mirror.workspace)
    for text in ("lost", "after the gap"):
        note(mirror, text)
    state = sorted(bucket.glob("states/*"))[1]
    state.write_bytes(state.read_bytes()[:-20])
    again = Mirror(tmp_path / "second", bucket)
    assert dump(again.workspace) == before
    assert "is missing" in again.gap and [one.reason for one in health(again.workspace).damaged] == [again.gap]
    note(again, "later")
    third = Mirror(tmp_path / "third", bucket)
    assert dump(third.workspace) == dump(again.workspace) and not third.gap


def test_a_film_that_either_side_has_lost_marks_its_case_and_all_else_goes_on(mirror, bucket, tmp_path):
    next(bucket.glob("images/*/*")).unlink()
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
    workspace, rng = mirror.workspace, random.Random(0)
    workspace.execute("PRAGMA wal_autocheckpoint = 3")
    for turn in range(60):
        for _ in range(rng.randrange(4)):
            workspace.store_setting(f"filler {rng.randrange(9)}", rng.randbytes(rng.randrange(30_000)))
        if turn % 7 == 0:
            with suppress(ZeroDivisionError), workspace.writing():
                workspace.store_setting("rolled back", rng.randbytes(3_000_000))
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
    with pytest.raises(NotDurable, match="another server"):
        note(mirror, "stale")
    for folder in ("first", "unrelated"):
        Workspace(tmp_path / folder)
        with pytest.raises(Conflict, match="holds work"):
            Mirror(tmp_path / folder, bucket)
    assert Mirror(tmp_path / "second", bucket).workspace.value("SELECT notes ->> 'indication' FROM cases") == "newer"


def test_a_bucket_without_a_whole_copy_is_never_taken_for_an_empty_one(mirror, bucket, tmp_path):
    next(bucket.glob("states/*")).write_bytes(b"")
    with pytest.raises(InvalidInput, match="no whole copy"):
        Mirror(tmp_path / "second", bucket)
    with pytest.raises(InvalidInput, match="local disk"):
        Mirror(bucket / "inside", bucket)


def test_a_folder_that_is_not_provably_the_workspaces_is_never_made_or_written(mirror, bucket, tmp_path):
    with pytest.raises(NotDurable, match="is not there"):
        Mirror(tmp_path / "new", tmp_path / "absent")
    mine = write(tmp_path / "photos/images/2024/holiday.jpg", "mine")
    with pytest.raises(InvalidInput, match="holds other files"):
        Mirror(tmp_path / "new", tmp_path / "photos")
    bucket.rename(tmp_path / "away")
    bucket.mkdir()
    with pytest.raises(NotDurable, match="is empty, but this workspace has a copy"):
        Mirror(mirror.workspace.folder, bucket)
    with pytest.raises(NotDurable, match="not mounted"):
        note(mirror, "while it is away")
    assert not (tmp_path / "absent").exists() and not list(bucket.iterdir()) and not (tmp_path / "new").exists()
    assert [one for one in (tmp_path / "photos").rglob("*") if one.is_file()] == [mine]


def test_a_copy_that_is_mounted_over_a_new_folder_is_left_alone(mirror, bucket, tmp_path):
    (point := tmp_path / "point").mkdir()
    early = Mirror(tmp_path / "early", point)
    early.copy()
    shutil.rmtree(point)
    before = sorted(shutil.copytree(bucket, point).rglob("*"))
    for act in (early.copy, lambda: early.prune(grace=0)):
        with pytest.raises(NotDurable):
            act()
    assert sorted(point.rglob("*")) == before


def test_no_other_account_can_read_the_copy_or_the_workspace(mirror, bucket, tmp_path):
    (tmp_path / "open").mkdir(0o755)
    paths = (bucket, *bucket.rglob("*"), mirror.workspace.folder, Workspace(tmp_path / "open").folder)
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_command_reaches_the_copy_with_the_server_off(mirror, bucket, cxmind, tmp_path):
    note(mirror, "okapi")
    mirror.close()
    home = ("--workspace", mirror.workspace.folder)
    before = sorted(bucket.rglob("*"))
    assert not cxmind("user", "list", *home).failed and sorted(bucket.rglob("*")) == before
    duplicate = shutil.copytree(mirror.workspace.folder, tmp_path / "duplicate")
    assert not cxmind("erase", "P1", "--yes", "--workspace", duplicate).failed and sorted(bucket.rglob("*")) == before

    assert not cxmind("erase", "P1", "--yes", *home).failed
    assert not list(bucket.glob("images/*/*"))
    assert not any(b"okapi" in gzip.decompress(state.read_bytes()) for state in bucket.glob("states/*"))
    bucket.rename(tmp_path / "away")
    ran = cxmind("import", write(tmp_path / "film.png", picture()), *home)
    assert ran.failed and "its durable copy has not" in ran.err and not bucket.exists()


def test_a_server_waits_for_its_folder_and_says_saved_only_of_what_is_in_it(mirror, bucket, cxmind, tmp_path):
    def comment(app, key):
        return app.api.post("cases/1/comments", json={"key": key * 8, "text": key}).status_code

    mirror.close()
    away = bucket.rename(tmp_path / "away")
    first, second = (App(tmp_path / name, "--durable", bucket, "--model", "/no/model") for name in ("one", "two"))
    with ThreadPoolExecutor() as pool:
        pool.submit(
            lambda: until(lambda: first.log.exists() and "Waiting" in first.log.read_text()) and away.rename(bucket)
        )
        with first:
            assert comment(first, "a") == 200
            bucket.rename(away)
            assert (comment(first, "b"), first.api.get("health").status_code) == (503, 503) and not bucket.exists()
            assert first.api.post("search", json={}).status_code == 200
            away.rename(bucket)
            assert (comment(first, "b"), first.api.get("health").status_code) == (200, 200)
            assert not cxmind("import", write(tmp_path / "film.png", picture()), "--workspace", first.home).failed
            with second:
                assert (comment(first, "c"), comment(second, "d")) == (503, 200)
    restored = Mirror(tmp_path / "three", bucket).workspace
    assert (
        restored.column("SELECT text FROM comments") == ["a", "b", "d"]
        and len(restored.rows("SELECT * FROM cases")) == 2
    )
