import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from support import assert_same_shape_and_close

from plumbfit import metrics


@pytest.mark.parametrize("name", metrics.__all__)
@given(
    st.sampled_from([2, 9, 1000, 70_000]),
    st.sampled_from([(), (1,), (3,)]),
    st.booleans(),
    st.booleans(),
)
def test_agrees_with_scikit_learn(name, rows, targets, weighted, integer):
    random = np.random.default_rng(rows)
    truth, predicted = (100 * random.normal(size=(2, rows, *targets))).astype(
        int if integer else float
    )
    weights = random.random(rows) if weighted else None
    outputs = ["uniform_average", "raw_values", *([[1, 2, 4]] if targets == (3,) else [])]
    for multioutput in outputs + ["variance_weighted"] * (name == "r2_score"):
        ours, theirs = (
            getattr(m, name)(truth, predicted, sample_weight=weights, multioutput=multioutput)
            for m in (metrics, reference)
        )
        assert_same_shape_and_close(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize("value", [0, 3, 0.1, 1e200])
def test_a_constant_target(value):
    truth = np.full(1001, value)
    assert metrics.r2_score(truth, truth) == 1
    assert metrics.r2_score(truth, 2 * truth + 1) == 0


def test_small_integers_do_not_wrap():
    assert metrics.mean_squared_error(np.uint8([0, 255]), np.uint8([255, 0])) == 255**2


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_magnitudes(scale):
    truth, predicted = np.array([1.0, 2, 3]), np.array([1.5, 2, 2])
    assert metrics.r2_score(truth * scale, predicted * scale) == pytest.approx(0.375, rel=1e-14)
    assert metrics.root_mean_squared_error(truth * scale, 0 * truth) / scale == pytest.approx(
        (14 / 3) ** 0.5, rel=1e-14
    )


def test_one_huge_exact_value_does_not_hide_the_other_errors():
    assert metrics.mean_squared_error([1e200, 1], [1e200, 3]) == 2


def test_series_and_a_single_row():
    assert (
        metrics.mean_absolute_error(pd.Series([1, 2], dtype="Int64"), pd.Series([2.0, 4.0])) == 1.5
    )
    with pytest.warns(UserWarning, match="less than two"):
        assert np.isnan(metrics.r2_score([1], [1]))


@pytest.mark.parametrize(
    ("truth", "predicted", "weights", "message"),
    [
        ([], [], None, "empty"),
        ([1, 2], [1], None, "y_true has 2 rows, but y_pred has 1"),
        ([[1, 2]], [[1]], None, "y_true has 2 columns, but y_pred has 1"),
        ([1, 2], [1, np.nan], None, "y_pred contains NaN at row 1"),
        ([np.inf, 2], [1, 2], None, "y_true contains infinity at row 0"),
        ([1, 2], [1, 3], [3, -1], "negative value at row 1"),
        ([1, 2], [1, 3], [0, 0], "zero"),
    ],
)
def test_bad_input(truth, predicted, weights, message):
    with pytest.raises(ValueError, match=message):
        metrics.mean_squared_error(truth, predicted, sample_weight=weights)
