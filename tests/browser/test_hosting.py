"""Behind a real nginx under a sub-path, with accounts; and what happens when things go wrong there."""

import os
import shutil
import subprocess

import psutil
import pytest
from playwright.sync_api import expect

from cxmind.assets import ASSETS
from cxmind.workspace.workspace import Workspace
from tests.browser.test_study import click, fill, shoot
from tests.support.browsing import drop, open_case
from tests.support.films import dicom, noise, write
from tests.support.serving import free_port, tiny_app, until
from tests.support.studies import PASSWORD

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@pytest.fixture(scope="module")
def hosted(tiny, tmp_path_factory):
    if not NGINX:
        pytest.skip("nginx is not installed.")
    folder, port = tmp_path_factory.mktemp("hosted"), free_port()
    with tiny_app(folder / "workspace", tiny(), "--root-path", "/cxmind") as app:
        location = (ASSETS / "nginx.conf").read_text().replace("7860", str(app.port))
        paths = "".join(f"{name}_temp_path {folder};" for name in TEMPORARY)
        server = f"server {{ listen 127.0.0.1:{port}; {location} location / {{ return 404; }} }}"
        text = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        text += f"http {{ access_log {folder}/access.log; {paths} {server} }}"
        with subprocess.Popen([NGINX, "-e", "stderr", "-c", write(folder / "nginx.conf", text)]) as nginx:
            app.address = f"http://127.0.0.1:{port}/cxmind/"
            app.api.post("join", json={"token": app.first_link(), "password": PASSWORD, "name": "Ada"})
            until((folder / "pid").exists)
            yield app
            nginx.terminate()


def sign_in(page, app=None):
    if app:
        page.goto(app.address)
    fill(page, Name="Ada", Password=PASSWORD)
    shoot(page, "sign-in")
    click(page, "Sign in")
    expect(page.get_by_role("dialog")).to_have_count(0)


def open_new_case(page, app, seed):
    sign_in(page, app)
    drop(page, {"Lemming.dcm": dicom(noise(seed), PatientName="Zebedee")})
    page.keyboard.press("Escape")
    newest = Workspace(app.home).value("SELECT count(*) FROM cases") - 1
    open_case(page.locator(".worklist li button").nth(newest))
    expect(page.locator(".card.whole").last).to_contain_text("Final answer", timeout=120_000)


def decisions(app):
    return Workspace(app.home).column("SELECT action FROM decisions ORDER BY id")


def test_reading_streams_through_the_proxy_and_leaves_nothing_in_the_logs_or_the_browser(hosted, page):
    missing, drafts = [], set()
    page.on("response", lambda answer: answer.status == 404 and missing.append(answer.url))
    page.on("requestfinished", lambda sent: "/news" in sent.url and drafts.add(sent.url))
    open_new_case(page, hosted, 1)
    page.keyboard.press("a")
    page.keyboard.type("Okapi sign\n")
    expect(page.locator(".saved")).to_have_text("Saved ✓")
    assert missing == [] and len(drafts) > 5 and page.locator(".pane canvas").is_visible()
    assert page.evaluate("Object.keys({...sessionStorage, ...localStorage}).join()") == ""
    assert page.evaluate("async () => [(await indexedDB.databases()).length, (await caches.keys()).length]") == [0, 0]
    logs = hosted.log.read_text() + (hosted.home.parent / "access.log").read_text()
    assert not any(word in logs for word in ("Zebedee", "Lemming", "Okapi", PASSWORD))


def test_an_expired_login_keeps_the_readers_work(hosted, page):
    open_new_case(page, hosted, 2)
    before = decisions(hosted)
    page.keyboard.press("a")
    page.keyboard.type("Okapi sign")
    Workspace(hosted.home).execute("UPDATE logins SET expires = 0")
    page.keyboard.press("Enter")
    expect(page.get_by_text("You have been signed out. Unsaved work waits")).to_be_visible()
    waiting = page.evaluate("Object.values(sessionStorage).join()")
    assert waiting and b"Okapi" not in bytes(map(int, waiting.split(","))) and decisions(hosted) == before
    sign_in(page)
    expect(page.locator(".saved")).to_have_text("Saved ✓")
    assert decisions(hosted) == [*before, "add"]


def test_two_tabs_on_one_case_follow_each_other_and_a_stale_correction_is_handed_back(hosted, page):
    open_new_case(page, hosted, 3)
    other = page.context.new_page()
    other.goto(hosted.address)
    for tab in (other, page):
        tab.locator(".card.whole").nth(1).click(position={"x": 8, "y": 8})
    page.keyboard.press("c")
    page.get_by_role("textbox", name="Reasoning").fill("My own careful words")
    other.keyboard.press("x")
    expect(other.locator(".saved")).to_have_text("Saved ✓")
    page.locator(".editor").get_by_role("button", name="Save").click()
    expect(page.get_by_text("Not saved.")).to_be_visible()
    click(page, "Edit again")
    page.locator(".editor").get_by_role("button", name="Save").click()
    expect(other.get_by_text("My own careful words")).to_be_visible()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="It needs Linux's limits on another process.")
def test_when_the_disk_takes_no_more_the_work_waits_and_is_then_saved(hosted, page):
    open_new_case(page, hosted, 4)
    before, server = decisions(hosted), psutil.Process(hosted.process.pid)
    server.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
    try:
        page.keyboard.press("Enter")
        expect(page.locator(".saved")).to_contain_text("1 act not saved yet. The server cannot use its workspace")
        assert hosted.api.get("health").status_code == 503
    finally:
        server.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    expect(page.locator(".saved")).to_have_text("Saved ✓")
    assert decisions(hosted) == [*before, "accept"] and hosted.api.get("health").json()["storage"] == "ok"
