"""Everything derived from a fit has 8 digits, on seeded random problems against the oracle.

PLUMBFIT_CASES and PLUMBFIT_SEEDS choose the seeds, as in test_promise.py.
"""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from derived_oracle import Derived, deviations, exactly, precise, ridge_left_out, rounded
from derived_problems import EPS, random_case
from oracle import oracle
from scipy import stats
from support import chosen_seeds, says_no_test
from threadpoolctl import ThreadpoolController

import plumbfit
from plumbfit import AccuracyWarning, LinearRegression, Moments, RankWarning, RidgeCV

DEFAULT_CASES = 200
TOLERANCE = 1e-8
ROUNDING = 1e-22  # A variance this far below the classical one may be called rounding.


class Report:
    """Collects one case's failures, so that none hides another."""

    def __init__(self, seed):
        self.seed, self.case = seed, random_case(seed)
        self.random = np.random.default_rng([seed, 3])
        self.failures, self.compared = [], set()

    def fail(self, quantity, cause):
        n, p = self.case.X.shape
        facts = ", ".join([f"{n}×{p}", *self.case.traits])
        self.failures.append(f"seed {self.seed}: {quantity}: {cause} ({facts})")

    @contextmanager
    def attempt(self, quantity, alpha=None, may_hide_residuals=False):
        """Records an exception or a warning. A penalised fit may warn if its κ is past 1e9."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                yield
        except Exception as error:
            if (
                may_hide_residuals
                and isinstance(error, AccuracyWarning)
                and "perfect" in str(error)
            ):
                return
            if isinstance(error, AccuracyWarning | RankWarning) and alpha is not None:
                answer = oracle(*self.case.rows(), self.case.intercept, alpha)
                if answer.condition > 1e9:
                    return
            self.fail(quantity, f"{type(error).__name__}: {error}".splitlines()[0][:120])

    def compare(self, quantity, ours, exact, floor=0.0):
        """Errors are relative to each exact value, or to `floor` if that is larger."""
        self.compared.add(quantity)
        ours, exact = np.ravel(ours), np.ravel(np.asarray(exact, float))
        if (wrong := np.flatnonzero(np.isnan(ours) != np.isnan(exact))).size:
            at = wrong[0]
            return self.fail(quantity, f"entry {at} is {ours[at]:.3g}, not {exact[at]:.3g}")
        with np.errstate(all="ignore"):
            errors = np.abs(ours - exact) / np.maximum(np.abs(exact), np.ravel(floor))
        errors[(ours == exact) | np.isnan(exact)] = 0
        if not errors.max(initial=0) < TOLERANCE:
            self.fail(quantity, f"entry {errors.argmax()} is off by {errors.max():.1e}")

    def compare_rows(self, quantity, ours, exact):
        """A row may fall near 0 by chance, and is then held to the size of the small rows."""
        self.compare(quantity, ours, exact, 0.01 * np.nanquantile(np.abs(exact), 0.1))


def check_tests(report, name, summary, exact, covariance, freedom):
    errors = deviations(covariance.diagonal())
    report.compare(f"{name} errors", summary.stderr, errors)
    # These follow from the summary's own errors, so that a fault is reported once.
    t = summary.coef / summary.stderr
    margin = stats.t.ppf(0.975, freedom) * summary.stderr
    report.compare(f"{name} t", summary.t, t)
    report.compare(f"{name} p", summary.p, 2 * stats.t.sf(np.abs(t), freedom), 1e-290)
    limits = np.r_[summary.coef - margin, summary.coef + margin]
    report.compare(f"{name} limits", [summary.lower, summary.upper], limits, [margin, margin])
    f, condition = exact.f(covariance)
    if freedom < exact.terms - exact.intercept:
        f = np.nan  # Too few clusters, even if a multiway sum happens to have full rank.
    if not (condition > 1 / ROUNDING and np.isnan(summary.f) and not np.isnan(f)):
        report.compare(f"{name} F", summary.f, f, 1e-6)
    tail = stats.f.sf(summary.f, exact.terms - exact.intercept, freedom)
    report.compare(f"{name} p of F", summary.f_p, tail, 1e-200)
    is_untested = bool(np.isnan(np.r_[summary.t, summary.f]).any())
    if says_no_test(summary) != is_untested:
        report.fail(f"{name} note", "is missing" if is_untested else "has no cause")


def check_intervals(report, name, model, exact, covariance, freedom):
    X, _, weights = report.case.rows()
    chosen = np.r_[np.argsort(rounded(exact.leverage))[-3:], report.random.integers(len(X), size=5)]
    rows = np.vstack([X[chosen], (X[chosen] + X[np.roll(chosen, 1)]) / 2])
    weights = None if weights is None else np.tile(weights[chosen], 2)
    means, variances = exact.predictions(rows, covariance)
    means, exists = rounded(means), ~np.isnan(deviations(variances))
    classical = exact.predictions(rows, exact.covariance("classical"))[1]
    # Rounding is relative to the noisiest direction, which may be far above the classical noise.
    ratios = rounded(covariance.diagonal() / exact.covariance("classical").diagonal())
    varies = classical > 0
    ratios = np.abs(np.r_[1, ratios, rounded(variances[varies] / classical[varies])])
    is_rounding = variances < classical * (ROUNDING * ratios.max() * X.shape[1])
    noise = exact.variance / exactly(np.ones(len(rows)) if weights is None else weights)
    for kind, total in (("confidence", variances), ("prediction", variances + noise)):
        own = weights if kind == "prediction" else None
        chosen = exists & ~is_rounding if kind == "confidence" else exists
        lower, upper = model.predict_interval(rows, kind=kind, sample_weight=own)[chosen].T
        mean, margin = means[chosen], stats.t.ppf(0.975, freedom) * deviations(total)[chosen]
        # Limits are float64, which bounds how well their distance can be known.
        floor = 4 * EPS * np.abs(mean) / TOLERANCE
        report.compare(f"{name} {kind} width", (upper - lower) / 2, margin, floor)
        known = ~np.isnan(lower)
        centre = ((upper + lower) / 2)[known]
        report.compare(f"{name} {kind} centre", centre, mean[known], margin[known])


def check_covariances(report, exact):
    case = report.case
    settings = {name: (name, None) for name in ("classical", "HC0", "HC1", "HC2", "HC3")}
    settings |= {
        "one-way": ("cluster", case.clusters[:, :1]),
        "multiway": ("cluster", case.clusters),
    }
    for name, (cov_type, clusters) in settings.items():
        covariance, freedom = exact.covariance(cov_type, clusters), exact.freedom
        if clusters is not None:
            freedom = min(len(set(column)) for column in clusters.T) - 1
        with report.attempt(name):
            model = LinearRegression(case.intercept, cov_type=cov_type).fit(*case.rows(), clusters)
            check_tests(report, name, model.summary(), exact, covariance, freedom)
            check_intervals(report, name, model, exact, covariance, freedom)


def check_influence(report, exact):
    case, expected = report.case, exact.influence()
    with report.attempt("influence"):
        model = LinearRegression(case.intercept).fit(*case.rows())
        measures = plumbfit.influence(model, *case.rows())
        for name, values in expected.items():
            report.compare_rows(name, getattr(measures, name), values)


def check_left_out(report, name, residuals, alpha=None):
    X, y, weights = report.case.rows()
    options = {"sample_weight": weights, "fit_intercept": report.case.intercept}
    with report.attempt(name, alpha):
        result = plumbfit.cross_validate(X, y, "loo", alpha=alpha or 0.0, **options)
        report.compare_rows(name, np.sqrt(result.mse), np.abs(residuals))


def check_ridge(report):
    case = report.case
    residuals = np.transpose([ridge_left_out(*case.rows(), case.intercept, a) for a in case.alphas])
    check_left_out(report, "ridge leave-one-out", residuals[:, 0], case.alphas[0])
    # As in scikit-learn, the stored errors carry their rows' weights.
    squares = residuals**2 * (1 if case.weights is None else case.weights[:, None])
    with report.attempt("RidgeCV", case.alphas.min()):
        model = RidgeCV(case.alphas, case.intercept, store_cv_results=True).fit(*case.rows())
        report.compare_rows("RidgeCV cv_results_", np.sqrt(model.cv_results_), np.sqrt(squares))
        scores = squares.mean(axis=0)
        chosen = scores[list(case.alphas).index(model.alpha_)]
        report.compare("RidgeCV best score", [-model.best_score_, chosen], [scores.min()] * 2)


def check_errors_and_r2(report, name, results):
    """Each result is a choice of rows, with their slopes' errors, intercept's error and R²."""
    ours, exact = [], []
    for chosen, stderr, intercept_stderr, r2 in results:
        if fit := report.case.promised(chosen):
            count = int(report.case.intercept)
            ours.append([*stderr, *[intercept_stderr] * count, r2])
            exact.append([*fit.stderr, *[fit.intercept_stderr] * count, 1 - fit.unexplained])
    if ours:
        ours, exact = np.array(ours), np.array(exact, float)
        report.compare(f"{name} errors", ours[:, :-1], exact[:, :-1])
        report.compare(f"{name} R²", ours[:, -1], exact[:, -1], 1e-6)


def check_streams(report):
    case, n = report.case, len(report.case.y)
    cuts = np.sort(report.random.integers(1, n, report.random.choice([1, 3, 12])))
    chunks = [case.rows(rows) for rows in np.split(np.arange(n), cuts)]
    # The manual's limit: such chunks cannot measure tiny residuals, and the fit warns of that.
    is_short = min(len(y) for _, y, _ in chunks) <= case.X.shape[1] + 1
    is_coarse = is_short or "heavy rows" in case.traits
    for route in ("fit", "partial_fit", "merge"):
        with report.attempt(route, may_hide_residuals=route != "fit" and is_coarse):
            model = LinearRegression(case.intercept)
            if route == "fit":
                model.fit(*case.rows())
            elif route == "merge":
                model.fit_moments(sum(Moments.from_data(*chunk) for chunk in chunks))
            else:
                # The first chunks alone may well be dependent, or ill-conditioned.
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    for chunk in chunks[:-1]:
                        model.partial_fit(*chunk)
                model.partial_fit(*chunks[-1])
            result = slice(None), model.stderr_, model.intercept_stderr_, model.summary().r2
            check_errors_and_r2(report, route, [result])


def check_groups_and_windows(report):
    case, (X, y, weights) = report.case, report.case.rows()
    n, options = len(y), {"sample_weight": weights, "fit_intercept": case.intercept}

    def results(fits, choices):
        return [(rows, fits.stderr[k], fits.intercept_stderr[k], fits.r2[k]) for k, rows in choices]

    groups = report.random.permutation(n) % 2
    with report.attempt("groups"):
        fits = plumbfit.fit_groups(X, y, groups, **options)
        check_errors_and_r2(report, "groups", results(fits, [(k, groups == k) for k in (0, 1)]))
    window = int(report.random.integers(X.shape[1] + 5, n))
    with report.attempt("windows"):
        fits = plumbfit.fit_rolling(X, y, window, **options)
        ends = report.random.integers(window, n + 1, 3)
        choices = [(end - 1, slice(end - window, end)) for end in ends]
        check_errors_and_r2(report, "windows", results(fits, choices))


def run(seed):
    report = Report(seed)
    case = report.case
    with precise():
        if case.kind == "ordinary":
            exact = Derived(*case.rows(), case.intercept)
            check_covariances(report, exact)
            check_influence(report, exact)
            check_left_out(report, "leave-one-out", exact.left_out())
        if case.kind != "close fit":
            check_ridge(report)
    if case.kind != "wide":
        check_streams(report)
        check_groups_and_windows(report)
    return report


@pytest.fixture(scope="module")
def reports():
    # NumPy's idle threads spin, which slows a busy machine.
    with ThreadpoolController().select(internal_api="openblas").limit(limits=1):
        return [run(seed) for seed in chosen_seeds(DEFAULT_CASES)]


def test_everything_derived_from_a_fit_has_eight_digits(reports):
    failures = [failure for report in reports for failure in report.failures]
    failed = sum(bool(report.failures) for report in reports)
    assert not failures, "\n".join([f"{failed} of {len(reports)} cases failed:", *failures])


@pytest.mark.parametrize("seed", [6, 38, 77, 91, 743])
def test_the_oracle_agrees_with_refitting(seed):
    case = random_case(seed)
    X, y, _ = case.rows()
    with precise():
        residuals = ridge_left_out(*case.rows(), case.intercept, case.alphas[0])
    for row in range(len(y)):
        (fit,) = oracle(*case.rows(np.arange(len(y)) != row), case.intercept, case.alphas[0]).fits
        refitted = float(y[row]) - fit.intercept - np.dot(fit.coef, X[row].tolist())
        assert residuals[row] == pytest.approx(float(refitted), rel=1e-12, abs=0)


def test_the_problems_reach_every_trait_and_quantity():
    reports = [run(seed) for seed in range(5)]
    assert {quantity for report in reports for quantity in report.compared} >= {
        *("HC0 errors", "HC3 F", "one-way p", "multiway errors", "HC2 confidence width"),
        *("classical prediction width", "leverage", "studentized_external", "cooks_distance"),
        *("leave-one-out", "ridge leave-one-out", "RidgeCV cv_results_"),
        *("partial_fit errors", "merge errors", "groups R²", "windows errors"),
    }
    assert {trait for seed in range(DEFAULT_CASES) for trait in random_case(seed).traits} >= {
        *("wide", "close fit", "tall", "many columns", "no intercept", "offsets", "correlation"),
        *("sentinel in X", "sentinel in y", "heavy rows", "spread weights", "singleton dummies"),
        *("unlike noise", "no shared slope", "three ways", "nested clusters", "other units"),
    }
