"""What is derived from a fit, by the textbook formulas in ball arithmetic.

The formulas cancel freely, but there are bits to spare, and `rounded` refuses a value whose digits
are not proven. Use everything here within `precise()`.
"""

from itertools import combinations

import flint
import numpy as np
from flint import arb
from oracle import NeedsMoreBitsError, as_matrix, balls, invert, oracle, times

BITS = 1024


def precise():
    return flint.ctx.workprec(BITS)


def exactly(values):
    return balls(np.asarray(values, np.float64).astype(object))


def is_zero(ball):
    """No draw cancels hundreds of digits by chance, so a ball around 0 is 0."""
    return ball.contains(0)


def rounded(values):
    def one(ball):
        if not ball.is_finite() or not (is_zero(ball) or ball.rel_accuracy_bits() > 60):
            raise NeedsMoreBitsError
        return 0.0 if is_zero(ball) else float(ball)

    return np.asarray(np.frompyfunc(one, 1, 1)(values), float)


def deviations(variances):
    """The square roots as floats, with NaN for a variance that is zero or negative."""
    return np.array([rounded(v.sqrt()) if v > 0 else np.nan for v in variances])


def sums_by(codes, rows):
    order = np.argsort(codes, kind="stable")
    return np.add.reduceat(rows[order], np.unique(codes[order], return_index=True)[1])


class Derived:
    """A fit of full rank, with positive weights. The intercept is the first term."""

    def __init__(self, X, y, weights=None, intercept=True, alpha=0.0):
        self.data, self.intercept = (X, y, weights), intercept
        self.design, target = self.terms_of(X), exactly(y)
        self.rows, self.terms = self.design.shape
        self.weights = exactly(np.ones(len(y)) if weights is None else weights)
        weighted = self.design * self.weights[:, None]
        penalties = np.diag(exactly([0] * intercept + [alpha] * X.shape[1]))
        self.bread = invert(times(weighted.T, self.design) + penalties)
        self.pulls = times(weighted, self.bread)  # How each y moves each coefficient.
        self.coef = target @ self.pulls
        self.residuals = target - self.design @ self.coef
        self.leverage = (self.pulls * self.design).sum(axis=1)
        self.alone = np.array([is_zero(1 - h) for h in self.leverage])
        self.slack = np.where(self.alone, arb(1), 1 - self.leverage)
        self.squares = self.weights * self.residuals * self.residuals
        self.freedom = self.rows - self.terms
        self.variance = self.squares.sum() / self.freedom

    def terms_of(self, X):
        return exactly(np.c_[np.ones((len(X), int(self.intercept))), X])

    def covariance(self, cov_type, clusters=None):
        if cov_type == "classical":
            return self.bread * self.variance
        if cov_type == "cluster":
            return self.clustered(clusters) * (self.rows - 1) / self.freedom
        squares = self.squares
        if cov_type in ("HC2", "HC3"):
            inflated = squares / self.slack ** (1 if cov_type == "HC2" else 2)
            squares = np.where(self.alone, self.variance, inflated)
        sandwich = times(self.pulls.T, self.pulls * (squares / self.weights)[:, None])
        return sandwich * self.rows / self.freedom if cov_type == "HC1" else sandwich

    def clustered(self, clusters):
        """Inclusion and exclusion over the columns of `clusters`, each part with its G/(G − 1)."""
        scores, total = self.pulls * self.residuals[:, None], 0
        for size in range(1, clusters.shape[1] + 1):
            for columns in combinations(clusters.T, size):
                codes = np.unique(np.transpose(columns), axis=0, return_inverse=True)[1]
                sums = sums_by(codes.ravel(), scores)
                total = total - (-1) ** size * times(sums.T, sums) * len(sums) / (len(sums) - 1)
        return total

    def f(self, covariance):
        """Wald's F for the slopes, and how unlike the classical one their covariance is in shape.

        F is NaN unless that covariance is positive definite.
        """
        slopes = slice(int(self.intercept), None)
        block, bread, coef = (
            covariance[slopes, slopes],
            self.bread[slopes, slopes],
            self.coef[slopes],
        )
        if not all(as_matrix(block[:k, :k]).det() > 0 for k in range(1, len(coef) + 1)):
            return np.nan, np.inf
        inverse = invert(block)
        condition = (inverse * bread).sum() * (invert(bread) * block).sum()
        return float(rounded(coef @ inverse @ coef / len(coef))), float(condition)

    def predictions(self, X, covariance):
        """The mean at each row of X, and its variance."""
        rows = self.terms_of(X)
        return rows @ self.coef, (times(rows, covariance) * rows).sum(axis=1)

    def influence(self):
        shares = self.squares / self.slack
        others = (self.squares.sum() - shares) / (self.freedom - 1)
        scaled = self.residuals * np.array([v.sqrt() for v in self.weights / self.slack])
        measures = {
            "studentized": scaled / self.variance.sqrt(),
            "studentized_external": scaled / np.array([v.sqrt() for v in others]),
            "cooks_distance": shares * self.leverage / self.slack / self.variance / self.terms,
        }
        measures = {name: np.where(self.alone, np.nan, rounded(v)) for name, v in measures.items()}
        return {"leverage": rounded(self.leverage), **measures}

    def left_out(self):
        """Each row's residual from the fit to the others, of least norm if it is undetermined."""
        (X, y, weights), residuals = self.data, rounded(self.residuals / self.slack)
        for row in np.flatnonzero(self.alone):
            rest = np.arange(self.rows) != row
            own = None if weights is None else weights[rest]
            (fit,) = oracle(X[rest], y[rest], own, self.intercept).fits
            residuals[row] = float(y[row]) - fit.intercept - np.dot(fit.coef, X[row].tolist())
        return residuals


