"""The accuracy promise, on seeded random problems against the oracle.

PLUMBFIT_CASES=N runs the first N seeds. PLUMBFIT_SEEDS runs one seed, as in `17`, or a range, as
in `5000:9000` or `0:100000:100`. With `pytest -s`, the outcomes are printed by width.
"""

import warnings
from collections import Counter
from itertools import compress, pairwise
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
from oracle import PERFECT, oracle
from problems import BANDS, band_of, random_problem
from support import chosen_seeds
from threadpoolctl import ThreadpoolController

from plumbfit import AccuracyWarning, LinearRegression, Moments, RankWarning, Ridge

DEFAULT_CASES = 400
CONTINUED = "fit then partial_fit"
ROUTES = {"fit": 0.55, "partial_fit": 0.15, CONTINUED: 0.18, "merge": 0.12}
OUTCOMES = {
    "kept": "Full rank and κ ≤ 1e9: kept without a warning",
    "kept past 1e9": "κ > 1e9: as accurate without a warning",
    "dependent": "Dependent: the exact rank and least norm",
    "unlike units": "Dependent, in units over 1e12 apart: the exact rank and identified terms",
    "warned": "Warned, with κ > 1e9 or a column within rounding of the others",
    "continued and warned": "`partial_fit` after `fit` warned, with κ > 1e3 or under 11 digits",
    "nearly perfect": "A stream warned that its moments hide a nearly perfect fit's residuals",
    "failed": "Wrong without a warning, or warned without cause",
}


class Result(NamedTuple):
    seed: int
    outcome: str
    traits: list
    failure: str


def draw_route(problem, seed):
    """A way to fit, and the bounds of the chunks that it takes the rows in."""
    random, (n, p) = np.random.default_rng([seed, 1]), problem.X.shape
    route = str(random.choice(list(ROUTES), p=list(ROUTES.values())))
    # A fit to more columns than rows keeps nothing to add to, once it has over 256 of them.
    if route == "fit" or (route == CONTINUED and p > max(n, 256)):
        return "fit", [0, n]
    first = p + 1 if route == CONTINUED and n > p + 1 else 1
    cuts = random.integers(first, n, random.choice([1, 3, 40 if p <= 64 else 5]))
    return route, [0, *np.sort(cuts), n]


