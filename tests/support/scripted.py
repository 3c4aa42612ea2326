"""A scripted engine, and a reader's desk around it, for testing the rules of reviewing without a model."""

import itertools
import re
from dataclasses import replace
from threading import Event

from cxmind.cases.filing import file_image
from cxmind.cases.table import CaseRow
from cxmind.imaging.reading import read_radiograph
from cxmind.models.opening import served
from cxmind.models.profiles import load_profiles
from cxmind.models.reasoner import Reasoner
from cxmind.models.starter.detector import StarterDetector
from cxmind.models.starter.pair import StarterPair
from cxmind.models.versions import ModelVersion, Scope
from cxmind.review.acting import perform
from cxmind.review.acts import Act, Action, Edit
from cxmind.review.opening import get_review, open_review
from cxmind.worker.queue import mark_served
from cxmind.worker.worker import Worker
from tests.support.films import dicom, noise

_numbers = itertools.count(1)


class ScriptedEngine:
    """Proposes `candidates`, and finds those in `present`. Each text is numbered, so a rewritten one can be told."""

    continues = True

    def __init__(self, candidates=("Effusion", "Nodule", "Pneumothorax"), present=("Effusion", "A)", "B)")):
        self.candidates, self.present = candidates, present
        self.calls, self.forgotten, self.texts = [], 0, itertools.count(1)

    def write(self, prompt, prefix, limits):
        self.calls.append((prompt, prefix))
        yield from (" Text", f" {next(self.texts)}", " may", " show", " it.", "</", "think>", " never read")

    def choose(self, prompt, prefix, options):
        if prefix.rpartition("<answer>")[2].startswith("Differential") and "</answer>" not in prefix:
            listed = prefix.rpartition("[")[2].count(",")
            wanted = self.candidates[listed] + ("]" if listed + 1 == len(self.candidates) else ",")
            return next(option for option in options if option.strip() == wanted)
        if options[0].endswith("✅"):
            return options[0] if options[0].startswith(self.present) else options[1]
        if options[0] == " Present":
            return options[0] if prefix.rpartition("<think>")[2].startswith(self.present) else options[1]
        if re.fullmatch(r" ?\d+[,\]]", options[0]):
            return options[10]
        return options[0]

    def affirm(self, pictures, questions):
        return [0.8 if any(name.lower() in question for name in self.present) else 0.1 for question in questions]

    def forget(self):
        self.forgotten += 1


def scripted_model(engine=None, profile="smolvlm", name="scripted"):
    return Reasoner(engine or ScriptedEngine(), load_profiles()[profile], ModelVersion(name, name), "a test")


def scripted_pair(calibration, engine=None, profile="smolvlm"):
    """Put together as the starter is."""
    model, scope = scripted_model(engine, profile), Scope(tuple(calibration.curves))
    model = replace(model, version=replace(model.version, scope=scope, calibration=calibration, readout=True))
    return served(StarterPair(model, StarterDetector(model, None)))


def add_case(workspace, user, row=None, **header):
    film, identity = read_radiograph(dicom(noise(next(_numbers)), **header))
    return file_image(workspace, user, film, identity, row or CaseRow()).case_id


class Desk:
    """One reader at work. A checkpoint is named by its finding, its option's letter or its step's kind."""

    def __init__(self, workspace, user, engine=None, model=None):
        self.workspace, self.user, self.engine = workspace, user, engine or ScriptedEngine()
        self.wake = Event()
        model = model or served(scripted_model(self.engine))
        self.worker = Worker(workspace, model, self.wake, lambda _: None)
        mark_served(workspace, model.about.version)

    def open(self, case_id=None, question=None, run=True):
        self.case_id = case_id or add_case(self.workspace, self.user)
        self.review_id = open_review(self.workspace, self.user, self.case_id, question)
        return self.run() if run else self

    def run(self, steps=200):
        for _ in range(steps):
            if not self.worker.step():
                break
        return self

    @property
    def review(self):
        return get_review(self.workspace, self.user, self.review_id)

    @property
    def answers(self):
        return [entry.checkpoint.answer for entry in self.review.entries.values()]

    def entry(self, name):
        return next(entry for step, entry in self.review.entries.items() if name in (step.subject, step.kind))

    def do(self, action, *names, **details):
        edit = Edit(**{name: details.pop(name) for name in vars(Edit()) if name in details})
        ids = tuple(self.entry(name).id for name in names)
        act = Act(f"key-{next(_numbers):08}", Action(action), ids, edit, **details)
        perform(self.workspace, self.user, self.review_id, act)
        return act

    def accept_rest(self):
        for entry in self.run().review.undecided:
            self.do("accept", entry.step.subject or entry.step.kind)
        return self
