"""`cxmind batch`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from cxmind.accounts import people
from cxmind.accounts.store import has_accounts, local_user
from cxmind.cases.search import Disagreement, Filters, matching
from cxmind.errors import InvalidInput
from cxmind.models.serving import serving
from cxmind.models.versions import resolve
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.progress import catch_up
from cxmind.serial import from_plain, to_plain
from cxmind.team import batches, settling
from cxmind.team.records import Batch, Rules
from cxmind.team.selecting import Selection
from cxmind.team.store import reads_of
from cxmind.words import case_number, plural
from cxmind.workspace.workspace import DEFAULT_HOME, MAX_ID, Workspace
from cxmind_ui.commands.common import Home, Json, print_json, say, write_document
from evaluation.errors.choosing import Choice, Ranking, create_chosen_batch
from evaluation.errors.comparing import compare
from evaluation.errors.judging import judge_waiting

app = typer.Typer(no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="The batch's name.")]
Cases = Annotated[list[int] | None, typer.Argument(help="Case numbers.", max=MAX_ID)]
Search = Annotated[str | None, typer.Option(help="Take the cases that match, in place of numbers; “” for all.")]
Readers = Annotated[list[str] | None, typer.Option("--reader", help="A reader's name. It may be repeated.")]


@app.command()
def create(
    name: Name,
    cases: Cases = None,
    search: Search = None,
    readers: Readers = None,
    reads: Annotated[int | None, typer.Option(min=1, help="Reads per case. By default every reader gets each.")] = None,
    due: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The day, as 2027-01-31.")] = None,
    instructions: Annotated[str, typer.Option(help="They are shown to its readers beside each case.")] = "",
    finding: Annotated[
        list[str] | None, typer.Option(help="One that each reader must answer. It may be repeated.")
    ] = None,
    read_first: Annotated[bool, typer.Option("--read-first", help="Readers commit before they see the model.")] = False,
    blind: Annotated[bool, typer.Option("--blind", help="No reader learns of another's read until it closes.")] = False,
    model: Annotated[str, typer.Option(help="A recorded model. Only the cases that it has read are taken.")] = "",
    top: Annotated[int | None, typer.Option(min=1, help="Choose this many of the unread cases, by a ranking.")] = None,
    by: Annotated[Ranking, typer.Option(help="With --top, what ranks them.")] = Ranking.UNCERTAINTY,
    scores: Annotated[str, typer.Option(help="The model that ranks them; else --model, or the served one.")] = "",
    against: Annotated[str, typer.Option(help="The second model, for --by disagreement.")] = "",
    column: Annotated[str, typer.Option(help="The kept column, for --by column.")] = "",
    lowest: Annotated[bool, typer.Option("--lowest", help="Take the column's lowest numbers.")] = False,
    random_share: Annotated[float, typer.Option(help="The share of --top that is drawn at random.")] = 0.2,
    seed: Annotated[int | None, typer.Option(help="The seed of the draw. By default a new one is recorded.")] = None,
    not_judged: Annotated[
        bool,
        typer.Option("--not-judged", help="Take the cases on which the two models differ with no review to judge."),
    ] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Make a batch, and put its cases on its readers' worklists."""
    workspace = Workspace(home, create=False)
    rules = Rules(reads, due.date() if due else None, instructions, tuple(finding or ()), read_first, blind, model)
    user = local_user(workspace)
    ids = _ids(workspace, readers) or [user.id] * (not has_accounts(workspace))
    chosen = _chosen(workspace, cases, "" if (top or not_judged) and not cases and search is None else search)
    ranker = scores or model or resolve(serving(workspace), workspace).name
    if not_judged:
        judge_waiting(workspace)
        chosen = sorted({one.case for one in compare(workspace, user, ranker, against).not_judged} & set(chosen))
    if top:
        ranking = {"by": by, "model": ranker, "against": against, "column": column, "lowest": lowest}
        choice = from_plain(Choice, {"count": top, "random_share": random_share, "seed": seed, **ranking})
        batch_id, how = create_chosen_batch(workspace, user, name, rules, chosen, ids, choice)
        say(str(how))
    else:
        batch_id = batches.create_batch(workspace, user, name, rules, chosen, ids)
    say(f"Made “{name}”, with {plural(len({case for case, _ in reads_of(workspace, batch_id)}), 'case')}.")


@app.command()
def add(
    name: Name, cases: Cases = None, search: Search = None, readers: Readers = None, home: Home = DEFAULT_HOME
) -> None:
    """Add cases to an open batch, and hand them to the batch's readers or to those named with --reader."""
    workspace = Workspace(home, create=False)
    batch, chosen = batches.find_batch(workspace, name), _chosen(workspace, cases, search)
    batches.add_cases(workspace, local_user(workspace), batch.id, chosen, _ids(workspace, readers))
    held = {case for case, _ in reads_of(workspace, batch.id)} & set(chosen)
    say(f"“{batch.name}” now has those {plural(len(held), 'case')}.")


