"""What is known of a fit beyond its numbers: names, options and counts of rows."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from . import _plumbfit
from ._fixed_effects import Absorption
from ._inputs.targets import default_target_names
from ._inputs.terms.schema import Schema, numeric_schema


class ArgumentColumns(NamedTuple):
    """The arguments of a formula's fit that were given as the names of columns."""

    weights: str | None = None
    clusters: tuple[str, ...] = ()
    time: str | None = None

    def all(self) -> tuple[str, ...]:
        return tuple(name for name in (self.weights, *self.clusters, self.time) if name is not None)


_NO_COLUMNS = ArgumentColumns()


class Statistic(NamedTuple):
    f: float
    df_num: int
    df_den: int


@dataclass(frozen=True, eq=False)
class TwoStages:
    """What two-stage least squares found beside its fit."""

    first: _plumbfit.Fit  # Of each endogenous term on the exogenous ones and the instruments.
    instruments: tuple[str, ...]
    strength: tuple[Statistic, ...]  # For each endogenous term, which are the model's last.
    overidentification: Statistic
    endogeneity: Statistic

    @classmethod
    def of(cls, found: _plumbfit.Stages, instruments: list[str]) -> "TwoStages":
        tests = [found.overidentification, found.endogeneity, *found.strength]
        agreement, endogeneity, *strength = (Statistic(t.f, t.df_num, t.df_den) for t in tests)
        return cls(found.first, tuple(instruments), tuple(strength), agreement, endogeneity)


@dataclass(frozen=True)
class FitInfo:
    """The columns and options of a fit. Later changes of parameters do not alter it."""

    schema: Schema
    target_names: tuple[str, ...]
    missing: str = "raise"
    n_dropped: int = 0
    cov_type: str = "classical"
    n_clusters: int = 0
    weighted: bool = False  # Whether the user gave weights.
    cluster_columns: int = 1  # With several, `n_clusters` is of the one with the fewest.
    max_lag: int = 0
    argument_columns: ArgumentColumns = _NO_COLUMNS
    absorption: Absorption | None = None
    stages: TwoStages | None = None


@functools.lru_cache(maxsize=64)
def array_fit_info(features: int, targets: int, weighted: bool) -> FitInfo:
    """The `FitInfo` of a fit to plain arrays."""
    return FitInfo(Schema(features), default_target_names(targets), weighted=weighted)


@functools.lru_cache(maxsize=16)
def frame_fit_info(names: tuple[str, ...], target: str) -> FitInfo:
    """The `FitInfo` of an unweighted fit to a frame of numbers."""
    return FitInfo(numeric_schema(names, True), (target,))
