"""Makes 0a19c71.zip: what that release stores, and what it says of it.

Run it in a checkout of that commit, as `PYTHONPATH=. python make_0a19c71.py OUT.zip`. It uses that commit's own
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

import typer
from huggingface_hub import constants

from cxmind.accounts import logins, people
from cxmind.accounts.users import local_user
from cxmind.cases import editing, triage
from cxmind.cases.records import Reference, Split
from cxmind.cases.table import CaseRow
from cxmind.models.versions import SMALL_MODEL
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.context import Notes
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import parse_question
from cxmind.review.report import report_text
from cxmind.studies import running
from cxmind.studies.marks import Deed
from cxmind.workspace.mirror import Mirror
from cxmind.workspace.workspace import Workspace
from cxmind_ui.cli import app, main
from tests.support.films import picture, write
from tests.support.scripted import Desk, add_case
from tests.support.studies import PASSWORD, Trial, add_reader, is_fine

RECIPE = '[lora]\nrank = 1\nhalf = true\n[[stages]]\nname = "a"\nmax_steps = 2\nbatch = 1\nlearning_rate = 3e-3'


def cxmind(*arguments, home="workspace"):
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.suppress(SystemExit):
        main([*map(str, arguments), "--workspace", home])
    return out.getvalue()


def interface(command, name="cxmind"):
    if hasattr(command, "commands"):
        return {k: v for own, one in command.commands.items() for k, v in interface(one, f"{name} {own}").items()}
    return {
        name: [
            {"names": p.opts, "required": p.required, "variable": p.envvar, "choices": p.type_descriptor.choices}
            for p in command.params
        ]
    }


def review(workspace, owner):
    """Every kind of act, by two readers."""
    row = CaseRow(
        patient="7", study="1", order=1, centre="North", label="first", split=Split.TRAIN, notes=Notes("Cough")
    )
    first = add_case(workspace, owner, row)
    later = add_case(workspace, owner, CaseRow(patient="7", study="2", order=2, centre="North"))
    ada = add_reader(workspace, owner, "Ada")
    logins.join(workspace, people.reset(workspace, owner, ada.id), PASSWORD)
    triage.hand_out(workspace, owner, [first], [ada.id])
    triage.flag_case(workspace, ada, first, "Look at this")
    editing.black_out(workspace, owner, 2, Box(0, 0, 0.2, 0.2))
    editing.erase_patient(workspace, owner, add_case(workspace, owner) - 1)

    desks = [Desk(workspace, owner).open(first), Desk(workspace, ada), Desk(workspace, owner)]
    desks[0].do("reject", "Nodule")
    desks[0].run().do("correct", "Effusion", think="Blunted angle.", boxes=(Box(0.6, 0.6, 0.9, 0.9, "left base"),))
    desks[0].run().do("unsure", "Pneumothorax")
    desks[0].do("undo")
    desks[0].do("add", finding=Finding("Fracture", "left", "mild"), matters=True)
    desks[0].accept_rest().do("sign", nothing_else=True)
    desks[1].open(first).accept_rest().do("sign")
    desks[2].open(later, parse_question("Is there an effusion?")).accept_rest().do("sign")
    Desk(workspace, owner).open(add_case(workspace, owner, CaseRow(reference=Reference(("Mass",))))).do(
        "skip", note="Not a chest film"
    )
    return {desk.review_id: report_text(workspace, desk.user, desk.review) for desk in desks}


def study(workspace, owner):
    lead = Trial(workspace, owner).launch()
    cxmind("study", "protocol", lead.id, "protocol.json")
    other = Workspace(Path("centre"))
    joined = json.loads(cxmind("study", "join", "protocol.json", "--json", home="centre"))["study"]
    centre = Trial(other, local_user(other), study=joined, readers={"Reader Four": ("East", 3)}).launch()
    centre.finish(lambda shown, _: 5 if is_fine(shown) else 1)
    cxmind("study", "send", joined, "ratings.json", home="centre")
    lead.mark(lead.readers[0], 1, Deed.COMMENT, comment="A comment")
    for reader in lead.readers:
        lead.rate(reader, lambda shown, _: 3 + shown.position % 2 + is_fine(shown))
    lead.do(running.close)
    shutil.rmtree("centre")


def make():
    mirror = Mirror(Path("workspace"), Path("durable"))
    workspace, owner = mirror.workspace, local_user(mirror.workspace)
    said = {"interface": interface(typer.main.get_command(app)), "reports": review(workspace, owner)}
    study(workspace, owner)
    cxmind("train", write(Path("small.toml"), RECIPE), "--model", SMALL_MODEL, "--name", "v1")
    cxmind("model", "use", "v1", "--override")
    said["read"] = json.loads(
        cxmind("read", write(Path("film.png"), picture()), "--question", "Is there a nodule?", "--json")
    )
    for command in ("model list", "user list", "user flags", "study list", "study status 1"):
        said[command] = json.loads(cxmind(*command.split(), "--json"))
    cxmind("export", "export")
    cxmind("backup", "backup.zip")
    mirror.copy()
    workspace.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copytree("workspace", "finished")
    for command in ("merge 1 ratings.json", "unblind 1", "export 1 study.zip"):
        cxmind("study", *command.split(), home="finished")
    shutil.rmtree("finished")
    write(Path("said.json"), json.dumps(said, indent=1))


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        # An adapter records the folder of its base model, which must not be one of this machine.
        Path(scratch, "hub").symlink_to(constants.HF_HUB_CACHE)
        constants.HF_HUB_CACHE = f"{scratch}/hub"
        os.chdir(Path(tempfile.mkdtemp(dir=scratch)))
        make()
        shutil.make_archive(str(out.with_suffix("")), "zip")
