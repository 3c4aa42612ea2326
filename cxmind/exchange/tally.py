"""What an export held, and what it left out."""

from dataclasses import dataclass, field

from cxmind.words import case_number, plural

DAMAGED = "a damaged film"
_MOST_NAMED = 10


@dataclass
class Tally:
    """A count of the reviews that an export holds, and of what it left out.

    `cases` maps each cause to the case numbers of the reviews left out for it. `marks` counts the boxes and rulers that
    were left out.
    """

    reviews: int = 0
    cases: dict[str, list[str]] = field(default_factory=dict)
    marks: int = 0

    def leave_out(self, case_id: int, cause: str) -> None:
        self.cases.setdefault(cause, []).append(case_number(case_id))

    @property
    def left_out(self) -> dict[str, int]:
        return {cause: len(cases) for cause, cases in self.cases.items()}

    def __str__(self) -> str:
        causes = [f"{len(cases)} for {cause}, {_named(cases)}" for cause, cases in self.cases.items()]
        if self.marks:
            causes.append(f"{plural(self.marks, 'mark')} on a prior, or on a film with no link to its source")
        return plural(self.reviews, "review") + (f" (left out: {'; '.join(causes)})" if causes else "")


def _named(cases: list[str]) -> str:
    numbers = sorted(set(cases))
    rest = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
    return f"of {'case' if len(numbers) == 1 else 'cases'} {', '.join(numbers[:_MOST_NAMED])}{rest}"
