"""From a line to a curve that overfits, on generated ages and heights.

Usage: python examples/line_to_overfitting.py [DIRECTORY]

It prints each step's figures and writes its pictures to DIRECTORY (default: the current one).
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline

import plumbfit
from plumbfit import GaussianBasis, GradientDescentRegressor, LinearRegression, metrics, plot

directory = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
directory.mkdir(parents=True, exist_ok=True)
children = pd.DataFrame(plumbfit.datasets.make_heights()._asdict())
age, height = children[["age"]], children["height"]


def panels(*projections: str | None) -> list[Any]:
    figure = pyplot.figure(figsize=(4.6 * len(projections), 3.9), layout="constrained")
    return [
        figure.add_subplot(1, len(projections), k, projection=p)
        for k, p in enumerate(projections, 1)
    ]


def save(name: str) -> None:
    pyplot.savefig(directory / f"{name}.png", dpi=90)
    pyplot.close()


def deviation(model: Any, X: pd.DataFrame) -> float:
    return metrics.root_mean_squared_error(height, model.predict(X))


# 1. Walk downhill on the mean squared error.
descent = GradientDescentRegressor(learning_rate=0.001, tol=0.1, record_path=True)
descent.fit(age, height, coef_init=[10], intercept_init=165)
print(f"descent: slope {descent.coef_[0]:.4f} after {descent.n_iter_:,} steps")
left, right = panels("3d", None)
plot.mse_surface(age, height, ax=left)
plot.mse_contours(age, height, descent, ax=right)
save("descent")

# 2. Solve for the line, and for a plane, directly.
line, both = LinearRegression().fit(age, height), children[["age", "weight"]]
plane = LinearRegression().fit(both, height)
print(f"line: slope {line.coef_[0]:.4f}, SD {deviation(line, age):.2f}")
print(f"plane: SD {deviation(plane, both):.2f}")
left, right = panels(None, "3d")
plot.fit(line, age, height, ax=left)
plot.plane(plane, both, height, ax=right)
save("line-and-plane")

# 3. Bend the line with Gaussian bumps. More of them always fit the training rows better.
curves = {
    size: make_pipeline(GaussianBasis(size, domain=(5, 30)), LinearRegression()).fit(age, height)
    for size in (4, 9)
}
first, *others = panels(None, None, None)
plot.basis_functions(curves[4][0], ax=first).set_title("4 basis functions")
for ax, (size, curve) in zip(others, curves.items(), strict=True):
    plot.fit(curve, age, height, ax=ax).set_title(f"{size} of them: SD {deviation(curve, age):.2f}")
save("curves")

# 4. Rows that were left out show where that turns into overfitting.
selection = plumbfit.select_basis(age, height, range(2, 10), domain=(5, 30))
print(selection.to_frame().round(2).to_string(index=False))
print(f"best: {selection.best_n_basis} basis functions")
left, middle, right = panels(None, None, None)
plot.basis_errors(selection, ax=left)
plot.residuals(selection.best_model, age, height, ax=middle)
plot.predicted_vs_actual(selection.best_model, age, height, ax=right)
save("selection")
