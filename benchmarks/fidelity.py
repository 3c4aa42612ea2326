"""Whether the CPU fast path reads as fp32 does, on the validation films.

python -m benchmarks.fidelity ../shared/cxr [FILMS]

Every film gives probabilities, and every eighth a whole trace.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import show, split_rows
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.models.opening import open_model
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary

FINDINGS = ("Atelectasis", "Cardiomegaly", "Effusion", "Mass", "Nodule", "Pneumothorax")


def readings(files: list[Path], precision: Precision) -> tuple[list[list[float]], set[tuple[int, str]]]:
    """Each film's probabilities, and each verdict of the traces with its film."""
    model = open_model(ModelOptions(device="cpu", precision=precision), None, print)
    probabilities, verdicts = [], set[tuple[int, str]]()
    for index, file in enumerate(files):
        request = request_for(load_vocabulary(), render(read_file(file)), Question())
        probabilities.append([score.probability for score in model.scores(request, FINDINGS).values()])
        if index % 8 == 0:
            verdicts |= {(index, checkpoint.answer) for checkpoint in read_whole(model, request).checkpoints[1:-1]}
    return probabilities, verdicts


def main(cxr: Path, films: int | None) -> None:
    rows = split_rows(cxr, "val")[:films]
    truth = np.array([[name in row["findings"].split("|") for name in FINDINGS] for row in rows])
    (fast, fast_verdicts), (exact, verdicts) = (
        readings([cxr / row["image"] for row in rows], precision) for precision in (Precision.HALF, Precision.FULL)
    )
    show("the same verdicts in traces", f"{len(verdicts & fast_verdicts)} of {len(verdicts)}", "98%")
    same = np.mean((np.array(fast) >= 0.5) == (np.array(exact) >= 0.5))
    gap = np.abs(np.array(fast) - np.array(exact)).max()
    show("the same side of 0.5", f"{same:.1%} of {truth.size}; the largest difference is {gap:.5f}", "98%")
    show("macro AUROC", f"{roc_auc_score(truth, fast):.4f} against {roc_auc_score(truth, exact):.4f}", "within 0.01")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else None)
