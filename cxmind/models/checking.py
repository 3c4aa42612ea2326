"""Trying a model on the sample film, and saying what works."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

from cxmind.errors import InvalidInput
from cxmind.jobs.work import Work
from cxmind.models.engines.engine import Limits
from cxmind.models.frame_check import check_frame, sample_film
from cxmind.models.loading.files import Progress, download_progress
from cxmind.models.model import Model, Output, Request
from cxmind.models.opening import open_unchecked, options_for, remember_frame, served
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import Grounding
from cxmind.models.reasoner import Reasoner, reasoner_in
from cxmind.models.recorded import Recorded
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.checkpoints import MARKS
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.words import in_series, plural
from cxmind.workspace.workspace import Workspace

_TIMED_TOKENS = 32


@dataclass(frozen=True)
class CheckLine:
    """One line of a model check's report: the part that was tried, and how it went.

    `works` is None for a measurement, and for what the model does not claim to do.
    """

    part: str
    works: bool | None
    detail: str


@dataclass(frozen=True)
class ModelCheck:
    model: str
    lines: tuple[CheckLine, ...]


def check_model(options: ModelOptions, workspace: Workspace | None, progress: Progress) -> ModelCheck:
    bare = open_unchecked(options, workspace, progress)
    if isinstance(bare, Recorded):
        raise InvalidInput(f"{bare.about.version.name} has only recorded outputs, so it cannot read the sample film.")
    model, reasoner = served(bare), reasoner_in(bare)
    request = request_for(load_vocabulary(workspace.folder if workspace else None), sample_film(), Question())
    began = time.perf_counter()
    output = read_whole(model, request)
    seconds = time.perf_counter() - began
    lines = [
        _format(model.read_freely(request), output),
        _probabilities(model, request),
        _names(output, request),
        *(_of_reasoner(reasoner, request, workspace) if reasoner else ()),
        CheckLine("Speed", None, f"A diagnosis took {seconds:.1f} s on {model.about.runs_on}."),
        CheckLine("Memory", None, _memory()),
    ]
    return ModelCheck(model.about.version.name, tuple(lines))


def _format(free: Output | None, served: Output) -> CheckLine:
    checkpoints = (free or served).checkpoints
    if flaws := list(dict.fromkeys(str(one.flaw) for one in checkpoints if one.flaw)) or ["no text"] * (
        not checkpoints
    ):
        guided = " Guidance writes the tags for it." if free and not any(one.flaw for one in served.checkpoints) else ""
        return CheckLine("Format", False, f"Running free, its trace is flawed: {in_series(flaws)}.{guided}")
    return CheckLine("Format", True, f"It wrote {plural(len(checkpoints), 'well-formed step')} with no guidance.")


def _probabilities(model: Model, request: Request) -> CheckLine:
    if not (found := [score.probability for score in model.scores(request).values()]):
        return CheckLine("Probabilities", False, "It gives none.")
    detail = f"It gave {len(found)}, from {min(found):.2f} to {max(found):.2f}."
    return CheckLine("Probabilities", len(found) == 1 or max(found) - min(found) > 0.01, detail)


def _names(output: Output, request: Request) -> CheckLine:
    named = (
        Finding.parse(one.subject).name for one in output.checkpoints[:-1] if one.answer.endswith((*MARKS.values(),))
    )
    if unlisted := [f"“{name}”" for name in named if not request.vocabulary.listed(name)]:
        return CheckLine("Names", False, f"The list of findings lacks {in_series(unlisted)}. Add synonyms to it.")
    return CheckLine("Names", True, "Every finding that it named is in the list.")


def _of_reasoner(reasoner: Reasoner, request: Request, workspace: Workspace | None) -> Iterator[CheckLine]:
    engine = reasoner.engine
    detail = "It goes on from a corrected text." if engine.continues else "Corrections are only quoted in its prompt."
    yield CheckLine("Continuing", engine.continues, detail)
    if reasoner.profile.boxes is Grounding.NONE:
        yield CheckLine("Box frame", None, "It gives no boxes, so the reading room shows a detector's.")
    else:
        remember_frame(workspace, reasoner, found := check_frame(reasoner))
        yield CheckLine("Box frame", found.passes, str(found))
    times = [time.perf_counter() for _ in engine.write(reasoner.setting(request).prompt, "", Limits(_TIMED_TOKENS))]
    if len(times) > 1:
        yield CheckLine("Writing", None, f"About {(len(times) - 1) / (times[-1] - times[0]):.0f} tokens a second.")


def _memory() -> str:
    torch = sys.modules.get("torch")
    on_gpu = torch.cuda.max_memory_allocated() if torch and torch.cuda.is_initialized() else 0
    return f"This process holds {psutil.Process().memory_info().rss / 1e9:.1f} GB" + (
        f", and at most {on_gpu / 1e9:.1f} GB of the GPU's." if on_gpu else "."
    )


def check_as_job(work: Work) -> ModelCheck:
    options = options_for(work.subject, ModelOptions.from_environment(), work.workspace)
    work.say("Reading the sample film")
    return check_model(options, work.workspace, lambda *done: work.say(download_progress(*done)))
