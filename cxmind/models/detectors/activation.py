"""Class activation maps (Zhou et al., CVPR 2016), for a network that pools its last feature map into a linear layer."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import nn

from cxmind.reasoning.heat import pack


@contextmanager
def feature_maps(network: nn.Module) -> Iterator[list[torch.Tensor]]:
    """Capture the network's last feature map larger than 1 × 1, in the yielded list, while the block runs."""
    last: list[torch.Tensor] = []

    def keep(_layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, torch.Tensor) and output.ndim == 4 and output.shape[2] > 1:
            last[:] = [output[0]]

    with ExitStack() as hooks:
        for layer in network.modules():
            hooks.enter_context(layer.register_forward_hook(keep))
        yield last


def heat_maps(
    network: nn.Module, maps: list[torch.Tensor], labels: Mapping[int, str], seen: tuple[float, float]
) -> dict[str, str]:
    """Return each label's class activation map, encoded by `heat.pack`.

    The result is empty unless the network pools its last feature map into a linear layer. `seen` is the fraction of the
    film's width and of its height that the network's centre crop kept.
    """
    head = [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1:]
    if not (maps and head and head[0].in_features == len(maps[0])):
        return {}
    evidence = torch.einsum("lc,chw->lhw", head[0].weight, maps[0].relu())[None]
    fine = nn.functional.interpolate(evidence, (24, 24), mode="bilinear")[0].cpu().numpy()
    across, down = (round(12 / share) - 12 for share in seen)
    return {label: pack(np.pad(fine[index], ((down, down), (across, across)))) for index, label in labels.items()}
