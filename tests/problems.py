"""Generated regression problems of every shape that the promise covers. A seed gives one."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse
from support import conditioned

# The least and most columns of each band. The blocked sweep and the n×n form start at 65, and the
# kernel for many features at 256.
BANDS = ((1, 8), (9, 64), (65, 255), (256, 300))
MOST_ROWS, MOST_VALUES = 50_000, 1_000_000


def band_of(seed):
    """Wide problems are slow to check, so they have fixed turns, which a short run cannot miss."""
    return BANDS[3 if seed % 100 == 0 else 2 if seed % 20 == 10 else 1 if seed % 4 == 1 else 0]


@dataclass
class Problem:
    X: np.ndarray = None  # Dense, with categories as dummies: what the oracle reads.
    y: np.ndarray = None
    table: object = None  # The same rows as the model gets them.
    weights: np.ndarray | None = None
    intercept: bool = True
    alpha: object = None  # None for least squares.
    terms: list | None = None  # The names that a frame's columns and dummies should get.
    traits: list = field(default_factory=list)

    def rows(self, start, stop):
        """The arguments of `fit` for these rows."""
        weights = None if self.weights is None else self.weights[start:stop]
        return self.table[start:stop], self.y[start:stop], weights


class Draw:
    """Builds one problem step by step, and notes each trait that it gives it."""

    def __init__(self, random):
        self.random, self.traits = random, []
        self.gentle = False  # Whether to leave out all that makes a table ill-conditioned.

    def maybe(self, trait, chance):
        if drawn := self.random.random() < chance:
            self.traits.append(trait)
        return drawn

    def one_of(self, chances):
        shares = np.array(list(chances.values()), float)
        self.traits.append(list(chances)[self.random.choice(len(shares), p=shares / shares.sum())])
        return self.traits[-1]

    def magnitude(self, low, high, size=None):
        return 10 ** self.random.uniform(low, high, size)

    def count(self, least, most):
        """An integer in the range, as likely in each decade."""
        return int(self.magnitude(np.log10(least), np.log10(most + 1)))

    def some_columns(self, X):
        return self.random.permutation(X.shape[1])[: self.count(1, X.shape[1])]

    def problem(self, band):
        random, p = self.random, self.count(*band)
        kind = self.one_of(
            {
                "numeric": 55,
                "dependent": 14 * (p > 1),
                "nearly dependent": 8 * (p > 1),
                "frame": 14 * (p > 2),
                "more columns than rows": 25 if p > 64 else 4 * (p > 2),
            }
        )
        n, intercept = self.row_count(p, kind), not self.maybe("no intercept", 0.15)
        self.gentle = kind == "nearly dependent"
        problem = Problem(intercept=intercept, traits=self.traits)
        problem.weights = self.weights(n, p)
        categories, dummies = {}, {}
        if kind == "frame":
            categories = self.categories(n, p - 1 - (not intercept))
            dummies = dummies_of(categories, problem.weights, intercept)
        X = self.columns(n, p - len(dummies))
        is_sparse = kind != "frame" and self.maybe("sparse", 0.12)
        if is_sparse:
            X *= random.random(X.shape) < random.choice([0.05, 0.3, 1], X.shape[1])
        if kind == "dependent":
            self.add_dependencies(X)
        elif kind == "nearly dependent":
            self.add_near_dependency(X)
        if not self.gentle and self.maybe("float32", 0.15):
            X = X.astype(np.float32)
        problem.y = self.targets(np.column_stack([X, *dummies.values()]), intercept)
        if X.dtype == np.float64:
            X, problem.y = self.in_other_units(X, problem.y, kind)
        problem.X = np.column_stack([X, *dummies.values()]).astype(X.dtype)
        if kind == "frame":
            names = [f"x{j}" for j in range(X.shape[1])]
            problem.table = pd.DataFrame(X, columns=names).assign(**categories)
            problem.terms = [*names, *dummies]
        elif is_sparse:
            problem.table = (sparse.csr_array if random.random() < 0.6 else sparse.csc_array)(X)
        else:
            problem.table = np.asarray(X, order=random.choice(["C", "F"]))
        if self.maybe("ridge", 0.2):
            problem.alpha = self.penalties(problem)
            if kind == "frame":
                dummies = dummies_of(categories, problem.weights, intercept, baselines=False)
                problem.X = np.column_stack([X, *dummies.values()]).astype(X.dtype)
                problem.terms = [*names, *dummies]
        return problem

    def row_count(self, p, kind):
        if kind == "more columns than rows":
            return int(self.random.integers(2, p))
        if self.maybe("tall", 0.03 if p <= 64 else 0.15):
            most = min(MOST_ROWS, MOST_VALUES // p)
            return self.count(most // 10, most)
        spare = self.random.choice([3, 30, 300, 2000], p=[0.15, 0.35, 0.42, 0.08])
        return p + 2 + int(spare * self.random.random())

    def weights(self, n, p):
        if not self.maybe("weights", 0.35):
            return None
        decades = 1 if self.gentle else self.random.choice([1, 1, 8])
        weights = self.magnitude(0, decades, n) * 10.0 ** self.random.choice([0, 0, 100, -100])
        # Rows of weight 0 are absent, so enough are spared to leave a residual.
        spared = p + 2 if n > p else 2
        weights[spared:][self.random.random(n - spared) < 0.2] = 0
        return weights

    def columns(self, n, p):
        random, X = self.random, self.correlated(n, p)
        if self.maybe("few values", 0.12):
            chosen = self.some_columns(X)
            X[:, chosen] = np.round(X[:, chosen] * 10 ** random.integers(0, 3))
        if self.maybe("dummies", 0.2):
            self.add_dummies(X)
        if self.maybe("trends", 0.12):
            chosen = self.some_columns(X)
            X[:, chosen] += np.outer(np.linspace(0, 1, n), self.magnitude(0, 2, len(chosen)))
        if not self.gentle and self.maybe("heavy tails", 0.1):
            X *= np.exp(2 * random.normal(size=(n, 1)))
        if not self.gentle and self.maybe("outliers", 0.12):
            # The first row matters most: a solver may take it for a typical one.
            for row in (0, *random.integers(n, size=3))[random.integers(2) :]:
                X[row, self.some_columns(X)] *= self.magnitude(1, 5)
        if self.maybe("sorted", 0.12):
            X = X[np.argsort(X[:, random.integers(p)])]
        if self.maybe("repeated rows", 0.1):
            # Repeats round alike, so their errors add up where others would cancel.
            X = X[np.arange(n) % self.count(p + 2 if n > p else n // 2 + 1, n)]
        if self.maybe("offsets", 0.5):
            decades = 1 if self.gentle else random.choice([2, 4, 9])
            X = X + random.normal(size=p) * self.magnitude(0, decades, p)
        return X

    def correlated(self, n, p):
        random = self.random
        decades = (0, 1) if self.gentle else (5, 12) if self.maybe("steep", 0.2) else (0, 4.5)
        condition = self.magnitude(*decades)
        shape = self.one_of(
            {"independent": 2, "spread spectrum": 4, "neighbours": 3, "common factors": 3}
        )
        if shape == "spread spectrum":
            X = conditioned(max(n, p), min(n, p), condition, random)
            return X if n >= p else X.T
        X, own_part = random.normal(size=(n, p)), min(1, np.sqrt(p) / condition)
        if shape == "neighbours":
            for j in range(1, p):
                X[:, j] = np.sqrt(1 - own_part**2) * X[:, j - 1] + own_part * X[:, j]
        elif shape == "common factors":
            factors = random.integers(1, 4)
            X = own_part * X + random.normal(size=(n, factors)) @ random.normal(size=(factors, p))
        return X

    def add_dummies(self, X):
        n, chosen = len(X), self.some_columns(X)
        rare = self.maybe("rare dummies", 0.5)
        shares = self.random.uniform(0, 3 / n if rare else 0.6, len(chosen))
        dummies = (self.random.random((n, len(chosen))) < shares).astype(float)
        dummies[self.random.integers(n, size=len(chosen)), np.arange(len(chosen))] = 1
        if self.maybe("standardised dummies", 0.4):
            spreads = dummies.std(axis=0)
            dummies = (dummies - dummies.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
        X[:, chosen] = dummies

    def add_dependencies(self, X):
        """Overwrite a few sets of columns, with values that float32 too holds exactly."""
        random, (n, p) = self.random, X.shape
        free = list(random.permutation(p))
        for _ in range(self.count(1, max(1, p // 4))):
            if len(free) < 2:
                break
            kind = self.one_of(
                {"one-hot set": 3, "integer sum": 3 * (len(free) > 2), "copy": 1, "scaled copy": 1}
            )
            size = {"one-hot set": self.count(2, len(free)), "integer sum": 3}.get(kind, 2)
            chosen, free = free[:size], free[size:]
            if kind == "one-hot set":
                X[:, chosen] = np.eye(size)[self.level_codes(n, size)]
            elif kind == "integer sum":
                parts = random.integers(self.count(2, 10**5), size=(n, 2)) + self.count(1, 10**4)
                X[:, chosen] = np.c_[parts, parts.sum(axis=1)]
            else:
                factor = 1 if kind == "copy" else -(2.0 ** random.integers(-10, 11))
                X[:, chosen[0]] = factor * X[:, chosen[1]]

    def add_near_dependency(self, X):
        column, *others = self.random.permutation(X.shape[1])[: self.random.integers(2, 6)]
        whole = X[:, others] @ self.random.normal(size=len(others))
        remainder = self.magnitude(-9, -7) * np.sqrt(np.mean(whole**2))
        X[:, column] = whole + remainder * self.random.normal(size=len(X))

    def level_codes(self, n, levels):
        """Every level occurs if there is room, and often a few are common and the rest rare."""
        shares = np.arange(1.0, levels + 1) ** -self.random.choice([0, 1, 2])
        codes = self.random.choice(levels, n, p=self.random.permutation(shares) / shares.sum())
        codes[self.random.permutation(n)[:levels]] = np.arange(levels)[:n]
        return codes

    def categories(self, n, dummies):
        """One to three categorical columns that make no more than this many dummies."""
        random, columns, codes = self.random, {}, None
        total = max(1, int(random.integers(dummies // 2, dummies + 1)))
        count = min(total, random.integers(1, 4))
        sizes = 2 + random.multinomial(total - count, random.dirichlet(np.ones(count)))
        for name, levels in zip("abc", sorted(sizes, reverse=True), strict=False):
            if codes is not None and self.maybe("nested categories", 0.35):
                codes = codes % levels
            else:
                codes = self.level_codes(n, levels)
            if self.maybe("sorted categories", 0.1):
                codes = np.sort(codes)
            labels = [f"level {code:03}" for code in range(levels)]
            columns[name] = pd.Categorical.from_codes(codes, labels)
        return columns

    def targets(self, X, intercept):
        random, (n, p) = self.random, X.shape
        count = self.count(2, 40 if n < 5000 else 5) if self.maybe("several targets", 0.2) else 1
        X = X - X.mean(axis=0) * intercept
        slopes = random.normal(size=(p, count)) * self.magnitude(-2, 2, (p, count))
        signal, noise = X @ slopes, random.normal(size=(n, count))
        levels = {"no noise": 0, "almost no noise": 1e-9, "little noise": 1e-4, "some noise": 1}
        level = self.one_of(dict.fromkeys(levels, 1) | {"some noise": 3, "almost all noise": 2})
        # The other targets are ordinary, since a solver must notice the one that is not.
        sizes = np.ones(count)
        sizes[self.some_columns(signal)] = levels.get(level, 1e3)
        Y = signal + sizes * np.where(signal.std(axis=0) > 0, signal.std(axis=0), 1) * noise
        if level != "no noise" and self.maybe("outlier in y", 0.06):
            Y[random.integers(n)] *= self.magnitude(1, 5)
        if self.maybe("offset in y", 0.5 if intercept else 0.2):
            Y += random.normal(size=count) * self.magnitude(0, random.choice([2, 9]), count)
        return Y[:, 0] if count == 1 else Y

    def in_other_units(self, X, y, kind):
        random = self.random
        span, center = [(0, 0), (0, 0), (8, 0), (50, 0), (50, 140), (50, -140)][random.integers(6)]
        y = y * self.magnitude(center - span, center + span, y.shape[1:])
        if kind in ("numeric", "nearly dependent"):
            return X * self.magnitude(center - span, center + span, X.shape[1]), y
        # Powers of two keep a dependency exact. The least norm is promised only among like units.
        exponents = random.integers(-min(span, 6), min(span, 6) + 1, X.shape[1])
        return X * 2.0 ** (exponents + (0 if kind == "frame" else 3 * center)), y

    def penalties(self, problem):
        """From far below to above a typical column's sum of squares."""
        X, weights = problem.X.astype(float), problem.weights
        spreads = np.ptp(X, axis=0) if np.ptp(X, axis=0).any() else np.abs(X[0])
        typical = 2 * np.median(np.log10(spreads[spreads > 0])) if spreads.any() else 0
        typical += np.log10(len(X) if weights is None else weights.sum())
        # The oracle inverts a matrix for each different alpha.
        choices = self.random.uniform(-10, 1, 40 if X.shape[1] <= 16 else 2)
        choices = 10 ** np.clip(typical + choices, -300, 300)
        if problem.y.ndim == 2 and self.maybe("alpha for each target", 0.7):
            return np.resize(choices, problem.y.shape[1])
        return float(choices[0])


def dummies_of(categories, weights, intercept, baselines=True):
    """The terms as the manual gives them: the levels in rows that count, less a baseline each.

    Without an intercept, the first category keeps its baseline. Under a penalty all do.
    """
    dummies = {}
    for position, (name, values) in enumerate(categories.items()):
        seen = np.unique(values.codes if weights is None else values.codes[weights > 0])
        for code in seen[int(baselines and (intercept or position > 0)) :]:
            dummies[f"{name}[{values.categories[code]}]"] = values.codes == code
    return dummies


def random_problem(seed):
    return Draw(np.random.default_rng(seed)).problem(band_of(seed))
