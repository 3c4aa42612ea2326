import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from cxmind.cases.importing import SAMPLE
from cxmind.cases.store.cases import load_case, load_radiograph
from cxmind.imaging.lettering import find_text
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.studies import drafting
from cxmind.studies.readiness import readiness
from cxmind.studies.store import get_study
from tests.support.films import picture, write
from tests.support.studies import Trial


@pytest.fixture
def named(tmp_path):
    film = render(read_file(SAMPLE)).resize((900, 950), Image.Resampling.BOX)
    draw, font = ImageDraw.Draw(film), ImageFont.load_default(22)
    draw.text((30, 880), "ROE^JANE 01.02.1961", 255, font, stroke_width=1, stroke_fill=0)
    draw.text((690, 20), "AP PORTABLE", 255, font, stroke_width=1, stroke_fill=0)
    return write(tmp_path / "named.png", picture(np.asarray(film)))


def test_a_name_is_found_and_a_views_label_stays(named):
    (name,) = find_text(read_file(named))
    assert name.x1 < 30 / 900 < 240 / 900 < name.x2 and name.y1 < 885 / 950 < 900 / 950 < name.y2


@pytest.mark.parametrize("action", ["black-out", "keep"])
def test_its_case_is_held_back_until_somebody_decides(named, desk, workspace, user, cxmind, tmp_path, action):
    cxmind("text", "on")
    assert "text in its pixels" in cxmind("import", named).out and len(cxmind("text", "--json").json) == 1
    desk.open(1).accept_rest().do("sign")
    assert cxmind("export", tmp_path / "out").failed and "burned-in text" in cxmind("results", tmp_path / "out").err
    cxmind("text", "off")
    trial = Trial(workspace, user)
    trial.do(drafting.add_cases, [1])
    assert any(
        "held back for burned-in text: 0001" in one for one in readiness(workspace, trial.do(get_study)).blockers
    )
    assert cxmind("text", action, 1, "--json").json == [] and not cxmind("results", tmp_path / "out").failed
    assert bool(find_text(load_radiograph(workspace, load_case(workspace, 1).images[0]))) == (action == "keep")
