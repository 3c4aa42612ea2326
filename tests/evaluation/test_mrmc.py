"""Against the published results for Van Dyke's and Franken's studies, and by simulation."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cxmind.studies.design import Measure
from evaluation.mrmc.orh import Components, fit
from evaluation.mrmc.reads import Reads
from evaluation.mrmc.sizing import Aim, power_of, sizes
from evaluation.mrmc.table import Columns, read_reads
from tests.support.films import write

COLUMNS = ("--reader", "reader", "--case", "case", "--arm", "treatment", "--truth", "truth", "--rating", "rating")


def roe_metz(rng, readers, cases, case_variances, reader_variance, separation=1.5, effect=0):
    """Roe and Metz's model (Acad Radiol 1997;4:298). Each kind of case has its own draw of every term."""
    case, arm_case, reader_case, error = np.sqrt(case_variances)

    def scores():
        terms = {
            (1, 1, cases): case,
            (2, 1, cases): arm_case,
            (1, readers, cases): reader_case,
            (2, readers, cases): error,
        }
        terms |= dict.fromkeys(((1, readers, 1), (2, readers, 1)), reader_variance**0.5)
        return sum(rng.normal(0, spread, shape) for shape, spread in terms.items())

    ratings = np.concatenate([scores(), scores() + separation + np.array([0, effect])[:, None, None]], 2)
    return Reads(("1", "2"), tuple(map(str, range(readers))), np.arange(2 * cases) >= cases, ratings)


@pytest.mark.parametrize(
    ("study", "aucs", "test", "interval", "covariances"),
    [
        (
            "van_dyke",
            (0.89703704, 0.94083736),
            (4.456319, 15.259675, 0.051666),
            (-0.00036, 0.08796),
            (0.00080229, 0.00034661, 0.00034407, 0.00023903),
        ),
        (
            "franken",
            (0.84774989, 0.83689507),
            (4.694058, 3, 0.118838),
            (-0.02680, 0.00509),
            (0.00152578, 0.00079168, 0.00048364, 0.00051251),
        ),
    ],
)
def test_the_published_results(shared, cxmind, study, aucs, test, interval, covariances):
    found = cxmind("mrmc", shared / f"mrmc/{study}.csv", *COLUMNS, "--json").json
    assert tuple(found["auc"].values()) == pytest.approx(aucs) and (
        found["f"],
        found["df"],
        found["p"],
    ) == pytest.approx(test, abs=1e-5)
    gap, parts = found["measures"]["auc"]["differences"]["2 − 1"], found["measures"]["auc"]["components"]
    assert (gap["low"], gap["high"]) == pytest.approx(interval, abs=1e-5)
    assert [parts[name] for name in ("variance", "cov1", "cov2", "cov3")] == pytest.approx(covariances, abs=1e-8)


def test_the_published_sensitivity_and_a_test_of_non_inferiority(shared, cxmind):
    found = cxmind("mrmc", shared / "mrmc/van_dyke.csv", *COLUMNS, "--threshold", 3, "--margin", 0, "--json").json
    one = found["measures"]["sensitivity"]
    assert (one["f"], one["df"], one["p"]) == pytest.approx((6.689493, 15.71732, 0.02008822), rel=1e-5)
    assert found["non_inferiority_p"]["2 − 1"] == pytest.approx(found["p"] / 2)


def test_the_sizes_of_hillis_obuchowski_and_berbaum():
    pilot = Components(114, 0, 0.000623, 0.001393652, 0.000351859, 0.000346505, 0.000221453)
    assert [one.cases for one in sizes(pilot, Aim())[:13]] == [
        559,
        343,
        266,
        225,
        200,
        183,
        171,
        162,
        154,
        148,
        143,
        139,
        136,
    ]
    assert power_of(pilot, 0.05, 8, 240) == pytest.approx(0.894, abs=5e-4)


