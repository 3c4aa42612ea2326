"""A model that ran elsewhere, and whose outputs have been imported. It has no weights here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cxmind.cases.lookup import FilmLookup
from cxmind.cases.store.cases import load_image
from cxmind.errors import NotFound
from cxmind.models.detectors.detector import by_rule
from cxmind.models.detectors.labels import Labels
from cxmind.models.model import About, Detections, Model, Request, Score, Scores
from cxmind.models.own_shape import following_verdicts
from cxmind.models.store.recordings import Recording, labels_of, recordings_of
from cxmind.models.versions import ModelVersion, Scope
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context
from cxmind.reasoning.outputs.reading import read_output
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, Written
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.workspace.workspace import Workspace

_NOTE = "Its outputs were recorded elsewhere. A correction keeps its later steps, and marks those that contradict it."


class Recorded(Model):
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name = workspace, name
        labels = Labels(labels_of(workspace, name), load_vocabulary(workspace.folder))
        version = ModelVersion(name, name, scope=Scope(labels.findings))
        self.about = About(version, "recorded outputs", (_NOTE, *labels.notes))

    def write(self, request: Request) -> Iterator[Written]:
        """Yield the steps of the case's recorded output, all at once.

        After that, only a final answer that no longer follows from the verdicts is written again.
        """
        place, image_id, recording = self.find(request.context, request.question)
        image = load_image(self._workspace, image_id)
        steps = steps_of(recording, request, (image.width, image.height))
        yield {
            step: replace(one, boxes=tuple(replace(box, image=place) for box in one.boxes))
            for step, one in steps.items()
        }

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        found = (one for _, _, own in self._recordings(request.context) for one in own.values() if one.scores)
        scores = next((_scored(one, request.vocabulary)[0] for one in found), {})
        return {name: score for name, score in scores.items() if names is None or name in names}

    def find(self, context: Context, question: Question) -> tuple[int, int, Recording]:
        """Return the index and the id of the case's image that has an output for the question, and that output.

        An output that consists of scores, not text, counts for any question.
        """
        for place, image_id, own in self._recordings(context):
            if found := own.get(question) or next((one for one in own.values() if one.scores), None):
                return place, image_id, found
        raise NotFound(f"{self._name} has no recorded output for “{question.title}” on this case.")

    def _recordings(self, context: Context) -> Iterator[tuple[int, int, dict[Question, Recording]]]:
        """Yield the index, the id and the recorded outputs of each of the case's images that is not a prior.

        A file that is in no case is looked up by its name.
        """
        for place, shown in enumerate(context.images):
            named = None if shown.image_id else FilmLookup(self._workspace).find(shown.content)
            if not shown.prior and (image_id := named.id if named else shown.image_id):
                yield place, image_id, recordings_of(self._workspace, self._name, image_id)


def steps_of(recording: Recording, request: Request, size: tuple[int, int]) -> dict[Step, Checkpoint]:
    """Return the steps of a recorded output that the request still lacks."""
    if recording.scores:
        scores, found = _scored(recording, request.vocabulary)
        added = dict[Step, Checkpoint]()
        while step := (asked := replace(request, written={**request.written, **added})).pending:
            added[step] = by_rule(asked, step, scores, found)
        return added
    steps = dict(read_output(recording.text, request.question, request.vocabulary, size, recording.form).steps)
    if not any(checkpoint.place for checkpoint in request.written.values()):
        steps = {step: one for step, one in steps.items() if step not in request.written}
    else:
        steps = {step: one for step, one in steps.items() if step == request.pending}
    return following_verdicts(request, steps)


def _scored(recording: Recording, vocabulary: Vocabulary) -> tuple[Scores, Detections]:
    found = Labels(recording.scores, vocabulary).listed(Detections(recording.scores, recording.boxes))
    return {name: Score(name, one, one, recording.threshold) for name, one in found.probabilities.items()}, found
