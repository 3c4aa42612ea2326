"""The two promises, held against what each release stored and said. The make scripts beside this file recorded both."""

import csv
import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from cxmind.accounts import logins
from cxmind.accounts.store import get_user
from cxmind.accounts.users import Role
from cxmind.cases.store.cases import load_case, reference_boxes
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import Picture, render
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions
from cxmind.reasoning.boxes import Box
from cxmind.review.report import report_text
from cxmind.review.store.reviews import load_review
from cxmind.workspace.mirror import Mirror
from cxmind.workspace.workspace import Workspace
from cxmind_ui.hosting.hub import Hub
from tests.support.serving import App
from tests.support.studies import PASSWORD
from training.runs.store import get_run

DERIVED = ("case_index", "signed_facts", "sqlite_", "_sqlite_", "stale_cases", "signatures", "tallies")
MOVED = ("reference_boxes", "settings")


@pytest.fixture
def release(tmp_path, request):
    shutil.unpack_archive(Path(__file__).with_name(f"{getattr(request, 'param', '0a19c71')}.zip"), tmp_path / "release")
    return tmp_path / "release"


@pytest.fixture
def said(release):
    return json.loads((release / "said.json").read_text())


@pytest.fixture
def run(cxmind):
    def succeed(home, *arguments):
        ran = cxmind(*arguments, "--workspace", home)
        assert not ran.failed, ran.err
        return ran

    return succeed


