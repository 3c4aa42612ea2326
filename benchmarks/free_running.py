"""Language models' own traces, without rules or a detector: python -m benchmarks.free_running CXR OUT SPLIT MODEL...

SPLIT is val, which is scored against NIH's labels, or test, which is scored against five radiologists. Each model after
the first is compared with the first, on the same films. OUT keeps the traces, so that a run which is stopped goes on.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from benchmarks.panel import VOCABULARY, Trace, kept_traces, panel_films, request_of
from cxmind.models.engines.engine import Limits
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions
from cxmind.models.reasoner import Reasoner
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import write_candidates
from cxmind_ui.commands.common import with_interval
from evaluation.bootstrap import difference, estimate
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Labels, Sample
from evaluation.judging import Judged
from evaluation.measures import measures
from evaluation.predicting import Prediction

_SHOWN = ("free_running_f1", "format_valid", "finding_box_miou")
_STEP_TOKENS = 60


def samples_of(cxr: Path, split: str) -> tuple[list[Sample], list[Sample]]:
    """Return a split's diagnoses, and its questions of where a lesion lies, on the panel's findings."""
    own = [one for one in open_data(cxr, VOCABULARY).samples if one.split == split]
    lesions = [one for one in own if one.question.kind is QuestionKind.LOCATE and one.question.text in PANEL_FINDINGS]
    return panel_films(cxr, split) or [
        replace(one, truth=replace(one.truth, labels=Labels(labels.present & {*PANEL_FINDINGS}, PANEL_FINDINGS)))
        for one in own
        if (labels := one.truth.labels)
    ], lesions


def diagnosis(model: Reasoner, film: Sample) -> Trace:
    output = model.read_freely(request_of(film))
    return output.checkpoints if output else ()


def box_when_called(model: Reasoner, lesion: Sample) -> Trace:
    """Return the step that a model writes once its diagnosis has been made to call the lesion.

    Boxes are so compared on the same lesions, however readily each model calls one.
    """
    setting, name = model.setting(request_of(lesion)), lesion.question.text
    begun = f"<think>Survey:</think><answer>{write_candidates([name])}</answer>\n<think>{name}: Present"
    texts = accumulate(model.engine.write(setting.prompt, begun, Limits(_STEP_TOKENS)), initial=begun)
    return parse_trace(next((text for text in texts if text.count("</answer>") == 2), ""), setting.frames)[1:]


def judged(name: str, films: Sequence[Sample], lesions: Sequence[Sample], out: Path) -> list[Judged]:
    model = open_reasoner(ModelOptions(name), None, print)
    file = out / f"{model.version.name}.free.json"
    free = (Prediction("", free=one) for one in kept_traces(file, films, lambda film: diagnosis(model, film)))
    boxed = (Prediction("", one) for one in kept_traces(file, lesions, lambda lesion: box_when_called(model, lesion)))
    return [Judged(*pair, VOCABULARY) for pair in zip((*films, *lesions), (*free, *boxed), strict=True)]


def main(cxr: Path, out: Path, split: str, *names: str) -> None:
    samples, first = samples_of(cxr, split), None
    for name in names:
        cases = judged(name, *samples, out)
        print(name)
        for measure in map(measures(PANEL_FINDINGS).__getitem__, _SHOWN):
            gain = f"; change {with_interval(difference(measure, first, cases))}" if first else ""
            print(f"  {measure.title}: {with_interval(estimate(measure, cases))}{gain}", flush=True)
        first = first or cases


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
