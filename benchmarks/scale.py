"""Whether a small act stays small in a large workspace: python -m benchmarks.scale [CASES...]

Times are medians, through a running server. An export is timed up to 10,000 cases, since it takes minutes beyond.
"""

import secrets
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx

from benchmarks.common import seconds, show
from benchmarks.crowd import signed_in
from benchmarks.large import large_workspace
from cxmind.accounts import people
from cxmind.accounts.store import local_user
from cxmind.cases.hanging import pictures_of
from cxmind.cases.integrity import check
from cxmind.models.profiles import load_profiles
from cxmind.workspace.backup import back_up
from cxmind.workspace.checking import untracked
from cxmind.workspace.mirror import Mirror
from cxmind.workspace.workspace import Workspace
from tests.support.scripted import add_case
from tests.support.serving import App
from training.data.exports import export
from training.data.reviews import gather
from training.data.trainers import Format

PAGES = ("session", "worklist", "team", "models", "people", "studies", "system", "cases/11/reads")
SEARCHES = {
    "": {},
    "unsettled": {"disagreement": "not yet settled"},
    "newest": {"order": "newest"},
    "last signed": {"order": "signed"},
    "by patient": {"order": "patient"},
}
Times = dict[str, float]


def typical(work: Callable[[], object], times: int = 9) -> float:
    return median(seconds(work) for _ in range(times))


def served(workspace: Workspace) -> tuple[Times, Times]:
    """What should stay flat; and the slowest saves during each long act, against a quiet one."""
    app, ada = App(workspace.folder, "--accounts", "--model", "/no/model"), people.named(workspace, "Ada")
    boss, reader, tied = signed_in(workspace, app, local_user(workspace)), signed_in(workspace, app, ada), count(1, 10)

    def post(client: httpx.Client, path: str, **body: object) -> httpx.Response:
        return client.post(path, json=body, timeout=3600).raise_for_status()

    with app, ThreadPoolExecutor(1) as pool:
        post(boss, "handouts", cases=[2], readers=[ada.id])
        review = post(reader, "cases/2/open").json()["review"]["id"]

        def save() -> None:
            post(reader, f"reviews/{review}/acts", key=secrets.token_hex(8), action=next(actions))

        actions = cycle(("sign", "reopen"))
        flat = {f"the page {path}": typical(lambda: boss.get(path).raise_for_status()) for path in PAGES}  # noqa: B023
        flat |= {
            f"Cases {name}": typical(partial(post, boss, "search", **filters)) for name, filters in SEARCHES.items()
        }
        flat["a reader's Cases"], flat["a save"] = typical(partial(post, reader, "search")), typical(save)
        ruling = {"step": {"kind": "finding", "subject": "Effusion"}, "verdict": "present"}
        flat["a ruling"] = typical(lambda: post(boss, f"cases/{next(tied)}/settle", **ruling))
        flat["the server's memory, in GB"] = app.process.memory_info().rss / 1e9
        acts = {
            "assigning 10,000 cases": partial(
                post,
                boss,
                "handouts",
                filters={"after": max(workspace.value("SELECT max(id) FROM cases") - 10_000, 0)},
                readers=[people.named(workspace, "Ben").id],
            ),
            "erasing": partial(post, boss, "patients/5/erase"),
            "blacking out": partial(post, boss, "images/6/black-out", x1=0, y1=0, x2=1, y2=0.5),
        }
        slowed = {}
        for name, act in acts.items():
            running, saves = pool.submit(act), [seconds(save)]
            while not running.done():
                time.sleep(0.05)
                saves.append(seconds(save))
            running.result()
            slowed[name] = max(saves) / flat["a save"]
    return flat, slowed


def measured(scratch: Path, cases: int) -> tuple[Times, Times, Times]:
    workspace = large_workspace(scratch / "workspace", cases)
    user, home = local_user(workspace), workspace.folder
    flat, slowed = served(workspace)
    flat["importing a film"] = typical(partial(add_case, workspace, user))
    (scratch / "durable").mkdir(exist_ok=True)
    mirror, copies = Mirror(home, scratch / "durable"), []
    linear = {"the durable copy's base": seconds(mirror.copy)}
    for number in range(9):
        workspace.store_setting("benchmark", number)
        copies.append(seconds(mirror.copy))
    flat["the durable copy of a save"] = median(copies)
    linear |= {
        "check": seconds(partial(check, home)),
        "backup": seconds(partial(back_up, home, scratch / "b.zip", untracked)),
    }
    if cases <= 10_000:
        arguments = partial(pictures_of, workspace, user), load_profiles()["smolvlm"], scratch / "out", Format.TRACES
        linear["export"] = seconds(lambda: export(gather(workspace, user).examples, *arguments))
    return flat, linear, slowed


def main(*sizes: int) -> None:
    found = {}
    for cases in sizes:
        with TemporaryDirectory() as scratch:
            found[cases] = measured(Path(scratch), cases)
        (flat, linear, slowed), (first, first_linear, _) = found[cases], found[sizes[0]]
        print(f"{cases:,} cases, against {sizes[0]:,}")
        for name, value in flat.items():
            show(f"  {name}", f"{value / first[name]:.1f}× ({value:.4f})", "2×" if "memory" in name else "3×")
        for name, value in linear.items():
            show(f"  {name}", f"{value / first_linear[name]:.1f}× ({value:.1f} s)", f"{cases // sizes[0]}×")
        for name, ratio in slowed.items():
            show(f"  the slowest save during {name}", f"{ratio:.1f}× a quiet one", "10×")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:] or ("1000", "10000", "100000")))
