"""What recipes learn from replayed reviews: python -m benchmarks.flywheel CXR OUT CASES RECIPE...

Five radiologists' published reads of training films are replayed as reviews of the starter, and each recipe is run on
them as the Models page runs it. Each new version is then compared with the starter and the versions before it, on the
test patients, as served and free-running. Nothing trained here may be shipped: the five readers' labels forbid it.
"""

import random
import sys
from itertools import combinations
from pathlib import Path

from benchmarks import free_running, starter
from benchmarks.panel import as_served, panel_films
from benchmarks.replay import Replay, published_reads
from cxmind.accounts.store import local_user
from cxmind.cases.filing import file_image
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.imaging.reading import read_radiograph
from cxmind.models.opening import open_model, open_reasoner
from cxmind.models.options import ModelOptions
from cxmind.models.versions import STARTER
from cxmind.workspace.workspace import Workspace
from cxmind_ui.commands.common import with_interval
from evaluation.bootstrap import difference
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


def main(cxr: Path, out: Path, cases: str, *recipes: str) -> None:
    workspace, films = Workspace(out / "replay"), panel_films(cxr, "test")
    replay(workspace, cxr, int(cases))
    for recipe in (one for one in recipes if not (workspace.adapters / one).exists()):
        plan_run(workspace, local_user(workspace), recipe, find_recipe(recipe, None)[1], STARTER, recipe)
        carry_out(workspace, local_user(workspace), recipe, None, print)
    models = {STARTER: STARTER} | {recipe: str(workspace.adapters / recipe) for recipe in recipes}
    served = {name: as_served(open_model(ModelOptions(one), None, print), films, out) for name, one in models.items()}
    free = {name: free_running.judged(one, films, [], out) for name, one in models.items()}
    for before, after in combinations(models, 2):
        print(f"{after}, against {before}")
        for judged, names in ((served, ("macro_auroc", "micro_f1")), (free, ("free_running_f1", "format_valid"))):
            for measure in map(starter.MEASURES.__getitem__, names):
                print(f"  {measure.title}: {with_interval(difference(measure, judged[before], judged[after]))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
