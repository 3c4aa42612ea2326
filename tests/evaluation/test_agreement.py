"""Published worked examples: Krippendorff's, Shrout and Fleiss's, Fleiss's and Gwet's."""

import numpy as np
import pytest
from pytest import approx

from evaluation.agreement.coefficients import cohen_kappa, fleiss_kappa, gwet_ac, krippendorff_alpha, raw_agreement
from evaluation.agreement.icc import intraclass, mean_squares, one_way_squares
from evaluation.agreement.ratings import Ratings
from evaluation.agreement.scales import Level, Weights
from evaluation.agreement.summary import agreement
from tests.support.films import write


def by_reader(*rows):
    return Ratings.of((i, r, None if c == "." else int(c)) for r, row in enumerate(rows) for i, c in enumerate(row))


def by_item(rows):
    return Ratings.of((item, reader, int(c)) for item, row in enumerate(rows) for reader, c in enumerate(row))


def crossed(counts):
    return by_item([(a, b) for a, row in enumerate(counts) for b, count in enumerate(row) for _ in range(count)])


def ends(found):
    return found.value, found.low, found.high


FOUR = by_reader("123321412...", "1233224125.3", ".3332342251.", "12332441251.")
THREE = by_reader(".....34121133.3", "1.213343.......", "..21344.21133.4")
SHROUT = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]


def test_krippendorffs_alpha():
    found = [krippendorff_alpha(FOUR, level).value for level in Level]
    assert found == approx([0.743421, 0.815388, 0.849107, 0.797403], abs=1e-6)
    found = [krippendorff_alpha(THREE, level).value for level in (Level.NOMINAL, Level.INTERVAL)]
    assert found == approx([0.691358, 0.810845], abs=1e-6)


def test_the_six_intraclass_correlations():
    found = list(intraclass(by_item(SHROUT)).values())
    assert [one.value for one in found] == approx([0.1657, 0.2898, 0.7148, 0.4428, 0.6201, 0.9093], abs=5e-5)
    assert [one.low for one in found] == approx([-0.13, 0.02, 0.34, -0.88, 0.07, 0.68], abs=5e-3)
    assert [one.high for one in found] == approx([0.72, 0.76, 0.95, 0.91, 0.93, 0.99], abs=5e-3)
    assert mean_squares(np.array(SHROUT)) == approx((11.2417, 32.4861, 1.0194), abs=5e-5)
    assert one_way_squares(np.array(SHROUT)) == approx((11.2417, 6.2639), abs=5e-5)


def test_fleiss_and_cohens_kappa():
    patients = (
        "444444 222555 233335 555555 222444 113333 333355 113334 114444 555555 144444 124444 222333 144444 224445 "
        "333335 111455 111112 224444 133555 555555 244444 224555 114444 144445 222224 111155 224444 133333 555555"
    )
    assert fleiss_kappa(by_item(patients.split())).value == approx(0.4302445, abs=1e-7)
    counts = "0 0 0 0 14|0 2 6 4 2|0 0 3 5 6|0 3 9 2 0|2 2 8 1 1|7 7 0 0 0|3 2 6 3 0|2 5 3 2 2|6 5 2 1 0|0 2 2 3 7"
    subjects = [np.repeat(range(5), list(map(int, row.split()))) for row in counts.split("|")]
    assert fleiss_kappa(by_item(subjects)).value == approx(0.2099307, abs=1e-7)
    cohen = cohen_kappa(crossed([[0, 4, 1], [0, 8, 0], [0, 1, 5]]), 0, 1)
    assert (*ends(cohen), cohen.standard_error) == approx((0.4842, 0.2137, 0.7547, 0.1380), abs=6e-5)


def test_gwets_coefficients():
    ac1 = gwet_ac(FOUR)
    assert (*ends(ac1), ac1.standard_error) == approx((0.77544, 0.46081, 1, 0.14295), abs=1e-5)
    assert (raw_agreement(FOUR).value, fleiss_kappa(FOUR).value) == approx((0.81818, 0.76117), abs=1e-5)
    assert [gwet_ac(FOUR, one).value for one in (Weights.LINEAR, Weights.ORDINAL)] == approx([0.859, 0.899], abs=5e-4)
    two = crossed([[13, 0, 0], [0, 20, 7], [0, 4, 56]])
    assert ends(gwet_ac(two)) == approx((0.849, 0.764, 0.935), abs=5e-4)
    assert ends(cohen_kappa(two, 0, 1, student=True)) == approx((0.796, 0.680, 0.913), abs=5e-4)
    rare = agreement(crossed([[118, 5], [2, 0]]))
    assert (rare.raw_agreement.value, rare.cohen_kappa.value, rare.gwet_ac1.value) == approx(
        (0.944, -0.0234, 0.9408), abs=5e-5
    )


