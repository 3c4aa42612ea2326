"""The methods paragraph, written from what the study did."""

from collections.abc import Iterator

from cxmind.accounts.store import get_user
from cxmind.accounts.users import Role
from cxmind.studies.assignment import Purpose
from cxmind.studies.blinding import written_by_rule
from cxmind.studies.design import Design
from cxmind.studies.records import Status, Study
from cxmind.studies.rubrics import Kind
from cxmind.studies.store import log_of, outputs_of, readers_of, returns_of, seen_in_training
from cxmind.words import in_series, plural
from cxmind.workspace.workspace import Workspace
from evaluation.studies.analysis import Analysis

_TASKS = {
    Kind.SCALES: "rated each output on anchored scales",
    Kind.PREFERENCE: "saw each pair of outputs side by side, with the sides balanced, and stated a preference",
    Kind.CHECKPOINTS: "rated each checkpoint of each output",
    Kind.AIDED: "read each case unaided, committed that read, and read it again with one arm's output",
}

_CROSSOVER = (
    "read each case once unaided and once with one arm's output, in two sessions with half of the cases aided in each, "
    "the halves and the order of the blocks being counterbalanced over the readers"
)


def methods(workspace: Workspace, study: Study, analysis: Analysis) -> str:
    returns, late = returns_of(workspace, study.id), analysis.late_installs
    design, main = study.design, analysis.main
    rated = [one for one in main if one.status is not Status.NOT_RATED]
    readers, centres, cases = (len({getattr(one, part) for one in rated}) for part in ("reader", "centre", "case"))
    unassessed, missing = (sum(one.status is s for one in main) for s in (Status.CANNOT_ASSESS, Status.NOT_RATED))
    practice = len({one.case for one in analysis.observations if one.purpose is Purpose.PRACTICE})
    repeats = len({(one.reader, one.position) for one in analysis.observations if one.purpose is Purpose.REPEAT})
    left, task = analysis.departures, _CROSSOVER if design.is_crossover else _TASKS[design.rubric.kind]
    kept, dropped = sum(one.withdrawn for one in left), sum(one.excluded for one in left)
    silent = sum(other.departures is None for other in returns)
    actions = [entry.action for entry in log_of(workspace, study.id)]
    assert study.parts is not None
    shown = ["final answer", *(name for name, is_shown in vars(study.parts).items() if is_shown)]
    sentences = (
        f"{plural(readers, 'reader')} at {plural(centres, 'centre')} read {plural(cases, 'chest radiograph case')} "
        f"in a blinded study of {plural(len(design.arms), 'arm')} ({', '.join(arm.name for arm in design.arms)}).",
        *(f"“{arm.name}” was the model {arm.model}." for arm in design.arms if arm.model),
        *(
            f"“{name}” had been trained on the patients of {plural(len(seen), 'case')}."
            for name, seen in seen_in_training(workspace, study).items()
        ),
        returns and f"{plural(len(returns), 'further install')} ran the same design on its own cases.",
        f"Readers {task} ({', '.join(one.name for one in design.rubric.criteria)}).",
        design.is_crossover
        and f"The app enforced a washout of {plural(design.washout_days or 0, 'day')} between each reader's sessions.",
        *_authorship(workspace, study),
        bool(coordinating := _coordinators(workspace, study))
        and f"Of the readers, {coordinating} also coordinated, and could see the outputs before the launch.",
        f"The design gave each case to {plural(design.readers_per_case, 'reader')}, balanced over the centres."
        if design.readers_per_case
        else f"The design was fully crossed{' within each install' if returns else ''}.",
        bool(kept or dropped) and not design.readers_per_case and "Since readers left, the data are not fully crossed.",
        kept and f"The ratings of {plural(kept, 'reader')}, withdrawn or replaced, were kept as far as they went.",
        dropped and f"The ratings of {plural(dropped, 'withdrawn reader')} were left out.",
        silent and f"The files of {plural(silent, 'install')} did not say whether any reader had withdrawn.",
        bool(late)
        and f"The ratings of {plural(len(late), 'install')} were merged after the unblinding; the differences are "
        "given both with and without them.",
        any(action.startswith("Blacked out") for action in actions)
        and "Part of a film was blacked out after the launch.",
        any(action.startswith("Corrected a patient") for action in actions)
        and "A patient's link or split was corrected after the launch.",
        f"Outputs were frozen before the launch, and reduced to the parts that all arms had ({', '.join(shown)}).",
        any(other.parts != study.parts for other in returns) and "Those parts differed between the installs.",
        f"Each reader had their own random order (seed {design.seed}).",
        repeats and f"To measure consistency, readers were given {plural(repeats, 'hidden repeat')} in all.",
        practice and f"{plural(practice, 'practice case')} came first, and did not count.",
        f"Of {plural(len(main), 'requested rating')}, readers marked {unassessed} “cannot assess” and left {missing} "
        "unrated; neither kind was imputed, and a paired difference needed both of its ratings.",
        any(one.erased_a_patient for one in left)
        and "At least one patient was erased after the launch, with their ratings.",
        *(_accuracy(design) if design.rubric.kind is Kind.AIDED else ()),
        *_analysed(analysis),
        f"{'The other' if analysis.trials else 'The'} 95% intervals treat both readers and cases as random: "
        "their variance is from a jackknife over readers "
        "and over cases, with Satterthwaite's degrees of freedom. P values are two-sided, and Holm's correction was "
        "applied over all the comparisons of arms.",
        "Agreement is given as raw agreement, Krippendorff's alpha (ordinal), Fleiss' kappa, Cohen's kappa and Gwet's "
        "AC1 and AC2 (quadratic weights), and the intraclass correlations of Shrout and Fleiss.",
    )
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


