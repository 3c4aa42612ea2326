import json

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.stats.meta_analysis import combine_effects

from evaluation.errors.pooling import pooled
from tests.support.films import write


def site(name, present, model="m", made_at="2027-01-01"):
    cells = [{"slice": "all", "value": "", "finding": "Mass", "present": present, "absent": [90, 10]}]
    own = {"name": name, "install": f"id-{name}", "model": model, "made_at": made_at, "cells": cells}
    return json.dumps({"format": "cxmind-counts-1", "sites": [own]})


def test_a_sites_file_has_no_small_count_and_nobodys_words(two_models, cxmind, tmp_path):
    assert "--site" in cxmind("errors", "--model", "old", "--counts", tmp_path / "c.json").err
    cxmind("errors", "--model", "new", "--counts", tmp_path / "c.json", "--site", "North")
    text = (tmp_path / "c.json").read_text()
    cells = json.loads(text)["sites"][0]["cells"]
    counts = [count for cell in cells for side in ("present", "absent") for count in cell[side] or ()]
    assert (
        cells
        and not any(0 < count < 5 for count in counts)
        and not any(word in text for word in ("Leeds", "dose", ".png"))
    )
    assert "suppressed" in cxmind("pool", tmp_path / "c.json").out


def test_pooling_is_that_of_statsmodels():
    pairs = [(40, 10), (22, 28), (70, 30), (15, 6)]
    theirs = combine_effects(
        np.log([a / b for a, b in pairs]), np.array([1 / a + 1 / b for a, b in pairs]), method_re="dl"
    )
    ours = pooled([*pairs, None, (0, 0)])
    assert (ours.value, ours.i_squared, ours.sites) == pytest.approx((expit(theirs.mean_effect_re), theirs.i2, 4))
    assert (ours.low, ours.high) == pytest.approx(expit(theirs.conf_int(use_t=False)[1]))


def test_a_single_site_keeps_its_own_rate():
    one = pooled([(7, 0), None])
    assert (one.value, round(one.low, 2), one.sites, one.i_squared) == (1, 0.65, 1, None)


def test_each_site_counts_once_however_often_it_is_merged(cxmind, tmp_path):
    north, south = (
        write(tmp_path / "n.json", site("North", [40, 10])),
        write(tmp_path / "s.json", site("<b>South", [22, 28])),
    )
    once = cxmind("pool", north, south, "--counts", tmp_path / "both.json", "--report", tmp_path / "r.html").out
    assert cxmind("pool", tmp_path / "both.json", north, north).out == once and "2 sites" in once
    assert "&lt;b&gt;South" in (tmp_path / "r.html").read_text()
    newer = write(tmp_path / "n2.json", site("North", [80, 20], made_at="2027-02-01"))
    assert "80 of 100" in cxmind("pool", newer, tmp_path / "both.json").out
    renamed = write(tmp_path / "w.json", site("West", [9, 9]).replace("id-West", "id-North"))
    assert "“North” and “West” are counts of one workspace" in cxmind("pool", north, renamed).err
    assert "different models" in cxmind("pool", north, write(tmp_path / "o.json", site("East", [9, 9], "other"))).err
    assert "not a file of counts" in cxmind("pool", write(tmp_path / "x.json", "{}")).err
