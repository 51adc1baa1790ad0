"""Fixed effects and instruments in exact rational arithmetic, with a dummy for every level."""

from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat


def rational(value):
    return fmpq(*Fraction(value).as_integer_ratio())


def matrix(*blocks):
    """Arrays side by side, each in its own dtype so that no long integer is rounded."""
    parts = [np.asarray(block).reshape(len(block), -1).tolist() for block in blocks]
    return fmpq_mat(
        [[rational(v) for part in row for v in part] for row in zip(*parts, strict=True)]
    )


def diagonal(values):
    return fmpq_mat([[v * (i == j) for j in range(len(values))] for i, v in enumerate(values)])


def independent_dummies(effects, rows):
    """Dummies that span the effects, with none to spare. With no effect that is a constant."""
    dummies = np.hstack([np.ones((rows, 1), int), *(e[:, None] == np.unique(e) for e in effects)])
    reduced, rank = matrix(dummies).rref()
    return dummies[:, [next(j for j, v in enumerate(row) if v) for row in reduced.tolist()[:rank]]]


def without_singletons(effects, rows):
    kept = np.arange(rows)
    while effects:
        counts = [np.bincount(effect[kept])[effect[kept]] for effect in effects]
        if (lonely := np.min(counts, axis=0) == 1).all():
            return kept[:0]
        if not lonely.any():
            break
        kept = kept[~lonely]
    return kept


class Exact:
    """Two-stage least squares of y on X and the dummies, with Z in place of X as instruments."""

    def __init__(self, X, y, weights, effects, Z=None):
        dummies = independent_dummies(effects, len(y))
        self.rows, self.slopes = len(y), X.shape[1]
        self.parameters = self.slopes + dummies.shape[1]
        self.weights = [rational(weight) for weight in weights.tolist()]
        design, weighing = matrix(X, dummies), diagonal(self.weights)
        stage = design
        if Z is not None:
            others = matrix(Z, dummies)
            weighted = others.transpose() * weighing
            stage = others * (weighted * others).solve(weighted * design)
        self.bread = (stage.transpose() * weighing * stage).inv()
        self.influence = self.bread * stage.transpose() * weighing
        estimates = self.influence * matrix(y)
        self.coef = np.array([float(v) for v in estimates.entries()[: self.slopes]])
        self.fitted = design * estimates
        self.residuals = (matrix(y) - self.fitted).entries()
        hat = stage * self.influence
        self.slack = [1 - hat[i, i] for i in range(self.rows)]
        self.squares = sum(w * e * e for w, e in zip(self.weights, self.residuals, strict=True))
        self.freedom = self.rows - self.parameters

    def _errors(self, noise, correction):
        covariance = self.influence * noise * self.influence.transpose()
        return np.sqrt([float(covariance[j, j] * correction) for j in range(self.slopes)])

    def classical(self):
        variance = self.squares / self.freedom
        return np.sqrt([float(self.bread[j, j] * variance) for j in range(self.slopes)])

    def robust(self, kind):
        power = {"HC2": 1, "HC3": 2}.get(kind, 0)
        pooled = self.squares / self.freedom
        terms = zip(self.residuals, self.slack, self.weights, strict=True)
        noise = [e * e / s**power if s or not power else pooled / w for e, s, w in terms]
        return self._errors(diagonal(noise), fmpq(self.rows, self.freedom) if kind == "HC1" else 1)

    def shared(self, kernel, correction):
        """With the products of residuals times a matrix of integers."""
        residuals = diagonal(self.residuals)
        return self._errors(residuals * fmpq_mat(kernel.tolist()) * residuals, correction)