def fit_by(route, bounds, problem):
    """The model, and the kinds of warning that concern its final result."""
    model = LinearRegression() if problem.alpha is None else Ridge(problem.alpha)
    model.set_params(fit_intercept=problem.intercept)
    chunks = [problem.rows(start, stop) for start, stop in pairwise(bounds)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if route == "merge":
            model.fit_moments(sum(Moments.from_data(*chunk) for chunk in chunks))
        else:
            (model.partial_fit if route == "partial_fit" else model.fit)(*chunks[0])
            for chunk in chunks[1:]:
                caught.clear()
                model.partial_fit(*chunk)
    return model, {warning.category for warning in caught}


def answer_for(problem, stop=None):
    """The oracle's answer for the rows up to `stop`."""
    _, y, weights = problem.rows(0, stop)
    alpha = 0.0 if problem.alpha is None else problem.alpha
    return oracle(problem.X[:stop], y, weights, problem.intercept, alpha)


def check_rank(model, problem, answer, route, warned):
    """Whether the model has the exact rank. A lower one needs cause, and any lack a warning."""
    p = problem.X.shape[1]
    rank = model.rank_ if problem.alpha is None else p - (RankWarning in warned)
    rows = len(problem.X) if problem.weights is None else np.count_nonzero(problem.weights)
    # A stream says nothing while it is still short of rows.
    quiet = route in ("partial_fit", CONTINUED) and rows < p + problem.intercept
    assert (RankWarning in warned) == (rank < p and not quiet), f"rank {rank}, and {warned}"
    if rank == answer.rank:
        return True
    limit = 1e12 if "nearly dependent" in problem.traits else 1e9
    has_cause = answer.condition > limit or answer.clearance < 4 * p**0.5
    assert has_cause, f"rank {rank}, not {answer.rank}"
    assert rank < answer.rank or AccuracyWarning in warned, f"rank {rank}, not {answer.rank}"
    return False


def has_unlike_units(answer):
    """Whether dependent columns differ so in size that the manual promises no least norm."""
    spreads = [s for s in compress(answer.fits[0].spreads, ~answer.identified) if s]
    return bool(spreads) and max(spreads) > 1e12 * min(spreads)


def check_coefficients(model, answer, tolerance, least_norm):
    slopes = np.atleast_2d(model.coef_)
    intercepts = np.broadcast_to(model.intercept_, len(slopes))
    for exact, coef, intercept in zip(answer.fits, slopes, intercepts, strict=True):
        if not least_norm:
            coef = np.where(answer.identified, coef, np.array(exact.coef, float))
            intercept = intercept if answer.intercept_identified else exact.intercept
        error = exact.error(coef)
        assert error < tolerance, f"the coefficients are off by {error:.1e}"
        error = exact.intercept_error(intercept)
        assert error < tolerance, f"the intercept is off by {error:.1e}"


def cancellation(exact):
    return max(1, float(exact.size / exact.target_spread) ** 2)


def fits_in_a_summary(exact, least=1e-21):
    """Whether the cross-products alone give 8 digits of the residual sum of squares."""
    return exact.unexplained > least * cancellation(exact)


def rounding_share(exact, problem):
    """The unexplained share that the last digits of y could be, if it was computed from X."""
    largest = np.abs(problem.X).max(axis=0).tolist()
    terms = sum(abs(coef) * size for coef, size in zip(exact.coef, largest, strict=True))
    rounding = 4e-16 * (terms + abs(exact.intercept)) / exact.target_spread
    return min(1e-21 * cancellation(exact), float(rounding) ** 2 + 1e-28 * cancellation(exact))


def check_standard_errors(model, problem, answer, route):
    errors = np.column_stack([np.atleast_2d(model.stderr_), np.atleast_1d(model.intercept_stderr_)])
    # Dependent columns that were centred have means of 1e-17, not 0. Exactly, that leaves the
    # intercept undetermined, but only by rounding, so it may have a standard error or not.
    undecided = "standardised dummies" in problem.traits and not answer.intercept_identified
    terms = errors.shape[1] - (undecided or not problem.intercept)
    for exact, ours in zip(answer.fits, errors, strict=True):
        # Residuals within the last digits of y are only its rounding, which a summary calls 0.
        least = PERFECT if route == "fit" else rounding_share(exact, problem)
        measurable = exact.unexplained > least
        references = [*exact.stderr, exact.intercept_stderr]
        for term, (value, reference) in enumerate(zip(ours[:terms], references, strict=False)):
            if mpmath.isnan(reference):
                assert np.isnan(value), f"term {term} has a standard error that does not exist"
            elif measurable:
                error = float(abs(float(value) / reference - 1))
                assert error < 1e-8, f"the standard error of term {term} is off by {error:.1e}"


def check_case(problem, answer, route, bounds):
    model, warned = fit_by(route, bounds, problem)
    assert warned <= {RankWarning, AccuracyWarning}, f"it gave {warned}"
    assert problem.terms in (None, model.terms_), f"the terms are {model.terms_}"
    if not check_rank(model, problem, answer, route, warned):
        return "warned"
    if AccuracyWarning in warned:
        if answer.condition > 1e9:
            return "warned"
        if route != "fit" and not all(map(fits_in_a_summary, answer.fits)):
            return "nearly perfect"
        assert route == CONTINUED, "an AccuracyWarning without cause"
        start = answer_for(problem, bounds[1])
        # What the first rows leave undetermined, float64 sums cannot follow to tiny residuals.
        if start.rank < answer.rank and not all(fits_in_a_summary(f, 1e-5) for f in answer.fits):
            return "nearly perfect"
        worst = max(answer.condition, start.condition)
        # Offsets can cost the intercept digits that the slopes keep.
        intercepts = zip(answer.fits, np.atleast_1d(model.intercept_), strict=True)
        is_near = any(exact.intercept_error(own) > 1e-11 for exact, own in intercepts)
        assert worst > 1e3 or is_near, f"an AccuracyWarning, though κ was at most {worst:.0f}"
        return "continued and warned"
    least_norm = not has_unlike_units(answer)
    check_coefficients(model, answer, 1e-8 if route == CONTINUED else 1e-12, least_norm)
    if problem.alpha is None:
        check_standard_errors(model, problem, answer, route)
    if answer.rank < problem.X.shape[1]:
        return "dependent" if least_norm else "unlike units"
    return "kept" if answer.condition <= 1e9 else "kept past 1e9"


def run(seed):
    problem = random_problem(seed)
    answer, (route, bounds) = answer_for(problem), draw_route(problem, seed)
    (n, p), traits = problem.X.shape, [route, *dict.fromkeys(problem.traits)]
    traits += ["κ ≤ 1e5"] * (answer.condition <= 1e5) + ["large table"] * (n * p > 32_768)
    traits += ["n×n form"] * (route == "fit" and p > max(n, 64))
    try:
        return Result(seed, check_case(problem, answer, route, bounds), traits, "")
    except Exception as error:
        # One failure must not hide the others, or the table.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        facts = f"{n}×{p}, rank {answer.rank}, κ {answer.condition:.0e}, {', '.join(traits)}"
        return Result(seed, "failed", traits, f"seed {seed}: {cause} ({facts})")


def outcome_table(results):
    counts = Counter((result.outcome, band_of(result.seed)) for result in results)
    lines = [["Outcome, by columns", *(f"{least}–{most}" for least, most in BANDS)]]
    lines.append(["---", *["---:"] * len(BANDS)])
    for outcome, label in OUTCOMES.items():
        lines.append([label, *(f"{counts[outcome, band]:,}" for band in BANDS)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@pytest.fixture(scope="module")
def results():
    # NumPy's idle threads spin, which slows a busy machine. plumbfit keeps all of its own.
    with ThreadpoolController().select(internal_api="openblas").limit(limits=1):
        return [run(seed) for seed in chosen_seeds(DEFAULT_CASES)]


def test_every_fit_keeps_the_promise_or_warns_with_cause(results):
    print(f"\n{outcome_table(results)}")  # For the table in docs/numerics.md.
    failures = [result.failure for result in results if result.failure]
    assert not failures, "\n".join([f"{len(failures)} of {len(results)} failed:", *failures])


def test_the_problems_reach_every_part_of_the_solver(results):
    if chosen_seeds(DEFAULT_CASES)[:DEFAULT_CASES] != range(DEFAULT_CASES):
        pytest.skip("only a whole run must reach everything")
    checked = [result for result in results if result.outcome in ("kept", "dependent")]
    traits = Counter(trait for result in checked for trait in result.traits)
    assert {band_of(result.seed) for result in checked} == set(BANDS)
    assert traits["κ ≤ 1e5"] > len(results) / 2
    assert set(traits) >= {
        *ROUTES,
        *("n×n form", "large table", "tall", "steep", "nearly dependent", "nested categories"),
        *("one-hot set", "integer sum", "scaled copy", "standardised dummies", "repeated rows"),
        *("sparse", "float32", "weights", "alpha for each target", "almost all noise"),
    }
