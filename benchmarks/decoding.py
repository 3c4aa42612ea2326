"""The engine against stock `generate` and llama.cpp, on the same model and films.

python -m benchmarks.decoding ../shared/cxr [FILMS]

The comparison with llama.cpp needs its `llama-bench` on the PATH.
"""

import json
import shutil
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

from benchmarks.common import seconds, show, split_rows
from benchmarks.gguf_files import write_language_model
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render
from cxmind.models.engines.engine import Limits, Prompt
from cxmind.models.loading.base import Loaded, load_base
from cxmind.models.loading.files import find_model
from cxmind.models.model import Model, Request
from cxmind.models.opening import open_reasoner, served
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.starter.assembling import assembled
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import DIFFERENTIAL, Step, StepKind, plan
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.reasoning.writer import write_trace

FREE_TOKENS = 100


def stock_seconds(stock: Loaded, prompt: Prompt, prefix: str, tokens: int) -> float:
    """Stock fp32 `generate`, from the picture to this many new tokens."""

    def generate() -> None:
        inputs = stock.chat.head([picture.load() for picture in prompt.pictures])
        tail = torch.tensor([stock.chat.encode(stock.chat.tail(prompt.text, prefix))])
        inputs["input_ids"] = torch.cat([inputs["input_ids"], tail], dim=1)
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        stock.model.generate(**inputs, min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False)

    return seconds(generate)


def correction_seconds(
    stock: Loaded, model: Model, request: Request, prompt: Prompt, trace: tuple[Checkpoint, ...]
) -> tuple[float, float]:
    """From flipping the first finding's verdict to the next step's first token: with the cache, and stock."""
    step = Step(StepKind.FINDING, trace[1].subject)
    verdict = Verdict.ABSENT if trace[1].verdict is Verdict.PRESENT else Verdict.PRESENT
    before = [trace[0], replace(trace[1], think=step.lead(request.question), answer=step.answer(verdict))]
    written = {DIFFERENTIAL: before[0], step: before[1]}
    following = plan(request.question, written)[2]
    ours = seconds(lambda: next(model.write(replace(request, written=written, spoken=written))))
    prefix = f"{write_trace(before, model.frames(request))}\n<think>{following.lead(request.question)}"
    return ours, stock_seconds(stock, prompt, prefix, 1)


def llama_cpp_rate(base: str) -> float:
    with TemporaryDirectory() as scratch:
        file = write_language_model(find_model(base).fetch(print), Path(scratch) / "model.gguf")
        command = ["llama-bench", "-m", str(file), "-p", "0", "-n", "128", "-t", str(torch.get_num_threads())]
        result = subprocess.run([*command, "-o", "json"], capture_output=True, check=True)
    return float(json.loads(result.stdout)[0]["avg_ts"])


def main(cxr: Path, films: int) -> None:
    model = open_reasoner(ModelOptions(device="cpu"), None, print)
    pair = served(assembled(model))
    stock = load_base(model.version, ModelOptions(device="cpu", precision=Precision.FULL), None, print)
    images = [render(read_file(cxr / row["image"])) for row in split_rows(cxr, "val")[:: 239 // (films + 1)]]
    warm_up, *requests = (request_for(load_vocabulary(), image, Question()) for image in images[: films + 1])
    read_whole(pair, warm_up)
    stock_seconds(stock, model.setting(warm_up).prompt, "", 8)

    tokens, encoding, writing, plain, free, corrections = 0, 0.0, 0.0, 0.0, 0.0, []
    generated = 0
    for request in requests:
        prompt = model.setting(request).prompt
        first = Limits(1, prose=1)
        encoding += seconds(lambda: list(model.engine.write(prompt, "", first)))  # noqa: B023
        outputs = []
        with patch.object(
            model.engine, "_pick", wraps=vars(type(model.engine))["_pick"].__get__(model.engine)
        ) as picks:
            writing += seconds(lambda: outputs.append(read_whole(pair, request)))  # noqa: B023
        generated += picks.call_count
        count = len(stock.chat.encode(outputs[0].text))
        tokens += count
        corrections.append(correction_seconds(stock, pair, request, prompt, outputs[0].checkpoints))
        plain += stock_seconds(stock, prompt, "", count)
    for request in requests:
        prompt = model.setting(request).prompt
        model.engine.forget()  # and with it the drafts, which flatter a model that repeats itself
        list(model.engine.write(prompt, "", Limits(1, prose=1)))
        unguided = Limits(FREE_TOKENS, FREE_TOKENS, model.profile.repetition_penalty)
        free += seconds(lambda: list(model.engine.write(prompt, "", unguided)))  # noqa: B023

    print(f"{model.version.name} ({model.runs_on}), {films} films, {tokens / films:.0f} tokens a trace")
    print(f"Of those, about {generated / films:.0f} are generated, and the rest are written by rules or chosen")
    whole = encoding + writing
    show("a whole trace against stock", f"{plain / whole:.1f}× ({whole / films:.1f} s, {plain / films:.1f} s)", "3×")
    rates = f"guided {tokens / writing:.0f}, free-running {FREE_TOKENS * films / free:.0f}"
    peer = f"{llama_cpp_rate(model.version.base):.0f}" if shutil.which("llama-bench") else "not installed"
    show("tokens a second after the first", f"{rates}, llama.cpp Q8_0 {peer}", "guided ahead of llama.cpp")
    ours, again = (statistics.median(times) for times in zip(*corrections, strict=True))
    show("a correction's first token against stock", f"{again / ours:.1f}× ({ours:.2f} s, {again:.2f} s)", "8×")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 6)
