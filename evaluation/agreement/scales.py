"""The weightings and levels of measurement that set how far apart two different ratings count."""

from enum import StrEnum


class Weights(StrEnum):
    NONE = "unweighted"
    LINEAR = "linear"
    QUADRATIC = "quadratic"
    ORDINAL = "ordinal"


class Level(StrEnum):
    NOMINAL = "nominal"
    ORDINAL = "ordinal"
    INTERVAL = "interval"
    RATIO = "ratio"
