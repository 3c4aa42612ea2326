"""Who rates what, and in which order. All of it follows from the design's seed."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations

from cxmind.studies.design import Design
from cxmind.studies.marks import Phase
from cxmind.studies.rubrics import Kind

_LEAST_GAP = 5  # items between one and its repeat, where the list is long enough


class Purpose(StrEnum):
    MAIN = "main"
    REPEAT = "repeat"
    PRACTICE = "practice"


@dataclass(frozen=True)
class Item:
    """One thing for a reader to rate: a case with one arm's output, or with two side by side.

    `arm` and `other_arm` are the arms' keys. Side by side, `arm` is on the left. Only a crossover's items have a
    `phase`.
    """

    case_id: int
    arm: str
    other_arm: str | None = None
    purpose: Purpose = Purpose.MAIN
    phase: Phase = Phase.ONLY
    session: int = 1


def share_out(design: Design, cases: Sequence[int], centres: Mapping[int, str]) -> dict[int, list[int]]:
    """Assign each case to `design.readers_per_case` readers, or to all if it is None, and return each reader's cases.

    `centres` maps each reader to their centre. A case's readers come from as many centres as possible. Ties go to the
    centre with the fewest assignments so far, and then to the reader with the fewest.
    """
    if design.readers_per_case is None:
        return {reader: list(cases) for reader in centres}
    rng, shares, loads = random.Random(design.seed), {reader: list[int]() for reader in centres}, Counter[str]()
    for case in rng.sample(cases, len(cases)):
        free, present = rng.sample(list(centres), len(centres)), Counter[str]()
        for _ in range(min(design.readers_per_case, len(free))):
            reader = min(free, key=lambda one: (present[centres[one]], loads[centres[one]], len(shares[one])))
            free.remove(reader)
            shares[reader].append(case)
            present[centres[reader]] += 1
            loads[centres[reader]] += 1
    return {reader: sorted(own) for reader, own in shares.items()}


def items_for(design: Design, reader: int, cases: Sequence[int], practice: Sequence[int]) -> list[Item]:
    """Return one reader's items in the order of rating. `reader` is their pseudonym's number.

    The list goes in rounds, each with every case once, so that a case's outputs lie far apart. Across cases, and across
    readers, each arm comes first, and stands on the left, equally often.
    """
    rng = random.Random(f"{design.seed} {reader}")
    order = random.Random(design.seed).sample(cases, len(cases))  # the same for readers with the same cases
    by_case = [_of_case(design, case, reader + place) for place, case in enumerate(order)]
    trials = [
        replace(_of_case(design, case, reader + at)[0], purpose=Purpose.PRACTICE) for at, case in enumerate(practice)
    ]
    if design.is_crossover:
        return [*trials, *_crossed_over([own[0] for own in by_case], reader, rng)]
    items: list[Item] = []
    for own in zip(*by_case, strict=True):
        shuffled = rng.sample(own, len(own))
        items += shuffled[::-1] if items and items[-1].case_id == shuffled[0].case_id else shuffled
    early = items[: max(len(items) - _LEAST_GAP, len(items) // 2)]
    repeats = 0 if design.rubric.kind is Kind.AIDED else round(len(items) * design.repeats / 100)
    for item in rng.sample(early, min(repeats, len(early))):
        place = rng.randint(min(items.index(item) + 1 + _LEAST_GAP, len(items)), len(items))
        items.insert(place, replace(_swapped(item), purpose=Purpose.REPEAT))
    return [*trials, *items]


def _crossed_over(items: list[Item], reader: int, rng: random.Random) -> Iterator[Item]:
    """Yield a reader's items for the two sessions of a crossover.

    In each session half of the cases are read unaided, as one block, and half aided; the second session swaps the
    halves. Which half is aided first alternates from reader to reader, and which block comes first alternates every two
    readers.
    """
    halves, phases = [items[: len(items) // 2], items[len(items) // 2 :]], (Phase.UNAIDED, Phase.AIDED)
    for session in (1, 2):
        for block in ((0, 1), (1, 0))[(reader // 2 + session) % 2]:
            own = halves[(block + reader + session) % 2]
            yield from (replace(item, phase=phases[block], session=session) for item in rng.sample(own, len(own)))


def _of_case(design: Design, case: int, turn: int) -> list[Item]:
    keys = [arm.key for arm in design.arms]
    items = [Item(case, key) for key in keys]
    if design.rubric.kind is Kind.PREFERENCE:
        items = [Item(case, *pair) for pair in combinations(keys, 2)]
        items = list(map(_swapped, items)) if turn % 2 else items
        turn //= 2
    items = items[turn % len(items) :] + items[: turn % len(items)]
    # Having seen one aid, a reader can never read that case unaided again.
    return items[:1] if design.rubric.kind is Kind.AIDED else items


def _swapped(item: Item) -> Item:
    return replace(item, arm=item.other_arm, other_arm=item.arm) if item.other_arm else item
