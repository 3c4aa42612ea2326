"""Killing the script's own server at random moments during saves, imports and promotions.

python -m benchmarks.kills [KILLS]

The promoted versions are copies of the starter, so the model's worker is restarted by each promotion too.
"""

import itertools
import json
import random
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.common import show
from benchmarks.crowd import gather, lost, signed_in
from cxmind.accounts.store import local_user
from cxmind.models.versions import STARTER, register, resolve
from cxmind.serial import to_json
from cxmind.workspace.workspace import Workspace, now
from tests.support.films import dicom, noise
from tests.support.serving import App
from training.recipes import find_recipe


class Administrator:
    def __init__(self, workspace: Workspace, client: httpx.Client) -> None:
        self.client, self.cases, self.promotions, self._count = client, list[int](), list[str](), itertools.count(1000)
        starter, recipe = resolve("starter"), to_json(find_recipe("corrections", None)[1])
        for name in ("v0", "v1"):
            folder = Path(shutil.copytree(str(starter.adapter), workspace.folder / name))
            register(workspace, replace(starter, name=name), folder, set())
            run = {"recipe_name": "corrections", "recipe": recipe, "parent": STARTER, "state": "done"}
            workspace.insert(
                "runs", name=name, user_id=local_user(workspace).id, created_at=now(), pid=0, started=0, **run
            )

    def import_film(self) -> None:
        token, film = self.client.post("imports", json={}).json(), dicom(noise(next(self._count), (600, 600)))
        answer = self.client.post(f"imports/{token}/files", content=film, headers={"X-File-Name": "film.dcm"})
        self.cases.append(int(json.loads(answer.text)["outcome"]["case"]))

    def promote(self) -> None:
        name = f"v{len(self.promotions) % 2}"
        self.client.post(f"runs/{name}/promote", json={"override": True}).raise_for_status()
        self.promotions.append(name)
        time.sleep(0.05)


def until_killed(action: Callable[[], None]) -> None:
    with suppress(httpx.TransportError):
        while True:
            action()


def main(kills: int = 30) -> None:
    with TemporaryDirectory() as scratch:
        workspace, rng, damaged = Workspace(Path(scratch) / "workspace"), random.Random(0), 0
        app = App(workspace.folder)
        readers = gather(workspace, app, 4)
        boss = Administrator(workspace, signed_in(workspace, app, local_user(workspace)))
        workspace.db.close()  # so that each start has to recover the log by itself
        actions = [*(reader.save for reader in readers), boss.import_film, boss.promote]
        for _ in range(kills):
            with ThreadPoolExecutor(len(actions)) as pool:
                with app:
                    for reader in readers:
                        reader.open()
                    working = pool.map(until_killed, actions)
                    time.sleep(rng.uniform(0.2, 1.5))
                list(working)
            workspace = Workspace(workspace.folder)
            damaged += workspace.column("PRAGMA integrity_check") != ["ok"] or bool(
                workspace.rows("PRAGMA foreign_key_check")
            )
            workspace.db.close()
        workspace = Workspace(workspace.folder)
        films = {row["case_id"]: workspace.films.read(row["content"]) for row in workspace.rows("SELECT * FROM images")}
        recorded = iter(workspace.column("SELECT model FROM promotions ORDER BY id"))
        missing = (
            lost(workspace, readers),
            len(set(boss.cases) - set(films)),
            sum(name not in recorded for name in boss.promotions),
        )
        saves = sum(len(reader.acts) + len(reader.marks) for reader in readers)
        print(
            f"{kills} kills; acknowledged: {saves} saves, {len(boss.cases)} imports, {len(boss.promotions)} promotions"
        )
        show("lost saves, imports and promotions", ", ".join(map(str, missing)), "none")
        show("failed integrity checks", str(damaged), "none")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
