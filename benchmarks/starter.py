"""A starter on the test patients: python -m benchmarks.starter CXR OUT [MODEL]

It is scored as it is served, and beside its operating points. OUT keeps its diagnoses, so that each film is read once.
"""

import csv
import sys
from pathlib import Path
from statistics import fmean

from benchmarks.panel import VOCABULARY, as_served, by_operating_points, kept_probabilities, panel_films, request_of
from cxmind.models.model import Model
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.versions import STARTER
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import FIRM_FROM
from cxmind.reasoning.questions import Question
from cxmind_ui.commands.common import with_interval
from evaluation.answers import read_findings
from evaluation.bootstrap import difference, estimate
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Sample
from evaluation.estimates import rate
from evaluation.judging import Judged
from evaluation.measures import measures

MEASURES = measures(PANEL_FINDINGS)
_SAME_PLACE = 0.4  # the IoU from which the viewer draws two steps' boxes as one


def show_measures(judged: list[Judged], *names: str) -> None:
    for name in names:
        print(f"{MEASURES[name].title}: {with_interval(estimate(MEASURES[name], judged))}", flush=True)


def calls(judged: list[Judged], normal: set[str]) -> None:
    show_measures(judged, "macro_auroc", "micro_f1")
    made = [(one.prediction.probabilities[name], name in one.expected) for one in judged for name in one.answered]
    for title, is_firm in (("present", True), ("possible", False)):
        own = [agrees for probability, agrees in made if (probability >= FIRM_FROM) == is_firm]
        print(f"The panel agrees with a call shown as {title}: {rate(sum(own), len(own))}")
    clear = [bool(_called(one)) for one in judged if one.sample.id in normal]
    print(f"A normal film gets any call: {rate(sum(clear), len(clear))}")


def _called(judged: Judged) -> frozenset[str]:
    """Return all the findings of its final answer, with any that the panel did not assess."""
    return read_findings(judged.prediction.guided[-1].answer, VOCABULARY)


def boxes(model: Model, abnormal: list[Judged], boxed: list[Judged]) -> None:
    def called(judged: Judged) -> dict[str, tuple[Box, ...]]:
        found = model.detect(request_of(judged.sample))
        return {name: found.places(name) for name in sorted(_called(judged))} if found else {}

    def drawn(judged: Judged) -> int:
        own = [box for places in called(judged).values() for box in places]
        return sum(all(box.overlap(other) < _SAME_PLACE for other in own[:place]) for place, box in enumerate(own))

    print(f"Boxes on an abnormal film: {fmean(map(drawn, abnormal)):.2f}, over {len(abnormal)} films")
    hits = []
    for film, own in ((one.sample, called(one)) for one in boxed):
        for name in {box.label for box in film.truth.boxes} & set(_named_lesions(film)):
            ours = next((own[one] for one in (name, *VOCABULARY.ancestors(name)) if one in own), ())
            hits.append(
                any(box.overlap(true) >= 0.25 for true in film.truth.boxes if true.label == name for box in ours)
            )
    print(f"A radiologist's lesion is named, and boxed at an IoU of 0.25: {rate(sum(hits), len(hits))}", flush=True)


def _named_lesions(film: Sample) -> frozenset[str]:
    return film.truth.labels.present if film.truth.labels else frozenset()


def main(cxr: Path, out: Path, name: str = STARTER) -> None:
    model, films = open_model(ModelOptions(name), None, print), panel_films(cxr, "test")
    calibration = model.about.version.calibration
    assert calibration is not None
    tests = (one for one in open_data(cxr, VOCABULARY).samples if one.split == "test" and one.question == Question())
    boxed = [one for one in tests if {box.label for box in one.truth.boxes} & _named_lesions(one)]
    with (cxr / "five_readers_reference.csv").open(encoding="utf-8") as table:
        clear = {Path(row["Image ID"]).stem for row in csv.DictReader(table) if row["Abnormal"] == "NO"}
    normal, served = {one.id for one in films if Path(one.id).stem in clear}, as_served(model, films, out)
    calls(served, normal)
    ruled, f1 = by_operating_points(films, kept_probabilities(model, films, out), calibration), MEASURES["micro_f1"]
    print(f"{f1.title} by operating points: {with_interval(estimate(f1, ruled))}")
    print(f"  as served, against that: {with_interval(difference(f1, ruled, served))}", flush=True)
    boxes(model, [one for one in served if one.sample.id not in normal], as_served(model, boxed, out))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
