"""Exact cross-validation from per-fold moments, or from leverages."""

import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from . import _plumbfit
from ._inputs.arrays import Array, check_aligned
from ._inputs.dataset import Dataset, check_choice, prepare
from ._solving import Objective, check_number, solve, warn_if_doubtful

Split = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The error on each fold's test rows, averaged over targets. R² is NaN for a single row."""

    mse: Array
    r2: Array

    @property
    def mean_mse(self) -> float:
        """The mean over the folds that have a test row."""
        return float(np.nanmean(self.mse))


@dataclass(frozen=True)
class FoldErrors:
    mse: Array  # By fold, objective and target.
    r2: Array
    doubtful: _plumbfit.Solution | None  # A fold's fit that deserves a warning.


def is_leave_one_out(cv: Any) -> bool:
    return cv == "loo" if isinstance(cv, str) else type(cv).__name__ == "LeaveOneOut"


def check_groups(cv: Any, groups: Any) -> None:
    if groups is not None and (is_leave_one_out(cv) or not hasattr(cv, "split")):
        raise ValueError("groups needs a splitter that uses them, such as GroupKFold, as cv")


def _spans(folds: Any, rows: int) -> list[tuple[int, int]]:
    """The test rows of scikit-learn's unshuffled KFold."""
    check_number("cv", folds, least=2, whole=True)
    if folds > rows:
        raise ValueError(f"cv={folds} asks for more folds than there are rows (n_samples={rows})")
    return list(pairwise(k * (rows // folds) + min(k, rows % folds) for k in range(folds + 1)))


def _splits(cv: Any, data: Dataset, groups: Any) -> Iterator[Split]:
    if isinstance(cv, numbers.Number):
        spans = (np.arange(*span) for span in _spans(cv, data.rows))
        cv = ((np.delete(np.arange(data.rows), test), test) for test in spans)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f'cv must be a number of folds, "loo", a splitter or splits, not {cv!r}')
    elif hasattr(cv, "split"):
        cv = cv.split(np.empty((data.rows, 0)), data.y, groups)
    for split in cv:
        train, test = (np.flatnonzero(r) if r.dtype == bool else r for r in map(np.asarray, split))
        for rows in (train, test):
            if not rows.size:
                raise ValueError("a split has no training rows, or no test rows")
            if rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < data.rows:
                raise ValueError(f"each part of a split must be row numbers below {data.rows}")
        yield train.astype(np.intp), test.astype(np.intp)


def _all_but_each(parts: Sequence[_plumbfit.Moments]) -> Iterator[_plumbfit.Moments]:
    after = list(accumulate(parts[:0:-1], _plumbfit.Moments.merged))[::-1]
    yield after[0]
    for k, before in enumerate(accumulate(parts[:-1], _plumbfit.Moments.merged), 1):
        yield before.merged(after[k]) if k < len(after) else before


def _fold_moments(
    data: Dataset, cv: Any, groups: Any
) -> Iterator[tuple[_plumbfit.Moments, _plumbfit.Moments]]:
    """The training and test moments of each fold."""
    if isinstance(cv, numbers.Number):
        tests = [data.moments(span) for span in _spans(cv, data.rows)]
        return zip(_all_but_each(tests), tests, strict=True)
    # A training set that is the rest of the rows is not kept: it may follow from the test sets.
    folds, tested = [], np.zeros(data.rows, np.intp)
    for train, test in _splits(cv, data, groups):
        unused = np.ones(data.rows, bool)
        unused[train] = unused[test] = False
        is_rest = len(train) + len(test) == data.rows and not unused.any()
        folds.append((None if is_rest else data.moments(rows=train), test))
        tested[test] += 1
    tests = [data.moments(rows=test) for _, test in folds]
    if (tested == 1).all() and all(train is None for train, _ in folds):
        return zip(_all_but_each(tests), tests, strict=True)
    trains = (t or data.moments(rows=np.delete(np.arange(data.rows), test)) for t, test in folds)
    return zip(trains, tests, strict=True)


def _errors_by_refit(
    data: Dataset, train: Array, test: Array, objective: Objective
) -> tuple[_plumbfit.Solution, list[float], list[float]]:
    """A fold's fit, MSE and variance, for data that is too wide to have p×p moments."""
    solution, weights = solve(data.only(train), objective), data.only(test).weights
    if weights is None or not weights.any():
        return solution, [np.nan] * solution.targets, [np.nan] * solution.targets
    predictions, _ = solution.predict(data.x, False)
    deviations = _plumbfit.score("r2", data.y, predictions, weights)[1]
    variances = [sd * sd if np.count_nonzero(weights) > 1 else np.nan for sd in deviations]
    return solution, _plumbfit.score("mse", data.y, predictions, weights)[0], variances


def _each_fit(
    data: Dataset, cv: Any, groups: Any, objectives: Sequence[Objective]
) -> Iterator[tuple[_plumbfit.Solution, list[float], list[float]]]:
    if data.is_wide:
        for train_rows, test_rows in _splits(cv, data, groups):
            yield from (_errors_by_refit(data, train_rows, test_rows, o) for o in objectives)
        return
    for train, test in _fold_moments(data, cv, groups):
        rows, features, targets = test.shape
        variances = (
            [sd * sd for sd in test.deviations[features:]] if rows > 1 else [np.nan] * targets
        )
        for objective in objectives:
            solution = train.solve(*objective)
            yield solution, test.errors_of(solution), variances


def fold_errors(data: Dataset, cv: Any, groups: Any, objectives: Sequence[Objective]) -> FoldErrors:
    errors, variances, doubtful = [], [], None
    for solution, mse, variance in _each_fit(data, cv, groups, objectives):
        errors.append(mse)
        variances.append(variance)
        if doubtful is None and (solution.rank < solution.features or not solution.is_accurate()):
            doubtful = solution
    if not errors:
        raise ValueError("cv gave no splits")
    squares, spreads = np.reshape([errors, variances], (2, -1, len(objectives), len(errors[0])))
    with np.errstate(all="ignore"):
        r2 = np.where(spreads == 0, squares == 0, 1 - squares / spreads)
    return FoldErrors(squares, r2, doubtful)


def _leave_one_out(data: Dataset, objective: Objective) -> FoldErrors:
    solution = solve(data, objective)
    if solution.rows < 2:
        raise ValueError("leave-one-out needs at least 2 rows")
    errors = np.full((data.rows, solution.targets), np.nan)
    if solution.has_inference:
        errors = solution.leave_one_out(data.x, data.y, data.weights) ** 2
    # A row of leverage 1 decides a coefficient on its own, so its fold is truly another fit.
    unsettled, present = np.isnan(errors[:, 0]), data.present
    rows = np.flatnonzero(unsettled if present is None else unsettled & present)
    everything = np.arange(data.rows if len(rows) else 0)
    if len(rows) and data.is_wide:
        for row in rows:
            errors[row] = _errors_by_refit(
                data, np.delete(everything, row), np.array([row]), objective
            )[1]
    elif len(rows):
        parts = [data.moments((row, row + 1)) for row in rows.tolist()]
        trains = _all_but_each([*parts, data.moments(rows=np.delete(everything, rows))])
        for row, test, train in zip(rows, parts, trains, strict=False):
            errors[row] = test.errors_of(train.solve(*objective))
    return FoldErrors(errors[:, None], np.full((data.rows, 1, 1), np.nan), solution)


def validate(
    data: Dataset, cv: Any, groups: Any, objective: Objective
) -> tuple[CrossValidation, _plumbfit.Solution | None]:
    check_groups(cv, groups)
    if is_leave_one_out(cv):
        errors = _leave_one_out(data, objective)
    else:
        errors = fold_errors(data, cv, groups, [objective])
    return CrossValidation(
        errors.mse.mean(axis=(1, 2)), errors.r2.mean(axis=(1, 2))
    ), errors.doubtful


def cross_validate(
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    fit_intercept: bool = True,
    alpha: float = 0.0,
    missing: str = "raise",
) -> CrossValidation:
    """The test error of least squares, or of ridge with `alpha`, on each fold.

    `cv` is a number of unshuffled folds, "loo" for leave-one-out, a scikit-learn splitter (which
    gets `groups`), or a list of (train, test) row numbers. Weights apply to fits and errors alike.
    `missing` is "raise" or "drop": means taken over all rows would leak into the test folds.
    """
    check_number("alpha", alpha)
    check_choice("missing", missing, ("raise", "drop"))
    check_aligned(X=X, groups=groups)
    data = prepare(X, y, sample_weight, missing=missing, intercept=fit_intercept, allow_1d=True)
    data, unit = data.with_unit_targets()
    result, doubtful = validate(data, cv, groups, Objective(bool(fit_intercept), alpha))
    if doubtful is not None:
        warn_if_doubtful(doubtful, data.schema, " in a training fold")
    with np.errstate(over="ignore"):
        return CrossValidation(result.mse * unit * unit, result.r2)
