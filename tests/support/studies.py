"""A study with imported arms, and readers who rate by a rule."""

import csv
import io
import itertools
from dataclasses import replace

from cxmind.accounts import people
from cxmind.accounts.users import Details
from cxmind.cases.records import Reference, Split
from cxmind.cases.table import CaseRow
from cxmind.studies import drafting, rating, running
from cxmind.studies.design import Arm, ArmSource, Design
from cxmind.studies.marks import Mark, MarkAction
from cxmind.studies.outputs import import_outputs
from cxmind.studies.rubrics import load_rubrics
from tests.support.scripted import add_case

ARMS = {
    "Quokka": "<think>Survey: Fine words (left lung [55, 20, 90, 80]).</think><answer>Effusion ✅</answer>"
    "<think>Summary: Fine again.</think><answer>Effusion</answer>",
    "Numbat": "<think>Poor words (right lung [10, 20, 45, 80]).</think><answer>Effusion ❌</answer>"
    "<think>Poor again.</think><answer>No Finding</answer>",
}
READERS = {"Reader One": ("North", 2), "Reader Two": ("North", 12), "Reader Three": ("South", 7)}
PASSWORD = "a few plain words"

_keys = itertools.count()


def design(rubric="reasoning", **changes):
    arms = tuple(Arm(name, ArmSource.IMPORTED) for name in ARMS)
    return replace(Design("A trial", load_rubrics()[rubric], arms, repeats=0, consent="I agree."), **changes)


def table(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def add_reader(workspace, user, name, centre="North", years=None):
    people.invite(workspace, user, Details(name, centre=centre, experience=years))
    return people.named(workspace, name)


class Trial:
    """Every other case has an effusion."""

    def __init__(self, workspace, user, plan=None, cases=4, practice=0, study=None, readers=READERS):
        self.workspace, self.user = workspace, user
        self.id = study or drafting.create_study(workspace, user, plan or design())
        rows = (
            CaseRow(
                split=Split.TRAIN, reference=Reference(("Effusion",) * (n % 2), assessed=("Effusion", "Pneumothorax"))
            )
            for n in range(cases + practice)
        )
        self.cases = [add_case(workspace, user, row) for row in rows]
        self.do(drafting.add_cases, self.cases[:cases])
        self.do(drafting.add_cases, self.cases[cases:], is_practice=True)
        for arm, text in ARMS.items():
            self.do(import_outputs, arm, table([("case", "output"), *((case, text) for case in self.cases)]))
        self.readers = [add_reader(workspace, user, name, *facts) for name, facts in readers.items()]
        self.do(drafting.set_readers, [reader.id for reader in self.readers])

    def do(self, function, *arguments, **named):
        return function(self.workspace, self.user, self.id, *arguments, **named)

    def launch(self):
        self.do(running.launch)
        for reader in self.readers:
            rating.consent(self.workspace, reader, self.id)
        return self

    def show(self, reader, position=None):
        return rating.show_item(self.workspace, reader, self.id, position)

    def mark(self, reader, position, action=MarkAction.SCORE, **details):
        mark = Mark(f"mark-{next(_keys):08}", action, **details)
        rating.save_mark(self.workspace, reader, self.id, position, mark)
        return mark

    def rate(self, reader, rule, most=None):
        for position in self.show(reader).positions[:most]:
            for index, slot in enumerate(self.show(reader, position).slots):
                if slot.phase == "aided" and not self.show(reader, position).outputs:
                    self.mark(reader, position, MarkAction.REVEAL)
                self.mark(reader, position, slot=index, score=rule(self.show(reader, position), slot), seconds=2)

    def finish(self, rule):
        for reader in self.readers:
            self.rate(reader, rule)
        self.do(running.close)
        self.do(running.unblind)
        return self


def is_fine(shown, side=0):
    return "Fine" in shown.outputs[side][0].think
