"""`cxmind evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cxmind.cases.records import Split
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.workspace.workspace import DEFAULT_HOME
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, print_json, say


def evaluate(
    data: Annotated[Path, typer.Argument(help="A folder with cases.csv, or another supported data set.")],
    split: Annotated[Split, typer.Option(help="Tune on val, and keep test for the end.")] = Split.TEST,
    out: Annotated[Path | None, typer.Option(help="A folder for the report. A run with it can be resumed.")] = None,
    against: Annotated[str | None, typer.Option(help="Another model, to compare with pair by pair.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Score only this many patients.")] = None,
    guided_only: Annotated[bool, typer.Option("--guided-only", help="Skip free-running decoding.")] = False,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="A control: show each patient another's films.")] = False,
    images: common.Images = None,
    model: common.Model = None,
    profile: common.Profile = None,
    device: common.Device = None,
    precision: common.Precision = None,
    server: common.Server = None,
    detector: common.Detector = None,
    send_notes: common.SendNotes = False,
    with_notes: common.WithNotes = False,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    from cxmind.models.model import Model as AnyModel
    from evaluation import runs, scoring
    from evaluation.datasets.opening import open_data
    from evaluation.datasets.samples import file_pictures
    from evaluation.judging import Judged
    from evaluation.predicting import Predictor
    from evaluation.report import report_html

    options = ModelOptions.from_environment(
        model=model,
        profile=profile,
        device=device,
        precision=precision,
        server=server,
        send_notes=send_notes,
        detector=detector,
    )
    vocabulary = load_vocabulary(home.expanduser())
    opened = open_data(data, vocabulary, images)
    runs.select(opened, split, limit)  # so that an empty split is refused before a model is loaded
    common.report_problems(opened.bad_rows)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    ready = open_model(options, common.existing(home), common.download_reporter())
    opened = opened.for_model(ready.about.version.scope.findings, vocabulary)
    samples, reference = runs.select(opened, split, limit)
    if shuffle:
        samples, reference = runs.shuffled(samples), f"{reference}, with the films shuffled"

    def judged(own: AnyModel) -> tuple[str, list[Judged]]:
        predictor, name = Predictor(own, vocabulary, file_pictures, not guided_only), own.about.version.name
        return name, runs.judge(predictor, samples, out / "predictions.jsonl" if out else None, common.tracker(name))

    name, everything = judged(ready)
    cases, unread = runs.usable(everything), [case.prediction.error for case in everything if case.prediction.error]
    common.report_problems(unread)
    scores = scoring.score(cases, [sample for sample in opened.samples if sample.split is Split.TRAIN])
    result = runs.Result(name, opened.name, split, reference, scores, (*map(str, opened.bad_rows), *unread))
    if against:
        del ready  # so that the two are never in memory together
        second = replace(options, model=against, profile=None, detector=None)
        other, earlier = judged(open_model(second, common.existing(home), common.download_reporter()))
        result = replace(result, against=other, comparison=scoring.compare(earlier, everything))
    if out:
        (out / "scores.json").write_text(json.dumps(result.as_plain(), indent=2), encoding="utf-8")
        (out / "report.html").write_text(
            report_html(result, cases, file_pictures, with_notes=with_notes), encoding="utf-8"
        )
        say(f"The report is {out / 'report.html'}.", error=True)
    if as_json:
        return print_json(result.as_plain())
    say(f"{name} on {opened.name}, {split} split, against {reference}")
    for score in result.scores.overall.values():
        if score.value is not None:
            trivial = "" if score.baseline is None else f"  trivial {score.baseline:.3f}"
            human = f"  one reader {score.human.low:.3f} to {score.human.high:.3f}" if score.human else ""
            say(f"{score.title:46}{common.with_interval(score):26}{score.cases:6} cases{trivial}{human}")
    if result.comparison:
        say(f"\nAgainst {result.against}")
        common.say_comparison(result.comparison)
    return None
