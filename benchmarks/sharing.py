"""A reader's wait while a training run is going: python -m benchmarks.sharing CXR"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.common import show, split_rows
from benchmarks.crowd import waits
from cxmind.accounts.store import local_user
from cxmind.cases.importing import Import
from cxmind.workspace.workspace import Workspace
from tests.support.serving import App, until

RECIPE = 'stages = [{ name = "long", epochs = 500, batch = 2 }]'


def main(cxr: Path) -> None:
    with TemporaryDirectory() as scratch:
        workspace, files = (
            Workspace(Path(scratch, "workspace")),
            iter(cxr / row["image"] for row in split_rows(cxr, "val")),
        )
        with App(workspace.folder) as app:

            def read() -> float:
                """A case that is imported just now has not been read ahead."""
                (outcome,) = Import(workspace, local_user(workspace)).add_paths([next(files)])
                return waits(app.api, int(outcome.case or 0))[1]

            waits(app.ready().api, 1)
            cards = app.api.post("cases/1/open", json={}).json()["review"]["cards"]
            for act in ({"action": "accept_all", "checkpoints": [card["id"] for card in cards]}, {"action": "sign"}):
                app.api.post("reviews/1/acts", json=act | {"key": f"benchmark-{act['action']}"}).raise_for_status()
            quiet = median(read() for _ in range(5))
            (workspace.folder / "recipes").mkdir()
            (workspace.folder / "recipes/long.toml").write_text(RECIPE)
            name = app.api.post("runs", json={"recipe": "long"}).raise_for_status().json()["name"]
            until(lambda: workspace.exists("SELECT 1 FROM run_steps"), 300)
            busy = median(read() for _ in range(5))
            app.api.post(f"runs/{name}/cancel").raise_for_status()
    show(
        "a whole diagnosis during training, against a quiet machine",
        f"{busy / quiet:.2f}× ({busy:.1f} s and {quiet:.1f} s)",
        "2×",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
