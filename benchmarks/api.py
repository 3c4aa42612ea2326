"""The API and the Errors page in a large workspace: python -m benchmarks.api [CASES]"""

import json
import secrets
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.common import percentile_95, seconds, show
from benchmarks.crowd import signed_in
from benchmarks.large import large_workspace
from benchmarks.scale import typical
from cxmind.accounts import people, tokens
from cxmind.accounts.store import local_user
from cxmind.team.batches import hand_out
from tests.support.serving import App

_PUSHED = 10_000
_OUTPUT = "<think>The left angle is blunted. There is no pneumothorax.</think><answer>Effusion</answer>"


def measured(folder: Path, cases: int) -> dict[str, float]:
    workspace = large_workspace(folder / "workspace", cases)
    owner, ada = local_user(workspace), people.named(workspace, "Ada")
    bearer = {"Authorization": f"Bearer {tokens.create_token(workspace, owner, tokens.NewToken('script')).token}"}
    app = App(workspace.folder, "--accounts", "--model", "/no/model")
    script = httpx.Client(base_url=f"{app.url}api/v1/", headers=bearer, timeout=600, trust_env=False)
    reader, actions = signed_in(workspace, app, ada), cycle(("sign", "reopen"))
    hand_out(workspace, owner, [2], [ada.id])
    with app:
        cursor = script.get("changes", params={"limit": 500}).json()["cursor"]
        found = {
            "a pull of 100 changes": typical(
                lambda: script.get("changes", params={"cursor": cursor}).raise_for_status()
            ),
            "the errors": typical(lambda: script.get("errors", params={"model": "scripted"}).raise_for_status()),
        }
        if cases < _PUSHED:
            return found
        review = reader.post("cases/2/open", json={}).json()["review"]["id"]

        def save() -> float:
            time.sleep(0.05)
            act = {"key": secrets.token_hex(8), "action": next(actions)}
            return seconds(lambda: reader.post(f"reviews/{review}/acts", json=act).raise_for_status())

        quiet, busy = [save() for _ in range(60)], []
        rows = "".join(f"{json.dumps({'case': case, 'output': _OUTPUT})}\n" for case in range(1, _PUSHED + 1))
        job = script.post("outputs", params={"model": "pushed"}, content=rows).raise_for_status().json()
        while job["state"] == "running":
            busy += [save() for _ in range(10)]
            job = script.get(f"jobs/{job['id']}").json()
        assert job["result"]["new"] == _PUSHED, job
        ratio = percentile_95(busy) / percentile_95(quiet)
        show(f"the 95th percentile of {len(busy)} saves during a push of {_PUSHED:,} outputs", f"{ratio:.1f}×", "3×")
    return found


def main(cases: int = 100_000) -> None:
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        first, second = measured(Path(small), 1000), measured(Path(large), cases)
    for (name, time_taken), goal in zip(second.items(), ("2×", "3×"), strict=True):
        show(
            f"{name} at {cases:,} reviews, against 1,000", f"{time_taken / first[name]:.1f}× ({time_taken:.3f} s)", goal
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
