from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike

_Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
_Table: TypeAlias = _Array | Table
_Metric: TypeAlias = Literal["mae", "mse", "rmse", "r2"]

__all__ = [
    "STATUS_NAMES",
    "Coefficients",
    "Components",
    "Contrast",
    "CovarianceSpec",
    "Descent",
    "Diagnostics",
    "Effects",
    "FTest",
    "Fit",
    "FoldErrors",
    "GroupFits",
    "Influence",
    "LassoPaths",
    "LeaveOneOutErrors",
    "Moments",
    "PlainFit",
    "Predictions",
    "RidgeErrors",
    "RowFlags",
    "Scores",
    "Solution",
    "Stages",
    "Statistics",
    "StructuralFit",
    "Table",
    "Test",
    "__version__",
    "check_matrix",
    "check_weights",
    "column_ranges",
    "contrast",
    "covariance",
    "descend",
    "diagnose",
    "drop_singletons",
    "errors_with_moving_means",
    "fit",
    "fit_groups",
    "fit_moments",
    "fit_plain",
    "fit_rolling",
    "fit_structural",
    "flag_rows",
    "fold_errors",
    "gaussian_basis",
    "inv",
    "lasso_paths",
    "lasso_paths_of_moments",
    "leave_one_out_errors",
    "matmul",
    "number_integers",
    "number_labels",
    "observed_means",
    "partial_feature",
    "predict_groups",
    "replace_memory_limit",
    "replace_thread_limit",
    "ridge_errors",
    "row_values",
    "score",
    "set_fallbacks",
    "set_thread_count",
    "shared_exponent",
    "simd_level",
    "simd_levels",
    "solve",
    "test_leaving_out",
    "test_restrictions",
    "thread_count",
]

__version__: str
STATUS_NAMES: list[str]

def solve(a: ArrayLike, b: ArrayLike) -> _Array: ...
def inv(a: ArrayLike) -> _Array: ...
def matmul(a: ArrayLike, b: ArrayLike) -> Any: ...
def set_fallbacks(
    *,
    solve: Callable[[Any, Any], _Array],
    inv: Callable[[Any], _Array],
    matmul: Callable[[Any, Any], Any],
) -> None: ...
def thread_count() -> int: ...
def set_thread_count(count: int) -> None: ...
def check_matrix(rows: int, columns: int) -> None: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...

@final
class Table:
    def __new__(
        cls,
        rows: int,
        blocks: Sequence[tuple[str, list[_Array], int]],
        fill: Sequence[float] | None = None,
    ) -> Table: ...
    @property
    def shape(self) -> tuple[int, int]: ...

@final
class RowFlags:
    @property
    def flags(self) -> _Array: ...
    @property
    def missing_counts(self) -> list[int]: ...

def flag_rows(x: _Table, weights: _Array | None) -> RowFlags: ...
def check_weights(weights: _Array) -> None: ...
def shared_exponent(x: _Table, weights: _Array | None) -> int: ...
def column_ranges(x: _Table) -> _Array: ...
def row_values(x: _Table, row: int) -> list[float]: ...
def observed_means(x: _Table, weights: _Array | None) -> list[float]: ...
def number_integers(labels: _Array) -> tuple[_Array, _Array] | None: ...
def number_labels(labels: _Array, size: int) -> tuple[_Array, _Array]: ...

@final
class Moments:
    def __new__(cls, state: dict[str, _Array]) -> Moments: ...
    def state(self) -> dict[str, _Array]: ...
    @staticmethod
    def from_data(
        x: _Table, y: _Table, weights: _Array | None, earlier: Moments | None
    ) -> Moments: ...
    def recoded(self, terms: list[tuple[float, list[tuple[int, float]]]]) -> Moments: ...
    def merged(self, other: Moments) -> Moments: ...
    def loss(self, target: int, points: _Array) -> _Array: ...
    @property
    def shape(self) -> tuple[int, int, int]: ...
    @property
    def weight(self) -> float: ...
    @property
    def means(self) -> list[float]: ...
    @property
    def deviations(self) -> list[float]: ...

@final
class Coefficients:
    @property
    def coef(self) -> _Array: ...
    @property
    def intercept(self) -> Any: ...

@final
class Statistics:
    @property
    def r2(self) -> float: ...
    @property
    def f(self) -> float: ...
    @property
    def within_r2(self) -> float: ...
    @property
    def residual_sd(self) -> float: ...
    @property
    def log_likelihood(self) -> float: ...
    @property
    def is_perfect(self) -> bool: ...

@final
class Predictions:
    @property
    def values(self) -> _Array: ...
    @property
    def all_finite(self) -> bool: ...

@final
class Influence:
    @property
    def measures(self) -> _Array: ...
    @property
    def matches_fit(self) -> bool: ...

