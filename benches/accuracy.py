"""Print the accuracy table of docs/numerics.md: correct digits of the worst coefficient on NIST's
problems, against exact arithmetic on the same float64 inputs."""

import sys
import warnings
from pathlib import Path

import statsmodels.api as sm
from sklearn import linear_model

from plumbfit import LinearRegression

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from exact import digits, exact_fit
from support import NIST_DEGREES, nist


def worst(values, references):
    return f"{max(0, min(map(digits, values, references))):.1f}"


def main():
    warnings.simplefilter("ignore")
    print("| Problem | κ | plumbfit | scikit-learn | statsmodels | plumbfit's standard errors |")
    print("|---|---:|---:|---:|---:|---:|")
    for name in sorted(NIST_DEGREES):
        X, y, intercept, certified = nist(name)
        exact = exact_fit(X, y, None, intercept)
        ours, theirs = (
            cls(fit_intercept=intercept).fit(X, y)
            for cls in (LinearRegression, linear_model.LinearRegression)
        )
        params = sm.OLS(y, sm.add_constant(X, prepend=False) if intercept else X).fit().params
        fits = [[*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], params]
        cells = [worst(values, [*exact.coef, exact.intercept]) for values in fits]
        cells.append(worst(ours.summary().stderr, certified["stderr"]))
        print(f"| {name} | {exact.condition:.0e} | {' | '.join(cells)} |".replace("e+0", "e"))


if __name__ == "__main__":
    main()