def ridge_left_out(X, y, weights, intercept, alpha):
    """Ridge's leave-one-out residuals, through the smaller of the p×p and n×n forms."""
    if X.shape[1] + intercept < len(X):
        return Derived(X, y, weights, intercept, alpha).left_out()
    table, weights = exactly(X), exactly(np.ones(len(X)) if weights is None else weights)
    inverse = invert(times(table, table.T) + np.diag(arb(float(alpha)) / weights))
    if intercept:
        sums = inverse.sum(axis=1)
        inverse = inverse - np.outer(sums, sums) / sums.sum()
    return rounded(inverse @ exactly(y) / inverse.diagonal())


def absorbed_fit(X, codes, y, weights):
    """Least squares on X, an intercept, and a dummy for each code but 0. No dummy is ever formed.

    Returns the coefficients and their errors, as intercept, X, dummies; and the fitted values.
    """
    table, weights = exactly(np.c_[X, y]), exactly(weights)
    totals = sums_by(codes, weights)
    means = sums_by(codes, table * weights[:, None]) / totals[:, None]
    within = table - means[codes]
    cross = times(within.T, within * weights[:, None])
    bread = invert(cross[:-1, :-1])
    slopes = bread @ cross[:-1, -1]
    variance = (cross[-1, -1] - slopes @ cross[:-1, -1]) / (len(y) - len(slopes) - len(totals))
    # Row 0 gives the intercept, and the others each level's difference from it.
    gaps = np.vstack([means[0], means[1:] - means[0]])
    effects = gaps[:, -1] - gaps[:, :-1] @ slopes
    factors = 1 / totals + (times(gaps[:, :-1], bread) * gaps[:, :-1]).sum(axis=1)
    factors[1:] += 1 / totals[0]
    return (
        rounded(np.r_[effects[:1], slopes, effects[1:]]),
        deviations(np.r_[factors[:1], bread.diagonal(), factors[1:]] * variance),
        rounded(means[codes, -1] + within[:, :-1] @ slopes),
    )
