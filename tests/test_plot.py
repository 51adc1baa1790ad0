import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from support import regression

from plumbfit import (
    GaussianBasis,
    GradientDescentRegressor,
    Lasso,
    LinearRegression,
    datasets,
    plot,
    select_basis,
)

age, height, weight = datasets.make_heights()
AGE, BOTH = age[:, None], np.c_[age, weight]
LINE = LinearRegression().fit(AGE, height)
DESCENT = GradientDescentRegressor(0.001, 0.1, record_path=True).fit(
    AGE, height, coef_init=10, intercept_init=165
)
PLOTS = {
    "added_variable": (LINE, AGE, height),
    "coefficients": (LINE,),
    "fit": (LINE, age, height),
    "path": (Lasso().fit(BOTH, height), BOTH, height),
    "plane": (LinearRegression().fit(BOTH, height), BOTH, height),
    "mse_surface": (age, height),
    "mse_contours": (age, height, DESCENT),
    "basis_functions": (GaussianBasis(4).fit(BOTH), 1),
    "basis_errors": (select_basis(age, height),),
    "residuals": (LINE, AGE, height),
    "predicted_vs_actual": (LINE, AGE, height),
}


@pytest.fixture(autouse=True)
def no_show(monkeypatch):
    monkeypatch.setattr(pyplot, "show", lambda: pytest.fail("show was called"))
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", [name for name in plot.__all__ if name != "diagnostics"])
def test_each_plot_takes_and_returns_an_axes(name):
    made = getattr(plot, name)(*PLOTS[name])
    given = pyplot.figure().add_subplot(projection="3d" if made.name == "3d" else None)
    assert getattr(plot, name)(*PLOTS[name], ax=given) is given
    assert made.has_data()
    assert given.get_xlabel()
    given.figure.canvas.draw()


def test_what_is_drawn_is_the_model():
    x, y = plot.fit(LINE, age, height).lines[0].get_data()
    assert_allclose(y, LINE.coef_ * x + LINE.intercept_)
    points = plot.residuals(LINE, AGE, height).collections[0].get_offsets()
    assert_allclose(points, np.c_[LINE.predict(AGE), height - LINE.predict(AGE)])
    path, _, best = plot.mse_contours(age, height, DESCENT.path_).lines
    assert_allclose(path.get_xydata()[[0, -1]], DESCENT.path_[[0, -1]])
    assert_allclose(best.get_xydata(), [[*LINE.coef_, LINE.intercept_]])


def test_a_million_rows_are_sampled_with_their_outliers():
    X, y = regression(10**6, 1)
    y[123_456] = 99
    ax = plot.fit(LinearRegression().fit(X, y), X, y)
    points = ax.collections[0].get_offsets()
    assert len(points) < 6000
    assert points[:, 1].max() == 99
    assert "of 1,000,000 rows" in ax.get_legend().get_texts()[0].get_text()


def test_names_stay_text():
    name = r"cost in $ \broken{ or $"
    frame = pd.DataFrame({name: age})
    ax = plot.fit(LinearRegression().fit(frame, height), frame, pd.Series(height, name="$_^$"))
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == (name, "$_^$")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.fit(LINE, BOTH, height), "one column"),
        (lambda: plot.fit(LINE, age, height[1:]), "16 rows, but y has 15"),
        (lambda: plot.mse_surface(age, height, pyplot.gca()), "3d"),
        (
            lambda: plot.mse_contours(age, height, GradientDescentRegressor().fit(AGE, height)),
            "record_path",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
