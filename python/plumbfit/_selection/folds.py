"""The errors of folds that learn means and levels from their training rows alone.

Most folds learn what all the rows did, and the core scores those in one call. The others are
coded anew and refitted.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _plumbfit
from .._estimators.solving import Objective, solve
from .._inputs.conversion.arrays import Array, is_sparse
from .._inputs.conversion.columns import Text
from .._inputs.conversion.labels import count_codes
from .._inputs.dataset import Dataset
from .._inputs.terms.coding import Unseen
from .._inputs.terms.features import Features, Table
from .._inputs.terms.schema import Schema
from .splits import Split, listed_rows


def _other_columns(data: Dataset, gappy: list[int]) -> Table:
    features, known = data.features, data.schema.columns
    others = sorted(set(range(features.width)) - set(gappy))
    if not others:
        return np.zeros((data.rows, 1))
    if (matrix := features.matrix) is not None:
        matrix = matrix.tocsr() if is_sparse(matrix) else matrix
        return Schema(len(others)).encode(Features(data.rows, matrix[:, others]))
    schema = Schema(len(others), tuple(known[j] for j in others) if known else ())
    columns = [features.columns[j] for j in others]
    return schema.encode(Features(data.rows, columns=columns, names=schema.names), data.present)


class Folds:
    """Finds the folds of one dataset that learn something of their own, and codes them."""

    def __init__(self, data: Dataset, intercept: bool, penalised: bool) -> None:
        self.data, self.intercept, self.penalised = data, intercept, penalised
        self.unseen: list[Unseen] = []
        self._gappy: list[int] = []  # The columns of numbers in which a mean was filled.
        self._levels: list[tuple[Array, Array]] = []  # Each category's codes, and their counts.
        features = data.features
        if data.missing == "mean":
            gaps = _plumbfit.flag_rows(features.gaps(), data.weights).missing_counts
            self._gappy = [j for j, count in enumerate(gaps) if count]
        # A penalty gives 0 to a level that has no training row, which is all that "raise" asks.
        if features.is_numeric or (data.missing == "raise" and penalised):
            return
        for j, column in enumerate(features.columns):
            if isinstance(column, Text):
                codes = np.add(column.codes, 1, dtype=np.int32)  # A gap is a level too.
                counts = count_codes(codes, len(column.labels) + 1, data.present)
                self._levels.append((codes, counts))
                self._gappy = [other for other in self._gappy if other != j]

    def learns_anew(self, split: Split) -> bool:
        return bool(self._gappy) or self._lacks_level(split)

    def _lacks_level(self, split: Split) -> bool:
        if not self._levels:
            return False
        train, test = split
        rows = listed_rows(test if train is None else train)
        if self.data.weights is not None:
            rows = rows[self.data.weights[rows] != 0]
        for codes, counts in self._levels:
            own = count_codes(codes[rows], len(counts))
            if np.count_nonzero(counts - own if train is None else own) < np.count_nonzero(counts):
                return True
        return False

    def recoded(self, split: Split) -> tuple[Dataset, Split] | None:
        """The data in the fold's own coding, and its split, unless no test row is left."""
        data, train, test = self.data, split[0], listed_rows(split[1])
        tested = np.zeros(data.rows, bool)
        tested[test] = True
        uses = ~tested if train is None else np.bincount(train.astype(np.intp), None, data.rows)
        weights = uses if data.weights is None else uses * data.weights.astype(np.float64)
        schema = data.schema.restricted_to(data.features, weights != 0)
        schema = schema.coded(self.intercept, self.penalised)
        # A lone category of one level would leave the core no term to fit.
        schema = schema if schema.terms else schema.coded(self.intercept, True)
        if data.weights is not None:
            tested &= data.weights != 0
        unseen: list[Unseen] = []
        table = schema.encode(data.features, tested, unseen)
        self.unseen += unseen
        if data.missing != "drop":
            # A column with no training value is all 0, and so takes no part.
            fill = np.nan_to_num(_plumbfit.observed_means(table, weights))
            schema = replace(schema, fill=tuple(fill.tolist()))
            table = schema.encode(data.features, tested, [])
        elif unseen:
            train = np.flatnonzero(uses).astype(np.uintp) if train is None else train
            test = test[~np.logical_or.reduce([found.rows[test] for found in unseen])]
            if not test.size:
                return None
        return replace(data, x=table, schema=schema), (train, test)


