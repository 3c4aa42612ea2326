"""The default starter and the first one on the test patients: python -m benchmarks.starters CXR OUT

OUT is the flywheel's folder, whose probabilities for each starter are used, or else made.
"""

import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from scipy.stats import binomtest

from benchmarks.flywheel import MEASURES, SIZES, VOCABULARY, Flywheel
from cxmind.models.calibration import Calibration
from cxmind.models.model import Request
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import load_profiles
from cxmind.models.starter.readout import OPACITIES
from cxmind.models.versions import STARTER, STARTERS, resolve
from cxmind.reasoning.boxes import Box, named_side
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind_ui.commands.common import with_interval
from evaluation.bootstrap import difference, estimate
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Sample, file_pictures
from evaluation.judging import Judged
from evaluation.measures import measures
from evaluation.predicting import Predictor

_TIMED, _FREE_RUNNING = 12, 80
COMPARED = STARTERS[0], STARTER
FIRST, PROFILE = resolve("starter"), load_profiles()["starter"]


def sides(boxes: Sequence[Box]) -> set[str]:
    return {"left" if box.x1 + box.x2 > 1 else "right" for box in boxes}


def rate(outcomes: Sequence[bool]) -> str:
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{fmean(outcomes):.1%} ({low:.0%} to {high:.0%}) of {len(outcomes)}"


def corrections_needed(raw: dict[str, float], calibration: Calibration, present: frozenset[str]) -> int:
    """A replayed reader goes through the steps in order, and the model writes each knowing their verdicts so far."""
    plain, surprises = calibration.apply(raw), dict[str, float]()
    for name in sorted(plain, key=lambda name: -plain[name] / calibration.curves[name].operating_point):
        curve = calibration.curves[name]
        if (curve.carried(plain[name], surprises) >= curve.operating_point) != (name in present):
            surprises[name] = (name in present) - plain[name]
    return len(surprises)


def verdicts(wheel: Flywheel) -> None:
    starts = [wheel.at_signing(name, 1, 0) for name in COMPARED]
    first, second = map(wheel.judged, starts)
    for title, measure in MEASURES.items():
        each = ", ".join(with_interval(estimate(measure, one)) for one in (first, second))
        print(f"{title}: {each}; change {with_interval(difference(measure, first, second))}")
    for title, run in (
        ("as shipped", starts[1]),
        ("after learning at signing", wheel.at_signing(STARTER, SIZES[-1], 0)),
    ):
        plain = replace(
            run.calibration, curves={name: replace(one, carries={}) for name, one in run.calibration.curves.items()}
        )
        counts = [
            [
                corrections_needed(run.raw[s.id], own, read)
                for s in wheel.test
                for read in wheel.reads[Path(s.id).stem].values()
            ]
            for own in (plain, run.calibration)
        ]
        gaps = [after - before for before, after in zip(*counts, strict=True)]
        print(
            f"corrections a review, {title}: {fmean(counts[0]):.3f} without carrying, {fmean(counts[1]):.3f} with; ",
            end="",
        )
        print(
            f"fewer in {sum(gap < 0 for gap in gaps)} and more in {sum(gap > 0 for gap in gaps)} of {len(gaps)}",
            flush=True,
        )


def places(name: str, tests: list[Sample], diagnoses: list[Sample]) -> None:
    model = open_model(ModelOptions(name), None, print)
    predictor = Predictor(model, VOCABULARY, file_pictures, free_running=False)
    began, traces = time.process_time(), [one.guided for one in predictor.run(diagnoses, None)]
    seconds = (time.process_time() - began) / len(diagnoses)
    judged = [Judged(sample, one, VOCABULARY) for sample, one in zip(tests, predictor.run(tests, None), strict=True)]
    print(
        f"{name}: {seconds:.2f} s a diagnosis; box IoU "
        f"{with_interval(estimate(measures(())['finding_box_miou'], judged))}"
    )
    paired = [
        (sides(one.sample.truth.boxes), one.prediction.guided[0])
        for one in judged
        if one.sample.question.text != "Cardiomegaly"
    ]
    single = [(truth, step) for truth, step in paired if len(truth) == 1 and step.boxes]
    print(f"  side right: {rate([{named_side(step.boxes[0].label)} == truth for truth, step in single])}")
    print(
        "  side right, where it calls the finding present: "
        f"{rate([{named_side(s.boxes[0].label)} == t for t, s in single if s.verdict is Verdict.PRESENT])}"
    )
    steps = [step for trace in (*traces, *(one.prediction.guided for one in judged)) for step in trace if step.boxes]
    agrees = [
        all(f"({b.label})" in s.think and not b.lies_opposite(named_side(b.label)) for b in s.boxes) for s in steps
    ]
    print(
        f"  text and box agree: {rate(agrees)}; peak memory so far "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB",
        flush=True,
    )


def request_of(film: Sample) -> Request:
    return Request(VOCABULARY, film.context, tuple(file_pictures(film.context)), Question())


def both_sides(films: list[Sample]) -> None:
    """Of the films whose boxes of one finding, or of RSNA's opacities, lie in both lungs or in one."""
    model, found = open_model(ModelOptions(STARTER), None, print), dict[int, list[bool]]()
    for film in films:
        detections = model.detect(request_of(film))
        assert detections is not None
        for label in {box.label for box in film.truth.boxes} - {"Cardiomegaly", *VOCABULARY.regions}:
            boxes = detections.places(
                label if label in VOCABULARY.findings and label != "Lung Opacity" else OPACITIES[0]
            )
            found.setdefault(len(sides([box for box in film.truth.boxes if box.label == label])), []).append(
                len(sides(boxes)) == 2
            )
    print(f"both sides boxed: {rate(found[2])} bilateral, and {rate(found[1])} one-sided findings")


def free_running(wheel: Flywheel) -> None:
    """No rule and no read-out has a part in it, so it is the same for every starter."""
    model, films = (
        open_model(ModelOptions(FIRST.name), None, print),
        wheel.test[:: len(wheel.test) // _FREE_RUNNING + 1],
    )
    traces = {film.id: free.checkpoints for film in films if (free := model.read_freely(request_of(film)))}
    guided = (one for one in wheel.judged(wheel.at_signing(STARTER, 1, 0)) if one.sample.id in traces)
    judged = [replace(one, prediction=replace(one.prediction, free=traces[one.sample.id])) for one in guided]
    for measure in map(measures(()).__getitem__, ("micro_f1", "free_running_f1", "format_valid")):
        print(f"{measure.title}, on {len(judged)} films: {with_interval(estimate(measure, judged))}")


def main(cxr: Path, out: Path) -> None:
    wheel = Flywheel(cxr, out)
    for name in (name for name in COMPARED if not (out / f"{name}.json").exists()):
        wheel.start(name)
    verdicts(wheel)
    tests = [sample for sample in open_data(cxr, VOCABULARY).samples if sample.split == "test"]
    located = [
        one for one in tests if one.question.kind is QuestionKind.LOCATE and one.question.text in VOCABULARY.findings
    ]
    for name in reversed(COMPARED):
        places(name, located, wheel.test[:_TIMED])
    both_sides([one for one in tests if one.question == Question()])
    free_running(wheel)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
