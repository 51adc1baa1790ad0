import datetime
import multiprocessing
import os
import pathlib
import signal
from concurrent.futures import ProcessPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask._task_spec import Alias
from dask.distributed import Client, LocalCluster
from dask.optimization import cull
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


def test_each_block_is_loaded_and_summarised_by_one_task():
    features = da.random.default_rng(0).normal(size=(400, 5), chunks=(20, 5))
    for summary in distributed._summarize_blocks({}, features, 2 * features + 1, None):
        graph, _ = cull(dict(summary.dask), [summary.key])
        assert sum(not isinstance(task, Alias) for task in graph.values()) == 1


K = np.arange(4000)
KEYED = pd.DataFrame(
    {"a": np.sin(K), "key": 37 * K % 50, "g": np.array(["p", "q", "r"])[K % 3], "w": 1.0 + K % 4}
).assign(y=lambda t: 2 * t["a"] + (t["g"] == "q") + np.cos(3 * K), note=K.astype(str))
OTHER = pd.DataFrame({"key": range(50), "z": range(50)})
PIPELINES = {
    "set_index": lambda f: f.set_index("key"),
    "merge": lambda f: f.merge(dd.from_pandas(OTHER, npartitions=4), on="key", broadcast=False),
    "sort": lambda f: f.sort_values("key").reset_index(drop=True),
    "broadcast": lambda f: f.merge(dd.from_pandas(OTHER, npartitions=2), on="key", broadcast=True),
    "shuffle": lambda f: f.shuffle("key"),
    "filter": lambda f: (f := f.set_index("key"))[f["a"] > -0.5],
    "categorize": lambda f: f.categorize(["g", "note"]).set_index("key"),
    "nothing": lambda f: f,
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("keyed"), dd.from_pandas(KEYED, npartitions=8)
    frame.to_parquet(folder / "parquet", compute_kwargs={"scheduler": "synchronous"})
    KEYED.to_csv(folder / "table.csv", index=False)
    return {
        "pandas": lambda: frame,
        "parquet": lambda: dd.read_parquet(folder / "parquet"),
        "csv": lambda: dd.read_csv(folder / "table.csv", blocksize=40_000),
    }


def check_pipeline(frame, pipeline):
    rows = KEYED[KEYED["a"] > -0.5] if pipeline == "filter" else KEYED
    expected = LinearRegression().fit(rows[["a", "g"]], rows["y"], rows["w"]).coef_
    frame = PIPELINES[pipeline](frame)
    features = frame.drop(columns=[c for c in frame.columns if c not in ("a", "g")])
    chosen = distributed.fit(LinearRegression(), features, frame["y"], frame["w"])
    computed = distributed.fit(LinearRegression(), frame[["a", "g"]], -frame["y"], 2 * frame["w"])
    assert_allclose([chosen.coef_, -computed.coef_], [expected] * 2, rtol=0, atol=1e-12)


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("source", ["pandas", "parquet", "csv"])
def test_rows_stay_together_through_any_graph(files, source, pipeline):
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        check_pipeline(files[source](), pipeline)


@pytest.mark.parametrize("pipeline", ["set_index", "merge", "sort"])
@pytest.mark.parametrize("method", ["p2p", "tasks"])
def test_rows_stay_together_on_a_cluster(client, files, method, pipeline):
    with dask.config.set({"dataframe.shuffle.method": method}):
        check_pipeline(files["parquet"](), pipeline)


def test_rows_stay_together_in_a_pool_of_processes(files):
    with (
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
        dask.config.set({"scheduler": "processes", "pool": pool}),
        dask.config.set({"dataframe.shuffle.method": "disk"}),
    ):
        check_pipeline(files["parquet"](), "set_index")


def test_arrays_of_a_parquet_frame_are_cut_alike(files):
    frame, names = files["parquet"](), ["a", "key", "w"]
    expected = LinearRegression().fit(KEYED[names], KEYED["y"]).coef_
    for features in (frame[names], frame[names].values, frame[names].values.compute_chunk_sizes()):
        for target in (frame["y"], frame["y"].values, frame["y"].values.compute_chunk_sizes()):
            with dask.config.set(scheduler="synchronous"):
                model = distributed.fit(LinearRegression(), features, target)
            assert_allclose(model.coef_, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("pipeline", ["set_index", "merge", "broadcast"])
@pytest.mark.parametrize("method", ["disk", "p2p", "tasks"])
def test_arrays_that_were_shuffled_apart_are_refused(client, files, method, pipeline):
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = PIPELINES[pipeline](files["pandas"]())
        for features in (frame[["a"]], frame[["a"]].values):
            with pytest.raises(ValueError, match="X and y were shuffled separately"):
                distributed.fit(LinearRegression(), features, frame["y"].values)


def test_frames_that_were_shuffled_apart_need_a_unique_index():
    def fit(keys):
        frame = dd.from_pandas(KEYED.assign(key=keys), npartitions=4)
        parts = (frame[[name, "key"]].set_index("key")[[name]] for name in "ay")
        with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
            return distributed.fit(LinearRegression(), *parts).coef_

    expected = LinearRegression().fit(KEYED[["a"]], KEYED[["y"]]).coef_
    assert_allclose(fit(37 * K % 4000), expected, rtol=1e-13)
    with pytest.raises(ValueError, match="X and y were shuffled separately"):
        fit(37 * K % 50)


def test_date_objects_never_become_categories(tmp_path):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(k // 10) for k in range(40)]
    table = pd.DataFrame({"day": days, "y": 86_400.0 * (np.arange(40) // 10)})
    table.to_parquet(tmp_path / "days.parquet")
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_pandas(table, npartitions=4)
        with pytest.raises(ValueError, match=r"'day' is text that holds dates.*Dask turns"):
            distributed.fit(LinearRegression(), frame[["day"]], frame["y"])
        parsed = frame.assign(day=dd.to_datetime(frame["day"]))
        for frame in (parsed, dd.read_parquet(tmp_path / "days.parquet")):
            model = distributed.fit(LinearRegression(), frame[["day"]], frame["y"])
            assert model.coefficient("day") == pytest.approx(1)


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
