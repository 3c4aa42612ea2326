import random

import pytest

from cxmind.cases.search import Filters, matching
from cxmind.team.store import reads_of
from evaluation.errors.choosing import Choice, Ranking, draw
from evaluation.errors.judging import judge_waiting
from evaluation.errors.sampling import weighted_rate


@pytest.mark.parametrize(
    ("flags", "cases"),
    [
        (("--scores", "old"), {3, 7}),
        (("--by", "disagreement", "--scores", "new", "--against", "old", "--top", 9), {2, 4, 5, 7}),
        (("--by", "reference", "--scores", "old", "--top", 9), {2, 3, 4}),
        (("--by", "column", "--column", "Dose"), {7, 8}),
        (("--by", "column", "--column", "dose", "--lowest"), {1, 2}),
    ],
)
def test_each_ranking_takes_the_films_that_it_should(two_models, cxmind, workspace, flags, cases):
    ran = cxmind("batch", "create", "B", "--top", 2, "--random-share", 0, *flags)
    assert not ran.failed, ran.err
    assert {case for case, _ in reads_of(workspace, 1)} == cases and "(seed " in ran.out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--by", "column", "--column", "weight"), "weight"),
        (("--scores", "other"), "has read no case"),
        (("--by", "disagreement"), "needs two"),
        (("--random-share", 20), "random_share"),
    ],
)
def test_a_choice_that_cannot_be_made_names_the_cause_and_makes_no_batch(two_models, cxmind, flags, cause):
    assert cause in cxmind("batch", "create", "B", "--top", 2, *flags).err
    assert cxmind("batch", "list", "--json").json == []


def test_a_second_batch_takes_other_films_while_the_first_is_open(two_models, cxmind, workspace):
    for name in "AB":
        cxmind("batch", "create", name, "--top", 2, "--random-share", 0, "--by", "column", "--column", "dose")
    assert [{case for case, _ in reads_of(workspace, batch)} for batch in (1, 2)] == [{7, 8}, {5, 6}]


def test_it_takes_one_film_a_patient_spreads_over_findings_and_repeats_with_its_seed():
    priorities = {case: {"Mass" if case < 90 else f"Rare {case % 3}": 1 - case / 200} for case in range(100)}
    patients, choice = {case: case // 2 for case in priorities}, Choice(Ranking.UNCERTAINTY, 10, seed=3)
    weights, ranked = draw(priorities, patients, choice)
    assert list(weights.values()) == [2, 2] and len({patients[case] for case in (*weights, *ranked)}) == 10
    assert sum(case >= 90 for case in ranked) == 4 and draw(priorities, patients, choice) == (weights, ranked)


def test_the_random_share_estimates_the_rate_of_all_films_though_the_sick_have_more_of_them():
    rng = random.Random(0)
    films = [
        (patient, rng.random() < (0.6 if patient < 100 else 0.2))
        for patient in range(400)
        for _ in range(3 if patient < 100 else 1)
    ]
    truth, patients = sum(wrong for _, wrong in films) / len(films), {case: own[0] for case, own in enumerate(films)}
    estimates = []
    for seed in range(400):
        weights, _ = draw({case: {} for case in patients}, patients, Choice(Ranking.UNCERTAINTY, 300, seed=seed))
        estimates.append(weighted_rate([(weight, films[case][1], 1) for case, weight in weights.items()], 0.1))
    assert sum(one.value for one in estimates) / 400 == pytest.approx(truth, abs=0.012)
    assert 0.92 < sum(one.low <= truth <= one.high for one in estimates) / 400 < 0.98


def test_cases_are_sorted_and_filtered_by_score_sex_age_and_column(two_models, workspace, user):
    judge_waiting(workspace)

    def found(**filters):
        return matching(workspace, user, Filters(**filters))

    assert found(by="score", model="old", name="pleural effusion", order="highest")[:3] == [1, 3, 4]
    assert found(by="score", model="old", order="highest")[0] == 7
    assert found(by="column", name="dose", least=3, most=6, order="highest") == [5, 4, 3]
    assert found(sex="M", least=40) == [4, 6, 8]
