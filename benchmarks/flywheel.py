"""Whether corrections improve the first starter: python -m benchmarks.flywheel CXR OUT [PART...]

Parts that are done are kept in OUT. They are "replay", "start", then any number of ARM-CASES-SEED, which may run side
by side, and "report". `benchmarks/results/flywheel` has each run's probabilities: copy it to OUT, and "report" needs
no training. Nothing trained here may be shipped: the five readers' labels forbid it.

`ablations.py` lists the arms. A starter's name is a part too, which scores that starter.
"""

import json
import random
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, linear_regression

from benchmarks.ablations import ARMS, changed_for, recipe_for
from benchmarks.replay import Replay, published_reads
from benchmarks.retraining import Asker, asker, part_of, retrain
from cxmind.accounts.store import local_user
from cxmind.cases.filing import file_image
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.imaging.reading import read_radiograph
from cxmind.models.adapting import ScoredCase, adapt
from cxmind.models.calibration import Calibration, logit
from cxmind.models.opening import open_reasoner, open_version
from cxmind.models.options import ModelOptions
from cxmind.models.versions import STARTER, STARTERS, ModelVersion, Scope, resolve
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.always_accepting import always_accepting
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace
from cxmind_ui.commands.common import with_interval
from evaluation.bootstrap import difference, estimate
from evaluation.calibrating import steered
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import NIH_FINDINGS, Sample, file_pictures
from evaluation.judging import Judged
from evaluation.measures import Measure, finding_measures, measures
from training.stages.calibration import raw_probabilities

PARENT, CARELESS = "starter", "careless"
SIZES, SEEDS = (60, 120, 237), (0, 1, 2)
ONE_SEED = ("default-120-0", "lone-120-0", "weighted-120-0", "accepted-60-0", "unmasked-60-0")
_STOPPING_FILMS = 10
VOCABULARY = load_vocabulary()
MEASURES = {
    "micro F1": measures(PANEL_FINDINGS)["micro_f1"],
    "corrections a case": Measure("", lambda case: [len(case.answered ^ case.expected)]),
    "macro AUROC": measures(PANEL_FINDINGS)["macro_auroc"],
}


@dataclass(frozen=True)
class Run:
    """`raw` is by test film. `seconds` is the processor time of the learning, if it had nothing cached.

    `stops` is the probability that it ends a finding's reasoning before the first word.
    """

    calibration: Calibration
    raw: dict[str, dict[str, float]]
    seconds: float | None
    stops: float | None = None


def parent_in(arm: str) -> str:
    return STARTER if arm == "default" else PARENT


