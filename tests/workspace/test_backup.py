import shutil
import sqlite3
import zipfile
from contextlib import closing
from threading import Event, Thread

import pytest

from cxmind.cases.store.cases import get_case, load_radiograph
from cxmind.errors import InvalidInput
from cxmind.workspace.backup import back_up
from cxmind.workspace.workspace import Workspace
from tests.support.films import write
from tests.support.scripted import add_case
from training.recipes import find_recipe
from training.runs.planning import plan_run
from training.runs.store import get_run


def make_newer(database):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('cxmind', 'later')")


def test_a_backup_made_during_imports_restores_whole(desk, workspace, user, cxmind, tmp_path):
    desk.open().accept_rest().do("sign")
    write(workspace.adapters / "v1" / "adapter_model.safetensors", "weights")
    done = Event()

    def import_on():
        while not done.is_set():
            add_case(workspace, user)

    (importer := Thread(target=import_on)).start()
    ran = cxmind("backup", tmp_path / "b.zip")
    done.set()
    importer.join()
    assert not ran.failed and "exists" in cxmind("backup", tmp_path / "b.zip").err
    assert "not empty" in cxmind("restore", tmp_path / "b.zip").err
    assert not cxmind("restore", tmp_path / "b.zip", "--workspace", tmp_path / "new").failed
    restored = Workspace(tmp_path / "new")
    assert restored.rows("SELECT * FROM decisions") == workspace.rows("SELECT * FROM decisions") != []
    assert (restored.adapters / "v1" / "adapter_model.safetensors").read_text() == "weights"
    for case_id in restored.column("SELECT id FROM cases"):
        assert load_radiograph(restored, get_case(restored, user, case_id).images[0]).pixels.any()


def test_a_restored_workspace_does_not_take_the_originals_training_for_its_own(desk, workspace, user, cxmind, tmp_path):
    desk.open().accept_rest().do("sign")
    plan_run(workspace, user, *find_recipe("cold-start", None), "starter", "v1")
    cxmind("backup", tmp_path / "b.zip")
    cxmind("restore", tmp_path / "b.zip", "--workspace", tmp_path / "new")
    assert [get_run(one, "v1").state for one in (workspace, Workspace(tmp_path / "new"))] == ["running", "failed"]


@pytest.mark.parametrize("damage", ["cut", "changed", "missing", "outside", "newer"])
def test_a_backup_that_is_not_right_restores_nothing(workspace, user, cxmind, tmp_path, damage):
    add_case(workspace, user)
    cxmind("backup", good := tmp_path / "good.zip")
    files = {name: zipfile.ZipFile(good).read(name) for name in zipfile.ZipFile(good).namelist()}
    image = next(name for name in files if name.startswith("images/"))
    if damage == "newer":
        make_newer(workspace.folder / "cxmind.db")

        back_up(workspace.folder, tmp_path / "bad.zip", lambda names, _: names)
    elif damage == "cut":
        write(tmp_path / "bad.zip", good.read_bytes()[:-99])
    else:
        content = files.pop(image)
        if damage == "outside":
            files |= {"../x": content, "manifest.json": files["manifest.json"].replace(image.encode(), b"../x")}
        with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
            for name, data in (files | {image: content + b"!"} if damage == "changed" else files).items():
                archive.writestr(name, data)
    ran = cxmind("restore", tmp_path / "bad.zip", "--workspace", tmp_path / "new")
    assert ran.failed and "Nothing was restored" in ran.err and not list((tmp_path / "new").iterdir())


def test_a_workspace_from_a_newer_version_is_refused_untouched(workspace, tmp_path):
    workspace.db.close()
    newer = shutil.copytree(workspace.folder, tmp_path / "newer")
    make_newer(newer / "cxmind.db")
    before = {path: path.read_bytes() for path in newer.iterdir()}
    with pytest.raises(InvalidInput, match="newer version"):
        Workspace(newer)
    assert {path: path.read_bytes() for path in newer.iterdir()} == before
