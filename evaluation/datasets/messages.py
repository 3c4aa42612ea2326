"""JSONL with `messages` and `images`, as ms-swift, LLaMA-Factory and CX-Mind's evaluation use it.

A row may add `patient` and `split`. A row with no split is assigned one by a hash of its patient, or else of its first
image's path, or else of its prompt.
"""

import re
from pathlib import Path

from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import Question, parse_question
from cxmind.reasoning.steps import DIFFERENTIAL_OPENING
from evaluation.datasets.rows import Row, json_rows, parse_row
from evaluation.datasets.samples import DataSet, Sample, Truth, on_files, split_by_hash


def read_messages(file: Path) -> DataSet:
    """Read a JSONL file of chat messages as a data set, taking a trace's boxes as percent of the image."""
    data = DataSet(file.stem)

    def sample(numbered: tuple[int, str]) -> None:
        line, row = numbered[0], parse_row(numbered[1])
        prompt, reply = (_said(row, role) for role in ("user", "assistant"))
        files = [file.parent / path for path in row.get("images") or ()]
        patient = f"jsonl:{row.get('patient') or (row['images'][0] if files else prompt)}"
        split = Split(row["split"]) if row.get("split") else split_by_hash(patient)
        trace = parse_trace(reply) if "<think>" in reply else ()
        if flaw := next((checkpoint.flaw for checkpoint in trace if checkpoint.flaw), None):
            raise InvalidInput(f"Its trace is malformed: {flaw}.")
        question = Question() if trace and DIFFERENTIAL_OPENING in trace[0].answer else _question(prompt)
        truth = Truth(answer=trace[-1].answer if trace else reply, trace=trace)
        name = str(row.get("id", f"{file.name}:{line}"))
        data.samples.append(Sample(name, patient, split, on_files(files), question, truth, prompt=prompt))

    data.each(file, ((line, (line, text)) for line, text in json_rows(file)), sample)
    return data


def _said(row: Row, role: str) -> str:
    turns = [message["content"] for message in row["messages"] if message["role"] == role]
    if len(turns) != 1:
        raise InvalidInput(f"It needs one {role} turn, but has {len(turns)}.")
    text = turns[0] if isinstance(turns[0], str) else " ".join(part.get("text") or "" for part in turns[0])
    if not text.replace("<image>", "").strip():
        raise InvalidInput(f"Its {role} turn is empty.")
    return text.replace("<image>", "").strip()


def _question(prompt: str) -> Question:
    """Parse the question from the last line of a prompt, passing over lines that give the answer's format."""
    lines = [line for line in prompt.splitlines() if line.strip() and "<think>" not in line] or [prompt]
    return parse_question(re.sub(r"\s+", " ", lines[-1])[-900:])