def test_sizing_from_assumptions_asks_for_more_as_the_effect_shrinks(cxmind):
    large, small = (
        {one["readers"]: one["cases"] for one in cxmind("size", "--effect", d, "--json").json} for d in (0.05, 0.03)
    )
    assert large[5] > large[10] and small[10] > large[10] and small[3] is None
    assert "The difference must be" in cxmind("size", "--effect", 0).err
    assert "80% power" in (said := cxmind("size", "--prevalence", 0.2).err) and "--prevalence 0.2" in said


def test_the_jackknife_is_that_of_leaving_each_case_out_even_where_reads_are_missing():
    reads = roe_metz(np.random.default_rng(0), 2, 6, (0.3, 0.3, 0.2, 0.2), 0.01)
    reads.ratings[:] = reads.ratings.round()
    reads.ratings[0, 1, [2, 7]] = np.nan
    _, jackknife = reads.merit(Measure.AUC)
    for case in range(12):
        kept = ~np.isnan(reads.ratings[0, 1]) & (np.arange(12) != case)
        assert jackknife[0, 1, case] == pytest.approx(roc_auc_score(reads.truth[kept], reads.ratings[0, 1, kept]))


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("a,1,x,1,3\nb,1,x,0,3", "different truths"),
        ("a,1,x,1,3\nA,1,x,1,4", "different ratings"),
        ("a,1,x,2,3", "Give 1 for diseased"),
        ("a,1,x,1,high", "not a number"),
        ("a,1,x,1,3\na,1,y,1,3", "It takes a reader"),
    ],
)
def test_a_table_that_cannot_be_analysed_says_why(cxmind, tmp_path, rows, said):
    assert (
        said in cxmind("mrmc", write(tmp_path / "t.csv", f"reader,case,treatment,truth,rating\n{rows}"), *COLUMNS).err
    )


@pytest.mark.slow
def test_it_holds_its_level_under_the_roe_metz_model():
    rng, rates = np.random.default_rng(0), []
    for variances in ((0.3, 0.3, 0.2, 0.2), (0.1, 0.1, 0.2, 0.6)):
        for readers, cases, spread in ((5, 50, 0.0055), (10, 25, 0.03), (3, 50, 0.03)):
            fits = (fit(*roe_metz(rng, readers, cases, variances, spread).merit(Measure.AUC)) for _ in range(1500))
            rates.append(np.mean([one.p < 0.05 for one in fits]))
    print(rates)
    assert np.mean(rates) == pytest.approx(0.05, abs=0.01) and max(rates) < 0.085


def test_a_name_in_other_capitals_or_width_is_the_same_name():
    table = "reader,case,arm,truth,rating\nR1,1,a,0,1\nr\uff11,2,A,1,4\n".encode()
    assert read_reads(table, Columns("reader", "case", "arm", "truth", "rating")).ratings.tolist() == [[[1, 4]]]


def test_a_file_for_imrmc_needs_no_flags(cxmind, shared):
    found = cxmind("mrmc", shared / "faults/third/van_dyke.imrmc", "--json").json
    assert (round(found["f"], 3), round(found["df"], 2), round(found["p"], 4)) == (4.456, 15.26, 0.0517)


def test_one_arm_gets_its_auc_and_a_reversed_scale_is_pointed_out(cxmind, tmp_path):
    rows = "".join(f"\n{reader},{case},{case % 2},{5 - 3 * (case % 2)}" for reader in "ab" for case in range(6))
    ran = cxmind("mrmc", write(tmp_path / "reads.csv", f"Reader,Case,Truth,Score{rows}"), "--json")
    assert ran.json["auc"] == {"all": 0} and "looks reversed" in ran.err


def test_a_rare_finding_needs_more_cases_for_its_sensitivity_than_for_its_specificity(cxmind):
    sensitivity, specificity = (
        cxmind(
            "size", "--measure", name, "--prevalence", 0.2, "--effect", 0.05, "--reader-spread", 0.01, "--json"
        ).json[0]["cases"]
        for name in ("sensitivity", "specificity")
    )
    assert sensitivity == pytest.approx(4 * specificity, rel=0.1)