@app.command("list")
def list_batches(as_json: Json = False, home: Home = DEFAULT_HOME) -> None:
    """List the batches, with each reader's progress."""
    workspace = Workspace(home, create=False)
    found = batches.batches_for(workspace, local_user(workspace))
    print_json(list(map(to_plain, found))) if as_json else say(
        "\n".join(map(_described, found)) or "There is no batch."
    )


@app.command()
def move(
    name: Name,
    reader: Annotated[str, typer.Argument(help="Whose unsigned cases are moved.")],
    cases: Cases = None,
    to: Annotated[str | None, typer.Option(help="Who gets them. Without it, they are taken back.")] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Move a reader's unsigned cases in a batch to another reader, or take them back."""
    workspace = Workspace(home, create=False)
    giver, taker = people.named(workspace, reader).id, people.named(workspace, to).id if to else None
    count = batches.move_cases(
        workspace, local_user(workspace), batches.find_batch(workspace, name).id, giver, taker, cases or None
    )
    say(f"{'Moved' if to else 'Took back'} {plural(count, 'case')}.")


@app.command()
def bundle(
    name: Name, out: Annotated[Path, typer.Argument(help="The zip to write.")], home: Home = DEFAULT_HOME
) -> None:
    """Write a zip of what a paper on a batch needs: the methods, the flow of cases, figures and tables."""
    from evaluation.team.report import team_document  # the other commands need no statistics

    workspace = Workspace(home, create=False)
    write_document(team_document(workspace, local_user(workspace), Selection(name)), out.with_suffix(".zip"))


@app.command()
def close(name: Name, home: Home = DEFAULT_HOME) -> None:
    """Close a batch. Its rules no longer apply, so its readers are no longer blind to each other's reads."""
    workspace = Workspace(home, create=False)
    batches.close_batch(workspace, local_user(workspace), batches.find_batch(workspace, name).id)
    say(f"Closed “{name}”.")


def _chosen(workspace: Workspace, cases: list[int] | None, search: str | None) -> list[int]:
    if bool(cases) == (search is not None):
        raise InvalidInput("Give either case numbers or --search.")
    catch_up(workspace)
    return cases or matching(workspace, local_user(workspace), Filters(search or "", hidden_references=True))


def _ids(workspace: Workspace, names: list[str] | None) -> list[int]:
    return [people.named(workspace, name).id for name in names or ()]


def _described(batch: Batch) -> str:
    states = (
        "closed" if batch.closed_at else "open",
        batch.rules.model,
        "blind" if batch.rules.is_blind else "",
        f"due {batch.rules.due}" if batch.rules.due else "",
    )
    shares = (f"\n  {one.name}: {one.signed} of {one.assigned} signed, {one.skipped} skipped" for one in batch.shares)
    return f"{batch.name}: {', '.join(filter(None, states))}{''.join(shares)}"


@app.command()
def settle(
    case: Annotated[int | None, typer.Argument(help="A case's number. Without it, the queue is listed.")] = None,
    step: Annotated[str, typer.Argument(help="A finding, or a step as the queue gives it.")] = "",
    verdict: Annotated[Verdict | None, typer.Argument(help="With --reader, it is present unless given.")] = None,
    reader: Annotated[str, typer.Option(help="The reader whose side, severity, boxes and words are right.")] = "",
    home: Home = DEFAULT_HOME,
) -> None:
    """List the findings and steps on which readers disagree, or rule on one of them."""
    workspace = Workspace(home, create=False)
    queue = settling.disputes(workspace, user := local_user(workspace))
    if case is None:
        lines = (
            f"{one.number} {one.title}, {' and '.join(one.kinds)}: {'; '.join(map(': '.join, one.votes.items()))}"
            for one in queue
        )
        say("\n".join(lines) or "Nothing waits for a ruling.")
        differing = matching(workspace, user, Filters(disagreement=Disagreement.UNSETTLED))
        if outvoted := sorted(set(differing) - {one.case_id for one in queue}):
            numbers = ", ".join(map(case_number, outvoted))
            say(f"Readers also differ on these cases, where the majority stands unless you rule: {numbers}.")
        return None
    if not (step and (verdict or reader)):
        raise InvalidInput(
            "Name a case, a finding or a step from the queue, and a verdict, as in: 12 Effusion present."
        )
    queued = next((one for one in queue if one.case_id == case and one.title.casefold() == step.casefold()), None)
    title = queued.title if queued else load_vocabulary(workspace.folder).canonical(step)
    question, ruled = (queued.question, queued.step) if queued else (Question(), Step(StepKind.FINDING, title))
    review = settling.review_by(workspace, case, question, people.named(workspace, reader)) if reader else None
    settling.settle(workspace, user, case, question, ruled, verdict or Verdict.PRESENT, review)
    left = next((one for one in settling.disputes_of(workspace, case) if one.step == ruled), None)
    rest = (
        f" It stays in the queue for its {' and '.join(left.kinds)}: name whose are right with --reader."
        if left
        else ""
    )
    return say(f"Case {case_number(case)}: {title} is {f'as {reader} has it' if reader else verdict}.{rest}")
