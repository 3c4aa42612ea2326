"""Whole runs, on tiny models of the real architectures."""

import json
import subprocess
import sys
from itertools import product
from statistics import fmean
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainerCallback

from cxmind.models.engines.engine import Prompt
from cxmind.models.loading.base import load_base
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.versions import resolve
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import file_pictures, on_files
from tests.support.data import film, write_cxr
from tests.support.films import write
from tests.support.serving import ROOT, free_port, until
from tests.support.tiny import FAMILIES
from tests.training.test_rewards import CHOICE, CHOICE_STEPS, SETTINGS, VOCABULARY, rewards, trace
from training.data.conversations import Conversation, Span
from training.data.samples import examples_of
from training.recipes import Method, Recipe, Rollouts, Stage, Use
from training.rewards.gate import Gate
from training.runs import checkpointing
from training.runs import store as run_store
from training.stages import grpo
from training.stages.batches import Collator
from training.stages.packed_grpo import PackedGrpoTrainer, advantages_of
from training.stages.sampling import Rollout
from training.stages.sft import weighted_losses
from training.stages.trainable import common_arguments, trainable

SHORT = "[rollouts]\ngroup = 2\nmax_tokens = 6\n"


def stage(name, **fields):
    data = fields.pop("data", "")
    lines = (f"{key} = {json.dumps(value)}" for key, value in fields.items())
    return f'[[stages]]\nname = "{name}"\n' + "\n".join([*lines, data and f"data = [{{{data}}}]"]) + "\n"


def weights(workspace, name):
    return load_file(workspace.adapters / name / "adapter_model.safetensors")


QUESTION = "Is it ill?"
BRIEF = '[smolvlm]\nformat_instruction = ""\nprocessor = { size = { longest_edge = 64 } }'


def write_questions(folder):
    """One question on bright and dark films, of which the bright are ill."""
    rows = []
    for number in range(16):
        write(folder / f"{number}.png", film(number, number % 2))
        turns = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ("No", "Yes")[number % 2]}]
        rows.append(json.dumps({"messages": turns, "images": [f"{number}.png"], "split": "train"}))
    write(folder / "q.jsonl", "\n".join(rows))


