"""A server on loopback that answers as the hub's sign-in and upload routes are documented to."""

import base64
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs

PROFILES = {
    "boss": {"sub": "0001", "preferred_username": "Boss", "orgs": []},
    "member": {"sub": "0002", "preferred_username": "member", "orgs": [{"preferred_username": "clinic"}]},
    "stranger": {"sub": "0003", "preferred_username": "clinic", "orgs": []},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/oauth/userinfo":
            return self.answer(PROFILES[self.headers["Authorization"].removeprefix("Bearer ")])
        if self.path.endswith("/variables"):
            return self.answer({})
        if "/buckets/" in self.path:
            return self.answer(
                {"id": "a/b", "private": True, "createdAt": "2026-01-01T00:00:00.000Z", "size": 0, "totalFiles": 0}
            )
        runtime = {"stage": "RUNNING", "volumes": [{"type": "model", "source": "a/b", "mountPath": "/models"}]}
        gone = [{"type": "file", "path": path, "size": 1, "oid": "0"} for path in ("cxmind/gone.py", "notes.txt")]
        return self.answer(gone if "/tree/" in self.path else {"sha": "0" * 40, "id": "owner/name", "runtime": runtime})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.posts.append((self.path, body))
        if self.path == "/oauth/token":
            code = parse_qs(body.decode())["code"][0]
            is_right = self.headers["Authorization"] == f"Basic {base64.b64encode(b'client:secret').decode()}"
            return (
                self.answer({"access_token": code, "token_type": "bearer"})
                if is_right and code in PROFILES
                else self.answer({"error": "invalid_grant"}, 400)
            )
        if self.path.endswith(("/variables", "/volumes")):
            return self.answer({})
        if "/buckets/" in self.path:
            return self.answer({"url": f"http://{self.headers['Host']}/buckets/owner/name-data"})
        if "/preupload/" in self.path:
            files = json.loads(body)["files"]
            return self.answer({"files": [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in files]})
        address = f"http://{self.headers['Host']}/spaces/owner/name"
        return self.answer({"url": address, "commitUrl": f"{address}/commit/{'1' * 40}", "commitOid": "1" * 40})

    do_PUT = do_POST

    def answer(self, value, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(value).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
