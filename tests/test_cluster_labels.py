import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support import regression

from plumbfit import LinearRegression, influence, load, save
from plumbfit._inputs.dataset import prepare

X, y = regression(6, 1)
FIRM, YEAR = list("bacbac"), [2021, 2021, 2021, 2020, 2020, 2020]
SEVERAL = {
    "pandas": pd.DataFrame,
    "categoricals": lambda keys: pd.DataFrame(keys).astype("category"),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "MultiIndex": lambda keys: pd.MultiIndex.from_frame(pd.DataFrame(keys)),
    "array": lambda keys: pd.DataFrame(keys).to_numpy(),
    "rows": lambda keys: pd.DataFrame(keys).to_numpy().tolist(),
    "lists": lambda keys: list(keys.values()),
    "tuples": lambda keys: tuple(map(tuple, keys.values())),
    "series": lambda keys: [pd.Series(keys["firm"]), pl.Series(keys["year"])],
}


def codes_of(clusters, *weights, **options):
    codes = prepare(X, y, *weights, clusters=clusters, **options).clusters
    assert all(c.dtype == np.int32 and c.flags.c_contiguous for c in codes)
    return [c.tolist() for c in codes]


@pytest.mark.parametrize("container", SEVERAL.values(), ids=SEVERAL)
def test_each_column_has_its_own_codes(container):
    assert codes_of(container({"firm": FIRM, "year": YEAR})) == [[1, 0, 2] * 2, [1, 1, 1, 0, 0, 0]]
    gappy = container({"firm": ["b", None, *FIRM[2:]], "year": [*YEAR[:4], None, 2020]})
    expected = [[0, -1, 1] * 2, [1, -1, 1, 0, -1, 0]]
    assert codes_of(gappy, missing="drop") == codes_of(gappy, [1, 0, 1] * 2) == expected
    for missing in ("raise", "mean"):
        with pytest.raises(ValueError, match="clusters has a missing label at row 1"):
            codes_of(gappy, missing=missing)


@pytest.mark.parametrize(
    "clusters",
    [
        *(FIRM, [FIRM], np.array(FIRM), np.c_[FIRM], pd.Index(FIRM), pd.DataFrame({"firm": FIRM})),
        pd.Categorical(FIRM, list("axbc")),
        [(firm, 1) for firm in FIRM],
    ],
)
def test_one_column(clusters):
    assert codes_of(clusters) == [[1, 0, 2] * 2]


@pytest.mark.parametrize(
    ("clusters", "message"),
    [
        ([FIRM, YEAR[1:]], "6 rows, but clusters has 5"),
        (np.array([FIRM, YEAR]), "6 rows, but clusters has 2"),
        ([[1, 2]] * 5 + [[1]], "the same number of labels"),
        (pd.DataFrame(index=range(6)), "no columns"),
        ("firm", "must have 1 dimension"),
        ([pd.Series(FIRM), pd.Series(YEAR)[::-1]], r"clusters\[1\] have different indexes"),
    ],
)
def test_bad_clusters(clusters, message):
    with pytest.raises(ValueError, match=message):
        codes_of(clusters)


def test_a_missing_cluster_drops_its_row():
    (X, y), clusters = regression(40, 2), np.r_[np.nan, np.arange(39) % 5]
    model = LinearRegression(cov_type="cluster", missing="drop").fit(X, y, clusters=clusters)
    expected = LinearRegression(cov_type="cluster").fit(X[1:], y[1:], clusters=clusters[1:])
    assert_allclose([model.coef_, model.stderr_], [expected.coef_, expected.stderr_], rtol=1e-12)
    assert (model.summary().n_dropped, model.summary().n_clusters) == (1, 5)
    with pytest.raises(ValueError, match="pass clusters too"):
        influence(model, X, y)
    leverage = influence(model, X, y, clusters=clusters).leverage
    np.testing.assert_allclose(leverage, [np.nan, *influence(expected, X[1:], y[1:]).leverage])


def test_the_summary_of_multiway_clusters(tmp_path):
    (X, y), rows = regression(140, 2), np.arange(140)
    model = LinearRegression(cov_type="cluster").fit(X, y, clusters=[rows % 10, rows % 7])
    save(model, tmp_path / "model.json")
    for own in (model, load(tmp_path / "model.json")):
        assert "cluster (2-way, fewest 7 clusters)" in str(own.summary())
    assert "cluster (7 clusters)" in str(model.fit(X, y, clusters=rows % 7).summary())
    with pytest.raises(ValueError, match="6"):
        model.fit(X, y, clusters=[rows % k for k in range(2, 9)])
