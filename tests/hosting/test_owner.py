"""A server without accounts is for the account that runs it, and for nobody who comes through a proxy."""

import os
import re
import shutil
import subprocess

import httpx
import pytest

from tests.support.films import write
from tests.support.serving import App, free_port, until

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
ERASE = "gradio_api/cxmind/patients/1/erase"
# It prints a request's status. Another account may be unable to run this Python, but can run the system's Perl.
PERL = "use IO::Socket::INET; $s = IO::Socket::INET->new($ARGV[0]); print $s $ARGV[1]; print((split ' ', <$s>)[1])"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with App(tmp_path_factory.mktemp("owner") / "workspace", "--model", "/no/model") as served:
        yield served
        assert served.api.get("cases/1").status_code == 200


def test_the_owner_works_without_signing_in(app):
    assert app.api.get("session").json()["user"]["role"] == "administrator"


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
@pytest.mark.parametrize("settings", ["", "master_process off;"], ids=["its own workers", "under the owner's account"])
def test_nobody_gets_in_through_nginx_with_its_defaults(app, tmp_path, settings):
    port, paths = (
        free_port(),
        "".join(f"{one}_temp_path {tmp_path};" for one in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")),
    )
    server = f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{app.port}; }} }}"
    text = f"daemon off; {settings} pid {tmp_path}/pid; events {{}} http {{ access_log off; {paths} {server} }}"
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", write(tmp_path / "nginx.conf", text)]) as proxy:
        try:
            until((tmp_path / "pid").exists, 10)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}/", trust_env=False) as visitor:
                refused = visitor.post(ERASE)
                assert refused.status_code == 403 and "--accounts" in refused.text
                assert visitor.get("gradio_api/cxmind/health").status_code == 200
        finally:
            proxy.terminate()


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="Only root can run as another account")
def test_another_account_gets_in_only_with_the_printed_link(app):
    def status(request, cookie=""):
        head = f"{request} HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: {cookie}\r\n\r\n"
        return subprocess.check_output(["perl", "-e", PERL, f"127.0.0.1:{app.port}", head], user="nobody", cwd="/")

    assert status(f"POST /{ERASE}") == b"403"
    token = until(lambda: re.search(r"#open=(\S+)", app.log.read_text()))[1]
    assert app.client().post("pass", json={"token": "stale"}).status_code == 403
    cookie = app.client().post("pass", json={"token": token}).headers["set-cookie"].partition(";")[0]
    assert status("GET /gradio_api/cxmind/session", cookie) == b"200"


def test_half_an_emoji_is_stored_as_a_replacement_character(app):
    body = rb'{"key": "12345678", "text": "cut \ud83d"}'
    assert (
        app.api.post("cases/1/comments", content=body, headers={"Content-Type": "application/json"}).status_code == 200
    )
    assert app.api.get("cases/1/reads").json()["comments"][0]["text"] == "cut \ufffd"
