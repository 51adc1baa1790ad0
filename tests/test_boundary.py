"""What crosses between Python and the extension module."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import regression

from plumbfit import LinearRegression, Ridge, _plumbfit, cross_validate, fit_groups
from plumbfit.exceptions import NotFiniteError


def test_a_table_follows_an_array_whose_memory_has_moved():
    values = np.arange(4.0)
    table = _plumbfit.Table(4, [("dense", [values], 0)])
    values.resize(1 << 20, refcheck=False)
    with pytest.raises(ValueError, match="1048576 rows, but the table has 4"):
        _plumbfit.row_values(table, 3)
    values.resize(4, refcheck=False)
    assert _plumbfit.row_values(table, 3) == [3]


def test_a_table_refuses_an_unknown_block():
    with pytest.raises(ValueError, match="unknown block"):
        _plumbfit.Table(2, [("banded", [np.ones(2)], 0)])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_advice_on_gaps_follows_the_value_and_not_the_name_of_its_column(value):
    frame = pd.DataFrame({"infinity": [1, 2, value, 4]})
    with pytest.raises(NotFiniteError) as caught:
        LinearRegression().fit(frame, np.arange(4))
    assert caught.value.is_infinite == np.isinf(value)
    assert ('missing="drop"' in str(caught.value)) == np.isnan(value)


@pytest.mark.parametrize("weight", [-1.0, np.inf])
def test_a_bad_weight_gets_one_message_whatever_the_policy_for_gaps(weight):
    X, y = regression(10, 2)
    messages = set()
    for missing in ("raise", "drop", "mean"):
        with pytest.raises(ValueError, match=r"sample_weight contains .* at row 9") as caught:
            LinearRegression(missing=missing).fit(X, y, np.r_[np.ones(9), weight])
        messages.add(str(caught.value))
    assert len(messages) == 1


@pytest.mark.parametrize("power", [-670, -130, 130, 670])
def test_cross_validation_takes_its_unit_from_the_present_values(power):
    X, y = regression(40, 2)
    weights = np.r_[0, np.ones(39)]
    targets = np.c_[y, np.zeros(40)]
    scaled = np.ldexp(targets, power)
    scaled[0] = 1e300
    expected = cross_validate(X, targets, sample_weight=weights)
    assert_allclose(cross_validate(X, scaled, sample_weight=weights).r2, expected.r2, rtol=1e-12)


def test_counts_are_integers_and_statuses_are_words():
    x = np.array([1.0, 2, 4, 1, 1e-200, 2e-200, 4e-200])
    y = np.array([1.0, 2, 3, 1, 1e200, 2e200, 3e200])
    codes = np.array([0, 0, 0, 1, 2, 2, 2], np.int32)
    fits = fit_groups(x, y, codes)
    assert fits.status.tolist() == ["ok", "too_few_rows", "out_of_range"]
    assert fits.n_rows.dtype == np.int64
    assert fits.n_rows.tolist() == [3, 1, 3]


def test_options_are_keywords_with_known_words():
    y = np.arange(3.0)
    assert _plumbfit.score(y, y + 2, None, metric="mse").values == [4]
    with pytest.raises(TypeError, match="positional"):
        _plumbfit.score(y, y, None, "mse")
    with pytest.raises(ValueError, match='unknown metric "median"'):
        _plumbfit.score(y, y, None, metric="median")


@pytest.mark.parametrize("alpha", [0, 2, 0.5])
@pytest.mark.parametrize("form", ["array", "two targets", "weights", "frame"])
def test_ridge_in_one_call_agrees_with_the_general_path(alpha, form, monkeypatch):
    X, y = regression(30, 3)
    arguments = {
        "array": (X, y),
        "two targets": (X, np.c_[y, -y]),
        "weights": (X, y, np.arange(30.0)),
        "frame": (pd.DataFrame(X, columns=list("abc")), pd.Series(y, name="price")),
    }[form]
    general = Ridge([alpha]).fit(*arguments)
    monkeypatch.delattr(_plumbfit, "fit")
    plain = Ridge(alpha).fit(*arguments)
    np.testing.assert_array_equal(plain.coef_, general.coef_, strict=True)
    np.testing.assert_array_equal(plain.intercept_, general.intercept_, strict=True)
    assert plain.terms_ == general.terms_
    assert plain._info == general._info
