import numpy as np
import pytest
import sacrebleu
from sklearn import metrics

from cxmind.cases.records import Split
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation import baselines, runs
from evaluation.bootstrap import estimate
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Labels, Sample, Truth
from evaluation.judging import Judged
from evaluation.measures import measures, truths_and_probabilities
from evaluation.predicting import Prediction
from evaluation.scoring import compare, score

VOCABULARY, NAMES = load_vocabulary(), ("Edema", "Effusion", "Mass")


def judged(patient, truth, prediction, question=""):
    sample = Sample(str(patient), str(patient), Split.TEST, Context(()), parse_question(question), truth)
    return Judged(sample, prediction, VOCABULARY)


def diagnoses(truths, scores, patients=None):
    def names(row):
        return [name for name, is_there in zip(NAMES, row, strict=True) if is_there]

    return [
        judged(
            patients[index] if patients else index,
            Truth(Labels(frozenset(names(truth)), NAMES)),
            Prediction(
                "", (Checkpoint("", ", ".join([*names(own > 0.5), "Hernia"])),), dict(zip(NAMES, own, strict=True))
            ),
        )
        for index, (truth, own) in enumerate(zip(truths, scores, strict=True))
    ]


@pytest.fixture(scope="module")
def noisy():
    rng = np.random.default_rng(0)
    truths = rng.random((60, 3)) < 0.3
    return truths, (0.3 * truths + 0.7 * rng.random((60, 3))).round(1)


def test_diagnosis_scores_equal_scikit_learns(noisy):
    truths, scores = noisy
    overall = score(diagnoses(truths, scores)).overall
    assert overall["macro_auroc"].value == pytest.approx(metrics.roc_auc_score(truths, scores))
    assert overall["micro_f1"].value == pytest.approx(metrics.f1_score(truths, scores > 0.5, average="micro"))
    assert overall["jaccard"].value == pytest.approx(
        metrics.jaccard_score(truths, scores > 0.5, average="samples", zero_division=1)
    )
    assert overall["recall_at_1"].value == pytest.approx(truths[range(60), scores.argmax(1)][truths.any(1)].mean())
    assert (overall["macro_auroc"].baseline, overall["bleu"].value) == (0.5, None)
    assert overall["micro_f1"].low < overall["micro_f1"].value < overall["micro_f1"].high


def test_calibration_error_is_the_gap_between_what_is_said_and_seen():
    cases = diagnoses(np.array([[1, 0, 0]] * 4), np.array([[0.9, 0.9, 0.1]] * 4))
    assert estimate(measures(NAMES)["calibration_error"], cases).value == pytest.approx((2 * 0.4 + 0.1) / 3)


def test_repeating_a_patients_film_does_not_narrow_the_interval(noisy):
    truths, scores = noisy
    once = estimate(measures(NAMES)["micro_f1"], diagnoses(truths, scores))
    repeated = diagnoses(np.tile(truths, (5, 1)), np.tile(scores, (5, 1)), [*range(60)] * 5)
    again = estimate(measures(NAMES)["micro_f1"], repeated)
    assert (again.low, again.high, again.patients) == pytest.approx((once.low, once.high, 60))


def test_a_comparison_is_paired_and_names_every_finding_that_got_worse(noisy):
    truths, scores = noisy
    changed = np.column_stack([truths[:, 0], 1 - scores[:, 1], scores[:, 2]])
    comparison = compare(diagnoses(truths, scores), diagnoses(truths, changed))
    assert comparison.worse_findings == ["Effusion"]
    assert vars(comparison.per_finding["Mass"]["f1"].difference).items() >= {"value": 0, "low": 0, "high": 0}.items()


def test_false_calls_of_a_finding_that_no_case_has_make_it_worse():
    truths, quiet = np.zeros((4, 3), bool), np.zeros((4, 3))
    assert compare(diagnoses(truths, quiet), diagnoses(truths, quiet + np.eye(3)[2])).worse_findings == ["Mass"]


def test_report_scores():
    pairs = [
        ("There is a small left effusion today.", "There is a small right effusion today."),
        ("No edema is seen here.", "Mild edema is seen here."),
    ]
    cases = [
        judged(index, Truth(answer=theirs), Prediction("", (Checkpoint("", ours),)), "report")
        for index, (ours, theirs) in enumerate(pairs)
    ]
    overall = score(cases).overall
    ours, theirs = zip(*pairs, strict=True)
    assert overall["bleu"].value == pytest.approx(sacrebleu.corpus_bleu(ours, [theirs], lowercase=True).score / 100)
    assert overall["report_f1"].value == pytest.approx(2 / 3)


def test_a_right_answer_on_a_wrong_step_is_counted():
    free = parse_trace("".join(f"<think>a</think><answer>{answer}</answer>" for answer in ("A) ✅", "B) ✅", "B)")))
    overall = score([judged(1, Truth(answer="B) ✅"), Prediction("", free, free=free), "Which? A) x B) y")]).overall
    assert [
        overall[name].value for name in ("closed_accuracy", "step_accuracy", "right_on_wrong_step", "format_valid")
    ] == [1, 0.5, 1, 1]


def test_a_free_running_diagnosis_is_scored_beside_the_guided_one():
    truth = Truth(Labels(frozenset({"Mass", "Nodule"}), ("Mass", "Nodule")))
    overall = score(
        [judged(1, truth, Prediction("", (Checkpoint("", "Mass, Nodule"),), free=(Checkpoint("", "Mass"),)))]
    ).overall
    assert (overall["micro_f1"].value, overall["free_running_f1"].value) == (1, pytest.approx(2 / 3))


def test_the_baselines_on_the_public_test_split_are_the_known_ones(shared):
    """No model is run here: only references are read."""
    data = open_data(shared / "cxr", VOCABULARY)
    samples, _ = runs.select(data, Split.TEST, None)
    cases = [Judged(sample, Prediction(""), VOCABULARY) for sample in samples]
    table, trivial = measures(()), baselines.trivial(cases, [s for s in data.samples if s.split == "train"])
    found = [estimate(table[name], trivial, 0) for name in ("micro_f1", "finding_box_miou", "anatomy_box_miou")]
    assert [one.cases for one in found] == [309, 145, 932]
    assert [one.value for one in found] == pytest.approx([0.40, 0.21, 0.69], abs=0.035)
    assert all(0.45 < estimate(table["micro_f1"], reads, 0).value < 0.75 for reads in baselines.readers(cases))


def test_a_finding_that_a_case_did_not_assess_has_no_part_in_its_probabilities():
    case = judged(1, Truth(Labels(frozenset(), ("Mass",))), Prediction("", (), {"Edema": 0.9, "Mass": 0.2}))
    assert truths_and_probabilities(("Edema", "Mass"), case)[2:] == pytest.approx([np.nan, 0.2], nan_ok=True)