@pytest.mark.parametrize("weights", [Weights.LINEAR, Weights.QUADRATIC])
def test_weighted_kappa_is_scikit_learns(weights):
    from sklearn.metrics import cohen_kappa_score

    pairs = np.random.default_rng(0).integers(1, 6, (80, 2))
    assert cohen_kappa(by_item(pairs), 0, 1, weights).value == approx(
        cohen_kappa_score(*pairs.T, weights=weights.value)
    )


@pytest.mark.parametrize(
    ("finding", "kappa", "alpha"),
    [
        ("Atelectasis", 0.323632, 0.323879),
        ("Cardiomegaly", 0.281820, 0.282083),
        ("Effusion", 0.571701, 0.571858),
        ("Pneumothorax", 0.676260, 0.676379),
        ("Nodule", 0.385380, 0.385606),
        ("Mass", 0.558227, 0.558389),
    ],
)
def test_five_radiologists(shared, cxmind, finding, kappa, alpha):
    table = shared / "cxr" / "five_readers.csv"
    found = cxmind(
        "agreement", table, "--item", "Image ID", "--reader", "Reader ID", "--rating", finding, "--json"
    ).json
    assert (found["fleiss_kappa"]["value"], found["krippendorff_alpha"]["value"]) == approx((kappa, alpha), abs=1e-6)
    assert found["gwet_ac1"]["low"] < found["gwet_ac1"]["value"] < found["gwet_ac1"]["high"]


@pytest.mark.parametrize("ratings", [("11", "11"), ("1.", ".2"), ("12",), ("1", "2"), ("12", "21"), ("12", "12")])
def test_whatever_is_undefined_says_why(ratings):
    for _, found in agreement(by_reader(*ratings)).named():
        assert all(np.isfinite(one) for one in ends(found) if one is not None)
        assert found.value is not None or found.note


def run(cxmind, tmp_path, text, *more):
    return cxmind(
        "agreement", write(tmp_path / "t.csv", text), "--item", "film", "--reader", "who", "--rating", "grade", *more
    )


def test_missing_ratings_are_counted_and_words_can_be_put_in_order(cxmind, tmp_path):
    text = "A title\nFilm;Who;Grade\n1;a;Low\n1;b;low\n2;a;High\n2;b;mid\n3;a;NA\n3;b;mid\n4;a;high\n"
    found = run(cxmind, tmp_path, text, "--scale", "low,mid,high", "--json").json
    assert [found[name] for name in ("items", "ratings", "missing", "items_rated_once")] == [4, 6, 2, 2]
    assert found["gwet_ac2"]["value"] > found["gwet_ac1"]["value"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("film,who\n1,a", "no column headed “grade”"),
        ("film,who,grade\n1,a,1\n1,a,2", "Rows 2 and 3"),
        ("film,who,grade\n1,a,1\n1,b,l", "word among numbers"),
        ("film,who,grade\n1,Ann,1\n2,ann.,1", "look like one reader"),
        ("film,who,grade\n1,,1", "Row 2 has no who"),
        ("film,who,grade\n1,a,", "has no ratings"),
        ("", "The file is empty"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(cxmind, tmp_path, text, message):
    ran = run(cxmind, tmp_path, text)
    assert ran.failed and message in ran.err


def test_a_column_for_each_reader_gives_what_a_row_for_each_rating_gives(cxmind, tmp_path):
    scores = {"A": "1231", "B": "1232", "C": "2231"}
    wide = write(
        tmp_path / "wide.csv",
        ",case,A,B,C\n" + "\n".join(f"{n},c{n},{','.join(s[n] for s in scores.values())}" for n in range(4)),
    )
    long = write(
        tmp_path / "long.csv",
        "case,who,score\n" + "\n".join(f"c{n},{r},{s[n]}" for n in range(4) for r, s in scores.items()),
    )
    flags = ("--item", "case", "--reader", "who", "--rating", "score", "--json")
    assert cxmind("agreement", wide, "--item", "case", "--json").json == cxmind("agreement", long, *flags).json
    assert "leave out --reader" in cxmind("agreement", wide, *flags).err
    assert "add --reader and --rating" in cxmind("agreement", long, "--item", "case").err


def test_labels_agree_in_any_order_and_a_sign_on_the_scale_is_a_rating(cxmind, tmp_path):
    lists = write(tmp_path / "lists.csv", "case,A,B\n1,Mass|Edema,edema; mass\n2,Mass,['Mass']")
    assert cxmind("agreement", lists, "--item", "case", "--json").json["fleiss_kappa"]["value"] == 1
    signs = write(tmp_path / "signs.csv", "case,A,B\n1,+,+\n2,-,-\n3,?,-")
    assert "--scale" in cxmind("agreement", signs, "--item", "case").err
    found = cxmind("agreement", signs, "--item", "case", "--scale=-,?,+", "--json").json
    assert (found["ratings"], found["missing"]) == (6, 0)
