"""No container rounds long integers or nanoseconds on the way in."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from plumbfit import LinearRegression, Ridge, fit_groups, fit_rolling

STEPS = 100 * np.arange(1000)
START = 1_700_000_000_000_000_000


def with_gap(start):
    return [None if step == 300 else start + step for step in STEPS.tolist()]


def masked(values, dtype):
    return np.ma.array([v or 0 for v in values], dtype, mask=[v is None for v in values])


def pandas_sparse(values):
    objects = pd.Series([v or np.nan for v in values], dtype=object)
    return objects.astype(pd.SparseDtype("int64", np.nan))


def decimals(values):
    return [v and Decimal(v) for v in values]


INTEGERS = {
    "pandas Int64": lambda v: pd.Series(v, dtype="Int64"),
    "pandas objects": lambda v: pd.Series(v, dtype=object),
    "pandas decimals": lambda v: pd.Series(decimals(v)),
    "pandas sparse": pandas_sparse,
    "arrow-backed pandas": lambda v: pd.Series(pa.array(v), dtype="int64[pyarrow]"),
    "polars": pl.Series,
    "polars Int128": lambda v: pl.Series(v, dtype=pl.Int128),
    "polars decimals": lambda v: pl.Series(decimals(v)),
    "pyarrow": pa.array,
    "pyarrow decimals": lambda v: pa.array(decimals(v)),
    "masked": lambda v: masked(v, np.int64),
    "objects": lambda v: np.array(v, object),
    "list with NaN": lambda v: [np.nan if value is None else value for value in v],
}
NANOSECONDS = {
    "datetime64": lambda v: np.array(v, "M8[ns]"),
    "timedelta64": lambda v: np.array(v, "m8[ns]"),
    "masked datetime64": lambda v: masked(v, "M8[ns]"),
    "pandas": lambda v: pd.Series(np.array(v, "M8[ns]")),
    "Timestamp objects": lambda v: pd.Series([pd.Timestamp(t, tz="UTC") for t in v], dtype=object),
    "Timedelta objects": lambda v: pd.Series([*map(pd.Timedelta, v)], dtype=object),
    "NumPy's objects": lambda v: pd.Series([*np.array(v, "M8[ns]")], dtype=object),
    "polars": lambda v: pl.Series(v).cast(pl.Datetime("ns")),
    "pyarrow": lambda v: pa.array(v, pa.timestamp("ns")),
}


def as_column(values):
    if isinstance(values, list):
        return [[value] for value in values]
    if isinstance(values, pa.Array):
        return pa.table({"t": values})
    return values[:, None] if isinstance(values, np.ndarray) else values.to_frame()


def check_slopes(values, slope):
    model = LinearRegression(missing="drop").fit(as_column(values), STEPS)
    assert_allclose(
        model.predict(as_column(values)), np.where(STEPS == 300, np.nan, STEPS), 0, 1e-6
    )
    slopes = [
        model.coef_[0],
        Ridge(1e-30, missing="drop").partial_fit(as_column(values), STEPS).coef_[0],
        fit_groups(values, STEPS, 0 * STEPS).coef[0, 0],
        fit_rolling(values, STEPS, 900).coef[-1, 0],
        1 / LinearRegression(missing="drop").fit(STEPS[:, None], values).coef_[0],
        1 / fit_groups(STEPS, values, 0 * STEPS).coef[0, 0],
    ]
    assert_allclose(slopes, slope, rtol=1e-10 if slope > 1 else 1e-13)


@pytest.mark.parametrize("start", [START, -START, 2**63 - 10**5])
@pytest.mark.parametrize("container", INTEGERS)
def test_long_integers_with_a_gap(container, start):
    check_slopes(INTEGERS[container](with_gap(start)), 1)


@pytest.mark.parametrize(
    "values",
    [
        pd.Series(with_gap(2**64 - 10**5), dtype="UInt64"),
        pl.Series(with_gap(2**64 - 10**5), dtype=pl.UInt64),
        pl.Series(with_gap(2**64), dtype=pl.Int128),
    ],
)
def test_integers_beyond_int64(values):
    check_slopes(values, 1)


@pytest.mark.parametrize("container", NANOSECONDS)
def test_nanoseconds_with_a_gap(container):
    check_slopes(NANOSECONDS[container](with_gap(START)), 1e9)


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [2, 1, 0]])
def test_long_integers_in_a_sparse_matrix(make, order):
    X = np.c_[START + STEPS, STEPS % 300 == 0, STEPS % 700][:, order]
    model = LinearRegression().fit(make(X), STEPS + 5 * (STEPS % 300 == 0))
    assert_allclose(model.coef_, np.array([1, 5, 0])[order], atol=1e-11)


def test_a_long_target_beside_a_float_one():
    y = pd.DataFrame({"t": START + STEPS, "u": STEPS / 2})
    model = LinearRegression().fit(STEPS[:, None], y).partial_fit(STEPS[:, None], y[["u", "t"]])
    assert_allclose(model.coef_.ravel(), [1, 0.5], rtol=1e-13)


@pytest.mark.parametrize("dtype", ["Int64", "M8[ns]", "m8[ns]"])
def test_categories_that_differ_in_the_last_digit(dtype):
    codes = pd.Series(START + np.arange(4) % 2).astype(dtype)
    model = LinearRegression(missing="drop").fit(codes.astype("category").to_frame(), [1, 3, 1, 3])
    new = codes.reindex([1, 0, 9])
    new = new if dtype == "Int64" else new.astype("category")
    assert_allclose(model.predict(new.to_frame()), [3, 1, np.nan])
