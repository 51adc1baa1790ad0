"""Least squares in exact arithmetic on the float inputs: the oracle for every accuracy test."""

from dataclasses import dataclass
from fractions import Fraction

import mpmath
import numpy as np

mpmath.mp.dps = 60


def real(value):
    return mpmath.mpf(value.numerator) / value.denominator


def integers(column):
    """Integers and one factor whose products are the column's values."""
    ratios = [float(value).as_integer_ratio() for value in column]
    denominator = max(d for _, d in ratios)
    values = [n * (denominator // d) for n, d in ratios]
    common = min((v & -v for v in values if v), default=1)
    return np.array([v // common for v in values], dtype=object), Fraction(common, denominator)


def inverse(matrix):
    size = len(matrix)
    rows = [
        [*map(Fraction, row), *(Fraction(i == j) for j in range(size))]
        for i, row in enumerate(matrix)
    ]
    for k in range(size):
        rows[k] = [value / rows[k][k] for value in rows[k]]
        for i in range(size):
            if i != k and (factor := rows[i][k]):
                rows[i] = [a - factor * b for a, b in zip(rows[i], rows[k], strict=True)]
    return np.array([row[size:] for row in rows], dtype=object)


@dataclass
class ExactFit:
    """All values are mpmath numbers, so that no magnitude overflows."""

    coef: list
    intercept: mpmath.mpf
    stderr: list
    intercept_stderr: mpmath.mpf
    spreads: list  # Of each column: its root mean square, about the mean if there is an intercept.
    target_spread: mpmath.mpf
    unexplained: float  # The residual share of the target's sum of squares.
    condition: float
    clearance: float  # The least remainder of a column, relative to what rounding could leave.

    @property
    def size(self):
        return mpmath.norm([c * s for c, s in zip(self.coef, self.spreads, strict=True)])

    def error(self, coef):
        """The relative error of the standardised coefficient vector."""
        gaps = [
            (float(ours) - c) * s for ours, c, s in zip(coef, self.coef, self.spreads, strict=True)
        ]
        return float(mpmath.norm(gaps) / (self.size or 1))

    def intercept_error(self, intercept):
        return float(
            abs(float(intercept) - self.intercept) / (max(abs(self.intercept), self.size) or 1)
        )

    def stderr_error(self, stderr):
        return max(
            float(abs(float(ours) / s - 1)) for ours, s in zip(stderr, self.stderr, strict=True)
        )


def exact_fit(X, y, weights=None, intercept=True, alpha=0):
    X, rounding = np.asarray(X), np.finfo(X.dtype if np.asarray(X).dtype.kind == "f" else float).eps
    if weights is not None:
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    (n, p), parts = X.shape, [integers(column) for column in (*X.T, y)]
    w, weight_unit = integers(np.ones(n) if weights is None else weights)
    Z, units = np.column_stack([part[0] for part in parts]), [part[1] for part in parts]
    raw, total, sums = (Z.T * w) @ Z, w.sum(), w @ Z
    products = raw * Fraction(1) - (np.outer(sums, sums) * Fraction(1, total) if intercept else 0)
    penalties = np.diag([Fraction(alpha) / weight_unit / unit**2 for unit in units[:p]])
    inverted = inverse(products[:p, :p] + penalties)
    coef, means = inverted @ products[:p, p], sums * Fraction(intercept, total)
    squares = products[p, p] - coef @ products[:p, p]
    variance = squares / max(n - p - intercept, 1)
    origin = Fraction(intercept, total) + means[:p] @ inverted @ means[:p]
    norms = [mpmath.sqrt(real(products[j, j])) for j in range(p)]
    pairs = [(i, j) for i in range(p) for j in range(p)]
    scaled = np.reshape(
        [float(real(products[i, j]) / norms[i] / norms[j]) for i, j in pairs], (p, p)
    )
    scaled_inverse = np.reshape(
        [float(real(inverted[i, j]) * norms[i] * norms[j]) for i, j in pairs], (p, p)
    )
    return ExactFit(
        coef=[real(coef[j] * units[p] / units[j]) for j in range(p)],
        intercept=real((means[p] - means[:p] @ coef) * units[p]),
        stderr=[
            mpmath.sqrt(real(variance * inverted[j, j] * (units[p] / units[j]) ** 2))
            for j in range(p)
        ],
        intercept_stderr=mpmath.sqrt(real(variance * origin * units[p] ** 2)),
        spreads=[mpmath.sqrt(real(products[j, j] / total * units[j] ** 2)) for j in range(p)],
        target_spread=mpmath.sqrt(real(products[p, p] / total * units[p] ** 2)) or 1,
        unexplained=float(squares / (products[p, p] or 1)),
        condition=float(np.sqrt(np.linalg.norm(scaled, 2) * np.linalg.norm(scaled_inverse, 2))),
        clearance=float(
            1
            / mpmath.sqrt(sum(real(inverted[j, j] * raw[j, j]) for j in range(p)))
            / float(rounding)
        ),
    )


def digits(value, reference):
    """The correct significant digits of `value`."""
    error = abs(float(value) - mpmath.mpf(reference)) / (abs(mpmath.mpf(reference)) or 1)
    return 16.0 if error < 1e-16 else float(-mpmath.log10(error))