@pytest.fixture(scope="module")
def guesser(tiny, tmp_path_factory):
    """A tiny model that has learnt the format and to say what it sees, but whose answers are guesses."""
    folder = tmp_path_factory.mktemp("guesser")
    write(folder / "profiles.toml", BRIEF)
    base = load_base(resolve(str(tiny())), ModelOptions(device="cpu"), folder, print)
    talks = []
    for number, (is_bright, answer) in enumerate(product((0, 1, 0, 1), ("Yes", "No"))):
        pictures = file_pictures(on_files([write(folder / f"{number // 2}.png", film(100 + number // 2, is_bright))]))
        reply = f"<think>{('dark', 'light')[is_bright]}</think><answer>{answer}</answer>"
        talks.append(Conversation(Prompt(tuple(pictures), QUESTION), (Span(reply, 1),), 1))
    batch, optimiser = Collator(base.chat)(talks), torch.optim.Adam(base.model.parameters(), 3e-3)
    for _ in range(80):
        optimiser.zero_grad()
        weighted_losses(base.model, batch).mean().backward()
        optimiser.step()
    base.model.save_pretrained(folder / "tiny")
    base.chat.processor.save_pretrained(folder / "tiny")
    return folder / "tiny"


@pytest.fixture
def questions(workspace, tmp_path):
    write(workspace.folder / "profiles.toml", BRIEF)
    write_questions(tmp_path)
    return 'path = "q.jsonl"'


@pytest.mark.parametrize("family", FAMILIES)
def test_grpo_continues_from_just_before_a_corrected_step(desk, cxmind, tiny, tmp_path, monkeypatch, family):
    desk.open().do("reject", "Nodule")
    desk.accept_rest().do("sign")
    prompts, tokenize = [], grpo.ContinuingTrainer._tokenize_prompts

    def spy(trainer, messages):
        ids, *rest = tokenize(trainer, messages)
        prompts.extend(trainer.processing_class.tokenizer.decode(row) for row in ids)
        return ids, *rest

    monkeypatch.setattr(grpo.ContinuingTrainer, "_tokenize_prompts", spy)
    ran = cxmind(
        "train",
        write(tmp_path / "r.toml", SHORT + stage("open", method="grpo", questions="open", micro_batch=2)),
        "--model",
        tiny(family),
    )
    assert not ran.failed, ran.err
    assert sum(prompt.endswith("<answer>Effusion ✅</answer>") for prompt in prompts) == 2 and len(prompts) == 4


@pytest.mark.parametrize("packs", ["true", pytest.param("false", marks=pytest.mark.slow)])
def test_grpo_raises_the_reward_on_a_task_that_depends_on_the_image(
    cxmind, workspace, guesser, questions, tmp_path, packs
):
    write(workspace.folder / "profiles.toml", f"{BRIEF}\npacks = {packs}")
    recipe = "[rollouts]\ngroup = 8\nmax_tokens = 24\n"
    recipe += stage("closed", method="grpo", data=questions, max_steps=24, learning_rate=1e-3, batch=32, micro_batch=32)
    ran = cxmind("train", write(tmp_path / "r.toml", recipe), "--model", guesser, "--name", "v1")
    assert not ran.failed, ran.err
    steps = [step for step in run_store.steps_of(workspace, "v1") if step.stage == "closed"]
    first, last = (
        [fmean(getattr(step, name) for step in part) for name in ("reward", "accuracy")]
        for part in (steps[:2], steps[-6:])
    )
    assert first[1] < 0.65 and last[1] > 0.8 and last[0] > first[0] + 0.2, (first, last)


@pytest.mark.parametrize(("beta", "layers"), [(0, None), (0.05, None), (0.05, 1)])
def test_the_packed_trainer_has_the_loss_and_the_gradient_of_trls(
    workspace, guesser, questions, tmp_path, beta, layers
):
    own = Stage("rl", Method.GRPO, layers=layers, max_steps=1, batch=8, micro_batch=4)
    recipe, drawn, gradients = Recipe((own,), rollouts=Rollouts(4, 24, 1.3, beta=beta)), [], []
    samples = open_data(tmp_path / "q.jsonl", VOCABULARY).samples[:2]
    examples = [example for one in samples for example in examples_of(one, Use.TRACES, VOCABULARY)]

    class Rewards(grpo.RewardFunction):
        def reward(self, completion_ids, index, **_):
            drawn.extend(zip(index, completion_ids, strict=True))
            return [float(place % 3) for place in range(len(index))]

    with trainable(
        resolve(str(guesser)),
        recipe,
        own,
        ModelOptions(device="cpu", precision=Precision.FULL),
        workspace.folder,
        print,
    ) as subject:
        weights = [one for name, one in subject.model.named_parameters() if one.requires_grad]
        function = Rewards(
            grpo.Prompts(examples, file_pictures, subject.chat.profile), subject.chat, VOCABULARY, SETTINGS
        )
        arguments = common_arguments(recipe, own, subject.placement, tmp_path) | {
            "max_grad_norm": 0,
            "learning_rate": 0.0,
        }
        theirs, ours = (
            make(subject, function, recipe.rollouts, arguments) for make in (grpo.grpo_trainer, PackedGrpoTrainer)
        )
        callback = TrainerCallback()
        callback.on_pre_optimizer_step = lambda *_, **__: gradients.extend(one.grad.clone() for one in weights)
        theirs.add_callback(callback)
        loss = theirs.train().training_loss
        subject.model.zero_grad()
        groups = [[Rollout(tokens) for _, tokens in drawn[start : start + 4]] for start in (0, 4)]
        advantages = [advantages_of([place % 3 for place in range(start, start + 4)]) for start in (0, 4)]
        packed = ours.learn(subject.model, [ours.prompt(drawn[start][0]) for start in (0, 4)], groups, advantages)
    assert float(packed) == pytest.approx(loss, abs=1e-5) and max(one.abs().max() for one in gradients) > 1e-3
    torch.testing.assert_close([one.grad for one in weights], gradients, atol=1e-5, rtol=1e-3)


def test_the_frozen_layers_outputs_from_sampling_give_the_gradient_of_a_whole_pass(
    workspace, guesser, questions, tmp_path
):
    own = Stage("rl", Method.GRPO, layers=1, batch=8)
    recipe = Recipe((own,), rollouts=Rollouts(4, 24, 1.5, beta=0))
    samples = open_data(tmp_path / "q.jsonl", VOCABULARY).samples[:2]
    examples = [example for one in samples for example in examples_of(one, Use.TRACES, VOCABULARY)]
    options = ModelOptions(device="cpu", precision=Precision.FULL)
    with trainable(resolve(str(guesser)), recipe, own, options, workspace.folder, print) as subject:
        weights = {name: one for name, one in subject.model.named_parameters() if one.requires_grad}
        prompts = grpo.Prompts(examples, file_pictures, subject.chat.profile)
        function = grpo.RewardFunction(prompts, subject.chat, VOCABULARY, SETTINGS)
        arguments = common_arguments(recipe, own, subject.placement, tmp_path)
        trainer = PackedGrpoTrainer(subject, function, recipe.rollouts, arguments)
        inputs = [trainer.prompt(row) for row in (0, 1)]
        groups = trainer.sampler.sample(inputs, torch.Generator().manual_seed(0))

        def gradient(rollouts):
            subject.model.zero_grad()
            trainer.learn(subject.model, inputs, rollouts, [advantages_of([0, 1, 2, 4])] * 2)
            return torch.cat([one.grad.flatten() for one in weights.values()])

        reused, whole = gradient(groups), gradient([[Rollout(one.tokens) for one in group] for group in groups])
    assert all(f"layers.{subject.frozen}." in name for name in weights)
    assert all(one.frozen is not None for group in groups for one in group) and whole.abs().max() > 1e-3
    torch.testing.assert_close(reused, whole, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_the_last_layers_train_whether_or_not_the_cpu_has_16_bit_arithmetic(
    cxmind, workspace, guesser, questions, tmp_path, monkeypatch, has_bfloat16
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bfloat16)
    shared = {"data": questions, "layers": 1, "max_steps": 2}
    recipe = "keep_stages = true\n[rollouts]\ngroup = 4\nmax_tokens = 24\n" + stage("sft", **shared)
    recipe += stage("rl", method="grpo", batch=8, **shared)
    ran = cxmind("train", write(tmp_path / "r.toml", recipe), "--model", guesser, "--name", "v1")
    assert not ran.failed, ran.err
    before, after = weights(workspace, "v1.sft"), weights(workspace, "v1")
    assert any(after[name].ne(before[name]).any() for name in after)


def test_all_four_stages_run_and_only_the_second_moves_the_vision_side(cxmind, workspace, tiny, tmp_path, monkeypatch):
    write_cxr(tmp_path / "cxr", 4, 0)
    turns = [{"role": "user", "content": "What is a bulla?"}, {"role": "assistant", "content": "An air space."}]
    write(tmp_path / "text.jsonl", json.dumps({"messages": turns, "split": "train"}))
    recipe = SHORT + stage("text", data='path = "text.jsonl", use = "instructions"', max_steps=1)
    recipe += stage("instructions", data='path = "cxr", use = "instructions"', vision=True, max_steps=1)
    recipe += stage("cold-start", data='path = "cxr"', max_steps=1)
    recipe += stage("closed", method="grpo", questions="closed", data='path = "cxr"', max_steps=50, patience=2)
    recipe += stage("open", method="grpo", questions="open", data='path = "cxr"', max_steps=1)
    seen, run = [], checkpointing.run_stage

    def spy(subject, *rest):
        run(subject, *rest)
        seen.append(
            sum(
                p.abs().sum().item()
                for name, p in subject.model.named_parameters()
                if "vision" in name and "lora_B.default" in name
            )
        )

    monkeypatch.setattr("training.runs.running.run_stage", spy)
    ran = cxmind("train", write(tmp_path / "r.toml", recipe), "--model", tiny(), "--name", "v1")
    assert not ran.failed, ran.err
    assert seen[0] == 0 < seen[1] and len(set(seen[1:])) == 1
    closed = [step for step in run_store.steps_of(workspace, "v1") if step.stage == "closed"]
    assert len(closed) == 3, "accuracy levelled off, so the open stage began early"


def launch(workspace, recipe, model, name, processes=1):
    several = ["--multi_gpu", "--main_process_port", str(free_port()), "--main_process_ip", "127.0.0.1"] * (
        processes > 1
    )
    command = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes", str(processes), *several]
    command += [
        "-m",
        "cxmind_ui",
        "train",
        recipe,
        "--model",
        model,
        "--name",
        name,
        "--device",
        "cpu",
        "--workspace",
        workspace.folder,
    ]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("packs", ["true", "false"])
def test_a_killed_run_resumes_with_its_gate_and_ends_where_an_unbroken_one_does(
    cxmind, workspace, guesser, questions, tmp_path, monkeypatch, packs
):
    write(workspace.folder / "profiles.toml", f"{BRIEF}\npacks = {packs}")
    recipe = "[rollouts]\ngroup = 4\nmax_tokens = 24\n" + stage("sft", data=questions, max_steps=2)
    recipe = write(tmp_path / "r.toml", recipe + stage("rl", method="grpo", data=questions, max_steps=20))
    gates, batch_totals = [], grpo.batch_totals
    monkeypatch.setattr(
        grpo, "batch_totals", lambda batch, gate, settings: gates.append(gate) or batch_totals(batch, gate, settings)
    )
    assert not cxmind("train", recipe, "--model", guesser, "--name", "whole").failed
    unbroken, gates[:] = list(gates), []

    process = launch(workspace, recipe, guesser, "broken")
    until(lambda: process.poll() or [*run_store.run_folder(workspace, "broken").glob("rl/*/gate.json")], 300)
    assert not cxmind("model", "cancel", "broken").failed  # kill -9
    process.communicate()
    assert not (workspace.adapters / "broken").exists()

    assert "Resuming" in cxmind("train", recipe, "--name", "broken").err
    assert 0 < len(gates) < 20 and gates == unbroken[-len(gates) :] and gates[0].average > 0
    torch.testing.assert_close(weights(workspace, "broken"), weights(workspace, "whole"), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_two_processes_give_the_weights_of_one_and_share_one_gate(cxmind, workspace, tiny, questions, tmp_path):
    recipe = stage("sft", data=questions, max_steps=4, learning_rate=1e-3)
    recipe = write(
        tmp_path / "r.toml",
        SHORT + recipe + stage("rl", method="grpo", data=questions, max_steps=2, batch=2, learning_rate=1e-9),
    )
    assert not cxmind("train", recipe, "--model", tiny(), "--name", "one").failed
    process = launch(workspace, recipe, tiny(), "two", processes=2)
    output = process.communicate()[0]
    assert process.returncode == 0, output[-3000:]
    one, two = (
        [step.loss for step in run_store.steps_of(workspace, name) if step.stage == "sft"] for name in ("one", "two")
    )
    assert two == pytest.approx(one, rel=1e-3) and output.count("rl: step") == 2
    torch.testing.assert_close(weights(workspace, "two"), weights(workspace, "one"), atol=2e-4, rtol=0)


def test_the_gate_is_worked_on_every_processs_rollouts(monkeypatch):
    prompts = SimpleNamespace(examples=[CHOICE], begun=lambda _: "", frames=lambda _: ())
    chat = SimpleNamespace(
        end_token=0,
        tokenizer=SimpleNamespace(eos_token_id=0),
        decode=lambda _: trace(*CHOICE_STEPS),
        profile=SimpleNamespace(output="interleaved"),
    )
    monkeypatch.setattr(grpo, "gather_object", lambda own: [rewards(trace("B)"), CHOICE), *own])
    monkeypatch.setattr(grpo, "PartialState", lambda: SimpleNamespace(process_index=1))
    function = grpo.RewardFunction(prompts, chat, VOCABULARY, SETTINGS, Gate(0.75))
    assert function.reward([[1]], [0], lambda *_: None) == [1.0], "alone, this process would have opened the gate"
    assert function.gate.average == 0.7


@pytest.mark.parametrize("method", ["sft", "grpo"])
def test_qlora_trains_on_4_bit_weights(cxmind, workspace, guesser, questions, tmp_path, method):
    recipe = 'precision = "4bit"\n[rollouts]\ngroup = 4\nmax_tokens = 24\n' + stage(
        "a", method=method, data=questions, max_steps=3, micro_batch=4
    )
    ran = cxmind("train", write(tmp_path / "r.toml", recipe), "--model", guesser, "--name", "v1")
    assert not ran.failed, ran.err
    assert any(tensor.any() for name, tensor in weights(workspace, "v1").items() if "lora_B" in name)