@final
class Fit:
    def __new__(cls, state: dict[str, _Array], moments: Moments | None) -> Fit: ...
    @staticmethod
    def from_coefficients(slopes: list[float], intercepts: list[float]) -> Fit: ...
    @staticmethod
    def from_version_1(
        state: dict[str, _Array], moments: Moments | None, clusters: int = 0
    ) -> Fit: ...
    def state(self) -> dict[str, _Array]: ...
    def __deepcopy__(self, _memo: Any) -> Fit: ...
    def completed(self) -> Fit: ...
    def for_saving(self) -> Fit: ...
    def compacted(self) -> Fit: ...
    @property
    def has_bound_as_rank(self) -> bool: ...
    @property
    def moments(self) -> Moments | None: ...
    @property
    def features(self) -> int: ...
    @property
    def targets(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def rank(self) -> int: ...
    @property
    def residual_freedom(self) -> int: ...
    @property
    def has_intercept(self) -> bool: ...
    @property
    def has_covariance(self) -> bool: ...
    @property
    def test_freedom(self) -> int: ...
    @property
    def solver(self) -> str: ...
    @property
    def precision(self) -> str: ...
    @property
    def promised_error(self) -> float: ...
    @property
    def continues_fit(self) -> bool: ...
    @property
    def hides_residuals(self) -> bool: ...
    @property
    def identified(self) -> list[bool]: ...
    @property
    def error(self) -> float: ...
    def is_accurate(self) -> bool: ...
    def condition(self) -> float: ...
    def coefficients(self, *, flat: bool) -> Coefficients: ...
    def has_coefficients(self, coef: Any, intercept: Any) -> bool: ...
    def standard_errors(self) -> _Array: ...
    def statistics(self) -> list[Statistics]: ...
    @property
    def spans_constant(self) -> bool: ...
    @property
    def absorbed_parameters(self) -> int: ...
    @property
    def omits_dependent(self) -> bool: ...
    @property
    def model_freedom(self) -> int: ...
    def predict(self, x: _Table, *, flat: bool) -> Predictions: ...
    def predict_plain(self, x: Any, coef: Any, intercept: Any) -> _Array | None: ...
    def intervals(
        self, x: _Table, weights: _Array | None, *, kind: str, quantile: float
    ) -> _Array: ...
    def influence(self, x: _Table, y: _Table, weights: _Array | None) -> Influence: ...

# Pickles of format version 1 call this name to rebuild their fit.
Solution = Fit.from_version_1

@final
class CovarianceSpec:
    def __new__(
        cls,
        kind: str,
        *,
        clusters: Sequence[_Array],
        order: _Array | None,
        periods: _Array | None,
        max_lag: int,
    ) -> CovarianceSpec: ...

def fit(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    covariance: CovarianceSpec,
    *,
    intercept: bool,
    alphas: Sequence[float],
    positive: bool,
    omits_dependent: bool,
) -> Fit: ...
def drop_singletons(codes: Sequence[_Array], is_present: _Array) -> _Array: ...

@final
class Components:
    @property
    def pair(self) -> list[int]: ...
    @property
    def labels(self) -> list[_Array]: ...

@final
class Effects:
    @property
    def values(self) -> list[list[_Array]]: ...
    @property
    def shares(self) -> list[_Array]: ...
    @property
    def components(self) -> list[Components]: ...
    @property
    def is_absorbed(self) -> list[bool]: ...

@final
class Test:
    @property
    def f(self) -> float: ...
    @property
    def df_num(self) -> int: ...
    @property
    def df_den(self) -> int: ...

@final
class Stages:
    @property
    def first(self) -> Fit: ...
    @property
    def strength(self) -> list[Test]: ...
    @property
    def overidentification(self) -> Test: ...
    @property
    def endogeneity(self) -> Test: ...

@final
class StructuralFit:
    @property
    def fit(self) -> Fit: ...
    @property
    def effects(self) -> Effects | None: ...
    @property
    def stages(self) -> Stages | None: ...

def fit_structural(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    covariance: CovarianceSpec,
    *,
    intercept: bool,
    effects: Sequence[_Array],
    endogenous: int,
    excluded: int,
) -> StructuralFit: ...
def covariance(fit: Fit, target: int) -> _Array: ...

@final
class Contrast:
    @property
    def estimate(self) -> float: ...
    @property
    def standard_error(self) -> float: ...

def contrast(fit: Fit, target: int, factors: Sequence[float]) -> Contrast | None: ...

@final
class FTest:
    @property
    def squares(self) -> float: ...
    @property
    def freedom(self) -> int: ...
    @property
    def f(self) -> float: ...

def test_restrictions(
    fit: Fit,
    target: int,
    matrix: _Array,
    values: Sequence[float],
    *,
    omitted: Literal["absent", "unknown"],
) -> FTest | None: ...
def test_leaving_out(
    fit: Fit, target: int, sequences: Sequence[Sequence[Sequence[int]]]
) -> list[list[FTest]]: ...

@final
class Diagnostics:
    @property
    def residuals(self) -> _Array: ...
    @property
    def variance_inflation(self) -> list[float]: ...
    @property
    def breusch_pagan(self) -> list[float]: ...
    @property
    def breusch_pagan_freedom(self) -> int: ...
    @property
    def durbin_watson(self) -> list[float]: ...

def diagnose(
    fit: Fit, x: _Table, y: _Table, weights: _Array | None, order: _Array | None
) -> Diagnostics | None: ...
def partial_feature(fit: Fit, x: _Table, feature: int) -> _Array: ...

@final
class PlainFit:
    @property
    def fit(self) -> Fit: ...
    @property
    def coef(self) -> _Array: ...
    @property
    def intercept(self) -> Any: ...
    @property
    def features(self) -> int: ...
    @property
    def is_clean(self) -> bool: ...

def fit_plain(
    x: object, y: object, weights: object, intercept: bool, alpha: float | None
) -> PlainFit | None: ...
def fit_moments(
    moments: Moments, *, intercept: bool, alphas: Sequence[float], positive: bool
) -> Fit: ...

@final
class Descent:
    @property
    def fit(self) -> Fit: ...
    @property
    def steps(self) -> int: ...
    @property
    def converged(self) -> bool: ...
    @property
    def gradient(self) -> _Array: ...
    @property
    def path(self) -> _Array: ...

def descend(
    moments: Moments,
    start: list[float],
    *,
    intercept: bool,
    learning_rate: Any,
    tolerance: float | None,
    max_steps: int,
    record_path: bool,
) -> Descent: ...
def gaussian_basis(x: _Table, centers: _Array, widths: _Array) -> _Array: ...

@final
class FoldErrors:
    @property
    def mean_squares(self) -> list[float]: ...
    @property
    def variances(self) -> list[float]: ...
    @property
    def fit_to_warn_of(self) -> Fit | None: ...

def fold_errors(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    *,
    splits: Sequence[tuple[_Array | None, _Array | tuple[int, int]]],
    intercept: bool,
    alphas: Sequence[float],
) -> FoldErrors: ...

@final
class LeaveOneOutErrors:
    @property
    def squares(self) -> _Array: ...
    @property
    def fit(self) -> Fit: ...
    @property
    def is_accurate(self) -> bool: ...

def leave_one_out_errors(
    x: _Table, y: _Table, weights: _Array | None, *, intercept: bool, alpha: float
) -> LeaveOneOutErrors: ...
def errors_with_moving_means(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    *,
    gappy: tuple[_Table, list[int]],
    intercept: bool,
    alphas: Sequence[float],
) -> _Array: ...

@final
class LassoPaths:
    @property
    def alphas(self) -> _Array: ...
    @property
    def test_errors(self) -> _Array: ...
    @property
    def duality_gaps(self) -> _Array: ...
    @property
    def rounds(self) -> list[int]: ...
    @property
    def excess_error(self) -> float | None: ...
    def slopes(self, first: int, count: int) -> _Array: ...
    def fit(self, index: int) -> Fit: ...

def lasso_paths(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    splits: Sequence[Any],
    *,
    alphas: Sequence[float],
    intercept: bool,
    positive: bool,
    l1_ratios: Sequence[float],
    folds_only: bool,
) -> LassoPaths: ...
def lasso_paths_of_moments(
    moments: Moments,
    *,
    alphas: Sequence[float],
    intercept: bool,
    positive: bool,
    l1_ratios: Sequence[float],
) -> LassoPaths: ...
def replace_memory_limit(bytes: int) -> int: ...
def replace_thread_limit(count: int) -> int: ...

@final
class RidgeErrors:
    @property
    def errors(self) -> _Array: ...
    @property
    def mean_squares(self) -> list[float]: ...
    @property
    def is_accurate(self) -> bool: ...

def ridge_errors(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    *,
    intercept: bool,
    alphas: list[float],
    keep_rows: bool,
) -> RidgeErrors: ...

@final
class GroupFits:
    @property
    def records(self) -> _Array: ...
    @property
    def predictors(self) -> _Array: ...

def fit_groups(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    covariance: CovarianceSpec,
    *,
    codes: _Array,
    is_infinite: _Array,
    lags: Sequence[int],
    intercept: bool,
    alpha: float,
) -> GroupFits: ...
def predict_groups(
    x: _Table, y: _Table, weights: _Array | None, *, codes: _Array, predictors: _Array, targets: int
) -> _Array: ...
def fit_rolling(
    x: _Table,
    y: _Table,
    weights: _Array | None,
    windows: Any,
    *,
    groups: tuple[_Array, int] | None,
    is_infinite: _Array,
    intercept: bool,
    alpha: float,
) -> _Array: ...

@final
class Scores:
    @property
    def values(self) -> list[float]: ...
    @property
    def deviations(self) -> list[float]: ...

def score(
    truth: _Array, predicted: _Array, weights: _Array | None, *, metric: _Metric
) -> Scores: ...