def known_to(old, new):
    """What a program written for `old` would read of `new`, to which fields may have been added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: known_to(value, new[name]) for name, value in old.items() if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(known_to, old, new))
    return new


def tables_of(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        kept = (name for name in names if not name.startswith(DERIVED) and name not in MOVED)
        return {name: list(map(dict, connection.execute(f"SELECT * FROM {name}"))) for name in kept}


@pytest.mark.parametrize("release", ["0a19c71", "df95ccc"], indirect=True)
@pytest.mark.parametrize("source", ["workspace", "backup", "durable"])
def test_what_it_stored_opens_whole(release, said, run, source):
    before, home = tables_of(release / "workspace/cxmind.db"), release / "restored"
    if source == "workspace":
        shutil.copytree(release / "workspace", home)
    elif source == "backup":
        run(home, "restore", release / "backup.zip")
    else:
        Mirror(home, release / "durable")
    workspace = Workspace(home)

    for row in before["runs"]:
        assert get_run(workspace, row["name"]).state == row["state"]
        for name in ("state", "detail", "pid", "started"):  # its job has these now
            del row[name]
        assert (
            json.loads(row.pop("recipe"))["stages"][0]["name"] == get_run(workspace, row["name"]).recipe.stages[0].name
        )
    for row in before.get("releases", ()):
        row["manifest"] = row["manifest"].replace('"heedless":', '"always_accepted":')
    if "lessons" in before:
        before["soft_labels"] = before.pop("lessons")
    for row in before.get("settings", ()):
        row["name"] = row["name"].replace("lessons", "soft_labels")
    for row in before["studies"]:
        del row["job"]
    for row in before["study_log"]:
        row["action"] = row.pop("deed")
    for row in before["marks"]:
        row["mark"] = row["mark"].replace('"deed":', '"action":')
    assert known_to(before, tables_of(home / "cxmind.db")) == before
    for image in before["images"]:
        assert workspace.films.read(image["content"])[0].shape == (image["height"], image["width"])
    for review_id, report in said["reports"].items():
        review = load_review(workspace, int(review_id))
        now = report_text(workspace, get_user(workspace, review.user_id), review, with_notes=True)
        assert [line.partition(" [")[0] for line in now.split("\n") if not line.startswith("   ")] == [
            line.partition(" [")[0] for line in report.split("\n") if not line.startswith("   ")
        ]
    for command in (name for name in said if " " in name):
        listed, then = run(home, *command.split(), "--json").json, said[command]
        if command == "model list":
            then[0]["adapter"] = str(home / "adapters/v1")
        for release in then if command == "release list" else ():
            release["left_out"]["always_accepted"] = release["left_out"].pop("heedless")
        assert known_to(then, listed) == then
    assert logins.sign_in(workspace, "Ada", PASSWORD, "")


@pytest.mark.parametrize("release", ["df95ccc"], indirect=True)
def test_references_boxes_rulings_measurements_and_releases_keep_their_meaning(release, run):
    workspace = Workspace(release / "workspace")
    case = load_case(workspace, 1)
    assert case.reference.verdicts == {"Edema": False, "Effusion": True, "Mass": False}
    assert (case.images[0].facts.view, reference_boxes(workspace, case)) == (
        "PA",
        (Box(0.6, 0.6, 0.9, 0.9, "Effusion"),),
    )
    assert [one.kind for one in load_review(workspace, 3).measurements] == ["length"]
    run(workspace.folder, "export", release / "now")
    run(workspace.folder, "release", "export", "first", release / "frozen")
    for folder in ("now", "frozen"):
        assert "Effusion (right) ✅" in (release / folder / "traces.jsonl").read_text()


def test_its_reviews_export_as_they_did(release, run):
    run(release / "workspace", "export", release / "again", "--with-notes")
    then, now = ((release / name / "traces.jsonl").read_text().splitlines() for name in ("export", "again"))
    assert len(now) == len(then) == 2
    for old, new in zip(map(json.loads, then), map(json.loads, now), strict=True):
        if "Fracture (left, mild)" in old["trace"]:  # which only one of its two readers named, so it awaits a ruling
            assert new["example"]["targets"][4]["weights"]["answer"] == 0
            # Its two readers' boxes of the effusion lie apart, so that step awaits one too.
            old, new = ([row["example"]["targets"][place] for place in (0, 3)] for row in (old, new))
        assert known_to(old, new) == old


def test_its_ratings_file_merges_into_its_study_and_gives_the_same_data(release, run):
    for command in (("merge", 1, release / "ratings.json"), ("unblind", 1), ("export", 1, release / "again.zip")):
        run(release / "workspace", "study", *command)
    then, now = (
        list(csv.DictReader(io.StringIO(zipfile.ZipFile(release / name).read("ratings.csv").decode("utf-8-sig"))))
        for name in ("study.zip", "again.zip")
    )
    assert len(then) == 160 and known_to(then, now) == then


def test_its_protocol_is_joined_under_the_same_hash(release, run, workspace):
    study = run(workspace.folder, "study", "join", release / "protocol.json", "--json").json["study"]
    status = run(workspace.folder, "study", "status", study, "--json").json
    assert status["design_hash"] == json.loads((release / "protocol.json").read_text())["design_hash"]


@pytest.mark.slow
def test_its_adapter_reads_as_it_did(release, said, run, real_model):
    (now,) = run(release / "workspace", "read", release / "film.png", "--question", "Is there a nodule?", "--json").json
    (then,) = said["read"]
    assert (now["model"], now["final"], set(now) >= set(then)) == ("v1", then["final"], True)
    # It put a question to the model in the reader's words, so that a finding's probability varied with them.
    film = render(read_file(release / "film.png"))
    engine = open_reasoner(ModelOptions(), Workspace(release / "workspace"), print).engine
    (belief,) = engine.affirm((Picture("film", *film.size, lambda: film),), ["Is there a nodule? Answer Yes or No."])
    assert belief == pytest.approx(then["checkpoints"][0]["probability"], rel=0.05)


def test_the_settings_that_have_no_flag_of_their_own_are_read(monkeypatch):
    model = {"model": "a/b", "profile": "c", "device": "cpu", "precision": "4bit", "server": "d", "server_key": "e"}
    people = {f"hub_{role}s": role for role in ("administrator", "coordinator", "reader")}
    for name, value in (model | people).items():
        monkeypatch.setenv(f"CXMIND_{name.upper()}", value)
    for name in ("OAUTH_CLIENT_ID", "OAUTH_CLIENT_SECRET"):
        monkeypatch.setenv(name, "made up")
    assert known_to(model, vars(ModelOptions.from_environment())) == model
    assert Hub.from_environment().allowed == {role: {role} for role in Role}


def test_the_app_serves_its_workspace_and_the_health_route(release):
    with App(release / "workspace", "--model", "/no/model") as served:
        health = served.api.get("health")
        assert (
            health.status_code == 200 and {"storage": "ok"}.items() < health.json().items() and "model" in health.json()
        )
        served.api.post("sign-in", json={"name": "Ada", "password": PASSWORD}).raise_for_status()
        assert served.api.post("cases/1/open", json={}).json()["review"]["asked"]["status"] == "signed"
