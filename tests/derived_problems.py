"""Generated problems on which leverage, the sandwich or a sum of squares cancels."""

from dataclasses import dataclass

import numpy as np
from oracle import oracle
from problems import Draw

SENTINELS = (9999, 999999, 99999999, -99999999, 2147483647)
EPS = np.finfo(float).eps


@dataclass
class Case:
    kind: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    intercept: bool
    clusters: np.ndarray  # A column of codes for each of two or three ways.
    alphas: np.ndarray
    traits: list

    def rows(self, chosen=slice(None)):
        """The arguments of `fit` for these rows."""
        weights = None if self.weights is None else self.weights[chosen]
        return self.X[chosen], self.y[chosen], weights

    def promised(self, chosen=slice(None)):
        """The exact fit to these rows, or None where the promise says nothing of its errors."""
        X, y, weights = self.rows(chosen)
        answer = oracle(X, y, weights, self.intercept)
        if answer.rank < X.shape[1] or answer.condition > 1e9 or answer.clearance < 100:
            return None
        (fit,) = answer.fits
        residual = np.sqrt(max(fit.unexplained, 0)) * float(fit.target_spread)
        size = np.sqrt(np.average((y / residual) ** 2, weights=weights)) if residual else np.inf
        # Residuals within the rounding of y are a perfect fit.
        terms = np.abs(X) @ np.abs(np.array(fit.coef, float)) + np.abs(y)
        if (
            fit.unexplained < 1e-18
            and 2 * EPS * np.sqrt(np.average(terms**2, weights=weights)) > residual
        ):
            return None
        return fit if fit.unexplained >= 1e-26 and 100 * EPS * size < 1 else None


class DerivedDraw(Draw):
    def case(self, kind):
        random, close = self.random, kind == "close fit"
        self.traits.append(kind)
        if kind == "wide":
            n = self.count(5, 36)
            p = n + self.count(1, 200)
        else:
            p = self.count(9, 24) if self.maybe("many columns", 0.05) else self.count(1, 6)
            n = 3 * (p + 8) + self.count(1, 150) + 1500 * self.maybe("tall", 0.02)
        intercept = not self.maybe("no intercept", 0.15)
        X, noise = self.features(n, p), random.normal(size=n)
        signal = X @ random.normal(size=p)
        if self.maybe("offsets", 0.4):
            X = X + random.normal(size=p) * self.magnitude(0, 9 if intercept else 3, p)
            signal = (X - X.mean(axis=0) * intercept) @ random.normal(size=p)
        if kind == "ordinary" and self.maybe("unlike noise", 0.3):
            X, signal, noise = self.with_groups(X, signal, noise)
        if close or self.maybe("little noise", 0.15):
            noise *= signal.std() * (self.magnitude(-13, -8) if close else self.magnitude(-8, -3))
        y = signal + noise
        if self.maybe("offset in y", 0.3 * intercept):
            y += signal.std() * self.magnitude(0, 1 if close else 6)
        if self.maybe("sentinel in X", 0.15 if close else 0.4):
            self.add_sentinels(X, y, close)
        if not close and self.maybe("sentinel in y", 0.25):
            y[random.integers(n)] = random.choice(SENTINELS)
        if not close and self.maybe("singleton dummies", 0.2):
            X = np.c_[X, np.arange(n)[:, None] == random.permutation(n)[: self.count(1, 2)]]
        if self.maybe("other units", 0.3):
            span = 3 if kind == "wide" else random.choice([3, 30])
            X, y = X * self.magnitude(-span, span, X.shape[1]), y * self.magnitude(-30, 30)
        weights = self.row_weights(n)
        # Typical of the bulk, so that a sentinel or a heavy row does not make every penalty large.
        typical = np.median(np.median(np.abs(X - np.median(X, axis=0)), axis=0)) or X.std()
        total = n * (1 if weights is None else np.median(weights))
        alphas = typical**2 * total * self.magnitude(-14, 1, 3)
        return Case(kind, X, y, weights, intercept, self.clusters(n), alphas, self.traits)

    def features(self, n, p):
        X = self.random.normal(size=(n, p))
        if p > 1 and self.maybe("correlation", 0.4):
            X = X * self.magnitude(-5, 0) + self.random.normal(size=(n, 1))
        if self.maybe("heavy tails", 0.1):
            X *= np.exp(2 * self.random.normal(size=(n, 1)))
        return X

    def with_groups(self, X, signal, noise):
        """Three groups, one far noisier. Only a slope that they share carries its noise over."""
        group = np.arange(len(X)) % 3
        dummies = (group[:, None] == [2, 1]).astype(float)
        noise = noise * np.where(group == 2, self.magnitude(3, 10), 1)
        if self.maybe("no shared slope", 0.5):
            return dummies, group.astype(float), noise
        return np.c_[X, dummies], signal + group, noise

    def add_sentinels(self, X, y, close):
        for row in self.random.integers(len(X), size=self.count(1, 3)):
            if close:
                # The row moves along the plane, so that the fit stays close.
                X[row], y[row] = X[row] + 9999 * (X[row] - X[0]), y[row] + 9999 * (y[row] - y[0])
            else:
                X[row, self.some_columns(X)[:3]] = self.random.choice(SENTINELS)

    def row_weights(self, n):
        kind = self.one_of({"unweighted": 6, "weights": 1, "spread weights": 1, "heavy rows": 2})
        if kind == "unweighted":
            return None
        weights = self.magnitude(0, 12 if kind == "spread weights" else 1, n)
        if kind == "heavy rows":
            weights[self.random.integers(n, size=self.count(1, 2))] *= self.magnitude(6, 16)
        return weights * 10.0 ** self.random.choice([0, 0, 30, -30])

    def clusters(self, n):
        ways = 3 if self.maybe("three ways", 0.25) else 2
        codes = [self.level_codes(n, self.count(3, max(3, n // 2))) for _ in range(ways)]
        if self.maybe("nested clusters", 0.1):
            codes[1] = codes[0] % 3
        return np.transpose(codes)


def random_case(seed):
    """The first draw for this seed that the promise covers."""
    random = np.random.default_rng([seed, 2])
    kind = "wide" if seed % 5 == 3 else "close fit" if seed % 5 == 4 else "ordinary"
    while True:
        case = DerivedDraw(random).case(kind)
        if kind == "wide" or case.promised():
            return case
