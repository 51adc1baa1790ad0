"""Least squares and ridge to 25 proven digits, for any shape and rank.

`exact.py` uses fractions, which take too long past a few dozen columns. Here the cross-products
are exact integers too, but they are solved in ball arithmetic: each number carries a proven bound
on its error, and the precision doubles until the bounds are small enough.
"""

from dataclasses import dataclass

import flint
import mpmath
import numpy as np
from exact import ExactFit
from flint import arb, arb_mat, fmpz_mat, nmod_mat

PRIME = 4_000_000_000_000_000_037
ERROR = 1e-25  # Of coefficients and intercepts, as `ExactFit` measures them.
STDERR_ERROR = 1e-15
PERFECT = 1e-40  # An unexplained share below this is a perfect fit, whose errors mean nothing.

balls = np.frompyfunc(arb, 1, 1)


@dataclass
class Answer:
    """With dependent columns, the coefficients are those of least norm, the intercept aside."""

    fits: list  # An ExactFit for each target. A standard error that does not exist is NaN.
    rank: int
    identified: np.ndarray
    intercept_identified: bool

    @property
    def condition(self):
        return max(fit.condition for fit in self.fits)

    @property
    def clearance(self):
        return min(fit.clearance for fit in self.fits)


class NeedsMoreBitsError(Exception):
    pass


def as_integers(table):
    """Python integers, and each column's exponent, with `table == integers * 2**exponents`."""
    fractions, exponents = np.frexp(np.asarray(table, np.float64))
    digits = np.ldexp(fractions, 53).astype(np.int64)
    # Dropping trailing zeros keeps dummies and counts small, and their products quick.
    zeros = np.maximum(np.frexp(digits & -digits)[1] - 1, 0)
    digits, exponents = digits >> zeros, exponents - 53 + zeros
    least = np.where(digits != 0, exponents, 2000).min(axis=0) * digits.any(axis=0)
    shifts = np.where(digits != 0, exponents - least, 0)
    return digits.astype(object) << shifts.astype(object), least


def as_array(matrix):
    array = np.empty(matrix.nrows() * matrix.ncols(), object)
    array[:] = matrix.entries()
    return array.reshape(matrix.nrows(), matrix.ncols())


def as_matrix(array):
    return arb_mat(*array.shape, array.ravel().tolist())


def times(left, right):
    return as_array(as_matrix(left) * as_matrix(right))


def roots(values):
    return np.array([value.nonnegative_part().sqrt() for value in values], object)


def invert(matrix):
    """The inverse of a positive definite matrix, whose diagonal may span any range."""
    scales = 1 / roots(matrix.diagonal())
    scales = np.outer(scales, scales)
    try:
        return as_array(as_matrix(matrix * scales).inv()) * scales
    except ZeroDivisionError:
        raise NeedsMoreBitsError from None


def middle(ball):
    mantissa, exponent = ball.mid().man_exp()
    return mpmath.mpf((int(mantissa), int(exponent)))


def norm(values):
    return sum((value * value for value in values), arb(0)).nonnegative_part().sqrt()


def require_within(values, bound):
    if not all(value.rad() <= bound.mid() for value in values) or not bound.is_finite():
        raise NeedsMoreBitsError


class Products:
    """The exact weighted cross-products of `[1 X Y]`."""

    def __init__(self, X, Y, weights, intercept):
        (self.rows, self.width), self.intercept = X.shape, intercept
        self.rounding = float(np.finfo(X.dtype).eps)
        table, self.exponents = as_integers(np.column_stack([np.ones(len(X)), X, Y]))
        left = right = fmpz_mat(table.tolist())
        self.weight_exponent = 0
        if weights is not None:
            integers, (self.weight_exponent,) = as_integers(weights[:, None])
            right = fmpz_mat((table * integers).tolist())
        self.raw = as_array(left.transpose() * right)
        # Centring while all is still an integer means that no offset costs a digit.
        self.centred = self.raw[1:, 1:] * self.raw[0, 0]
        if intercept:
            self.centred -= np.outer(self.raw[0, 1:], self.raw[0, 1:])

    def dependencies(self):
        """Flags for `[1 X]`: which columns are independent of those before, and of all others.

        Elimination modulo a prime is exact and quick. It errs only if the prime divides a minor
        that is not zero, which has a chance of about 1e-18 each.
        """
        first, end = int(not self.intercept), self.width + 1
        matrix = fmpz_mat(self.raw[first:end, first:end].tolist())
        reduced, rank = nmod_mat(matrix, PRIME).rref()
        entries = np.array([int(value) != 0 for value in reduced.entries()])
        entries = entries.reshape(end - first, -1)[:rank]
        independent, identified = np.zeros((2, end), bool)
        pivots = first + entries.argmax(axis=1)
        independent[pivots], identified[pivots] = True, entries.sum(axis=1) == 1
        return independent, identified

    def in_user_units(self):
        """The total weight; the means, mean squares and mean centred products of `[X Y]`."""
        total = arb(self.raw[0, 0])
        units = np.array([arb(2) ** int(exponent) for exponent in self.exponents[1:]], object)
        return (
            total * arb(2) ** int(self.weight_exponent),
            balls(self.raw[0, 1:]) * units / total * int(self.intercept),
            balls(self.raw.diagonal()[1:]) * units * units / total,
            balls(self.centred) * np.outer(units / total, units / total),
        )


