"""How a batch was chosen and read, as sentences for a paper's methods and as a flow of cases."""

from collections.abc import Iterator, Sequence

from cxmind.review.signatures import Signature
from cxmind.serial import from_json
from cxmind.team.records import Batch
from cxmind.team.store import reads_of
from cxmind.words import in_series, plural
from cxmind.workspace.workspace import Workspace
from evaluation.documents import Drawing
from evaluation.drawing import as_svg, flow
from evaluation.errors.choosing import Chosen
from evaluation.errors.store import choice_of


def batch_methods(workspace: Workspace, batch: Batch) -> Iterator[str]:
    rules, cases = batch.rules, {case_id for case_id, _ in reads_of(workspace, batch.id)}
    chosen = _chosen(workspace, batch)
    yield str(chosen) if chosen else f"A coordinator chose the batch's {plural(len(cases), 'case')}."
    each = f"{plural(rules.reads_per_case, 'read')} a case" if rules.reads_per_case else "each given every case"
    yield f"The batch had {plural(len(batch.shares), 'reader')}, {each}."
    yield (
        "Readers committed their own findings before the model's reading was shown."
        if rules.read_first
        else "Readers could see the model's reading from the start."
    )
    until = "the batch was closed" if rules.is_blind else "they had signed the case"
    yield f"They were blind to the reference and to each other until {until}."
    if rules.findings:
        yield f"Each had to answer for {in_series(rules.findings)}."


def batch_flow(workspace: Workspace, batch: Batch, standing: Sequence[Signature]) -> Drawing:
    cases, signed = {case_id for case_id, _ in reads_of(workspace, batch.id)}, {one.case_id for one in standing}
    assigned, skipped = (sum(getattr(one, part) for one in batch.shares) for part in ("assigned", "skipped"))
    stages = [
        (
            f"{plural(len(cases), 'case')} assigned",
            f"{len(cases - signed)} with no signed diagnosis",
            f"{len(signed):,} analysed",
        ),
        (
            f"{plural(assigned, 'read')} requested",
            f"{skipped} skipped\n{assigned - skipped - len(standing)} with no signed diagnosis",
            f"{len(standing):,} analysed",
        ),
    ]
    if chosen := _chosen(workspace, batch):
        taken = chosen.random + chosen.ranked
        lost = (
            f"{chosen.taken} signed or chosen before\n{chosen.unscored} with nothing to rank by\n"
            f"{chosen.films - taken} not chosen"
        )
        stages.insert(
            0,
            (f"{plural(chosen.films + chosen.taken + chosen.unscored, 'film')} matched", lost, f"{taken:,} chosen"),
        )
    return Drawing("The flow of cases and reads", as_svg(lambda: flow(stages)))


def _chosen(workspace: Workspace, batch: Batch) -> Chosen | None:
    return from_json(Chosen, text) if (text := choice_of(workspace, batch.id)) else None
