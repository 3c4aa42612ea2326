from collections import Counter
from itertools import pairwise

from cxmind.studies.assignment import items_for, share_out
from tests.support.studies import design

CASES = list(range(1, 41))


def test_each_case_gets_its_readers_from_different_centres_with_even_loads():
    centres = {reader: "ABCDE"[reader % 5] for reader in range(10)}
    shares = share_out(design(readers_per_case=3), CASES, centres)
    for case in CASES:
        assert len({centres[reader] for reader, own in shares.items() if case in own}) == 3
    assert {len(own) for own in shares.values()} == {12}


def test_the_order_is_seeded_differs_by_reader_and_favours_no_arm():
    first, again, other = (items_for(design(), reader, CASES, [99]) for reader in (1, 1, 2))
    assert first == again != other and set(first[1:]) == set(other[1:]) and first[0].purpose == "practice"
    assert first != items_for(design(seed=1), 1, CASES, [99])
    assert Counter(item.arm for item in first[1:41]) == {"Quokka": 20, "Numbat": 20}
    assert all(a.case_id != b.case_id for a, b in pairwise(first))


def test_sides_are_balanced_within_a_reader_and_within_a_case():
    one, two = ({item.case_id: item.arm for item in items_for(design("preference"), r, CASES, [])} for r in (1, 2))
    assert Counter(one.values()) == {"Quokka": 20, "Numbat": 20} and all(one[case] != two[case] for case in CASES)


def test_repeats_come_well_after_their_originals():
    items = items_for(design(repeats=20), 1, CASES, [])
    places = {(item.case_id, item.arm): place for place, item in enumerate(items) if item.purpose == "main"}
    gaps = [place - places[item.case_id, item.arm] for place, item in enumerate(items) if item.purpose == "repeat"]
    assert len(gaps) == 16 and min(gaps) > 5


def test_an_aided_reader_sees_each_case_once():
    assert sorted(item.case_id for item in items_for(design("aided", repeats=20), 1, CASES, [])) == CASES
