"""Agreement between readers on each finding, from each review as it was first signed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cxmind.reasoning.checkpoints import Verdict
from cxmind.review.signatures import Signature
from cxmind.review.votes import verdicts_on
from evaluation.agreement.coefficients import fleiss_kappa, gwet_ac
from evaluation.agreement.ratings import Ratings, Statistic
from evaluation.documents import Table
from evaluation.studies.tables import with_interval


@dataclass(frozen=True)
class FindingAgreement:
    """The readers' agreement on one finding.

    `cases` counts the cases with two readers or more, and `named` those of them in which a reader called the finding
    present.
    """

    finding: str
    cases: int
    named: int
    kappa: Statistic
    ac1: Statistic


def agreement_by_finding(signatures: Sequence[Signature]) -> list[FindingAgreement]:
    """Return the readers' agreement on each finding that was called present, the commonest first.

    A reader either calls a finding present or does not; one who is unsure, or who called it only by a related
    name, is left out.
    """
    reads = Counter(one.case_id for one in signatures)
    shared = [one for one in signatures if reads[one.case_id] > 1]
    named = Counter(name for _, name in {(one.case_id, name) for one in shared for name in one.first.present})
    found = []
    for name, count in sorted(named.items(), key=lambda item: (-item[1], item[0])):
        verdicts = ((one, verdict) for one in shared for verdict in verdicts_on(name, [one.first]))
        rows = (
            (one.case_id, one.user_id, None if v is Verdict.UNSURE else float(v is Verdict.PRESENT))
            for one, v in verdicts
        )
        ratings = Ratings.of(rows, (0.0, 1.0))
        found.append(FindingAgreement(name, len(ratings.codes), count, fleiss_kappa(ratings), gwet_ac(ratings)))
    return found


def agreement_table(signatures: Sequence[Signature]) -> Table:
    rows = tuple(
        (one.finding, f"{one.named} of {one.cases} cases", with_interval(one.kappa), with_interval(one.ac1))
        for one in agreement_by_finding(signatures)
    )
    note = "On first signatures: whether each reader called the finding present. A reader who was unsure, or who "
    note += "named only its parent finding, is left out."
    columns = ("Finding", "Named in", "Fleiss' kappa", "Gwet's AC1")
    return Table(
        "Agreement between readers",
        columns,
        rows,
        note if rows else "No finding was named in a case that had two readers.",
    )
