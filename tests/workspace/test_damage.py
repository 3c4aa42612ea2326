"""Damage is found, named and repaired, and a killed job leaves nothing half done."""

import json
import random
import re
import shutil
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save_file

from cxmind.cases.editing import black_out
from cxmind.cases.store.cases import load_case, load_radiograph
from cxmind.errors import Damaged
from cxmind.models.versions import ModelVersion, register
from cxmind.reasoning.boxes import Box
from cxmind.workspace.health import health
from cxmind.workspace.workspace import Workspace
from tests.support.films import dicom, noise, write

HARMS = {
    "deleted": lambda file: file.unlink(),
    "cut": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "flipped": lambda file: file.write_bytes((data := file.read_bytes())[:-20] + bytes([data[-20] ^ 1]) + data[-19:]),
}


@pytest.fixture
def films(desk, workspace, user, cxmind, tmp_path):
    """Three signed cases, of which the second is partly blacked out, and a model version."""
    for number in range(3):
        write(tmp_path / f"films/{number}.dcm", dicom(noise(number)))
    cxmind("import", tmp_path / "films")
    for case in (1, 2, 3):
        desk.open(case).accept_rest().do("sign")
    black_out(workspace, user, 2, Box(0, 0, 1, 0.25))
    save_file(
        {"a": np.ones(99)}, write(tmp_path / "v1/adapter_config.json", "{}").with_name("adapter_model.safetensors")
    )
    register(workspace, ModelVersion("v1", "a/b"), tmp_path / "v1", set())
    assert cxmind("check", "--json").json["damaged"] == []
    return tmp_path / "films"


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_film_is_named_holds_up_nothing_and_is_repaired_with_its_black_out(
    films, workspace, cxmind, tmp_path, harm
):
    image = load_case(workspace, 2).images[0]
    HARMS[harm](workspace.films.path(image.content))
    assert cxmind("export", tmp_path / "out", "--json").json["traces"] == 2
    with pytest.raises(Damaged, match="Case 0002"):
        load_radiograph(workspace, image)
    for command in (
        ["check"],
        ["backup", tmp_path / "b.zip"],
        ["restore", tmp_path / "b.zip", "--workspace", tmp_path / "new"],
    ):
        ran = cxmind(*command, "--json")
        assert ran.failed and [one["case"] for one in ran.json["damaged"]] == ["0002"]
    assert [one.case for one in health(Workspace(tmp_path / "new")).damaged] == ["0002"]
    found = cxmind("import", films, "--json").json
    assert ([one["case"] for one in found["repaired"]], len(found["duplicates"])) == (["0002"], 2)
    assert (
        not load_radiograph(workspace, image).pixels[:12].any()
        and not health(workspace).damaged
        and not cxmind("check").failed
    )


def test_a_black_out_that_was_never_recorded_is_not_undone_unasked(films, workspace, cxmind):
    workspace.execute("DELETE FROM black_outs")
    workspace.films.path(load_case(workspace, 2).images[0].content).unlink()
    assert "black it out again" in cxmind("import", films).err and cxmind("check").failed
    assert "Black it out again" in cxmind("import", films, "--replace").out and not cxmind("check").failed


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_adapter_is_named(films, workspace, cxmind, harm):
    HARMS[harm](workspace.adapters / "v1/adapter_model.safetensors")
    (damage,) = cxmind("check", "--json").json["damaged"]
    assert "model version v1" in damage["reason"] and "case" not in damage


