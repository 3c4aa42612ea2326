"""Makes df95ccc.zip: a workspace, a backup and a durable copy of that release, and what it says of them.

Run it in a checkout of that commit, as `PYTHONPATH=. python make_df95ccc.py OUT.zip`. It uses that commit's own
modules, so it does not run on any later one. The films are noise, and the reviews and the ratings are simulated.
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from cxmind.accounts import logins, people
from cxmind.accounts.store import local_user
from cxmind.cases.editing import set_tag
from cxmind.cases.records import Reference, Split
from cxmind.cases.store.cases import set_reference_boxes
from cxmind.cases.table import CaseRow
from cxmind.imaging.radiograph import View
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review.acts import Measurement
from cxmind.review.report import report_text
from cxmind.studies import running
from cxmind.team import batches, discussion, settling
from cxmind.team.records import About, Rules
from cxmind.workspace.mirror import Mirror
from cxmind_ui.cli import main
from tests.support.scripted import Desk, add_case
from tests.support.studies import PASSWORD, Trial, add_reader, design


def cxmind(*arguments):
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.suppress(SystemExit):
        main([*map(str, arguments), "--workspace", "workspace"])
    return out.getvalue()


def review(workspace, owner):
    """A blind batch that two readers have read, with a ruling, a comment and imported boxes."""
    row = {"patient": "7", "study": "1", "centre": "North", "split": Split.TRAIN}
    first = add_case(workspace, owner, CaseRow(**row, view=View.LATERAL))
    add_case(workspace, owner, CaseRow(**row, view=View.PA, reference=Reference(("Effusion",))))
    add_case(workspace, owner, CaseRow(centre="North", reference=Reference(("Mass",), uncertain=("Edema",))))
    with workspace.writing():
        set_reference_boxes(workspace, first, [Box(0.6, 0.6, 0.9, 0.9, "Effusion")])
    desks = [Desk(workspace, add_reader(workspace, owner, name)) for name in ("Ada", "Ben")]
    logins.join(workspace, people.reset(workspace, owner, desks[0].user.id), PASSWORD)
    batch = batches.create_batch(
        workspace, owner, "March", Rules(is_blind=True), [first], [one.user.id for one in desks]
    )
    for desk, side in zip(desks, ("left", "right"), strict=True):
        desk.open(first).do("correct", "Effusion", finding=Finding("Effusion", side))
        desk.accept_rest().do("sign", nothing_else=True)
    batches.close_batch(workspace, owner, batch)
    step = Step(StepKind.FINDING, "Effusion")
    settling.settle(workspace, owner, first, Question(), step, Verdict.PRESENT, desks[1].review_id)
    discussion.add_comment(
        workspace, owner, first, discussion.NewComment("a-key-0001", "Look", About(desks[0].review_id))
    )
    set_tag(workspace, owner, first, "teaching case", is_on=True)
    said = {desk.review_id: report_text(workspace, desk.user, desk.review) for desk in desks}
    Desk(workspace, owner).open(2).accept_rest().do("sign", measurements=(Measurement("length", 0, 0, 0, 1, 0),))
    return said


def make():
    mirror = Mirror(Path("workspace"), Path("durable"))
    workspace, owner = mirror.workspace, local_user(mirror.workspace)
    said = {"reports": review(workspace, owner)}
    cxmind("release", "create", "first")
    trial = Trial(workspace, owner, design("aided", washout_days=14)).launch()
    trial.rate(trial.readers[0], lambda shown, _: 3)
    trial.do(running.close)
    for command in ("user list", "study list", "study status 1", "batch list", "release list"):
        said[command] = json.loads(cxmind(*command.split(), "--json"))
    cxmind("backup", "backup.zip")
    mirror.copy()
    workspace.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    Path("said.json").write_text(json.dumps(said, indent=1))


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        make()
        shutil.make_archive(str(out.with_suffix("")), "zip")