class Flywheel:
    def __init__(self, cxr: Path, out: Path) -> None:
        self.out, self.reads = out.resolve(), published_reads(cxr)
        read = [replace(s, truth=replace(s.truth, labels=s.truth.panel)) for s in open_data(cxr, VOCABULARY).samples]
        self.test, self.train = (
            [s for s in read if s.truth.panel and s.split is one] for one in (Split.TEST, Split.TRAIN)
        )
        random.Random(0).shuffle(self.train)

    def replay(self) -> None:
        """The five readers, and a careless sixth. A case's number is its place among the training films."""
        workspace = Workspace(self.out / "replay")
        replay = Replay(workspace, open_reasoner(ModelOptions(PARENT), workspace, print))
        for count, sample in enumerate(self.train, 1):
            film, identity = read_radiograph(Path(sample.context.images[0].content).read_bytes())
            row = CaseRow(patient=sample.patient, split=Split.TRAIN)
            case_id = file_image(workspace, local_user(workspace), film, identity, row).case_id
            signed = workspace.value("SELECT count(*) FROM reviews WHERE case_id = ? AND status = 'signed'", case_id)
            for reader, present in [*self.reads[Path(sample.id).stem].items(), (CARELESS, None)][signed:]:
                replay.review(case_id, reader, present)
            print(f"Replayed {count} of {len(self.train)}", flush=True)

    def start(self, parent: str = PARENT) -> None:
        (self.out / f"{parent}.json").write_text(json.dumps(self.served(resolve(parent), self.test + self.train)))

    def served(self, version: ModelVersion, films: list[Sample]) -> dict[str, dict[str, float]]:
        model = open_version(version, ModelOptions(), None, print)
        raw = list(raw_probabilities(model, VOCABULARY, file_pictures, films).values())
        return {film.id: own for film, own in zip(films, raw, strict=True)}

    def chosen(self, size: int, seed: int) -> list[int]:
        """Places among the training films, in the order of signing."""
        return random.Random(seed).sample(range(len(self.train)), len(self.train))[:size]

    def replaced_reader(self, seed: int) -> str:
        return sorted(next(iter(self.reads.values())))[seed]

    def retrain(self, part: str, asking: Asker) -> None:
        arm, size, seed = part.split("-")
        without = self.replaced_reader(int(seed)) if arm == CARELESS else CARELESS
        workspace = part_of(
            self.out / "replay", self.out / part, [1 + at for at in self.chosen(int(size), int(seed))], without
        )
        is_first, parent = not asking.encoded, parent_in(arm)
        with changed_for(arm):
            version, seconds = retrain(workspace, recipe_for(arm, int(seed)), parent)
        assert version.calibration is not None
        if version.readout:
            run = Run(version.calibration, self.served(replace(version, scope=Scope(PANEL_FINDINGS)), self.test), None)
        else:
            raw, stops = asking.raw(version, self.test), asking.stops(version, self.test[:_STOPPING_FILMS])
            run = Run(version.calibration, raw, seconds if is_first else None, stops)
        (self.out / f"{part}.json").write_text(to_json(run))

    def at_signing(self, parent: str, size: int, seed: int, *, is_careless: bool = False) -> Run:
        """What the last signature costs and gives. Each reading has already scored its film."""
        raw, start = json.loads((self.out / f"{parent}.json").read_bytes()), resolve(parent).calibration
        assert start is not None
        reads = {
            sample.id: dict(self.reads[Path(sample.id).stem])
            for sample in map(self.train.__getitem__, self.chosen(size, seed))
        }
        called = {film: frozenset(start.flagged(raw[film])) for film in reads}
        for film, own in reads.items() if is_careless else ():
            own[self.replaced_reader(seed)] = called[film]
        unheeded = always_accepting(
            {reader: read != called[film] for reader, read in own.items()} for film, own in reads.items()
        )
        heeded = {film: [own[reader] for reader in own.keys() - unheeded] for film, own in reads.items()}
        scored_cases = [
            ScoredCase(raw[film], {name: fmean(name in read for read in own) for name in NIH_FINDINGS})
            for film, own in heeded.items()
        ]
        began = time.process_time()
        learnt = adapt(start, scored_cases)
        return Run(learnt.calibration if learnt.may_serve else start, raw, time.process_time() - began)

    def arms(self) -> Iterator[tuple[str, str, list[Run]]]:
        """Each with its parent, and its seeds' runs."""
        for name in (f"{arm}-{size}" for arm in ARMS for size in SIZES):
            if files := sorted(self.out.glob(f"{name}-*.json")):
                yield name, parent_in(name.partition("-")[0]), [from_json(Run, file.read_bytes()) for file in files]
        for parent in (one for one in STARTERS if (self.out / f"{one}.json").exists()):
            for size, is_careless in (*((size, False) for size in SIZES), (SIZES[-1], True)):
                runs = [self.at_signing(parent, size, seed, is_careless=is_careless) for seed in SEEDS]
                yield f"signing{'-careless' if is_careless else ''}-{size}", parent, runs

    def judged(self, run: Run) -> list[Judged]:
        """Guided decoding's final answer is the findings that reach their operating points, so none is decoded."""
        return [Judged(sample, steered(run.raw[sample.id], run.calibration.curves), VOCABULARY) for sample in self.test]

    def slope(self, run: Run) -> float:
        """The mean over the findings. Weights that follow the label scramble the ranking, which lowers it."""
        before = self.at_signing(PARENT, 1, 0).raw
        pairs = ([[logit(raw[film][name]) for film in run.raw] for raw in (before, run.raw)] for name in PANEL_FINDINGS)
        return fmean(linear_regression(*pair).slope for pair in pairs)

    def report(self) -> None:
        for name, parent, runs in self.arms():
            before, afters = self.judged(self.at_signing(parent, 1, 0)), list(map(self.judged, runs))
            times = ", ".join(f"{run.seconds:.2f} s" for run in runs if run.seconds is not None)
            print(f"{name} from {parent}: {len(runs)} seeds; {times}")
            if parent == PARENT and not name.startswith("signing"):
                stops = " ".join(f"{run.stops:.4f}" for run in runs if run.stops is not None)
                print(f"  slope on the parent's logits: {self.slope(runs[0]):.2f}; empty thinks: {stops}")
            for title, measure in MEASURES.items():
                each = " ".join(f"{estimate(measure, after, 0).value:.3f}" for after in afters)
                gains = [difference(measure, before, after) for after in afters]
                ends = {end: fmean(getattr(one, end) for one in gains) for end in ("value", "low", "high")}
                change = with_interval(replace(gains[0], **ends))  # type: ignore[arg-type]
                print(f"  {title}: from {estimate(measure, before, 0).value:.3f} to {each}, by {change}")
            for kind in ("auroc", "f1"):
                changes = (
                    f"{one} {_change(finding_measures(one)[kind], before, afters):+.3f}" for one in PANEL_FINDINGS
                )
                print(f"  {kind}: {', '.join(changes)}")


def _change(measure: Measure, before: list[Judged], afters: list[list[Judged]]) -> float:
    return fmean(estimate(measure, after, 0).value or 0 for after in afters) - (estimate(measure, before, 0).value or 0)


def main(cxr: str, out: str, *parts: str) -> None:
    wheel = Flywheel(Path(cxr), Path(out))
    arms = (*(f"corrections-{size}" for size in SIZES), *(f"{arm}-{SIZES[-1]}" for arm in ("labels", CARELESS, "grpo")))
    trained = (*(f"{arm}-{seed}" for seed in SEEDS for arm in arms), *ONE_SEED)
    with ExitStack() as stack:
        asking = None
        for part in parts or ("replay", "start", STARTER, *trained, "report"):
            if part in ("replay", "start", "report"):
                getattr(wheel, part)()
            elif part in STARTERS:
                wheel.start(part)
            elif not (wheel.out / f"{part}.json").exists():
                asking = asking or stack.enter_context(asker(wheel.out))
                wheel.retrain(part, asking)
                print(f"Finished {part}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