@pytest.mark.parametrize(
    "lost", ["acts", "images_case", "settings", "cases", "case_index_data", "_sqlite_migrations", None]
)
def test_a_damaged_database_is_named_and_what_is_whole_is_saved(films, workspace, cxmind, tmp_path, lost):
    workspace.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    page = workspace.value("SELECT rootpage FROM sqlite_master WHERE name = ?", lost) or 1
    home = ("--workspace", shutil.copytree(workspace.folder, tmp_path / "hurt"))
    with (home[1] / "cxmind.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    assert "database is damaged" in cxmind("check", "--json", *home).json["damaged"][0]["reason"]
    assert cxmind("export", tmp_path / "out", *home).err.count("\n") <= 1
    ran = cxmind("backup", tmp_path / "b.zip", *home)
    assert ran.failed and "keep your older backups" in ran.out
    assert sum(name.startswith("images/") for name in zipfile.ZipFile(tmp_path / "b.zip").namelist()) == 3
    assert "Restored" in cxmind("restore", tmp_path / "b.zip", "--workspace", tmp_path / "new").out
    assert not cxmind("check", "--workspace", tmp_path / "new").failed
    restored = Workspace(tmp_path / "new")
    assert restored.value("SELECT count(*) FROM decisions") == (0 if lost in ("cases", None) else 15)


def test_an_import_that_runs_out_of_disk_still_says_what_it_imported(cxmind, tmp_path, monkeypatch):
    from cxmind.workspace.films import FilmStore

    for number in range(3):
        write(tmp_path / f"films/{number}.dcm", dicom(noise(number)))
    written, store = [], FilmStore.write

    def fill_up(self, *film):
        if len(written) == 2:
            raise OSError(28, "No space left on device")
        written.append(store(self, *film))

    monkeypatch.setattr(FilmStore, "write", fill_up)
    ran = cxmind("import", tmp_path / "films", "--json")
    assert "No space left" in ran.err and [one["case"] for one in ran.json["imported"]] == ["0001", "0002"]


def test_check_names_the_cases_that_the_first_release_may_have_misread(films, workspace, cxmind):
    workspace.store_setting("last_case_of_first_release", 2)
    workspace.execute("UPDATE cases SET label = 'Effusion|Mass' WHERE id > 1")
    ran = cxmind("check", "--json")
    assert not ran.failed and [one["case"] for one in ran.json["misread"]] == ["0002"]


def killed(rng, begun, *arguments):
    """What the command had printed when it was killed, at a random moment soon after it had `begun` its work."""
    process = subprocess.Popen(
        [sys.executable, "-m", "cxmind_ui", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    while process.poll() is None and not begun():
        time.sleep(0.002)
    time.sleep(rng.uniform(0, 0.25))
    process.kill()
    return process.communicate()[0]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_each_long_command_is_killed_and_nothing_acknowledged_is_lost_or_half_done(
    desk, workspace, cxmind, tmp_path, seed
):
    rng, home, out = random.Random(seed), ("--workspace", workspace.folder), tmp_path / "out"
    for number in range(30):
        write(tmp_path / f"films/{number}.dcm", dicom(noise(number, (400, 400)), PatientID=f"ID{number}"))
    said = killed(
        rng,
        lambda: workspace.exists("SELECT 1 FROM cases WHERE id = 2"),
        "import",
        tmp_path / "films",
        "--json",
        *home,
    )
    acknowledged = {
        (one["file"], one["case"]) for one in map(json.loads, re.findall(r'\{"file".*\}$', said, re.MULTILINE))
    }
    assert acknowledged and acknowledged <= {
        (one["file"], one["case"]) for one in cxmind("import", tmp_path / "films", "--json").json["duplicates"]
    }
    for case in range(1, 9):
        desk.open(case, run=False).run(2).do("accept", "Effusion")
        desk.do("sign")
    for command in (["backup", out / "b.zip"], ["check"], ["results", out / "coco", "--format", "coco"]):
        killed(rng, lambda: any(workspace.folder.glob("scratch/*")), *command, *home)
        Workspace(workspace.folder)
        assert not [*workspace.folder.glob("scratch/*"), *out.rglob("*.partial"), *out.glob(".*")]
    killed(rng, (out / "traces/images").exists, "export", out / "traces", *home)
    assert cxmind("export", out / "traces", "--json").json["traces"] == 8 and not list(out.glob("traces/**/*.partial"))
    assert (out / "b.zip").exists() or not cxmind("backup", out / "b.zip").failed
    new = ("--workspace", tmp_path / "new")
    killed(rng, (tmp_path / "new/.restoring").exists, "restore", out / "b.zip", *new)
    assert (tmp_path / "new/cxmind.db").exists() or not cxmind("restore", out / "b.zip", *new).failed
    killed(rng, workspace.last_erasure, "erase", "P1", "--yes", *home)
    Workspace(workspace.folder)
    assert len(list(workspace.folder.glob("images/*/*"))) == workspace.value("SELECT count(*) FROM images") == 29
    assert not cxmind("check").failed and not cxmind("check", *new).failed
