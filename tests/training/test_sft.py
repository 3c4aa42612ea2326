import pytest
import torch

from cxmind.cases.hanging import pictures_of
from cxmind.models.engines.engine import Prompt
from cxmind.models.engines.prefix import Prefix
from cxmind.models.loading.base import load_base
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.versions import resolve
from tests.models.test_local import picture
from tests.support.films import write
from tests.support.tiny import FAMILIES
from training.data.conversations import Conversation, Span
from training.recipes import Recipe, Stage
from training.stages.batches import Collator
from training.stages.caching import cached_tower
from training.stages.frozen_layers import FrozenLayers
from training.stages.sft import weighted_losses
from training.stages.trainable import trainable

CONVERSATIONS = [
    Conversation(Prompt((picture(1),), "Is it?"), (Span("Wrong words,", 0), Span(" Effusion", 2)), 0),
    Conversation(Prompt((picture(2), picture(3, width=90)), "And what of these two?"), (Span("No", 1),), 1),
]


def loaded(folder):
    return load_base(resolve(str(folder)), ModelOptions(precision=Precision.FULL, device="cpu"), None, print)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_loss_is_the_engines_own_likelihood_of_the_weighted_tokens_alone(tiny, family):
    base = loaded(tiny(family))
    chat = base.chat
    with torch.no_grad():
        losses = weighted_losses(base.model, Collator(chat)(CONVERSATIONS))
    tokens, target = chat.encode(chat.tail("Is it?", "Wrong words, Effusion")), chat.encode(" Effusion")
    logits = Prefix(base.model, chat.head([picture(1).load()])).logits(tokens[:-1], len(target))
    expected = 2 * torch.nn.functional.cross_entropy(logits, torch.tensor(target))
    assert losses[0].item() == pytest.approx(expected.item(), abs=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_tower_cache_encodes_each_image_once_and_changes_nothing(tiny, family):
    base = loaded(tiny(family))
    tower = next(module for name, module in base.model.base_model.named_children() if name.startswith("vis"))
    batch, calls = Collator(base.chat)(CONVERSATIONS), []
    with torch.no_grad():
        plain = weighted_losses(base.model, batch)
        next(module for module in tower.modules() if isinstance(module, torch.nn.Linear)).register_forward_hook(
            lambda *_: calls.append(1)
        )
        with cached_tower(tower):
            cached = [weighted_losses(base.model, batch) for _ in range(2)]
    torch.testing.assert_close(cached, [plain, plain], atol=1e-3, rtol=0)
    assert len(calls) == 3


@pytest.mark.parametrize("family", FAMILIES)
def test_training_on_a_review_moves_each_answer_towards_the_readers(
    desk, workspace, user, cxmind, tiny, tmp_path, family
):
    """One finding is affirmed and another denied, so a model that learns to say yes to everything fails."""
    desk.open().do("reject", "Effusion")
    desk.run().do("reject", "Nodule")
    desk.do("sign")
    recipe = write(tmp_path / "quick.toml", '[[stages]]\nname = "a"\nepochs = 20\nbatch = 2\nlearning_rate = 6e-3')
    ran = cxmind("train", recipe, "--model", tiny(family), "--name", "v1")
    assert not ran.failed, ran.err

    pictures = tuple(pictures_of(workspace, user, desk.review.reading.context))
    questions = [f"Does this chest X-ray show {name}? Answer Yes or No." for name in ("nodule", "effusion")]
    before = open_reasoner(ModelOptions(str(tiny(family))), workspace, print).engine.affirm(pictures, questions)
    assert not cxmind("model", "use", "v1", "--override").failed
    served = open_reasoner(ModelOptions(), workspace, print)
    nodule, effusion = served.engine.affirm(pictures, questions)
    assert max(before[0], 0.7) < nodule and effusion < min(before[1], 0.3) and served.version.name == "v1"
    (listed,) = cxmind("model", "list", "--json").json
    assert (listed["served"], listed["reviews"], listed["recipe"]) == (True, [desk.review_id], "quick")


def test_frozen_layers_are_read_once_and_change_the_loss_only_by_rounding(tiny, tmp_path):
    stage = Stage("a", layers=1)
    options = ModelOptions(device="cpu", precision=Precision.FULL)
    with trainable(resolve(str(tiny())), Recipe((stage,)), stage, options, tmp_path, print) as subject:
        batch = Collator(subject.chat)([Conversation(Prompt((picture(1),), "A mass?"), (Span("No, none", 1),), 1)])
        plain, frozen, passes = weighted_losses(subject.model, batch), FrozenLayers(subject), []
        frozen.fused[0].register_forward_hook(lambda *_: passes.append(1))
        with frozen.cached():
            first, second = (weighted_losses(subject.model, batch) for _ in range(2))
        assert len(passes) == 1 and first == second and first.requires_grad
        torch.testing.assert_close(first, plain, atol=1e-2, rtol=0)
        assert weighted_losses(subject.model, batch) == plain
