"""The public demo: each visitor has a workspace of their own, with quotas, which is deleted when it expires."""

import hashlib
import re
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role, User
from cxmind.cases.importing import add_sample
from cxmind.errors import Forbidden, TooManyTries
from cxmind.imaging.limits import MB
from cxmind.workspace.workspace import Workspace

SECONDS = 3600
MAX_VISITORS = 100
MAX_IMAGES = 20
MAX_UPLOAD_BYTES = 50 * MB
MAX_CHANGES = 1500
MAX_CALLS = 60  # of the Gradio API, from one address in an hour
NOTICE = (
    "This is a public demo. Do not upload patient data. Your workspace is private, holds up to "
    f"{MAX_IMAGES} images, and is deleted {SECONDS // 60} minutes after you start."
)


@dataclass
class Visit:
    workspace: Workspace
    user: User
    changes: int = 0

    def count_change(self) -> None:
        self.changes += 1
        if self.changes > MAX_CHANGES:
            raise Forbidden(f"This demo allows {MAX_CHANGES:,} actions in one visit. Install the app to go on.")


class Visitors:
    """The temporary workspaces of the demo's visitors, each of which is found by its visitor's token.

    A token begins with its expiry time. A workspace's folder is named by that time and the token's hash.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, Lock()
        self._visits: dict[str, Visit] = {}
        self._hour, self._calls = 0, Counter[str]()

    def begin(self) -> str:
        token, visit = self._admit()
        add_sample(visit.workspace, visit.user)
        return token

    @contextmanager
    def passing(self) -> Iterator[Visit]:
        """Yield a visit with an empty workspace, which is deleted when the block ends."""
        token, visit = self._admit()
        try:
            yield visit
        finally:
            self._remove(_name(token))

    def count_call(self, address: str) -> None:
        with self._lock:
            if (hour := int(time.time()) // SECONDS) != self._hour:
                self._hour, self._calls = hour, Counter()
            self._calls[address] += 1
            if self._calls[address] > MAX_CALLS:
                raise TooManyTries(f"This demo allows {MAX_CALLS} readings an hour. Install the app to go on.")

    def _admit(self) -> tuple[str, Visit]:
        self.sweep()
        token = f"{int(time.time()) + SECONDS}-{secrets.token_urlsafe(24)}"
        with self._lock:
            if len(list(self._folder.glob("*"))) >= MAX_VISITORS:
                raise TooManyTries("The demo is full at the moment. Try again in a few minutes.")
            return token, _visit(self._folder / _name(token))

    def find(self, token: str) -> Visit | None:
        if not re.match(r"\d{10}-", token) or _has_expired(name := _name(token)):
            return None
        if name not in self._visits and (self._folder / name).is_dir():
            self._visits[name] = _visit(self._folder / name)
        return self._visits.get(name)

    def end(self, token: str) -> None:
        if self.find(token):
            self._remove(_name(token))

    def sweep(self) -> None:
        for folder in self._folder.glob("*"):
            if _has_expired(folder.name):
                self._remove(folder.name)

    def _remove(self, name: str) -> None:
        self._visits.pop(name, None)
        shutil.rmtree(self._folder / name, ignore_errors=True)


def _visit(folder: Path) -> Visit:
    workspace = Workspace(folder)
    return Visit(workspace, ensure_user(workspace, "Visitor", Role.READER))


def _name(token: str) -> str:
    return f"{token[:10]}-{hashlib.sha256(token.encode(errors='surrogatepass')).hexdigest()[:32]}"


def _has_expired(name: str) -> bool:
    return not name[:10].isdecimal() or int(name[:10]) < time.time()
