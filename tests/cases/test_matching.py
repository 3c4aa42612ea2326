"""An import files a film under the right patient, or the film waits."""

import zlib

import pytest

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import set_notes
from cxmind.cases.importing import Import
from cxmind.cases.matching import Matcher, PlacedTable
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.cases import load_case
from cxmind.cases.table import CaseRow
from cxmind.errors import InvalidInput
from cxmind.reasoning.context import Notes
from cxmind.team.batches import hand_out
from tests.support.films import noise, picture, write

HEADER = "image,patient,split,history,findings\n"


@pytest.fixture
def bring(workspace, user, tmp_path):
    """Imports the folder. A file without content is a film, and gives its case, or the reason that it waits."""

    def run(files, who=user, folder="sites", **options):
        for name, text in files.items():
            write(tmp_path / folder / name, text or picture(noise(zlib.crc32(name.encode()), top=256).astype("u1")))
        outcomes = list(Import(workspace, who, **options).add_paths([tmp_path / folder]))
        run.outcomes = {one.file.removeprefix(f"{tmp_path / folder}/"): one for one in reversed(outcomes)}
        return {
            name: load_case(workspace, int(one.case)) if one.case else one.reason for name, one in run.outcomes.items()
        }

    return run


def test_each_film_takes_the_row_of_its_own_table(bring):
    got = bring(
        {
            "a/cases.csv": HEADER + "1.png,7,test,A,Mass\n2.png,9,val,C,",
            "a/1.png": "",
            "b/cases.csv": HEADER + "1.png,8,train,B,Edema",
            "b/1.png": "",
            "b/2.png": "",
            "c/1.png": "",
        }
    )
    described = {name: (got[name].split, got[name].notes.history) for name in ("a/1.png", "b/1.png")}
    assert described == {"a/1.png": ("test", "A"), "b/1.png": ("train", "B")}
    assert got["b/2.png"].notes.history == got["c/1.png"].notes.history == ""


@pytest.mark.parametrize(
    ("table", "image", "film"),
    [
        ("labels.csv", "1.png", "1.png"),
        ("Data_Entry.csv", "1.png", "images_001/images/1.png"),
        ("meta/list.csv", "1", "images/1.png"),
        ("meta/list.csv", "..\\images\\1.PNG", "images/1.png"),
        ("train.csv", "sites/train/p1/view1.png", "train/p1/view1.png"),
        ("labels.csv", "D:/old disk/films/1.png", "films/1.png"),
    ],
)
def test_a_table_of_any_name_is_used_however_it_gives_the_path(bring, table, image, film):
    assert bring({table: f"{HEADER}{image},7,test,,", film: ""})[film].split == "test"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"labels.csv": "Bild,Patient\n1.png,7"}, "waits for"),
        ({"labels.csv": HEADER + "1.png,7,tset,,"}, "waits for"),
        ({"labels.csv": HEADER + "1.png,7,test,,", "b/1.png": ""}, "fits files in 2 folders"),
        ({"x.csv": HEADER + "1.png,7,test,,", "y.csv": HEADER + "1.png,8,val,,"}, "both fit"),
        ({"x.csv": HEADER + "one/a/1.png,7,test,,\ntwo/a/1.png,8,val,,"}, "both fit"),
    ],
)
def test_a_film_waits_while_its_row_is_in_doubt(bring, files, words):
    assert words in bring({**files, "a/1.png": ""})["a/1.png"]


def test_other_tables_hold_nothing_back(bring):
    got = bring(
        {
            "budget.csv": "item,cost\nfilm,3",
            "boxes.csv": "image,x\n1.png,1\n1.png,2",
            "1.png": "",
            "b/cases.csv": "image,split\n2.png,tset",
            "b/2.png": "",
        }
    )
    assert got["1.png"].id == 1 and "waits" in got["b/2.png"]


def test_repeated_file_names_are_told_apart_by_their_folders():
    rows = [CaseRow(n, f"set/train/p{n}/view1.jpg") for n in range(5000)]
    matcher = Matcher()
    matcher.expect(f"/data/{row.image}" for row in rows)
    matcher.add(PlacedTable("/data/set/train.csv", rows, is_named=False))
    assert [matcher.row_for(f"/data/{row.image}").number for row in rows] == list(range(5000))


def test_an_edit_and_a_reference_are_replaced_only_when_asked(bring, workspace, user):
    case = bring({"cases.csv": HEADER + "1.png,7,,Mr Smith,Mass", "1.png": ""})["1.png"]
    again = {"cases.csv": HEADER + "1.png,7,,Mr Smith coughs,Edema"}
    assert bring(again)["1.png"].reference.findings == ("Mass",)
    assert (bring.outcomes["1.png"].updated, bring.outcomes["1.png"].kept) == (("history",), ("findings",))
    set_notes(workspace, user, case.id, Notes())
    assert bring(again)["1.png"].notes == Notes() and bring.outcomes["1.png"].warnings == ()
    replaced = bring(again, overwrite=True)["1.png"]
    assert (replaced.notes.history, replaced.reference.findings) == ("Mr Smith coughs", ("Edema",))


def test_a_reader_gains_and_changes_nothing_by_importing(bring, workspace, user):
    reader = ensure_user(workspace, "Reader", Role.READER)
    case = bring({"cases.csv": HEADER + "1.png,7,test,,Mass", "1.png": ""})["1.png"]
    theirs = {"cases.csv": HEADER + "1.png,7,,,Edema\n2.png,7,,,", "1.png": "", "2.png": ""}
    got = bring(theirs, reader, "own", overwrite=True)
    assert "not on your worklist" in got["1.png"] and "Ask a coordinator" in got["2.png"]
    assert matching(workspace, reader, Filters()) == [] and matching(workspace, user, Filters()) == [case.id]
    hand_out(workspace, user, [case.id], [reader.id])
    assert bring(theirs, reader, "own", overwrite=True)["1.png"].reference.findings == ("Mass",)


def test_a_centre_has_one_spelling_and_a_limit(bring, workspace, user):
    bring({"1.png": ""}, centre="St Mary")
    assert bring({"2.png": ""}, centre="st mary")["2.png"].centre == "St Mary"
    with pytest.raises(InvalidInput, match="200 characters"):
        Import(workspace, user, "x" * 201)
