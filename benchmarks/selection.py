"""Choosing films, and learning from them at signing: python -m benchmarks.selection CXR OUT

The reviews are five radiologists' published reads of the training films, replayed as their shares. OUT keeps the
starter's diagnoses. Nothing that is learnt here may be shipped: the five readers' labels forbid it.
"""

import random
import sys
from collections.abc import Collection
from pathlib import Path
from statistics import fmean

from benchmarks.common import seconds, show
from benchmarks.panel import as_served, by_operating_points, kept_probabilities, panel_films, request_of
from cxmind.models.adapting import ScoredCase, adapt
from cxmind.models.calibration import nearness
from cxmind.models.model import Model
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions
from cxmind.models.tracing import read_whole
from cxmind.models.versions import STARTER
from evaluation.bootstrap import estimate
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.samples import Sample
from evaluation.errors.choosing import Choice, Ranking, draw
from evaluation.errors.sampling import weighted_rate
from evaluation.measures import measures

_SEEDS, _SIMULATIONS, _TIMED = range(5), 2000, 4


class Selection:
    """A film's number is its place among the training films."""

    def __init__(self, model: Model, films: list[Sample], tests: list[Sample], out: Path) -> None:
        assert model.about.version.calibration is not None
        self.films, self.tests, self.calibration = films, tests, model.about.version.calibration
        judged, self.before = (as_served(model, own, out) for own in (films, tests))
        self.raw, curves = kept_probabilities(model, films + tests, out), self.calibration.curves
        self.errors = [len(one.answered ^ one.expected) for one in judged]
        self.priorities = {
            place: {
                name: nearness(one.prediction.probabilities[name], curves[name].operating_point)
                for name in PANEL_FINDINGS
            }
            for place, one in enumerate(judged)
        }
        names = sorted({film.patient for film in films})
        self.patients = {place: names.index(film.patient) for place, film in enumerate(films)}

    def quarter(self, seed: int, random_share: float) -> tuple[dict[int, int], list[int]]:
        choice = Choice(Ranking.UNCERTAINTY, len(self.films) // 4, random_share=random_share, seed=seed)
        return draw(self.priorities, self.patients, choice)

    def f1_after(self, chosen: Collection[int]) -> float:
        """Return the micro F1 on the test films after adapting the calibration to the chosen training films' labels.

        `chosen` holds indices into `self.films`. If it is empty, or the adapted calibration may not be served, the
        model is scored as it was.
        """
        reviews = [
            ScoredCase(
                self.raw[film.id], {name: fmean(name in read for read in film.truth.readers) for name in PANEL_FINDINGS}
            )
            for film in (self.films[place] for place in sorted(chosen))
        ]
        learnt = adapt(self.calibration, reviews) if reviews else None
        after = learnt and learnt.may_serve and by_operating_points(self.tests, self.raw, learnt.calibration)
        return estimate(measures(PANEL_FINDINGS)["micro_f1"], after or self.before, 0).value or 0

    def report(self) -> None:
        count, start = len(self.films) // 4, self.f1_after(())
        for share in (0, 0.2):
            chosen = [[*drawn, *ranked] for drawn, ranked in (self.quarter(seed, share) for seed in _SEEDS)]
            ratio = fmean(fmean(self.errors[place] for place in own) for own in chosen) / fmean(self.errors)
            show(
                f"errors in the chosen quarter, {share:.0%} of it at random, against a random one",
                f"{ratio:.2f}×",
                "2×",
            )
            print(f"  learning from it changes F1 by {fmean(map(self.f1_after, chosen)) - start:+.3f}")
        at_random = [random.Random(seed).sample(range(len(self.films)), count) for seed in _SEEDS]
        print(f"learning from a random quarter changes F1 by {fmean(map(self.f1_after, at_random)) - start:+.3f}")
        print(f"from all {len(self.films)}, by {self.f1_after(self.patients) - start:+.3f}, from {start:.3f}")
        truth, covered = fmean(map(bool, self.errors)), 0
        for weights, _ in (self.quarter(seed, 0.2) for seed in range(_SIMULATIONS)):
            cases = [(weight, int(self.errors[place] > 0), 1) for place, weight in weights.items()]
            found = weighted_rate(cases, len(cases) / len(self.films))
            covered += (found.low or 0) <= truth <= (found.high or 0)
        show(
            "intervals that cover the true share of films with an error", f"{covered / _SIMULATIONS:.1%}", "93% to 97%"
        )


def scoring_cost(model: Model, films: list[Sample]) -> None:
    read_whole(model, request_of(films[-1]))
    scoring = seconds(lambda: [model.scores(request_of(film)) for film in films[:_TIMED]])
    model.forget()
    reading = seconds(lambda: [read_whole(model, request_of(film)) for film in films[:_TIMED]])
    show("scoring a film, against a diagnosis", f"{scoring / reading:.2f}× ({reading / _TIMED:.1f} s)", "0.2×")


def main(cxr: Path, out: Path) -> None:
    model, (films, tests) = (
        open_model(ModelOptions(STARTER), None, print),
        (panel_films(cxr, one) for one in ("train", "test")),
    )
    Selection(model, films, tests, out).report()
    model.forget()
    scoring_cost(model, films)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
