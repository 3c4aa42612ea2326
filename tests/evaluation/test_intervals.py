import numpy as np
import pytest
from scipy import stats

from evaluation.studies.intervals import Read, gap_between, mean_of

TRUTH = 0.4


def simulated(rng, readers, cases, per_case, reader_spread, case_spread):
    """Each reader's difference between two arms, on a 1–5 scale's grid, with reader and case effects."""
    by_reader, by_case = rng.normal(0, reader_spread, readers), rng.normal(0, case_spread, cases)
    return [
        Read(str(reader), str(case), round(TRUTH + by_reader[reader] + by_case[case] + rng.normal(0, 0.7)))
        for case in range(cases)
        for reader in rng.permutation(readers)[:per_case]
    ]


def coverage(runs, *shape):
    rng = np.random.default_rng(0)
    found = [mean_of(simulated(rng, *shape)) for _ in range(runs)]
    return np.mean([one.low is not None and one.low <= TRUTH <= one.high for one in found])


def test_the_interval_covers_the_truth_with_reader_and_case_effects():
    assert 0.93 <= coverage(1000, 5, 30, 5, 0.3, 0.5) <= 0.995


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [(3, 30, 3, 0.3, 0.5), (3, 30, 3, 0.1, 0.1), (5, 40, 5, 0, 0), (10, 60, 3, 0.3, 0.5), (15, 100, 5, 0.5, 0.2)],
)
def test_it_does_so_for_few_readers_for_many_and_without_a_full_crossing(shape):
    """Readers who hardly differ are not trusted to be alike, so there it covers more than it needs to."""
    assert 0.93 <= coverage(3000, *shape) <= (0.995 if shape[3] > 0.1 else 1)


@pytest.mark.slow
def test_it_does_so_for_reads_that_do_not_pair_up():
    rng, hits = np.random.default_rng(0), 0
    for _ in range(2000):
        reads = simulated(rng, 6, 40, 6, 0.3, 0.5)
        halves = ([read for read in reads if (int(read.reader) + int(read.case)) % 2 == side] for side in (0, 1))
        gap = gap_between(*halves)
        hits += gap.low <= 0 <= gap.high
    assert hits / 2000 >= 0.93


def test_what_cannot_be_estimated_says_why():
    assert "no ratings" in mean_of([]).note and "One case" in mean_of([Read("a", "x", 1), Read("b", "x", 2)]).note
    alone = mean_of([Read("a", "x", 1), Read("a", "y", 2)])
    assert alone.low < 1.5 < alone.high and "that reader alone" in alone.note


def test_readers_who_look_alike_by_luck_give_no_narrower_an_interval_than_independent_scores():
    scores = np.array([[3, 4, 5], [5, 3, 4], [4, 5, 3], [3, 5, 4], [5, 4, 3]])
    found = mean_of([Read(str(reader), str(case), score) for (reader, case), score in np.ndenumerate(scores)])
    assert found.high - 4 >= stats.t(14).ppf(0.975) * stats.sem(scores.ravel())


# From a reader's and a case's standing on an unseen scale, what is recorded and the range that it cannot leave.
MEASURES = {
    "mean": (lambda level, noise: np.clip(np.round(3.8 + level + noise()), 1, 5), (1, 5)),
    "mean near the top": (lambda level, noise: np.clip(np.round(5.2 + level + noise()), 1, 5), (1, 5)),
    "difference": (
        lambda level, noise: np.clip(np.round(3.5 + level + noise()), 1, 5) - np.clip(np.round(3 + noise()), 1, 5),
        (-4, 4),
    ),
    "preference": (lambda level, noise: np.clip(np.round(0.5 + level + noise()), -2, 2), (-2, 2)),
    "win rate": (lambda level, noise: (np.sign(np.round(1.2 + level + noise())) + 1) / 2, (0, 1)),
}


def coverage_of(measure, readers, cases, spreads, runs):
    rng, (record, within) = np.random.default_rng(0), MEASURES[measure]

    def drawn(level):
        return record(level, lambda: rng.normal(0, 0.7, level.shape))

    truth, hits = drawn(rng.normal(0, np.hypot(*spreads), 10**6)).mean(), 0
    for _ in range(runs):
        values = drawn(rng.normal(0, spreads[0], (readers, 1)) + rng.normal(0, spreads[1], cases))
        found = mean_of([Read(str(r), str(c), value) for (r, c), value in np.ndenumerate(values)], within=within)
        hits += found.low <= truth <= found.high
    return hits / runs


@pytest.mark.slow
@pytest.mark.parametrize("measure", MEASURES)
def test_intervals_cover_from_three_readers_and_three_cases_up(measure):
    sizes, spreads = (
        ((3, 3), (5, 3), (3, 10), (10, 3), (5, 10), (3, 40), (10, 40)),
        ((0, 0), (0.3, 0.5), (0.6, 0.1), (0.1, 0.8)),
    )
    found = {(size, spread): coverage_of(measure, *size, spread, 1500) for size in sizes for spread in spreads}
    assert {key: share for key, share in found.items() if share < 0.93} == {}
