"""The app's memory, server and worker together, over many cases.

python -m benchmarks.memory ../shared/cxr [CASES]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.common import show, split_rows
from cxmind.accounts.store import local_user
from cxmind.cases.importing import Import
from cxmind.workspace.workspace import Workspace
from tests.support.serving import App


def read_and_sign(app: App, case_id: int) -> None:
    review = app.api.post(f"cases/{case_id}/open", json={}).json()["review"]
    while review["activity"] == "active":
        news = {
            "review": review["id"],
            "revision": review["revision"],
            "model": app.api.get("news").json()["model_mark"],
        }
        review = app.api.get("news", params=news).json()["review"] or review
    app.api.get(f"images/{case_id}/pixels")
    app.api.post(f"reviews/{review['id']}/acts", json={"key": f"signature-{case_id}", "action": "sign"})


def main(cxr: Path, cases: int) -> None:
    with TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch) / "workspace")
        files = [cxr / row["image"] for row in split_rows(cxr, "val")[:cases]]
        list(Import(workspace, local_user(workspace)).add_paths(files))
        with App(workspace.folder) as app:
            server, sizes = psutil.Process(app.ready().process.pid), []
            for case_id in range(1, cases + 1):
                read_and_sign(app, case_id)
                if case_id % (cases // 5) == 0:
                    total = sum(process.memory_info().rss for process in (server, *server.children()))
                    sizes.append(f"{total / 1e9:.2f} GB after {case_id}")
            show(f"resident memory with {app.model()['name']}", ", ".join(sizes), "under 3 GB, and flat")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 200)
