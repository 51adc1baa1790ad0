"""Threads, processes, signals, instruction sets and memory."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from support import regression, run_python, weights_for
from threadpoolctl import ThreadpoolController, threadpool_limits

import plumbfit
from plumbfit import LinearRegression, _plumbfit

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


def everything():
    (X, y), weights = regression(60_000, 12), weights_for(60_000)
    square, wide = regression(700, 700)[0], regression(100, 5000)
    close = X + 1e6 * X[:, :1]
    robust = LinearRegression(cov_type="HC3").fit(X, y, weights)
    return [
        robust.stderr_,
        robust.predict_interval(X, sample_weight=weights),
        LinearRegression().fit(close, y).coef_,
        LinearRegression().fit(X, X.sum(axis=1)).stderr_,
        LinearRegression().fit(*regression(3000, 300)).stderr_,
        LinearRegression()
        .fit(sparse.random_array((60_000, 200), density=0.01, random_state=0), y)
        .coef_,
        LinearRegression(cov_type="cluster").fit(X, y, clusters=np.arange(60_000) % 99).stderr_,
        plumbfit.RidgeCV().fit(X, y).best_score_,
        plumbfit.Ridge().fit(*wide).coef_,
        plumbfit.fit_groups(X, y, np.arange(60_000) % 99).coef,
        plumbfit.fit_rolling(X[:, :3], y, 50).coef,
        plumbfit.metrics.r2_score(X, close),
        plumbfit.solve(square, square[0]),
        plumbfit.inv(square),
        plumbfit.matmul(square, square),
        plumbfit.matmul(X.T, X),
    ]


def test_results_are_bit_identical_for_any_thread_count():
    pool, results = ThreadpoolController().select(internal_api="plumbfit"), {}
    for threads in (1, 2, 3, 7):
        with pool.limit(limits=threads):
            assert _plumbfit.thread_count() == threads
            results[threads] = everything()
        for ours, serial in zip(results[threads], results[1], strict=True):
            assert_array_equal(ours, serial)


def test_limits_on_threads_are_honoured():
    before = _plumbfit.thread_count()
    with threadpool_limits(1):
        assert _plumbfit.thread_count() == 1
    assert _plumbfit.thread_count() == before
    assert (
        run_python("import plumbfit; print(plumbfit._plumbfit.thread_count())", OMP_NUM_THREADS="3")
        == "3"
    )
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        count = joblib.delayed(lambda: __import__("plumbfit")._plumbfit.thread_count())
        assert joblib.Parallel(2)([count(), count()]) == [1, 1]


def test_fits_from_several_python_threads():
    X, y = regression(100_000, 10)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: LinearRegression().fit(X, y).coef_, range(60)))
    assert_array_equal(results, [LinearRegression().fit(X, y).coef_] * 60)


def test_the_gil_is_released():
    a, started, order = regression(1500, 1500)[0], threading.Event(), []

    def work():
        started.set()
        plumbfit.inv(a)
        order.append("worker")

    interval, worker = sys.getswitchinterval(), threading.Thread(target=work)
    sys.setswitchinterval(
        60
    )  # Only a released GIL now lets this thread run before the worker ends.
    try:
        worker.start()
        started.wait()
        order.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["main", "worker"]


def test_grid_search_in_two_processes():
    search = GridSearchCV(plumbfit.Ridge(), {"alpha": [1e6, 1, 1e4]}, n_jobs=2).fit(
        *regression(20_000, 10)
    )
    assert search.best_params_ == {"alpha": 1}


@linux_only
def test_a_child_fits_after_fork():
    code = """
        import os, plumbfit, support
        X, y = support.regression(200_000, 10)
        expected = plumbfit.LinearRegression().fit(X, y).coef_
        if os.fork() == 0:
            os._exit(7 if (plumbfit.LinearRegression().fit(X, y).coef_ == expected).all() else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code, OMP_NUM_THREADS="2") == "7"


@linux_only
def test_ctrl_c_stops_calls_that_would_run_for_minutes():
    code = """
        import os, signal, threading, numpy as np, plumbfit as pf
        signal.signal(signal.SIGINT, signal.default_int_handler)
        windows = np.lib.stride_tricks.sliding_window_view
        X = windows(np.random.default_rng(0).normal(size=10**7), 3000)
        square = windows(X[:, 0], 12_000)[:12_000]
        model, descent = pf.LinearRegression(), pf.GradientDescentRegressor(1e-9, 0, 10**15)
        for call in [
            lambda: model.fit(X, X[:, 0]),
            lambda: descent.fit(X[:9, :2], X[:9, 3]),
            lambda: pf.fit_rolling(X[:10**5, :300], X[:10**5, 301], 400),
            lambda: pf.fit_groups(X[:, :999], X[:, 999], np.arange(len(X)) % 900),
            lambda: pf.matmul(X.T, X),
            lambda: pf.inv(square),
        ]:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                print("stopped", end=" ")
        print(hasattr(model, "coef_"), model.fit([[0], [1]], [1, 3]).coef_)
    """
    assert run_python(code, timeout=60) == "stopped " * 6 + "False [2.]"


