"""Many readers on one model server."""

import asyncio
import subprocess
import sys
import time
from dataclasses import replace
from threading import Event, Thread

import pytest
from PIL import Image

from cxmind.accounts.logins import new_login
from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.engines.catalogue import Software
from cxmind.models.on_server import as_kept_by
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import load_profiles
from cxmind.models.serving import choose, roll_back
from cxmind.models.tracing import read_whole, request_for
from cxmind.models.versions import ModelVersion, register
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.opening import open_review
from cxmind.review.store.reviews import load_review
from cxmind.worker import queue
from cxmind.worker.worker import Worker
from cxmind.workspace.workspace import Workspace
from tests.support.films import dicom, write
from tests.support.model_server import BASE, slot_server
from tests.support.scripted import Desk, add_case
from tests.support.serving import App, until


@pytest.fixture
def server():
    with slot_server() as running:
        yield running


def remote(server, workspace=None, **options):
    return open_model(ModelOptions(server=server.url, **options), workspace, print)


def diagnose(model):
    return read_whole(model, request_for(load_vocabulary(), Image.new("L", (64, 64)), Question())).checkpoints


def trained(workspace):
    folder = write(workspace.folder / "new" / "adapter_config.json", "{}").parent
    register(
        workspace, ModelVersion("v1", BASE, calibration=Calibration({"Mass": Curve(bias=-3)}, 40, False)), folder, set()
    )


def test_under_a_grammar_a_checkpoint_is_one_request_and_its_probability_another(server):
    model = remote(server)
    server.requests.clear()
    trace = diagnose(model)
    assert [one.answer for one in trace[1:]] == ["Effusion ✅", "Mass ✅", "Nodule ✅", "Effusion, Mass, Nodule"]
    assert trace[1].boxes[0].x1 == 0.55 and not any(one.flaw for one in trace) and len(server.requests) == 5 + 3


def test_a_box_without_an_area_is_asked_for_again(server):
    server.box = "90, 60, 55, 85"
    (box,) = diagnose(remote(server))[1].boxes
    assert (box.x1, box.x2) == (0, 0.01)  # this server takes the first of whatever it is offered


def test_two_workers_write_many_readings_at_once_and_none_twice(server, workspace):
    server.latency, readers = 0.1, [ensure_user(workspace, f"Reader {n}", Role.READER) for n in range(6)]
    model, done = remote(server, concurrency=3), Event()
    queue.mark_served(workspace, model.about.version)
    reviews = [open_review(workspace, reader, add_case(workspace, reader)) for reader in readers]
    server.requests.clear()

    def work():
        worker = Worker(workspace, model, Event(), lambda _: None)
        while not done.is_set():
            worker.step() or time.sleep(0.01)

    for _ in range(2):
        Thread(target=work, daemon=True).start()
    until(lambda: all(load_review(workspace, one).reading.status == "done" for one in reviews))
    done.set()
    assert [len(load_review(workspace, one).reading.trace.linked) for one in reviews] == [5] * 6
    assert sum("stream" in request for request in server.requests) == 30 and server.most_busy > 3


def test_a_lease_lapses_with_its_process_or_its_time_and_its_late_work_is_dropped(desk, workspace):
    (job,) = queue.awaited_jobs(desk.open(run=False).workspace, {})
    assert queue.claim(workspace, job) and not desk.run(1).answers
    workspace.execute("UPDATE leases SET started = 1")
    assert len(desk.run(1).answers) == 1
    (late,) = queue.awaited_jobs(workspace, {})
    queue.claim(workspace, late)
    workspace.execute("UPDATE leases SET expires = 0")
    assert queue.claim(workspace, replace(late, lease="another"))
    queue.save_checkpoints(workspace, late, {late.step: desk.entry("differential").checkpoint})
    assert len(desk.answers) == 1


@pytest.mark.parametrize(("status", "said"), [(503, "answered 503"), (429, "too many requests")])
def test_an_outage_is_told_to_the_reader_who_goes_on_and_spoils_nothing_read_ahead(
    server, workspace, user, status, said
):
    desk = Desk(workspace, user, model=remote(server, concurrency=1)).open(run=False).run(2)
    later, server.status = add_case(workspace, user), status
    assert said in desk.run().review.reading.error
    desk.do("accept", "Effusion")
    server.status = 0
    desk.do("resume")
    assert len(desk.run().answers) == 5 == len(desk.open(later).answers)


def test_a_promoted_version_is_loaded_by_vllm_keeps_its_calibration_and_is_rolled_back(server, workspace, user):
    trained(workspace)
    with App(workspace.folder, "--server", server.url, "--model", BASE) as app:
        app.ready()
        choose(workspace, user, "v1")
        until(lambda: app.model()["name"] == "v1" and app.model()["state"] == "ready")
        review = app.api.post("cases/1/open", json={}).json()["review"]["id"]
        until(lambda: load_review(workspace, review).reading.status == "done")
        mass = list(load_review(workspace, review).entries.values())[2]
        assert (mass.model_version, server.requests[-1]["model"]) == ("v1", "v1")
        assert mass.checkpoint.is_calibrated and mass.checkpoint.probability == pytest.approx(0.119, abs=1e-3)
        roll_back(workspace, user)
        until(lambda: app.model()["name"] == BASE and app.model()["state"] == "ready")
        second = subprocess.run(
            [sys.executable, "-m", "cxmind_ui", "serve", "--workspace", app.home],
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert second.returncode and "Another server is running" in second.stderr


def test_a_server_that_cannot_load_it_reads_under_its_own_name_and_says_what_to_run(server, workspace, user):
    trained(workspace)
    choose(workspace, user, "v1")
    server.loads_adapters = False
    model = remote(server, workspace)
    assert model.about.version.name == BASE and "cxmind model export v1 ./v1 --for vllm" in model.about.notes[0]
    server.adapters.append("v1")
    assert model.has_changed() and remote(server, workspace).about.version.name == "v1"


def test_ollama_is_sent_a_size_that_it_keeps():
    profile = as_kept_by(Software.OLLAMA, load_profiles()["qwen2_5-vl"])
    assert profile.prepare(Image.new("L", (512, 512))).size == (896, 896) and profile.frame_of(512, 512).width == 896
    assert all(
        1024 <= (p := profile.frame_of(*size)).width * p.height / 28**2 <= 1280 for size in ((300, 500), (3000, 2500))
    )


def test_no_request_reads_the_database_on_the_event_loop(workspace, user, monkeypatch):
    from fastapi import FastAPI
    from fastapi.testclient import TestClient
    from starlette.middleware import Middleware

    from cxmind_ui.guard import Guard
    from cxmind_ui.hosting.settings import Hosting
    from cxmind_ui.server import routes
    from cxmind_ui.services import Services

    services, connect, on_loop = (
        Services(workspace, ModelOptions(), Hosting(accounts=True), None),
        Workspace.db.fget,
        [],
    )
    monkeypatch.setattr(
        Workspace, "db", property(lambda self: on_loop.append(asyncio._get_running_loop()) or connect(self))
    )
    app = FastAPI(routes=routes(), middleware=[Middleware(Guard, services)])
    client = TestClient(
        app, "http://localhost/gradio_api/cxmind", cookies={services.cookie: new_login(workspace, user)}
    )
    token = client.post("imports", json={}).json()
    assert client.post(f"imports/{token}/files", content=dicom(), headers={"X-File-Name": "a"}).is_success
    assert all(client.get(path).is_success for path in ("session", "news", "health", "team", "images/1/pixels"))
    assert on_loop and not any(on_loop)
