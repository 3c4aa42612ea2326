"""Whether corrections improve the starter: python -m benchmarks.flywheel CXR OUT [PART...]

Parts that are done are kept in OUT. They are "replay", then "start", "corrections-N" and "labels-N" for each size N,
which may run side by side, and "report", which plots those that are done. `benchmarks/results/flywheel` has the
probabilities and thresholds behind the docs' plot: copy it to OUT, and "report" plots them again.

Nothing trained here may be shipped: the five readers' labels forbid it.
"""

import json
import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.replay import Replay, published_reads
from cxmind.accounts.store import local_user
from cxmind.cases.filing import file_image
from cxmind.cases.hanging import pictures_of
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.imaging.reading import read_radiograph
from cxmind.models.calibration import Calibration
from cxmind.models.model import local_model, open_model
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import load_profiles
from cxmind.models.versions import STARTER, ModelVersion, Scope, resolve
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING, load_vocabulary
from cxmind.reasoning.steps import SUMMARY
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace
from cxmind_ui.commands.common import with_interval
from evaluation.bootstrap import difference, estimate
from evaluation.calibrating import fit_curves, steered
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import NIH_FINDINGS, Labels, Sample, file_pictures
from evaluation.judging import Judged
from evaluation.measures import Measure, measures
from training.data.examples import Example, Target, Weights
from training.data.exports import Format, export
from training.data.reviews import gather
from training.recipes import Source, find_recipe
from training.runs.planning import plan_run
from training.runs.running import carry_out
from training.stages.calibration import calibrated, raw_probabilities

SIZES = (60, 120, 237)
VOCABULARY = load_vocabulary()
MEASURES = {
    "micro_f1": replace(measures(PANEL_FINDINGS)["micro_f1"], title="Micro F1"),
    "corrections": Measure("Corrections needed per case", lambda case: [len(case.answered ^ case.expected)]),
    "macro_auroc": replace(measures(PANEL_FINDINGS)["macro_auroc"], title="Macro AUROC"),
}
ARMS = {"corrections": "Replayed corrections", "labels": "Final labels alone", "thresholds": "Thresholds re-fitted"}

Arms = dict[str, dict[int, list[Judged]]]  # the test films, by arm and then by cases reviewed


def labels_alone(example: Example) -> Example:
    """Its verdicts and final answer, with no reasoning, no boxes, and no more weight on a correction."""
    verdicts = example.verdicts
    answers = {step: step.answer(verdict) for step, verdict in verdicts.items() if verdict is Verdict.PRESENT}
    answers[SUMMARY] = ", ".join(step.subject for step in answers) or NO_FINDING
    targets = tuple(Target(step, Checkpoint("", answer), Weights(answer=1)) for step, answer in answers.items())
    return replace(example, targets=targets, absent=tuple(step.subject for step in verdicts if step not in answers))


def export_labels(reviewed: Workspace, out: Path) -> Path:
    user, profile = local_user(reviewed), load_profiles(None)[STARTER]
    examples = map(labels_alone, gather(reviewed, user).examples)
    return export(examples, partial(pictures_of, reviewed, user), profile, out, Format.TRACES)[0]


