"""What a recipe learns from replayed reviews: python -m benchmarks.flywheel CXR OUT RECIPE [CASES]

Five radiologists' published reads of training films are replayed as reviews of the starter, and the recipe is run on
them as the Models page runs it. The new version is then scored as `benchmarks.starter` scores the starter, guided and
free-running. Nothing trained here may be shipped: the five readers' labels forbid it.
"""

import random
import sys
from pathlib import Path

from benchmarks import starter
from benchmarks.panel import panel_films
from benchmarks.replay import Replay, published_reads
from cxmind.accounts.store import local_user
from cxmind.cases.filing import file_image
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.imaging.reading import read_radiograph
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions
from cxmind.models.versions import STARTER
from cxmind.workspace.workspace import Workspace
from training.recipes import find_recipe
from training.runs.planning import plan_run
from training.runs.running import carry_out


def replay(workspace: Workspace, cxr: Path, cases: int) -> None:
    """Reviews that an earlier run has signed are passed over."""
    readers, reads = Replay(workspace, open_reasoner(ModelOptions(STARTER), workspace, print)), published_reads(cxr)
    for sample in random.Random(0).sample(panel_films(cxr, "train"), cases):
        film, identity = read_radiograph(Path(sample.context.images[0].content).read_bytes())
        row = CaseRow(patient=sample.patient, split=Split.TRAIN)
        case_id = file_image(workspace, local_user(workspace), film, identity, row).case_id
        signed = workspace.value("SELECT count(*) FROM reviews WHERE case_id = ? AND status = 'signed'", case_id)
        for reader, present in [*reads[Path(sample.id).stem].items()][signed:]:
            readers.review(case_id, reader, present)


def main(cxr: Path, out: Path, recipe: str, cases: str = "120") -> None:
    workspace = Workspace(out / "replay")
    replay(workspace, cxr, int(cases))
    if not (workspace.adapters / recipe).exists():
        plan_run(workspace, local_user(workspace), recipe, find_recipe(recipe, None)[1], STARTER, recipe)
        carry_out(workspace, local_user(workspace), recipe, None, print)
    starter.main(cxr, out, str(workspace.adapters / recipe))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
