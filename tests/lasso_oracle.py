"""The elastic net's optimality conditions in exact arithmetic."""

from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat


def rational(value):
    return fmpq(*Fraction(value.item() if hasattr(value, "item") else value).as_integer_ratio())


class Conditions:
    """For some signs, the exact solution on their support, and whether it is the minimiser."""

    def __init__(self, X, y, weights=None, intercept=True):
        weights = np.ones(len(y)) if weights is None else weights
        X, y, weights = X[weights != 0], y[weights != 0], weights[weights != 0]
        shares = [*map(rational, weights)]
        total = sum(shares)
        self.shares = [share / total for share in shares]
        rows = [[*map(rational, row), rational(value)] for row, value in zip(X, y, strict=True)]
        means = (fmpq_mat([self.shares]) * fmpq_mat(rows)).entries()
        self.means = means if intercept else [fmpq(0)] * len(means)
        self.rows = [[a - b for a, b in zip(row, self.means, strict=True)] for row in rows]
        pairs = zip(self.rows, self.shares, strict=True)
        self.weighted = fmpq_mat([[share * own for own in row] for row, share in pairs]).transpose()

    def error(self, coef, alpha, l1_ratio=1.0, positive=False):
        """The relative error of the standardised coefficients. It fails if the zeros are wrong."""
        active = np.flatnonzero(coef).tolist()
        l1 = rational(alpha) * rational(l1_ratio)
        l2, count = rational(alpha) - l1, len(active)
        kept = fmpq_mat([[row[j] for j in [*active, -1]] for row in self.rows])
        products = (self.weighted * kept).tolist()
        exact = []
        if active:
            system = fmpq_mat([products[j][:count] for j in active])
            for k in range(count):
                system[k, k] += l2
            sides = [[products[j][count] - l1 * int(np.sign(coef[j]))] for j in active]
            exact = system.solve(fmpq_mat(sides)).entries()
        for j, value in zip(active, exact, strict=True):
            assert (value > 0) == (coef[j] > 0), f"term {j} should be 0"
            assert value > 0 or not positive
        for j in set(range(len(coef))) - set(active):
            pull = products[j][count] - sum(a * b for a, b in zip(products[j], exact, strict=False))
            # The slack is for alphas that were rounded, as that at the top of a grid is.
            assert (pull if positive else abs(pull)) <= l1 * (1 + fmpq(1, 10**13)), f"{j} is not 0"
        squares = [products[j][k] for k, j in enumerate(active)]
        gaps = [rational(coef[j]) - value for j, value in zip(active, exact, strict=True)]
        size = sum(own * value**2 for own, value in zip(squares, exact, strict=True))
        size = max(size, products[-1][count] / 10**6)
        error = sum(own * gap**2 for own, gap in zip(squares, gaps, strict=True))
        self.intercept = self.means[-1] - sum(
            self.means[j] * value for j, value in zip(active, exact, strict=True)
        )
        return float(error / size) ** 0.5 if active else 0.0
