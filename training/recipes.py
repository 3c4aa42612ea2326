"""Recipe files: the stages of a training run. docs/training.md explains each field."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, with_config

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput, NotFound
from cxmind.models.options import Precision
from cxmind.models.versions import ModelVersion, ReadoutShare, Tower
from cxmind.serial import from_toml

REVIEWS = "reviews"
RELEASE = "release:"  # before the name of one
MEASURES = ("micro_f1", "macro_auroc", "jaccard", "recall_at_1", "step_accuracy", "calibration_error")

_Count = Annotated[int, Field(gt=0)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Share = Annotated[float, Field(ge=0, le=1)]
_strict = with_config(ConfigDict(extra="forbid"))


class Method(StrEnum):
    TOWER = "tower"
    SFT = "sft"
    GRPO = "grpo"
    READOUT = "readout"


class Use(StrEnum):
    TRACES = "traces"
    INSTRUCTIONS = "instructions"
    UNCERTAINTY = "uncertainty"


class Questions(StrEnum):
    ALL = "all"
    CLOSED = "closed"
    OPEN = "open"


class Disagreement(StrEnum):
    """What becomes of a verdict on which readers are tied."""

    ADJUDICATE = "adjudicate"
    UNCERTAIN = "uncertain"


@_strict
@dataclass(frozen=True)
class Source:
    """Where a stage gets its examples.

    `path` is "reviews", "release:NAME", or a data set's path. `limit` keeps that many examples, chosen at random with a
    fixed seed.
    """

    path: str = REVIEWS
    use: Use = Use.TRACES
    limit: _Count | None = None
    images: str | None = None

    @property
    def is_file(self) -> bool:
        return self.path != REVIEWS and not self.path.startswith(RELEASE)


@_strict
@dataclass(frozen=True)
class Lora:
    """The settings of the LoRA adapter.

    With `half`, the finished adapter is stored in 16 bits, which would round away the updates of a very small learning
    rate.
    """

    rank: _Count = 16
    alpha: _Count = 32
    half: bool = False


@_strict
@dataclass(frozen=True)
class RewardSettings:
    # CX-Mind
    format_weight: _Share = 0.2  # λ; the released code has 0.1
    bleu_weight: _Share = 0.3  # α
    steps_weight: _Weight = 0.2  # γ
    process_weight: _Weight = 1  # with this and grounding_weight at 0, only the format and the final answer count
    gate: bool = True
    decay: _Share = 0.8
    right_from: _Share = 1.0  # the F1 from which an open answer counts as right; the paper gives none
    adaptive: bool = False
    # GEMeX-ThinkVG; the threshold is not confirmed
    grounding_weight: _Weight = 0.2
    iou_threshold: _Share = 0.75
    # CURV: format, accuracy and coherence, as in its repository
    report_weights: tuple[_Weight, _Weight, _Weight] = (0.33, 0.33, 0.34)


@_strict
@dataclass(frozen=True)
class Calibrating:
    """The settings for calibrating a new version.

    `path` is "reviews", or a data set's path. Calibration needs at least `patients` of its patients and uses at most
    `limit`, never from the test split. `operating_points` and `own_verdicts` say what decides the version's verdicts.
    """

    path: str = REVIEWS
    patients: _Count = 20
    limit: _Count = 200
    operating_points: bool = False
    own_verdicts: bool = False

    def __post_init__(self) -> None:
        if self.operating_points and self.own_verdicts:
            raise InvalidInput("calibration has both operating_points and own_verdicts. Choose one.")

    def steers(self, parent: ModelVersion) -> bool:
        """Return whether operating points decide the verdicts of a version that is trained from `parent`.

        By default they do where they decided the parent's. They also do for a read-out that is calibrated on reviews,
        since corrections move such a model's probabilities much more than its own verdicts.
        """
        by_default = parent.steers or (parent.readout and self.path == REVIEWS)
        return self.operating_points or (by_default and not self.own_verdicts)


@_strict
@dataclass(frozen=True)
class Rollouts:
    """The settings for sampling GRPO's rollouts.

    `reuse` is the number of optimiser updates over which one round of sampled rollouts is split.
    """

    group: Annotated[int, Field(ge=2)] = 10
    max_tokens: _Count = 512
    temperature: _Positive = 1.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.99
    beta: _Weight = 0.01
    reuse: _Count = 1
    vllm: bool = False


@_strict
@dataclass(frozen=True)
class Stage:
    """One stage of a recipe: its method, its data and its hyperparameters.

    `batch` is the number of sequences per update, over all processes; `micro_batch` is the number per forward pass.
    With `layers`, only that many of the language model's last layers are trained.

    The loss has two terms: one for the direct questions, which give the probabilities, and one for the traces. `direct`
    weights the first term, and the second has weight 1. `accepted` is the share to keep of the traces that only repeat
    what the parent model wrote, and `normal` the share to keep of the diagnoses that find nothing. `normal` sets how
    readily GRPO teaches a model to call a finding.
    """

    name: Annotated[str, Field(pattern=r"^[\w-]+$")]
    method: Method = Method.SFT
    data: Annotated[tuple[Source, ...], Field(min_length=1)] = (Source(),)
    questions: Questions = Questions.ALL
    vision: bool = False
    layers: _Count | None = None
    vary: bool = False
    distort: bool = True
    distil: bool = False
    direct: _Weight = 1
    accepted: _Share = 1
    normal: _Share = 1
    mirror: bool = False
    epochs: _Positive = 1
    max_steps: _Count | None = None
    patience: _Count | None = None
    learning_rate: _Positive = 2e-4
    batch: _Count = 4
    micro_batch: _Count = 1

    def __post_init__(self) -> None:
        if self.vary and self.method is not Method.SFT:
            raise InvalidInput(f"The stage {self.name} has vary, which is for SFT alone.")
        if self.distil and not self.vary:
            raise InvalidInput(f"The stage {self.name} has distil, so it needs vary = true.")
        if self.method is Method.TOWER and not self.distort:
            raise InvalidInput(f"The stage {self.name} trains the tower, which always distorts its films.")
        if self.mirror and self.method is not Method.READOUT:
            raise InvalidInput(f"The stage {self.name} has mirror, which is for a read-out alone.")
        if self.layers and (self.vision or self.method not in (Method.SFT, Method.GRPO)):
            raise InvalidInput(f"The stage {self.name} has layers, which is for SFT or GRPO without vision.")
        if self.method is Method.TOWER and not self.vision:
            raise InvalidInput(f"The stage {self.name} trains the tower, so it needs vision = true.")

    @property
    def draws(self) -> bool:
        """Whether the stage takes labelled films as they are, rather than traces built from them beforehand."""
        return self.vary or self.method in (Method.TOWER, Method.READOUT)


@_strict
@dataclass(frozen=True)
class Promotion:
    """The rule by which a new version is compared with the served model before it is promoted.

    Promotion without an override needs at least `patients` patients whose reference is independent of the served model.
    The comparison uses at most `limit` patients.
    """

    measure: str = "micro_f1"
    patients: _Count = 20
    limit: _Count = 100

    def __post_init__(self) -> None:
        if self.measure not in MEASURES:
            raise InvalidInput(f"promotion.measure must be one of {', '.join(MEASURES)}, but is “{self.measure}”.")
        if self.limit < self.patients:
            raise InvalidInput(f"promotion.limit ({self.limit}) is below promotion.patients ({self.patients}).")


@_strict
@dataclass(frozen=True)
class Recipe:
    """The stages of a training run, and the settings that they share.

    Without a `base`, training goes on from the model that the workspace serves. With `findings`, the new version
    reports only those findings, and a data set's labels of their subtypes count towards them.
    """

    stages: Annotated[tuple[Stage, ...], Field(min_length=1)]
    description: str = ""
    base: str | None = None
    tower: Tower | None = None
    profile: str | None = None
    findings: tuple[str, ...] = ()
    readout_share: ReadoutShare | None = None
    keep_stages: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    precision: Precision = Precision.AUTO
    curriculum: bool = True
    replay: _Weight = 1.0
    disagreement: Disagreement = Disagreement.ADJUDICATE
    lora: Lora = Lora()
    rollouts: Rollouts = Rollouts()
    reward: RewardSettings = RewardSettings()
    calibration: Calibrating = Calibrating()
    promotion: Promotion = Promotion()

    def __post_init__(self) -> None:
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise InvalidInput("Two stages have the same name.")
        for stage in self.stages:
            if stage.method is Method.GRPO and stage.batch * self.rollouts.reuse % self.rollouts.group:
                raise InvalidInput(
                    f"In the stage {stage.name}, batch ({stage.batch}) must be a multiple of rollouts.group "
                    f"({self.rollouts.group})."
                )
            if stage.method is Method.GRPO and any(source.use is not Use.TRACES for source in stage.data):
                raise InvalidInput(f"The stage {stage.name} uses GRPO, so its data must be used as traces.")

    @property
    def schedule(self) -> tuple[Stage, ...]:
        """The stages as they are run. Without the curriculum, the GRPO stages become one, on all their questions."""
        reinforced = [stage for stage in self.stages if stage.method is Method.GRPO]
        if self.curriculum or not reinforced:
            return self.stages
        steps = [stage.max_steps or 0 for stage in reinforced]
        mixed = replace(
            reinforced[-1],
            name="grpo-mixed",
            data=tuple(dict.fromkeys(source for stage in reinforced for source in stage.data)),
            questions=Questions.ALL,
            max_steps=sum(steps) if all(steps) else None,
        )
        return tuple(mixed if s is reinforced[-1] else s for s in self.stages if s not in reinforced[:-1])

    @property
    def needs_files(self) -> bool:
        return any(source.is_file for stage in self.stages for source in stage.data)

    def on_release(self, name: str) -> "Recipe":
        def swapped(stage: Stage) -> Stage:
            return replace(
                stage, data=tuple(replace(s, path=f"{RELEASE}{name}") if s.path == REVIEWS else s for s in stage.data)
            )

        return replace(self, stages=tuple(map(swapped, self.stages)))


def known_recipes(home: Path | None) -> dict[str, Path]:
    """Return the recipe files by name: those that ship, and those in the workspace's recipes folder."""
    folders = [ASSETS, *([home] if home else [])]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("recipes/*.toml"))}


def find_recipe(reference: str, home: Path | None, data: Path | None = None) -> tuple[str, Recipe]:
    """Load a recipe by its name or file path, and return its name and the recipe with absolute data paths.

    Relative paths are resolved against `data` if it is given; else against the recipe's own folder, or the working
    folder for a recipe that ships with the app.
    """
    known = known_recipes(home)
    path = Path(reference) if Path(reference).is_file() else known.get(reference)
    if path is None:
        raise NotFound(f"There is no recipe “{reference}”. Name a file, or one of {', '.join(known)}.")
    recipe = from_toml(Recipe, path)
    root = (data or (Path() if path.resolve().is_relative_to(ASSETS.resolve()) else path.parent)).resolve()

    def located(source: Source) -> Source:
        images = source.images and str(root / source.images)
        return source if not source.is_file else replace(source, path=str(root / source.path), images=images)

    stages = tuple(replace(stage, data=tuple(map(located, stage.data))) for stage in recipe.stages)
    calibration = replace(recipe.calibration, path=located(Source(recipe.calibration.path)).path)
    return path.stem, replace(recipe, stages=stages, calibration=calibration)
