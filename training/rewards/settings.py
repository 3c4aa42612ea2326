"""The rewards' settings, which are a recipe's [reward] table."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field, with_config

_Share = Annotated[float, Field(ge=0, le=1)]
_Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class RewardSettings:
    # CX-Mind
    format_weight: _Share = 0.2  # λ; the released code has 0.1
    bleu_weight: _Share = 0.3  # α
    steps_weight: _Weight = 0.2  # γ
    gate: bool = True
    decay: _Share = 0.8
    right_from: _Share = 1.0  # the F1 from which an open answer counts as right; the paper gives none
    adaptive: bool = False
    # GEMeX-ThinkVG; the threshold is not confirmed
    grounding_weight: _Weight = 0.2
    iou_threshold: _Share = 0.75
    # CURV: format, accuracy and coherence, as in its repository
    report_weights: tuple[_Weight, _Weight, _Weight] = (0.33, 0.33, 0.34)
