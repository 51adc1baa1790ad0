"""Least squares to 14 digits or more without plumbfit, for tables whose answer is not known.

A float64 Cholesky factor proposes corrections, and residuals in `numpy.longdouble` decide where
they lead. So the factor's rounding slows the convergence, but does not move the answer.
"""

import numpy as np
from scipy import linalg, sparse

WIDE = np.longdouble
CHUNK_ROWS = 2048
TOLERANCE = 1e-15  # Corrections stop once one is this small, relative to the answer.


class Reference:
    """The fit of one target with an intercept, and how far other fits are from it.

    X is an array or a sparse matrix. Say if its columns are `dependent`: the coefficients are then
    not unique, so fits are compared by their fitted values.
    """

    def __init__(self, X, y, alpha=0, dependent=False):
        self.X, self.dependent = X, dependent
        self.means = np.asarray(X.mean(axis=0, dtype=float))
        products = self.cross_products()
        self.spreads = np.sqrt(np.diag(products))
        self.coef = self.refined(np.asarray(y, WIDE), alpha, self.solver(products, alpha))

    def error(self, coef):
        """The relative error of the standardised coefficients, or of the centred fitted values."""
        measure = self.fitted if self.dependent else lambda values: values * self.spreads
        difference = np.asarray(coef, WIDE).ravel() - self.coef
        return float(np.linalg.norm(measure(difference)) / np.linalg.norm(measure(self.coef)))

    def chunks(self, dtype):
        """Slices of rows, with their values. Dense ones are centred, so offsets cost no digits."""
        for start in range(0, self.X.shape[0], CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            chunk = self.X[rows].astype(dtype)
            yield rows, chunk if sparse.issparse(chunk) else chunk - self.means

    def cross_products(self):
        if sparse.issparse(self.X):
            raw = (self.X.T @ self.X).toarray()
            return raw - self.X.shape[0] * np.outer(self.means, self.means)
        return sum(chunk.T @ chunk for _, chunk in self.chunks(float))

    def solver(self, products, alpha):
        """A function that solves the normal equations roughly. Redundant columns get zero."""
        scaled = (products + alpha * np.eye(len(products))) / np.outer(self.spreads, self.spreads)
        factor, order, rank, _ = linalg.lapack.dpstrf(scaled, tol=1e-10 if self.dependent else 0)
        if self.dependent == (rank == len(products)):
            raise ValueError(f"dependent={self.dependent}, but the rank is {rank} of {len(order)}")
        kept, factor = order[:rank] - 1, np.asfortranarray(factor[:rank, :rank])

        def solve(gradient):
            step = np.zeros(len(gradient))
            step[kept] = linalg.cho_solve((factor, False), (gradient / self.spreads)[kept])
            return step / self.spreads

        return solve

    def fitted(self, coef):
        values = np.concatenate([chunk.dot(coef) for _, chunk in self.chunks(WIDE)])
        return values - values.mean()

    def refined(self, y, alpha, solve):
        coef, residuals = np.zeros(self.X.shape[1], WIDE), y - y.mean()
        attempts = []
        for _ in range(50):
            residuals -= residuals.mean()
            gradient = sum(chunk.T.dot(residuals[rows]) for rows, chunk in self.chunks(WIDE))
            step = solve((gradient - alpha * coef).astype(float))
            coef = coef + step
            attempts.append(coef)
            change = np.linalg.norm(step * self.spreads) / np.linalg.norm(coef * self.spreads)
            if change < TOLERANCE:
                return coef
            residuals = y - y.mean() - self.fitted(coef)
        if change < 1e-13:
            # Near κ = 1e6 the corrections end as rounding noise, which averages out.
            return np.mean(attempts[10:], axis=0)
        raise ArithmeticError(
            f"the reference is unsure by {change:.0e}; numpy.longdouble has "
            f"{np.finfo(WIDE).precision} digits here, and it needs 18"
        )
