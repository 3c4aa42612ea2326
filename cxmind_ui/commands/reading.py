"""`cxmind read`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.errors import InvalidInput
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.models.model import Output
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.hedges import find_hedges
from cxmind.reasoning.questions import QuestionKind, parse_question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.pages import NOTICE
from cxmind.serial import to_plain
from cxmind.workspace.workspace import DEFAULT_HOME
from cxmind_ui.commands import common
from cxmind_ui.commands.common import Home, Json, print_json, say


def read(
    files: Annotated[list[Path], typer.Argument(help="Radiographs. They are not imported.")],
    question: Annotated[str, typer.Option(help="Its wording decides its kind. The default is open diagnosis.")] = "",
    kind: Annotated[QuestionKind | None, typer.Option(help="The question's kind, whatever its wording.")] = None,
    prior: Annotated[Path | None, typer.Option(help="An earlier film, shown to the model beside each file.")] = None,
    free_running: Annotated[bool, typer.Option("--free-running", help="Write no scaffolding for the model.")] = False,
    model: common.Model = None,
    profile: common.Profile = None,
    device: common.Device = None,
    precision: common.Precision = None,
    server: common.Server = None,
    detector: common.Detector = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    asked = parse_question(question, kind)
    if asked.kind is QuestionKind.COMPARE and prior is None:
        raise InvalidInput("A comparison needs the earlier film. Name it with --prior.")
    earlier = render(read_file(prior), overlays=False) if prior else None
    for file in files:  # a bad file is refused before the wait for the model
        read_file(file)
    options = ModelOptions.from_environment(
        model=model, profile=profile, device=device, precision=precision, server=server, detector=detector
    )
    opened = open_model(options, common.existing(home), common.download_reporter())
    about = opened.about
    say(" ".join((f"{about.version.name} ({about.runs_on}).", *about.notes, NOTICE)), error=True)
    vocabulary, results = load_vocabulary(home.expanduser()), []
    with common.progress_bar() as bar:
        for file in bar.track(files, description="Reading"):
            film = read_file(file)
            request = request_for(vocabulary, render(film, overlays=False), asked, film.facts, earlier, str(file))
            output = (opened.read_freely(request) if free_running else None) or read_whole(opened, request)
            results.append({"file": str(file), "model": about.version.name} | _as_plain(output))
            if not as_json:
                say(f"{file}\n{output.text}\nFinal answer: {output.final}\n")
    if as_json:
        print_json(results)


def _as_plain(output: Output) -> dict[str, object]:
    checkpoints = [
        to_plain(checkpoint)
        | {
            "is_possible": checkpoint.is_possible,
            "verdict": checkpoint.verdict,
            "hedges": find_hedges(checkpoint.think),
        }
        for checkpoint in output.checkpoints
    ]
    return {"text": output.text, "checkpoints": checkpoints, "final": output.final}