class Flywheel:
    def __init__(self, cxr: Path, out: Path) -> None:
        self.out, self.reads = out.resolve(), published_reads(cxr)
        read = [replace(s, truth=replace(s.truth, labels=s.truth.panel)) for s in open_data(cxr, VOCABULARY).samples]
        self.test, self.train = (
            [s for s in read if s.truth.panel and s.split is one] for one in (Split.TEST, Split.TRAIN)
        )
        random.Random(0).shuffle(self.train)

    def replay(self) -> None:
        """Leaves a workspace as it stood at each size."""
        workspace = Workspace(self.out / "replay")
        replay = Replay(workspace, open_model(ModelOptions(STARTER), workspace, print))
        for count, sample in enumerate(self.train, 1):
            film, identity = read_radiograph(Path(sample.context.images[0].content).read_bytes())
            row = CaseRow(patient=sample.patient, split=Split.TRAIN)
            case_id = file_image(workspace, local_user(workspace), film, identity, row).case_id
            signed = workspace.value("SELECT count(*) FROM reviews WHERE case_id = ? AND status = 'signed'", case_id)
            for reader, present in list(self.reads[Path(sample.id).stem].items())[signed:]:
                replay.review(case_id, reader, present)
            print(f"Replayed {count} of {len(self.train)}", flush=True)
            if count in SIZES and not (folder := self.out / f"corrections-{count}").exists():
                folder.mkdir()
                (folder / "images").symlink_to("../replay/images")
                with closing(sqlite3.connect(folder / "cxmind.db")) as copy:
                    workspace.db.conn.backup(copy)

    def retrain(self, part: str) -> None:
        """As the Models page does. The control takes that recipe's SFT stage, on the same reviews' labels."""
        arm, _, size = part.partition("-")
        workspace, reviewed = Workspace(self.out / part), Workspace(self.out / f"corrections-{size}")
        user, (name, recipe) = local_user(workspace), find_recipe("corrections", None)
        if arm == "labels":
            file = export_labels(reviewed, workspace.folder)
            recipe = replace(recipe, stages=(replace(recipe.stages[0], data=(Source(str(file)),)),))
        if not workspace.value("SELECT 1 FROM runs"):
            plan_run(workspace, user, name, recipe, STARTER, part)
        carry_out(workspace, user, part, None, print)
        version = resolve(part, workspace)
        if arm == "labels":  # its own workspace has no cases to fit thresholds on
            version = calibrated(reviewed, local_user(reviewed), version, recipe.calibration, None, print)
        (self.out / f"{part}.calibration.json").write_text(to_json(version.calibration), encoding="utf-8")
        self.ask(part, version, self.test)

    def ask(self, part: str, version: ModelVersion, samples: list[Sample]) -> None:
        version = replace(version, scope=Scope(PANEL_FINDINGS))  # no other finding is scored
        model = local_model(version, ModelOptions(), None, print)
        raw = zip(samples, raw_probabilities(model, VOCABULARY, file_pictures, samples), strict=True)
        (self.out / f"{part}.json").write_text(json.dumps({sample.id: own for sample, own in raw}), encoding="utf-8")

    def majority(self, sample: Sample) -> Labels:
        reads = self.reads[Path(sample.id).stem].values()
        votes = Counter(name for read in reads for name in read)
        return Labels(frozenset(name for name in votes if 2 * votes[name] > len(reads)), NIH_FINDINGS)

    def probabilities(self, arm: str, size: int) -> Path:
        return self.out / (f"{arm}-{size}.json" if size and arm != "thresholds" else "start.json")

    def judged(self, arm: str, size: int) -> list[Judged]:
        """Guided decoding's final answer is the findings that reach their operating points, so none is decoded."""
        calibration = resolve(STARTER).calibration
        assert calibration is not None
        raw, curves = json.loads(self.probabilities(arm, size).read_bytes()), calibration.curves
        if size and arm == "thresholds":
            curves = fit_curves([raw[s.id] for s in self.train[:size]], [self.majority(s) for s in self.train[:size]])
        elif size:
            curves = from_json(Calibration, (self.out / f"{arm}-{size}.calibration.json").read_bytes()).curves
        return [Judged(sample, steered(raw[sample.id], curves), VOCABULARY) for sample in self.test]

    def report(self) -> None:
        arms = {
            arm: {size: self.judged(arm, size) for size in (0, *SIZES) if self.probabilities(arm, size).exists()}
            for arm in ARMS
        }
        print_changes(arms)
        plot(arms).savefig(self.out / "flywheel.svg", metadata={"Date": None})


def print_changes(arms: Arms) -> None:
    for name, measure in MEASURES.items():
        for arm, sizes in arms.items():
            for size, cases in sizes.items():
                change = with_interval(difference(measure, sizes[0], cases))
                print(f"{name}, {arm}, {size}: {estimate(measure, cases).value:.3f}, by {change}")
        for size in SIZES:
            if size in arms["corrections"] and size in arms["labels"]:
                lead = difference(measure, arms["corrections"][size], arms["labels"][size])
                print(f"{name}, labels over corrections, {size}: {with_interval(lead)}")


def plot(arms: Arms) -> Figure:
    figure = Figure((10, 3.2), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 3), MEASURES.values(), strict=True):
        for offset, (arm, sizes) in enumerate(arms.items(), -1):
            found = [estimate(measure, cases) for cases in sizes.values()]
            values = [one.value or 0 for one in found]
            bars = [[abs((getattr(one, end) or 0) - (one.value or 0)) for one in found] for end in ("low", "high")]
            axes.errorbar([size + 4 * offset for size in sizes], values, bars, marker="o", label=ARMS[arm])
        axes.set(title=measure.title, xlabel="Cases reviewed", xticks=(0, *SIZES))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def main(cxr: str, out: str, *parts: str) -> None:
    wheel = Flywheel(Path(cxr), Path(out))
    trained = [f"{arm}-{size}" for size in SIZES for arm in ("corrections", "labels")]
    for part in parts or ("replay", "start", *trained, "report"):
        if part in ("replay", "report"):
            getattr(wheel, part)()
        elif (wheel.out / f"{part}.json").exists():
            continue
        elif part == "start":
            wheel.ask(part, resolve(STARTER), wheel.test + wheel.train)
        else:
            wheel.retrain(part)


if __name__ == "__main__":
    main(*sys.argv[1:])
