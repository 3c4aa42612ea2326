import numpy as np
import pytest

from evaluation.studies.intervals import Read, gap_between, mean_of

TRUTH = 0.4


def simulated(chance, readers, cases, per_case, reader_spread, case_spread):
    """Each reader's difference between two arms, on a 1–5 scale's grid, with reader and case effects."""
    by_reader, by_case = chance.normal(0, reader_spread, readers), chance.normal(0, case_spread, cases)
    return [
        Read(str(reader), str(case), round(TRUTH + by_reader[reader] + by_case[case] + chance.normal(0, 0.7)))
        for case in range(cases)
        for reader in chance.permutation(readers)[:per_case]
    ]


def coverage(runs, *shape):
    chance = np.random.default_rng(0)
    found = [mean_of(simulated(chance, *shape)) for _ in range(runs)]
    return np.mean([one.low is not None and one.low <= TRUTH <= one.high for one in found])


def test_the_interval_covers_the_truth_with_reader_and_case_effects():
    assert 0.92 <= coverage(1000, 5, 30, 5, 0.3, 0.5) <= 0.98


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [(3, 30, 3, 0.3, 0.5), (3, 30, 3, 0.1, 0.1), (5, 40, 5, 0, 0), (10, 60, 3, 0.3, 0.5), (15, 100, 5, 0.5, 0.2)],
)
def test_it_does_so_for_few_readers_for_many_and_without_a_full_crossing(shape):
    assert 0.92 <= coverage(3000, *shape) <= 0.98


@pytest.mark.slow
def test_it_does_so_for_reads_that_do_not_pair_up():
    chance, hits = np.random.default_rng(0), 0
    for _ in range(2000):
        reads = simulated(chance, 6, 40, 6, 0.3, 0.5)
        halves = ([read for read in reads if (int(read.reader) + int(read.case)) % 2 == side] for side in (0, 1))
        gap = gap_between(*halves)
        hits += gap.low <= 0 <= gap.high
    assert 0.92 <= hits / 2000 <= 0.98


def test_what_cannot_be_estimated_says_why():
    assert "no ratings" in mean_of([]).note and "One case" in mean_of([Read("a", "x", 1), Read("b", "x", 2)]).note
    alone = mean_of([Read("a", "x", 1), Read("a", "y", 2)])
    assert alone.low < 1.5 < alone.high and "that reader alone" in alone.note