def _accuracy(design: Design) -> Iterator[str]:
    yield (
        "The reference standard was fixed at the launch: an adjudicator's ruling where there was one, or else the "
        "imported reference if it had assessed the finding, or else the majority of the first reads or of the "
        "signed reviews."
    )
    if hypothesis := design.hypothesis:
        aim = f"non-inferior, with a margin of {hypothesis.margin:g}" if hypothesis.margin else "superior"
        yield (
            "The protocol declared one primary hypothesis, tested one-sided at 2.5%: "
            f"that aided {hypothesis.measure.label} "
            f"for {design.rubric.criteria[0].name} is {aim}."
        )
    else:
        yield "The protocol declared no hypothesis, so all comparisons are exploratory."
    yield (
        "Trapezoidal AUC, sensitivity and specificity were compared by the Obuchowski-Rockette method with Hillis's "
        "degrees of freedom and jackknife covariances, readers and cases being random; a reader who lacked two cases "
        "with a finding and two without it was left out for that finding."
    )


def _analysed(analysis: Analysis) -> Iterator[str]:
    for trial in analysis.trials:
        rest = f"; {in_series(trial.left_out)} rated too few cases to be analysed" if trial.left_out else ""
        if rest or trial is analysis.trials[0]:
            readers = f"{plural(len(trial.reads.readers), 'reader')} ({', '.join(trial.reads.readers) or 'none'})"
            yield f"The accuracy for {trial.criterion.name} with {trial.aid} is that of {readers}{rest}."


def _authorship(workspace: Workspace, study: Study) -> Iterator[str]:
    outputs = outputs_of(workspace, study.id)
    for arm in study.design.arms:
        if parts := written_by_rule(output for (_, key), output in outputs.items() if key == arm.key):
            yield (
                f"In “{arm.name}”, rules wrote {in_series(parts)}, from the model's probabilities, verdicts and boxes."
            )


def _coordinators(workspace: Workspace, study: Study) -> int:
    return sum(get_user(workspace, one.user_id).role is not Role.READER for one in readers_of(workspace, study.id))