def least_norm(slopes, regressions):
    """Share out `slopes`, given each dependent column's regression T on the independent ones.

    The dependent columns take z and the others keep `slopes − Tz`. The norm is least where
    `(I + TᵀT)z = Tᵀslopes`, which has a twin in TTᵀ for when that is the smaller matrix.
    """
    independent, dependent = regressions.shape
    if dependent <= independent:
        normal = times(regressions.T, regressions) + np.eye(dependent, dtype=object)
        shares = times(invert(normal), times(regressions.T, slopes))
        return slopes - times(regressions, shares), shares
    normal = times(regressions, regressions.T) + np.eye(independent, dtype=object)
    kept = times(invert(normal), slopes)
    return kept, times(regressions.T, kept)


def condition_number(cross, inverse, kept):
    """The ratio of the extreme singular values, other than 0, of columns scaled to unit norm.

    Only largest eigenvalues are safe in float64, so the least comes from the inverse.
    """
    if not len(kept):
        return 1.0
    spreads = roots(cross.diagonal())
    scales = np.array([arb(0) if spread.is_zero() else 1 / spread for spread in spreads], object)
    values = np.linalg.eigvalsh((cross * np.outer(scales, scales)).astype(float))
    if values[-len(kept)] > 1e-6 * values[-1] or (
        len(kept) < len(cross) and values[-len(kept)] > 1e-12 * values[-1]
    ):
        return float(np.sqrt(values[-1] / values[-len(kept)]))
    # With dependent columns this is an upper bound, since leaving some out cannot raise the least.
    scaled_inverse = (inverse * np.outer(spreads[kept], spreads[kept])).astype(float)
    return float(np.sqrt(values[-1] * np.linalg.eigvalsh(scaled_inverse)[-1]))


def solve(products, independent, identified, alpha, targets):
    """An ExactFit for each of `targets`, at the current precision."""
    p, (weight, means, mean_squares, cross) = products.width, products.in_user_units()
    kept, dropped = np.flatnonzero(independent[1:]), np.flatnonzero(~independent[1:])
    spreads, targets = roots(cross.diagonal()), p + targets
    cross[range(p), range(p)] += arb(float(alpha)) / weight
    inverse = invert(cross[np.ix_(kept, kept)])
    slopes = times(inverse, cross[np.ix_(kept, targets)])
    coef = np.full((p, len(targets)), arb(0))
    coef[kept] = slopes
    if len(dropped):
        regressions = times(inverse, cross[np.ix_(kept, dropped)])
        coef[kept], coef[dropped] = least_norm(slopes, regressions)

    # The variances of the intercept and the slopes, for residuals of variance 1.
    variances = np.full(p + 1, arb(1))
    variances[0] += means[kept] @ times(inverse, means[kept, None])[:, 0]
    variances[1 + kept] = inverse.diagonal()
    for variance in variances:
        require_within([variance], STDERR_ERROR * variance)
    factors = [middle(root) for root in roots(variances)]
    factors = np.where(identified, factors, mpmath.nan)
    freedom = products.rows - len(kept) - products.intercept
    inflation = float(norm(roots(inverse.diagonal() * mean_squares[kept])))
    shared = {
        "spreads": [middle(spread) for spread in spreads[:p]],
        "condition": condition_number(cross[:p, :p], inverse, kept),
        "clearance": 1 / inflation / products.rounding if inflation else np.inf,
    }

    fits = []
    for target, own, basic in zip(targets, coef.T, slopes.T, strict=True):
        standardised, intercept = own * spreads[:p], means[target] - means[:p] @ own
        size, total = norm(standardised), cross[target, target]
        require_within(standardised, ERROR * size)
        require_within([intercept], ERROR * (size + abs(intercept)))
        residual, deviation = arb(0), mpmath.nan
        if freedom > 0 and not alpha:
            residual = total - basic @ cross[kept, target]
            require_within([residual], STDERR_ERROR * (abs(residual) + PERFECT * total))
            deviation = mpmath.sqrt(abs(middle(residual)) / freedom)
        fit = ExactFit(
            coef=[middle(value) for value in own],
            intercept=middle(intercept),
            stderr=[deviation * factor for factor in factors[1:]],
            intercept_stderr=deviation * factors[0],
            target_spread=middle(spreads[target]) or 1,
            unexplained=float(middle(residual) / (middle(total) or 1)),
            **shared,
        )
        fits.append(fit)
    return fits


def solve_to_enough_bits(*arguments):
    for bits in (192, 384, 768, 1536, 3072):
        try:
            with flint.ctx.workprec(bits):
                return solve(*arguments)
        except NeedsMoreBitsError:
            continue
    raise ArithmeticError("the oracle cannot prove its digits")


def oracle(X, y, weights=None, intercept=True, alpha=0.0):
    """The right answer for y of shape (n,) or (n, targets). `alpha` is 0, or all above 0."""
    Y = y.reshape(len(y), -1)
    if weights is not None:
        X, Y, weights = X[weights > 0], Y[weights > 0], weights[weights > 0]
    products, alphas = Products(X, Y, weights, intercept), np.broadcast_to(alpha, Y.shape[1])
    if alphas.any():
        independent = identified = np.ones(X.shape[1] + 1, bool)
    else:
        independent, identified = products.dependencies()
    fits = np.empty(len(alphas), object)
    for value in np.unique(alphas):
        targets = np.flatnonzero(alphas == value)
        fits[targets] = solve_to_enough_bits(products, independent, identified, value, targets)
    return Answer(list(fits), int(independent[1:].sum()), identified[1:], bool(identified[0]))
