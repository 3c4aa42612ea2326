"""Matching a result file's rows with their films, and storing them as one model's outputs."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Annotated

from pydantic import Field

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.lookup import FilmLookup
from cxmind.cases.records import StoredImage
from cxmind.errors import Conflict, InvalidInput
from cxmind.jobs.work import Work
from cxmind.models.detectors.labels import Labels
from cxmind.models.serving import choose, serving
from cxmind.models.store import recordings
from cxmind.models.store.recordings import Recording, recorded_models, recorded_name
from cxmind.models.store.versions import batches_with_a_model, chosen
from cxmind.models.versions import check_new_name
from cxmind.outputs.files import read_results
from cxmind.outputs.rows import Row
from cxmind.outputs.scores import Scored
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.outputs.answers import question_in
from cxmind.reasoning.outputs.cleaning import without_echo
from cxmind.reasoning.outputs.forms import FRAMES, QWEN_MAX_PIXELS, AmbiguousFrame, BoxFrame, Form, Layout
from cxmind.reasoning.outputs.reading import read_output
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.store.reviews import has_live_work
from cxmind.serial import from_json, to_json
from cxmind.team.store import batches_naming
from cxmind.words import case_number, plural
from cxmind.workspace.workspace import Workspace

MOST_LISTED = 1000  # of each kind of row that is not used
_SAMPLES = 4


@dataclass(frozen=True)
class Settings:
    """The options for importing one result file.

    `question` is used for rows that have no prompt. `max_pixels` is the limit on image size that the model was run
    with, which is needed to read boxes in resized pixels.
    """

    model: str
    frame: BoxFrame | None = None
    max_pixels: Annotated[int, Field(ge=3136, le=2**31)] = QWEN_MAX_PIXELS
    question: str = ""
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    by_order: bool = False


@dataclass(frozen=True)
class Found:
    row: int
    image: StoredImage
    question: Question
    recording: Recording


@dataclass
class Unused:
    count: int = 0
    rows: list[str] = field(default_factory=list)

    def add(self, number: int, cause: str) -> None:
        self.count += 1
        self.rows += [f"Row {number}: {cause}"] * (self.count <= MOST_LISTED)


@dataclass
class Survey:
    """A tally of a result file's rows: which are new, already stored or unusable, with a few samples.

    `unanswered` counts new outputs that state no final answer, and `shapes` counts all outputs by their format.
    """

    model: str
    new: int = 0
    known: int = 0
    unanswered: int = 0
    unmatched: Unused = field(default_factory=Unused)
    malformed: Unused = field(default_factory=Unused)
    differing: Unused = field(default_factory=Unused)
    shapes: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)
    samples: list[Found] = field(default_factory=list)

    def __str__(self) -> str:
        rest = {
            "already there": self.known,
            "with no film here": self.unmatched.count,
            "malformed": self.malformed.count,
            "different from an earlier output, which stays": self.differing.count,
        }
        parts = (f"{plural(count, 'row')} {what}" for what, count in rest.items() if count)
        return "; ".join((f"{plural(self.new, 'new output')} of {self.model}", *parts))


def import_outputs(
    workspace: Workspace, user: User, file: IO[bytes], inputs: IO[bytes] | None, settings: Settings, *, store: bool
) -> Survey:
    """Return a tally of a result file's rows and, with `store`, save its new outputs as a recorded model's.

    The whole file is read before anything is stored, so a file that is refused leaves nothing behind. In a workspace
    that has used no model yet, storing also makes this one the served model.
    """
    require_administrator(user, "import a model's outputs")
    if not (name := recorded_name(workspace, settings.model)):
        check_new_name(workspace, name := settings.model)
    reader = _Reader(workspace, replace(settings, model=name))
    with tempfile.TemporaryFile() as waiting:
        waiting.writelines(f"{to_json(found)}\n".encode() for found in reader.new_outputs(file, inputs))
        if store and reader.survey.new:
            waiting.seek(0)
            _store(workspace, user, reader, (from_json(Found, line) for line in waiting))
    return reader.survey


@dataclass(frozen=True)
class Stored:
    """What an import has done. `unmatched` and `malformed` count the rows that it could not use."""

    summary: str
    new: int
    unmatched: int
    malformed: int


def import_as_job(work: Work) -> Stored:
    inputs = work.folder / "inputs"
    work.say("Reading the file")
    with (work.folder / "outputs").open("rb") as file, inputs.open("rb") as given:
        survey = import_outputs(
            work.workspace,
            work.user,
            file,
            given if inputs.stat().st_size else None,
            work.arguments(Settings),
            store=True,
        )
    served = " Readers now get them." * bool(survey.new and serving(work.workspace) == survey.model)
    return Stored(f"Stored {survey}.{served}", survey.new, survey.unmatched.count, survey.malformed.count)


def remove_model(workspace: Workspace, user: User, name: str) -> None:
    """Delete a recorded model and its outputs, to undo a mistaken import.

    This is refused once a reader has acted on an output, since the outputs are then part of the record, and while an
    open batch names the model. If it was the served model, the machine's default takes over.
    """
    require_administrator(user, "remove a model's outputs")
    with workspace.writing():
        model = next((one for one in recorded_models(workspace) if one.name == recorded_name(workspace, name)), None)
        if model is None:
            raise InvalidInput(f"There is no recorded model “{name}”. `cxmind outputs list` has their names.")
        if model.reviews:
            raise Conflict(
                f"Readers have worked on {plural(model.reviews, 'output')} of {model.name}, so it stays. Import "
                "under another name."
            )
        if batches := batches_naming(workspace, model.name):
            raise Conflict(f"The batch “{batches[0]}” is read with {model.name}. Close it first.")
        if model.name in (serving(workspace), chosen(workspace)):
            choose(workspace, user, None)
        recordings.delete_model(workspace, model.name)
        workspace.count_a_change()


def _store(workspace: Workspace, user: User, reader: "_Reader", outputs: Iterator[Found]) -> None:
    """Save the outputs and, if the workspace has used no model yet, make theirs the served model.

    Serving a recorded model spares the app from loading any weights.
    """
    name = reader.survey.model
    with workspace.writing():
        recordings.put_model(workspace, name, reader.labels)
    workspace.in_turns(
        outputs, lambda one: recordings.put_recording(workspace, name, one.image.id, one.question, one.recording)
    )
    if not (chosen(workspace) or has_live_work(workspace) or batches_with_a_model(workspace)):
        choose(workspace, user, name)


class _Reader:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._settings, self._vocabulary = workspace, settings, load_vocabulary(workspace.folder)
        self._films, self._cases = FilmLookup(workspace, by_number=False), FilmLookup(workspace)
        self._is_graded = False
        self._seen = dict[int, int]()  # the hash of each output so far, by that of its film and question
        self.survey, self.labels = Survey(settings.model), dict[str, None]()

    def new_outputs(self, file: IO[bytes], inputs: IO[bytes] | None) -> Iterator[Found]:
        survey, is_named = self.survey, False
        for one in read_results(file, inputs, self._settings.by_order, self._vocabulary):
            row = one.row if isinstance(one, Scored) else one
            is_named |= bool(row.names or row.case)
            try:
                if row.fault:
                    survey.malformed.add(row.number, f"{row.fault}.")
                elif (image := self._film_of(row)) is None:
                    survey.unmatched.add(row.number, f"no film is called “{(*row.names, row.case)[0][-200:]}”.")
                else:
                    yield from self._if_new(
                        *(self._scored(one, image) if isinstance(one, Scored) else self._worded(row, image))
                    )
            except AmbiguousFrame:
                raise
            except InvalidInput as error:
                survey.malformed.add(row.number, str(error))
        if not (survey.new or survey.known or survey.differing.count):
            raise InvalidInput(self._why_nothing(is_named))
        survey.remarks += [f"Read as {shape}: {plural(count, 'row')}." for shape, count in survey.shapes.items()]
        if self.labels:
            (labels := Labels(self.labels, self._vocabulary)).require_some(survey.model)
            survey.remarks += labels.notes
            survey.remarks += ["Every score is 0 or 1. Check that these are not the true labels."] * (
                not self._is_graded
            )
        if survey.unanswered:
            survey.remarks.append(
                f"No final answer was found in {plural(survey.unanswered, 'output')}. Readers see that marked."
            )

    def _why_nothing(self, is_named: bool) -> str:
        survey = self.survey
        if not survey.unmatched.count:
            return f"The file has no usable output. {' '.join(survey.malformed.rows[:1])}".strip()
        if not is_named:
            return "No row names its film. Match them by row order, with the file that the model was run on."
        return (
            f"None of the {plural(survey.unmatched.count, 'row')} fits a film. Import the films first. "
            f"{survey.unmatched.rows[0]}"
        )

    def _film_of(self, row: Row) -> StoredImage | None:
        found = next(filter(None, map(self._films.find, row.names)), None)
        return found or (self._cases.find(row.case, True) if row.case else None)

    def _worded(self, row: Row, image: StoredImage) -> tuple[Found, bool]:
        """Return a row's text as an output for the film, and whether it states a final answer."""
        settings, prompt = self._settings, row.prompt or self._settings.question
        question, form = question_in(prompt), Form(frame=settings.frame, max_pixels=settings.max_pixels, prompt=prompt)
        parsed = read_output(row.text, question, self._vocabulary, (image.width, image.height), form)
        form = parsed.form if parsed.form.markup else replace(parsed.form, frame=None, max_pixels=QWEN_MAX_PIXELS)
        return Found(
            row.number, image, question, Recording(form, without_echo(row.text, prompt))
        ), parsed.final.flaw is None

    def _scored(self, one: Scored, image: StoredImage) -> tuple[Found, bool]:
        """Return a row's scores, and its boxes that reach the threshold, as an output that counts as answered."""
        threshold, frame = self._settings.threshold, self._settings.frame
        form = Form(Layout.SCORES, frame=frame, max_pixels=self._settings.max_pixels)
        boxes = dict[str, tuple[Box, ...]]()
        for own in (own for own in one.boxes if own.corners and (own.score or 0) >= threshold):
            assert own.corners is not None
            box = form.frame_of(image.width, image.height).read(own.corners, "") if frame else own.box_on(image, "")
            if box is None:
                raise InvalidInput(f"{own.where}: the box has no area on the film.")
            boxes[own.finding] = (*boxes.get(own.finding, ()), box)
        self.labels |= dict.fromkeys(one.scores)
        self._is_graded |= not {*one.scores.values()} <= {0, 1}
        return Found(one.row.number, image, Question(), Recording(form, "", one.scores, boxes, threshold)), True

    def _if_new(self, found: Found, is_answered: bool) -> Iterator[Found]:
        survey, form = self.survey, found.recording.form
        survey.shapes[f"{form.layout}{f', with boxes in {FRAMES[form.frame]}' if form.frame else ''}"] += 1
        if len(survey.samples) < _SAMPLES:
            survey.samples.append(found)
        elif _has_boxes(found) and not _has_boxes(survey.samples[-1]):
            survey.samples = [found, *survey.samples[:-1]]
        key, own = hash((found.image.id, found.question)), hash(to_json(found.recording))
        stored = recordings.recordings_of(self._workspace, survey.model, found.image.id).get(found.question)
        earlier = hash(to_json(stored)) if stored else self._seen.get(key)
        if earlier is None:
            self._seen[key] = own
            survey.new, survey.unanswered = survey.new + 1, survey.unanswered + (not is_answered)
            yield found
        elif earlier == own:
            survey.known += 1
        else:
            survey.differing.add(
                found.row, f"case {case_number(found.image.case_id)} already has another output for this question."
            )


def _has_boxes(found: Found) -> bool:
    return bool(found.recording.form.markup or found.recording.boxes)