class RidgeFolds(Folds):
    """Scores folds for each alpha, which may be 0, and gathers what deserves a warning."""

    def __init__(self, data: Dataset, intercept: bool, alphas: Sequence[float]) -> None:
        super().__init__(data, intercept, any(alphas))
        self.alphas = list(alphas)
        # The first fit that is rank-deficient or inaccurate, with the names for its warning.
        self.unreliable_fit: tuple[_plumbfit.Fit, Schema] | None = None

    def errors(self, splits: Sequence[Split]) -> tuple[Array, Array]:
        """The mean squared errors by fold, alpha and target, and the test rows' variances."""
        own = [self.learns_anew(split) for split in splits]
        if not any(own):
            return self._scored(self.data, splits)
        shape = (len(splits), len(self.alphas), len(self.data.target_names))
        squares, variances = np.empty(shape), np.empty((shape[0], 1, shape[2]))
        if shared := [k for k in range(len(splits)) if not own[k]]:
            squares[shared], variances[shared] = self._scored(
                self.data, [splits[k] for k in shared]
            )
        for k in np.flatnonzero(own).tolist():
            squares[k : k + 1], variances[k : k + 1] = self._refitted(splits[k])
        return squares, variances

    @property
    def rows_learn_alike(self) -> bool:
        """Whether leaving out any one row leaves the means and levels as they are."""
        return not (self._gappy or any((counts == 1).any() for _, counts in self._levels))

    def _present_among(self, rows: Array) -> list[int]:
        """Those rows, and any that is alone in its level, as far as they are present."""
        for codes, counts in self._levels:
            rows = rows | (counts == 1)[codes]
        present = self.data.present
        return np.flatnonzero(rows if present is None else rows & present).tolist()

    def rows_that_teach(self) -> list[int]:
        """Those without which the means or the levels may be others."""
        return self._present_among(np.full(self.data.rows, bool(self._gappy)))

    def predictions_without(self, row: int) -> Any:
        """A row's predictions by target and alpha, from all other rows."""
        if (fold := self.recoded((None, (row, row + 1)))) is None:
            return np.nan
        data = fold[0]
        weights = np.ones(data.rows) if data.weights is None else data.weights.astype(np.float64)
        weights[row] = 0
        others = replace(data, weights=weights)
        fits = (solve(others, Objective(self.intercept, [alpha])) for alpha in self.alphas)
        return np.transpose([fit.predict(data.x, flat=False).values[row] for fit in fits])

    def row_errors(self, squares: Array) -> Array:
        """Leave-one-out errors by row, alpha and target, from those with shared means and levels.

        Only a row that is alone in its level, or has a part in a mean, needs another.
        """
        data = self.data
        if self._gappy:
            complete, gappy = _other_columns(data, self._gappy), (data.features.gaps(), self._gappy)
            squares = _plumbfit.errors_with_moving_means(
                complete,
                data.targets,
                data.weights,
                gappy=gappy,
                intercept=self.intercept,
                alphas=self.alphas,
            )
        for row in self._present_among(np.asarray(np.isnan(squares).any(axis=(1, 2)))):
            squares[row] = self._refitted((None, (row, row + 1)))[0][0]
        if (present := data.present) is not None:
            squares[~present] = np.nan
        return squares

    def _refitted(self, split: Split) -> tuple[Array, Array]:
        if (fold := self.recoded(split)) is None:
            return np.full((1, 1, 1), np.nan), np.full((1, 1, 1), np.nan)
        return self._scored(fold[0], [fold[1]])

    def _scored(self, data: Dataset, splits: Sequence[Split]) -> tuple[Array, Array]:
        with data.explained():
            errors = _plumbfit.fold_errors(
                data.x,
                data.targets,
                data.weights,
                splits=splits,
                intercept=self.intercept,
                alphas=self.alphas,
            )
        if errors.fit_to_warn_of is not None and self.unreliable_fit is None:
            self.unreliable_fit = errors.fit_to_warn_of, data.schema
        shape = (len(splits), -1, len(data.target_names))
        return np.reshape(errors.mean_squares, shape), np.reshape(errors.variances, shape)
