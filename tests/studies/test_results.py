import csv
import io
import json
import random
import zipfile

import openpyxl
import pytest

from cxmind.accounts.store import local_user
from cxmind.errors import Conflict, InvalidInput
from cxmind.serial import to_json
from cxmind.studies import drafting, exchange, running
from cxmind.studies.marks import MarkAction
from cxmind.workspace.workspace import Workspace
from evaluation.studies.export import analyse, export
from tests.support.films import write
from tests.support.scripted import add_case
from tests.support.studies import ARMS, READERS, Trial, design, is_fine, table

FORMULA = '=HYPERLINK("x")<script>$\\bad$'


def tables(trial):
    return {
        one.title: [dict(zip(one.columns, row, strict=True)) for row in one.rows]
        for one in trial.do(analyse)[1].tables()
    }


def test_the_better_arm_is_found_and_practice_and_repeats_do_not_count(workspace, user):
    rng = random.Random(0)
    trial = Trial(workspace, user, design(repeats=25), cases=8, practice=1).launch()
    found = tables(
        trial.finish(lambda shown, _: 1 if shown.is_practice else 2 + 2 * is_fine(shown) + rng.randint(0, 1))
    )
    assert [(row["Arm"], row["Rated"], row["1"]) for row in found["Ratings"][:2]] == [
        (arm, "24", "0 (0%)") for arm in ARMS
    ]
    difference = found["Differences"][0]
    assert difference["Arms"] == "Numbat − Quokka" and difference["Won / tied / lost"] == "0 / 0 / 24"
    assert difference["Difference (95% CI)"].startswith(("−1.", "−2.")) and difference["Holm's p"] >= difference[
        "p"
    ].lstrip("<")
    assert [row["Centre"] for row in found["By centre"][:2]] == ["North", "South"]
    assert len(found["By experience"]) == 15 and found["Consistency on the hidden repeats"][0]["Repeats"] == "12"


def test_a_preference_follows_the_arm_whichever_side_it_was_on(workspace, user):
    trial = Trial(workspace, user, design("preference")).launch().finish(lambda shown, _: 1 if is_fine(shown) else 3)
    assert tables(trial)["Differences"][0]["Won / tied / lost"] == "0 / 0 / 12"
    assert {one.left_arm for one in trial.do(analyse)[1].main} == set(ARMS)


def test_each_checkpoint_is_rated_and_missing_ratings_are_counted(workspace, user):
    trial = Trial(workspace, user, design("checkpoints")).launch()
    trial.readers.pop()
    row = tables(trial.finish(lambda shown, slot: None if slot.checkpoint == 2 else 3))["Ratings"][0]
    assert (row["Rated"], row["Cannot assess"], row["Not rated"]) == ("8", "8", "8")


def test_an_aided_read_counts_changes_for_better_and_worse_and_gives_an_imrmc_file(workspace, user):
    trial = Trial(workspace, user, design("aided"), cases=8).launch()
    trial.finish(lambda shown, slot: 5 if slot.phase == "aided" and is_fine(shown) else 1)
    followed, ignored = tables(trial)["What the aid changed"][:2]
    better, worse = (int(followed[name].split()[0]) for name in ("For the better", "For the worse"))
    assert better + worse == 12 and better and worse and ignored["Changed"] == "0 (0%)"
    lines = zipfile.ZipFile(io.BytesIO(trial.do(export))).read("imrmc/1-Effusion.imrmc").decode().splitlines()
    assert lines[1:8] == ["N0: 4", "N1: 4", "NR: 3", "NM: 3", "BEGIN DATA:", *lines[6:8]] and len(lines) == 6 + 8 + 48
    assert "-1,case0002,truth,1" in lines


