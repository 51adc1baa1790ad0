"""X, y and the weights of one call, checked and coded, with missing values dealt with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _plumbfit
from .._wording import listed
from ..exceptions import MemoryLimitError, NotFiniteError
from .conversion.alignment import check_aligned, index_of
from .conversion.arguments import as_weights
from .conversion.arrays import Array
from .conversion.columns import Numbers
from .conversion.frames import reader_for
from .conversion.grouping import among_present, cluster_codes
from .effects import Factor, without_singletons
from .parameters import check_choice
from .targets import read_targets
from .terms.features import (
    INFINITE,
    MISSING,
    Features,
    Table,
    read_features,
)
from .terms.schema import Schema
from .timeline import read_time

MISSING_POLICIES = ("raise", "drop", "mean")


def check_size(features: Features) -> None:
    shape = (features.rows, features.width)
    for size, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0 and not (features.is_computed and features.rows):
            raise ValueError(
                f"X is empty: it has 0 {what} (shape={shape}) while a minimum of 1 is required."
            )


def training_means(table: Table, weights: Array | None, terms: Sequence[str]) -> tuple[float, ...]:
    """What mean imputation fills each column with."""
    means = _plumbfit.observed_means(table, weights)
    if empty := [repr(term) for term, mean in zip(terms, means, strict=True) if np.isnan(mean)]:
        raise ValueError(f"there is no value to take the mean of in column {listed(empty)}")
    return tuple(means)


def plain_frame(X: Any, y: Any) -> tuple[Array, Array, tuple[str, ...], str] | None:
    """X and y as arrays, and their names, if X is a pandas frame of numbers with one target, and
    only the values are left to check."""
    if (rows := index_of(X)) is None or X.ndim != 2:
        return None
    target, reader = None, reader_for("pandas")
    if (index := index_of(y)) is not None and y.ndim == 1 and isinstance(y.dtype, np.dtype):
        if not index.equals(rows):
            return None
        y, target = y.to_numpy(), y.name
    if type(y) is not np.ndarray or y.ndim != 1 or not (target is None or type(target) is str):
        return None
    if (matrix := reader.as_matrix(X, True)) is None:
        return None
    names = tuple(reader.names(X) or ())
    if set(map(type, names)) != {str} or len(set(names)) < len(names) or len(y) != len(matrix):
        return None
    return matrix, y, names, target or "y"


# Not frozen, as that would slow every small fit.
@dataclass(slots=True)
class Dataset:
    """What the core needs for a fit. Dropped rows stay in place, with a weight of 0."""

    x: Table
    y: Array
    weights: Array | None
    schema: Schema
    features: Features
    target_names: tuple[str, ...]
    dropped: Array | None = None  # The flags of the rows, where any was dropped.
    advice: str = ""
    exact_y: Table | None = None
    # For each column of clusters, int32 codes: 0 to G − 1 in the present rows, and -1 in the rest.
    clusters: Sequence[Array] = ()
    missing: str = "raise"
    weighted: bool = False  # Whether the user gave weights. Dropping rows gives them too.
    time: Numbers | None = None
    effects: Sequence[Factor] = ()
    n_singletons: int = 0
    effect_sums: Array | None = None  # What was taken from y, for a fitted model's effects.

    @property
    def targets(self) -> Table:
        """y for the core. The array `y` may have rounded long integers or times."""
        return self.y if self.exact_y is None else self.exact_y

    @property
    def rows(self) -> int:
        return self.features.rows

    @property
    def n_dropped(self) -> int:
        return 0 if self.dropped is None else int(np.count_nonzero(self.dropped))

    @property
    def present(self) -> Array | None:
        return None if self.weights is None else self.weights != 0

    def total_weight(self) -> float:
        if self.weights is None:
            return self.rows
        _plumbfit.check_weights(self.weights)
        return float(self.weights.sum(dtype=np.float64))

    @contextmanager
    def explained(self, saving_memory: str = "") -> Iterator[None]:
        """Restate the core's errors with the names of the columns behind them, and with
        any advice on `saving_memory`."""
        try:
            yield
        except NotFiniteError as error:
            raise self.value_error() or error from None
        except MemoryLimitError as error:
            largest = max(self.schema.columns, key=lambda column: len(column.levels), default=None)
            if largest is None or 4 * len(largest.levels) < self.x.shape[1]:
                raise MemoryLimitError(f"{error}. {saving_memory}".strip(". ")) from None
            cause = f"column {largest.name!r} has {len(largest.levels)} levels, each a term"
            raise MemoryLimitError(f"{cause}, so {error}") from None

    def value_error(self) -> NotFiniteError | None:
        error = self.features.value_error(self.weights, self.schema.fill is not None)
        if error is None:
            targets = Features(self.rows, self.y.reshape(self.rows, -1), names=self.target_names)
            error = targets.value_error(self.weights, False, "y")
        if error is None or error.is_infinite:
            return error
        return NotFiniteError(f"{error}{self.advice}", error.argument, error.row, error.column)

    def moments(self, earlier: _plumbfit.Moments | None = None) -> _plumbfit.Moments:
        with self.explained():
            return _plumbfit.Moments.from_data(self.x, self.targets, self.weights, earlier)

    def with_unit_targets(self) -> tuple["Dataset", float]:
        """The data with y in a unit in which its squares are within range, and that unit."""
        exponent = _plumbfit.shared_exponent(self.y, self.weights)
        if exponent == 0:
            return self, 1.0
        with np.errstate(over="ignore"):  # An absent row may hold anything.
            scaled = np.ldexp(self.y, -exponent)
        return replace(self, y=scaled, exact_y=None), 2.0**exponent


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    clusters: Any = None,
    groups: Any = None,
    time: Any = None,
    effects: Sequence[Factor] = (),
    absent: Array | None = None,
    missing: str = "raise",
    intercept: bool = True,
    penalised: bool = False,
    schema: Schema | None = None,
    learn: Callable[..., Schema] = Schema.learn,
    target_names: tuple[str, ...] = (),
    stream: bool = False,
    allow_1d: bool = False,
    drop_infinite: bool = False,
    owner: str = "the model",
    advice: str = "",
) -> Dataset:
    """Read the arguments of a fit, learning a schema unless one is given.

    A frame of targets is put in the order of `target_names` if it has those. Only the index of
    `groups` is checked. The `absent` rows get a weight of 0.

    A `stream` chunk may be empty, and may add levels to the schema.
    `advice` is added to the error for a missing value.
    """
    check_choice("missing", missing, MISSING_POLICIES)
    check_choice("fit_intercept", intercept, (True, False))
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    if schema is None:
        features = read_features(X, allow_1d=allow_1d)
    else:
        features = schema.read(X, owner, fitting=stream, allow_1d=allow_1d)
    if not (stream and features.width):
        check_size(features)
    targets, exact_y, names = read_targets(y, target_names)
    if len(targets) != features.rows:
        raise ValueError(f"X has {features.rows} rows, but y has {len(targets)}")
    if targets.shape[1:] == (0,):
        raise ValueError("y has no columns; at least 1 is required")
    weights, dropped = as_weights(sample_weight, features.rows), None
    others = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
    if type(y) is not np.ndarray or sample_weight is not None or groups is not None:
        check_aligned(**others)
    codes = [] if clusters is None else cluster_codes(clusters, features.rows, **others)
    if absent is not None:
        weights = ~absent if weights is None else np.where(absent, 0, weights)
    times = None
    if time is not None:
        check_aligned(**others, time=time)
        times = read_time(time, features.rows)
    if missing != "raise":
        gaps = _gaps_in_arguments(codes, times, effects)
        weights, dropped = _drop(features, targets, weights, gaps, missing, drop_infinite, stream)
    n_singletons = 0
    if effects:
        weights, n_singletons = without_singletons(effects, weights, features.rows)
    codes = [among_present(c, "clusters", None if weights is None else weights != 0) for c in codes]
    present = None if weights is None or features.is_numeric else weights != 0
    if schema is None:
        schema = learn(features, present, missing_level=missing == "mean", partial=stream)
        schema = schema.coded(intercept or bool(effects), penalised)
        if missing == "mean":
            fill = training_means(schema.encode(features, present), weights, schema.terms)
            schema = replace(schema, fill=fill)
    elif stream:
        schema = schema.extended(features, present)
    features, x = schema.encode_new(features, present, missing)
    if (unseen := features.unseen) is not None:
        weights = ~unseen if weights is None else np.where(unseen, 0, weights)
        dropped = unseen.view(np.uint8) if dropped is None else dropped | unseen
        if not weights.any():
            raise ValueError("every complete row has a category that the model has not seen")
    data = Dataset(
        x,
        targets,
        weights,
        schema,
        features,
        names,
        dropped,
        advice,
        exact_y,
        codes,
        missing,
        sample_weight is not None,
        times,
        effects,
        n_singletons,
    )
    # A category of one level has no term in which the core would notice a gap.
    if missing == "raise" and features.lacks_labels and (error := data.value_error()):
        raise error
    return data


def _gaps_in_arguments(
    clusters: list[Array], time: Numbers | None, effects: Sequence[Factor]
) -> dict[str, Array]:
    """For each argument that some rows lack, those rows."""
    gaps = {}
    if clusters and (blank := np.min(clusters, axis=0) < 0).any():
        gaps["clusters"] = blank
    if time is not None and (blank := np.isnan(time.whole())).any():
        gaps["time"] = blank
    for factor in effects:
        if factor.codes.min(initial=0) < 0:
            gaps[f"the effect {factor.name!r}"] = factor.codes < 0
    return gaps


def _drop(
    features: Features,
    targets: Array,
    weights: Array | None,
    gaps: dict[str, Array],
    missing: str,
    drop_infinite: bool,
    may_drop_all: bool,
) -> tuple[Array | None, Array | None]:
    """Weights that leave out the incomplete rows, and the flags of those rows."""
    if weights is not None:
        if missing == "drop" and (blank := np.isnan(weights)).any():
            gaps["sample_weight"], weights = blank, np.where(blank, 1, weights)
        _plumbfit.check_weights(weights)
        if not (weights.any() or may_drop_all or drop_infinite):
            raise ValueError("every sample_weight is zero")
    flags = _plumbfit.flag_rows(targets, weights).flags
    counts: list[int] = []
    if missing == "drop":
        found = _plumbfit.flag_rows(features.gaps(), weights)
        flags |= found.flags
        counts = found.missing_counts
        for blank in gaps.values():
            flags[blank if weights is None else blank & (weights != 0)] |= MISSING
    if not drop_infinite:
        flags &= ~np.uint8(INFINITE)
    if not flags.any():
        return weights, None
    weights = flags == 0 if weights is None else np.where(flags, 0, weights)
    if not (weights.any() or drop_infinite or may_drop_all):
        worst = [j for j in np.argsort(counts)[::-1] if counts[j]]
        each = [f"{counts[j]} in {features.describe(j)}" for j in worst]
        each += [f"{np.count_nonzero(blank)} in {name}" for name, blank in gaps.items()]
        cause = f"missing: {listed(each, 10)}" if each else "y is missing in every row"
        raise ValueError(
            f"none of the {features.rows} rows is complete ({cause}). "
            'Drop the emptiest columns, or pass missing="mean"'
        )
    return weights, flags