@pytest.mark.parametrize(
    "level", [level for level in _plumbfit.simd_levels() if level != _plumbfit.simd_level()]
)
def test_kernels_at_other_simd_levels(level):
    files = [
        "accuracy",
        "promise",
        "linalg",
        "inference",
        "metrics",
        "basis",
        "descent",
        "many",
        "ridge",
    ]
    code = f"""
        import sys, pytest, plumbfit
        assert plumbfit._plumbfit.simd_level() == {level!r}
        files = [{os.path.dirname(__file__)!r} + f"/test_{{name}}.py" for name in {files}]
        sys.exit(pytest.main(["-qx", "-p", "no:cacheprovider", *files]))
    """
    assert " passed" in run_python(code, timeout=1200, PLUMBFIT_SIMD=level, PLUMBFIT_CASES="400")


@linux_only
@pytest.mark.parametrize("spare", [4, 40, 150])
def test_a_memory_cap_gives_an_answer_or_a_memory_error(spare):
    code = f"""
        import resource, numpy as np, plumbfit as pf, support
        X, y = support.regression(4000, 1200)
        small, square = pf.LinearRegression().fit(X[:, :2], y), X[:1200].copy()
        tall = np.broadcast_to(1.0, (10**9, 2))
        calls = [
            lambda: pf.LinearRegression(cov_type="HC0").fit(X, y).condition_number_,
            lambda: pf.RidgeCV().fit(X, y),
            lambda: pf.Ridge().fit(X[:500], y[:500]),
            lambda: pf.inv(square),
            lambda: pf.matmul(square, square),
            lambda: pf.fit_rolling(X[:, :60], y, 2000),
            lambda: small.predict(tall),
        ]
        pf.RidgeCV, pf.fit_rolling
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + {spare} * 2**20,) * 2)
        for call in calls:
            try:
                call()
                print("answer")
            except MemoryError:
                print("refused")
    """
    outcomes = run_python(code).split()
    assert (len(outcomes), outcomes[-1]) == (7, "refused")


@linux_only
def test_very_wide_sparse_ridge_raises_when_memory_runs_out():
    code = """
        import resource, numpy as np, plumbfit as pf
        from scipy import sparse
        random = np.random.default_rng(0)
        where = np.arange(7000) % 70, random.integers(2_000_000, size=7000)
        X = sparse.csr_array((random.normal(size=7000), where), shape=(70, 2_000_000))
        y, model = random.normal(size=70), pf.Ridge()
        model.fit(X[:, :5000], y)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        # Each cap makes a different allocation the one that fails.
        for spare in range(100, 320, 12):
            resource.setrlimit(resource.RLIMIT_AS, (used + spare * 2**20, resource.RLIM_INFINITY))
            try:
                pf.Ridge().fit(X, y)
                print("answer")
                break
            except MemoryError:
                print("refused")
        print(model.fit([[0], [2]], [1, 4]).coef_)
    """
    outcomes = run_python(code).split()
    assert (outcomes[0], outcomes[-1]) == ("refused", "[1.]")


@linux_only
def test_extra_memory_does_not_grow_with_the_rows():
    code = """
        import resource, numpy as np, plumbfit
        values = np.random.default_rng(0).normal(size=5 * 10**6)
        X = np.lib.stride_tricks.sliding_window_view(values, 11)
        for rows in (10**5, len(X)):
            plumbfit.LinearRegression(cov_type="HC3").fit(X[:rows, :10], X[:rows, 10])
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    few, many = map(int, run_python(code).split())
    assert many - few < 1024


def test_the_memory_limit_can_be_set():
    code = """
        import plumbfit, support
        try:
            plumbfit.LinearRegression().fit(*support.regression(400, 300))
        except plumbfit.MemoryLimitError as error:
            print(error)
    """
    assert "1.4 MiB, over the memory limit of 1.0 MiB" in run_python(
        code, PLUMBFIT_MEMORY_LIMIT="1048576"
    )


def test_importing_and_solving_load_no_heavy_library():
    code = """
        import sys, plumbfit
        plumbfit.solve([[2, 1], [1, 3]], [5, 10])
        print([name for name in ("sklearn", "scipy", "narwhals", "pandas") if name in sys.modules])
    """
    assert run_python(code) == "[]"
