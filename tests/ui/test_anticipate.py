"""The browser's guess at an act (`anticipate.js`), in Node, against what the server really makes of that act."""

import json
import subprocess

import pytest

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.serial import to_plain
from cxmind_ui.server import STATIC
from cxmind_ui.views import review_view

BOX = Box(0.6, 0.6, 0.9, 0.9, "left base")
CASES = {
    "accept": [("accept", "Effusion", {})],
    "flip to absent": [("reject", "Effusion", {})],
    "flip to present": [("reject", "Nodule", {})],
    "unsure": [("unsure", "Effusion", {})],
    "strike": [("reject", "differential", {})],
    "strike and put back": [("reject", "differential", {}), ("reject", "differential", {})],
    "move a box": [("correct", "Effusion", {"boxes": (BOX,)})],
    "reword": [("correct", "Nodule", {"think": "A nipple."})],
    "set a verdict": [("correct", "Nodule", {"verdict": Verdict.PRESENT, "boxes": (BOX,)})],
    "keep the offered box": [("unsure", "Effusion", {}), ("correct", "Effusion", {"keeps_offer": True})],
    "accept one's own": [("reject", "Effusion", {}), ("accept", "Effusion", {})],
    "undo": [("accept", "Nodule", {}), ("reject", "Effusion", {}), ("undo", None, {})],
    "sign": [("accept", "Effusion", {}), ("sign", None, {"nothing_else": True})],
}
SHOWN = ("key", "id", "decision", "verdict", "struck", "by_reader", "is_possible", "boxes", "offer", "probability")
GUESS = (
    f"import {{ anticipate }} from {json.dumps((STATIC / 'room/anticipate.js').as_uri())};"
    "import { json } from 'node:stream/consumers';"
    "console.log(JSON.stringify(anticipate(...await json(process.stdin))));"
)


def shown(view):
    cards = [{name: card[name] for name in SHOWN} if card["id"] else card["key"] for card in view["cards"]]
    return view["asked"]["status"], view["nothing_else"], [one["key"] for one in view["undoable"]], cards


@pytest.mark.parametrize("steps", CASES.values(), ids=CASES)
def test_the_browsers_guess_is_the_servers_answer(desk, workspace, user, steps):
    before = to_plain(review_view(workspace, user, desk.open().review))
    acts = [to_plain(desk.do(action, *filter(None, [name]), **details)) for action, name, details in steps]
    guessed = subprocess.check_output(
        ["node", "--input-type=module", "-e", GUESS], input=json.dumps([before, acts]), text=True
    )
    assert shown(json.loads(guessed)) == shown(to_plain(review_view(workspace, user, desk.review)))
