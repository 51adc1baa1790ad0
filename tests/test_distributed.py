import os
import pathlib
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from support import regression, weights_for

from plumbfit import LinearRegression, Ridge, distributed

X, y = regression(3000, 4)
WEIGHTS = weights_for(3000)
UNEVEN = (1000, 0, 1, 499, *[100] * 15)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(
            processes=True, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("make", [LinearRegression, Ridge])
def test_uneven_and_empty_blocks(client, make):
    parts = da.from_array(X, (UNEVEN, 3)), da.from_array(y, 700), WEIGHTS
    model, expected = distributed.fit(make(), *parts), make().fit(X, y, WEIGHTS)
    assert_allclose(
        [*model.coef_, model.intercept_], [*expected.coef_, expected.intercept_], rtol=1e-13
    )
    with dask.config.set(scheduler="synchronous"):
        assert_array_equal(distributed.fit(make(), *parts).coef_, model.coef_)


def test_frames_with_categories_gaps_and_empty_partitions(client):
    table = pd.DataFrame(
        {"a": X[:, 0], "b": np.where(X[:, 1] > 2, np.nan, X[:, 1]), "y": y, "row": range(3000)}
    )
    table["c"] = np.repeat(["p", "q", "r"], 1000)
    frame = dd.from_pandas(table, npartitions=10)
    frame, table = (f.query("row < 300 or row > 900").drop(columns="row") for f in (frame, table))
    model = distributed.fit(LinearRegression(missing="drop"), frame.drop(columns="y"), frame["y"])
    assert str(model.summary()) == str(
        LinearRegression(missing="drop").fit(table.drop(columns="y"), table["y"]).summary()
    )


def test_some_columns_of_a_categorised_frame_and_one_weight(client):
    table = pd.DataFrame({"a": X[:, 0], "g": ["p", "q"] * 1500, "unused": "u", "y": y})
    frame = dd.from_pandas(table, npartitions=3).categorize(["g", "unused"])
    model = distributed.fit(Ridge(), frame[["a", "g"]], frame["y"], 0.01)
    assert_allclose(model.coef_, Ridge(100).fit(table[["a", "g"]], y).coef_, rtol=1e-13)


def test_a_frame_with_an_array_and_an_array_with_a_series(client):
    frame = dd.from_pandas(pd.DataFrame(np.c_[X, y], columns=[*"abcd", "y"]), npartitions=4)
    for parts in ((frame[[*"abcd"]], frame["y"].values), (frame[[*"abcd"]].values, frame["y"])):
        assert_allclose(
            distributed.fit(LinearRegression(), *parts).coef_,
            LinearRegression().fit(X, y).coef_,
            rtol=1e-13,
        )


def test_blocks_of_unknown_size(client):
    features, target = da.from_array(X, (400, 4)), da.from_array(y, 400)
    model = distributed.fit(LinearRegression(), features[target > 3], target[target > 3])
    assert_allclose(model.coef_, LinearRegression().fit(X[y > 3], y[y > 3]).coef_, rtol=1e-13)


def test_only_moments_travel(client):
    def received():
        logs = client.run(
            lambda dask_worker: [entry["keys"] for entry in dask_worker.transfer_incoming_log]
        )
        return {key: size for log in logs.values() for entry in log for key, size in entry.items()}

    before = received()
    features = da.random.default_rng(0).normal(size=(400_000, 5), chunks=(20_000, 5))
    model = distributed.fit(LinearRegression(), features, 2 * features + 1)
    assert_allclose(model.coef_, 2 * np.eye(5), atol=1e-13)
    moved = [size for key, size in received().items() if key not in before]
    assert moved
    assert max(moved) < 10_000


def test_losing_a_worker_in_mid_fit(client, tmp_path):
    marker = str(tmp_path / "killed")

    def kill_own_worker_once(block, block_id=None):
        if block_id == (12, 0) and not os.path.exists(marker):
            pathlib.Path(marker).write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return block

    workers = set(client.run(os.getpid).values())
    features = da.from_array(X, (150, 4)).map_blocks(kill_own_worker_once, meta=X[:0])
    model = distributed.fit(LinearRegression(), features, da.from_array(y, 150))
    assert int(pathlib.Path(marker).read_text()) in workers
    assert model.summary().n_rows == 3000
    assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_, rtol=1e-13)


@pytest.mark.parametrize(
    ("model", "features", "target", "message"),
    [
        (
            LinearRegression(),
            np.where(np.arange(3000)[:, None] == 1100, np.nan, X),
            y,
            "in block 2: X contains NaN .* row 100",
        ),
        (LinearRegression(), X, y[1:], "X has 3000 rows, but y has 2999"),
        (LinearRegression(cov_type="HC0"), X, y, "second pass"),
    ],
)
def test_bad_input(model, features, target, message):
    with dask.config.set(scheduler="synchronous"), pytest.raises(ValueError, match=message):
        distributed.fit(model, da.from_array(features, 500), da.from_array(target, 500))
