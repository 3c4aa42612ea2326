"""How long an aided study's results take, for 20 simulated readers: python -m benchmarks.study"""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import seconds, show
from cxmind.accounts.store import local_user
from cxmind.studies import running
from cxmind.studies.marks import Mark, MarkAction
from cxmind.studies.store import insert_mark, items_of, readers_of
from cxmind.workspace.workspace import Workspace
from evaluation.studies.export import analyse, results
from tests.support.studies import Trial, design


def results_seconds(folder: Path, cases: int) -> float:
    workspace, rng = Workspace(folder), random.Random(0)
    user, readers = local_user(workspace), {f"Reader {n}": (f"Centre {n % 4}", n) for n in range(20)}
    with workspace.writing():
        trial = Trial(workspace, user, design("aided"), cases, readers=readers).launch()
        for listed in (one for reader in readers_of(workspace, trial.id) for one in items_of(workspace, reader)):
            for slot in range(4):
                score = rng.randint(1, 4) + (listed.item.case_id % 2 == 0)
                insert_mark(
                    workspace,
                    user,
                    listed,
                    Mark(f"mark-{listed.id:06}-{slot}", MarkAction.SCORE, slot, score, seconds=3),
                )
        trial.do(running.close)
        trial.do(running.unblind)
    return seconds(lambda: results(workspace, *analyse(workspace, user, trial.id)))


def main() -> None:
    with TemporaryDirectory() as scratch:
        few, many = (results_seconds(Path(scratch, str(cases)), cases) for cases in (250, 1000))
    show(
        "1,000 cases, 2 findings and 2 aids",
        f"{many:.1f} s, and {many / few:.1f}× that for 250",
        "under 10 s, and about 4×",
    )


if __name__ == "__main__":
    main()