def test_the_export_is_pseudonymous_and_nobodys_text_becomes_a_formula_or_markup(workspace, user, cxmind, tmp_path):
    trial = Trial(workspace, user, readers=READERS | {"Reader Four": (FORMULA, None)}).launch()
    trial.mark(trial.readers[0], 1, MarkAction.COMMENT, comment=f"{FORMULA}\x07")
    trial.finish(lambda shown, _: 2 + is_fine(shown))
    files = zipfile.ZipFile(io.BytesIO(trial.do(export)))
    assert set(files.namelist()) >= {
        "report.html",
        "ratings.csv",
        "ratings.xlsx",
        "dictionary.csv",
        "protocol.json",
        "figures/ratings.svg",
        "figures/centres.svg",
    }
    everything = b"".join(map(files.read, files.namelist())).decode(errors="ignore")
    assert not any(name in everything for name in (*READERS, user.name))
    assert not any(b"<script>" in files.read(name) for name in ("report.html", "figures/centres.svg"))
    rows = list(csv.DictReader(io.StringIO(files.read("ratings.csv").decode("utf-8-sig"))))
    assert len(rows) == 4 * 8 * 5 and not any(cell.startswith("=") for row in rows for cell in row.values())
    cells = [
        cell
        for sheet in openpyxl.load_workbook(io.BytesIO(files.read("ratings.xlsx")))
        for row in sheet
        for cell in row
    ]
    assert FORMULA in (cell.value for cell in cells) and "f" not in (cell.data_type for cell in cells)
    arguments = (
        "--item",
        "case",
        "--item",
        "arm",
        "--reader",
        "reader",
        "--rating",
        "score",
        "--where",
        "criterion=Evidence support",
    )
    assert (
        cxmind("agreement", write(tmp_path / "r.csv", files.read("ratings.csv")), *arguments, "--json").json[
            "fleiss_kappa"
        ]["value"]
        == 1
    )


def test_another_install_runs_the_design_on_its_own_cases_and_merging_can_be_repeated(workspace, user, tmp_path):
    lead = Trial(workspace, user).launch()
    protocol, far = to_json(lead.do(exchange.protocol_of)).encode(), Workspace(tmp_path / "far")
    with pytest.raises(InvalidInput, match="has been changed"):
        exchange.join_study(far, local_user(far), protocol.replace(b"I agree", b"I do not"))
    joined = exchange.join_study(far, local_user(far), protocol)
    other = Trial(far, local_user(far), cases=3, study=joined, readers={"Reader Far": ("East", 20)})
    with pytest.raises(Conflict, match="lead centre's"):
        other.do(drafting.set_design, design(seed=1))
    other.launch().mark(other.readers[0], 1, MarkAction.COMMENT, comment="okapi")
    other.do(running.close)
    early = to_json(other.do(exchange.make_return)).encode()
    other.do(running.reopen)
    late = to_json(other.finish(lambda *_: 4).do(exchange.make_return)).encode()
    assert not any(word in late for word in (b"okapi", b"Reader Far", b"Fine words"))
    assert "okapi" in to_json(other.do(exchange.make_return, with_comments=True))
    for file in (early, late, late):
        lead.do(exchange.merge_return, file)
    for file, error, message in (
        (early, Conflict, "later file"),
        (late.replace(design().hash.encode(), b"0" * 64), Conflict, "for the design"),
        (late.replace(b'"score":4', b'"score":9'), InvalidInput, "does not fit"),
        (protocol, InvalidInput, "not a centre's ratings"),
    ):
        with pytest.raises(error, match=message):
            lead.do(exchange.merge_return, file)
    found = tables(lead.finish(lambda *_: 3))
    assert found["Ratings"][0]["Rated"] == "15" and found["By centre"][0]["Centre"] == "East"


def test_a_study_from_the_command_line(workspace, user, cxmind, tmp_path):
    cases = [add_case(workspace, user) for _ in range(3)]
    arms = "".join(f'[[arms]]\nname = "{arm}"\nsource = "imported"\n' for arm in ARMS)
    plan = write(tmp_path / "design.toml", f'title = "A trial"\nrubric = "curv"\nconsent = "I agree."\n{arms}')
    assert cxmind("study", "create", plan, "--json").json == {"study": 1}
    assert "#join=" in cxmind("user", "invite", "Ada", "--centre", "North", "--experience", 3).out
    assert "Add the cases" in cxmind("study", "launch", 1).err
    outputs = write(tmp_path / "outputs.csv", table([("case", "output"), *((case, "Clear.") for case in cases)]))
    steps = [("cases", "--sample", 2), ("add", "Ada"), *(("outputs", arm, outputs) for arm in ARMS), ("launch",)]
    steps += [("protocol", tmp_path / "p.json"), ("close",), ("send", tmp_path / "r.json"), ("unblind",)]
    for name, *rest in (*steps, ("export", tmp_path / "out.zip")):
        ran = cxmind("study", name, 1, *rest)
        assert not ran.failed, ran.err
    assert cxmind("study", "status", 1, "--json").json["progress"][0]["items"] == 4
    assert json.loads(zipfile.ZipFile(tmp_path / "out.zip").read("protocol.json"))["design"]["rubric"]["lowest"] == 0
