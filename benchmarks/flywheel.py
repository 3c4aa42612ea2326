"""What a recipe learns from replayed reviews: python -m benchmarks.flywheel CXR OUT RECIPE [CASES]

Five radiologists' published reads of training films are replayed as reviews of the starter, and the recipe is run on
them as the Models page runs it. The new version is then compared with the starter on the test patients, as served
and free-running. Nothing trained here may be shipped: the five readers' labels forbid it.
"""

import random
import sys
from pathlib import Path

from benchmarks import free_running, starter
from benchmarks.panel import guided, kept_probabilities, panel_films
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
from evaluation.datasets.samples import Sample
from evaluation.judging import Judged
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


def served(name: str, films: list[Sample], out: Path) -> list[Judged]:
    model = open_model(ModelOptions(name), None, print)
    assert model.about.version.calibration is not None
    return guided(films, kept_probabilities(model, films, out), model.about.version.calibration)


def main(cxr: Path, out: Path, recipe: str, cases: str = "120") -> None:
    workspace = Workspace(out / "replay")
    replay(workspace, cxr, int(cases))
    if not (workspace.adapters / recipe).exists():
        plan_run(workspace, local_user(workspace), recipe, find_recipe(recipe, None)[1], STARTER, recipe)
        carry_out(workspace, local_user(workspace), recipe, None, print)
    new, films = str(workspace.adapters / recipe), panel_films(cxr, "test")
    before, after = (served(name, films, out) for name in (STARTER, new))
    for measure in (starter.MEASURES[name] for name in ("macro_auroc", "micro_f1")):
        print(f"{measure.title}, as served: change {with_interval(difference(measure, before, after))}", flush=True)
    free_running.main(cxr, out, "test", STARTER, new)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
