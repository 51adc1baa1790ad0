import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from plumbfit import GaussianBasis, LinearRegression, datasets, select_basis

age, height, _ = datasets.make_heights()
AGE = age[:, None]


def test_the_textbook_weights():
    model = make_pipeline(GaussianBasis(4, domain=(5, 30)), LinearRegression()).fit(AGE, height)[-1]
    assert_array_equal(
        np.round([*model.coef_, model.intercept_], 2), [49.64, 96.27, -26.15, 198.24, 24.31]
    )


def test_selection_gives_the_textbook_errors_and_a_fitted_model():
    selection = select_basis(age, height, domain=(5, 30))
    expected = [4.0820, 3.8336, 3.8182, 3.5007, 3.3209, 3.3076, 3.0704, 2.6513]
    assert_array_equal(np.sqrt(selection.train_mse).round(4), expected)
    best = selection.validation_mse.argmin()
    assert selection.best_n_basis == selection.n_basis[best] == selection.best_model[0].n_basis
    assert np.mean((selection.best_model.predict(age) - height) ** 2) == pytest.approx(
        selection.train_mse[best]
    )


@pytest.mark.parametrize(("cv", "folds"), [("loo", 16), (4, 4)])
def test_validation_errors_match_refitting(cv, folds):
    selection = select_basis(pd.Series(age), height, domain=(5, 30), cv=cv)
    for size, mse in zip(selection.n_basis, selection.validation_mse, strict=True):
        model = make_pipeline(GaussianBasis(size, domain=(5, 30)), LinearRegression())
        scores = cross_val_score(
            model, AGE, height, cv=KFold(folds), scoring="neg_mean_squared_error"
        )
        assert mse == pytest.approx(-scores.mean(), rel=1e-7)


@pytest.mark.parametrize(("rows", "features", "size"), [(7, 1, 2), (5000, 15, 6), (3, 2, 5000)])
@pytest.mark.parametrize("width", [None, 0.3])
def test_each_feature_gets_its_own_columns(rows, features, size, width):
    X = np.random.default_rng(0).normal(size=(rows, features))
    centers = np.linspace(X.min(axis=0), X.max(axis=0), size).T
    widths = np.ptp(X, axis=0)[:, None] / (size - 1) if width is None else width
    expected = np.exp(-((X[..., None] - centers) ** 2) / (2 * widths**2)).reshape(rows, -1)
    assert_allclose(
        GaussianBasis(size, width=width).fit_transform(X), expected, rtol=1e-11, atol=1e-300
    )


def test_names_and_frames():
    frame = pd.DataFrame({"age": age, "year": np.arange(16)})
    basis = GaussianBasis(2).set_output(transform="pandas").fit(frame)
    assert basis.get_feature_names_out().tolist() == [
        "age_gauss0",
        "age_gauss1",
        "year_gauss0",
        "year_gauss1",
    ]
    pd.testing.assert_frame_equal(basis.transform(frame[["year", "age"]]), basis.transform(frame))


def test_one_centre_and_a_constant_feature():
    basis = GaussianBasis(1).fit([[0, 5], [4, 5]])
    assert (basis.centers_.tolist(), basis.widths_.tolist()) == ([[2], [5]], [4, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"n_basis": 0},
        {"n_basis": 2.5},
        {"domain": (3, 1)},
        {"domain": (0, np.inf)},
        {"width": 0},
        {"width": [1, 2]},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        GaussianBasis(**options).fit(AGE)


def test_an_absurd_size_is_refused_at_once():
    with pytest.raises(MemoryError, match="GiB"):
        GaussianBasis(10**10).fit(AGE)
