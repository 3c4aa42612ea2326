"""Readers who work on a running server through its routes, and keep a record of what it has acknowledged."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

import httpx

from cxmind.accounts.logins import new_login
from cxmind.accounts.store import local_user
from cxmind.accounts.users import User
from cxmind.workspace.workspace import Workspace
from tests.support.scripted import add_case
from tests.support.studies import Trial


@dataclass
class Reader:
    """Each has a case of their own, and writes their own name into everything."""

    user: User
    client: httpx.Client
    case_id: int
    review: int = 0
    acts: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)

    def open(self) -> None:
        self.review = self._send(f"cases/{self.case_id}/open", {})["review"]["id"]

    def save(self) -> None:
        """A correction, which sets the model writing again, or a rating. Every fifth is sent twice, as a retry is."""
        key, count, words = secrets.token_hex(8), len(self.acts) + len(self.marks), f"by {self.user.name}."
        body: dict[str, object]
        if count % 2:
            path, record = f"rating/1/items/{count % 8 + 1}/marks", self.marks
            body = {"key": key, "action": "score", "slot": count % 5, "score": self.user.id % 5 + 1}
        else:
            path, record = f"reviews/{self.review}/acts", self.acts
            body = {"key": key, "action": "add", "edit": {"finding": {"name": f"Sign {count % 3}"}, "think": words}}
        began = time.perf_counter()
        answer = self._send(path, body)
        self.seconds.append(time.perf_counter() - began)
        record.append(key)
        self.seen.append(str(answer))
        if count % 5 == 0:
            self._send(path, body)

    def _send(self, path: str, body: dict[str, object]) -> Any:
        return self.client.post(path, json=body).raise_for_status().json()


def gather(workspace: Workspace, app: Any, count: int) -> list[Reader]:
    """Readers in a launched study, signed in to an `app` that need not be running yet."""
    owner = local_user(workspace)
    trial = Trial(workspace, owner, readers={f"Reader {n}": (f"Centre {n % 5}", n) for n in range(count)}).launch()
    cases = [add_case(workspace, user) for user in trial.readers]
    return [
        Reader(user, signed_in(workspace, app, user), case) for user, case in zip(trial.readers, cases, strict=True)
    ]


def signed_in(workspace: Workspace, app: Any, user: User) -> httpx.Client:
    cookies = {f"cxmind_{workspace.keyed_hash('cookie')[:8]}": new_login(workspace, user)}
    return httpx.Client(base_url=app.api.base_url, cookies=cookies, timeout=60, trust_env=False)


def waits(client: httpx.Client, case_id: int) -> tuple[float, float]:
    """The seconds from opening a case to its first whole checkpoint, and to its last."""
    began, first, mark = time.perf_counter(), 0.0, ""
    review = client.post(f"cases/{case_id}/open", json={}).raise_for_status().json()["review"]
    while True:
        first = first or (time.perf_counter() - began if any(card["id"] for card in review["cards"]) else 0)
        if review["activity"] != "active":
            assert review["activity"] == "done", review["error"]
            return first, time.perf_counter() - began
        news = client.get("news", params={"review": review["id"], "revision": review["revision"], "model": mark}).json()
        review, mark = news["review"] or review, news["model_mark"]


def lost(workspace: Workspace, readers: list[Reader]) -> int:
    """The acknowledged saves that are not stored under their own reader."""
    acts = "SELECT key FROM acts JOIN reviews ON reviews.id = review_id WHERE user_id = ?"
    marks = (
        "SELECT mark ->> 'key' FROM marks JOIN study_items ON study_items.id = item_id "
        "JOIN study_readers ON study_readers.id = reader_id WHERE user_id = ?"
    )
    return sum(
        len({*one.acts, *one.marks} - {*workspace.column(acts, one.user.id), *workspace.column(marks, one.user.id)})
        for one in readers
    )
