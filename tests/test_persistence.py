import copy
import hashlib
import json
import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from support import ROOT, regression

import plumbfit
from plumbfit import GaussianBasis, GradientDescentRegressor, LinearRegression, Ridge, RidgeCV
from plumbfit._io import documents

FIXTURE = ROOT / "tests" / "fixtures" / "model-v1.json"


def visits(rows=40):
    """Generated records. The version 1 fixture was fitted to 40 of them."""
    random = np.random.RandomState(0)
    X = pd.DataFrame({"dose": random.rand(rows), "ward": random.choice(["a", "b", "c"], rows)})
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.randint(99, size=rows), "D")
    X.loc[0, "dose"] = X.loc[1, "ward"] = np.nan
    return X, pd.Series(random.randn(rows), name="pulse")


def by_json(model, path):
    plumbfit.save(model, path)
    return plumbfit.load(path)


def by_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path)


X, y = regression(60, 3)
FITS = {
    "plain": lambda: (LinearRegression().fit(X, y), X),
    "targets": lambda: (LinearRegression(False).fit(X, np.c_[y, y**2], y**2), X),
    "extreme": lambda: (LinearRegression().fit(X * [1e200, 1, 1e-200], y), X * [1e200, 1, 1e-200]),
    "dependent": lambda: (LinearRegression(cov_type="HC3").fit(np.c_[X, X], y), np.c_[X, X]),
    "saturated": lambda: (LinearRegression(cov_type="HC1").fit(X[:4], y[:4]), X),
    "frame": lambda: (
        LinearRegression(cov_type="cluster", missing="mean").fit(
            *visits(), clusters=np.arange(40) % 8
        ),
        visits()[0],
    ),
    "positive": lambda: (LinearRegression(positive=True).fit(X, y), X),
    "wide": lambda: (LinearRegression().fit(*regression(9, 300)), regression(5, 300)[0]),
    "ridge": lambda: (Ridge(np.array([1.0, 9.0])).fit(X, np.c_[y, y]), X),
    "ridge cv": lambda: (RidgeCV(np.logspace(-1, 1, 3), cv=KFold(3)).fit(X, y), X),
    "descent": lambda: (GradientDescentRegressor(0.01, 0.1, record_path=True).fit(X, y), X),
    "basis": lambda: (GaussianBasis(3, domain=(0, 1)).fit(X), X),
    "pipeline": lambda: (make_pipeline(GaussianBasis(3), Ridge()).fit(X, y), X),
}


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
@pytest.mark.parametrize(
    "copier",
    [
        by_json,
        by_joblib,
        lambda model, _: pickle.loads(pickle.dumps(model)),
        lambda model, _: copy.deepcopy(model),
    ],
)
@pytest.mark.parametrize("name", FITS)
def test_a_copy_behaves_bit_for_bit_alike(name, copier, tmp_path):
    model, rows = FITS[name]()
    loaded = copier(model, tmp_path / "model")
    for method in ("predict", "transform", "predict_interval"):
        if hasattr(model, method) and not (
            method == "predict_interval" and name in ("positive", "wide")
        ):
            options = {"sample_weight": 2} if method == "predict_interval" else {}
            results = (getattr(own, method)(rows, **options) for own in (loaded, model))
            assert_array_equal(*results, strict=True)
    for attribute in (a for a in vars(model) if a.endswith("_")):
        assert_array_equal(getattr(loaded, attribute), getattr(model, attribute), strict=True)
    if isinstance(model, LinearRegression):
        pd.testing.assert_frame_equal(
            loaded.summary().to_frame(), model.summary().to_frame(), check_exact=True
        )
        assert (str(loaded.summary()), loaded.condition_number_) == (
            str(model.summary()),
            pytest.approx(model.condition_number_, rel=0, abs=0, nan_ok=True),
        )
    assert name == "ridge cv" or repr(loaded) == repr(model)


@pytest.mark.filterwarnings("ignore::plumbfit.RankWarning")
@pytest.mark.parametrize("name", [name for name in FITS if name != "pipeline"])
def test_the_format_has_a_key_for_all_that_a_model_holds(name):
    """The writer skips what it does not name, so something new would be lost without a word."""
    model = FITS[name]()[0]
    assert set(model.get_params()) == set(documents.LAYOUTS[type(model).__name__].parameters)
    if solution := getattr(model, "_core_fit", None):
        assert set(solution.state()) <= set(documents.SOLUTION_KEYS)
        assert not solution.moments or set(solution.moments.state()) <= set(documents.MOMENTS_KEYS)


def test_a_loaded_model_takes_more_rows(tmp_path):
    loaded = by_json(LinearRegression().fit(X[:30], y[:30]), tmp_path / "model")
    assert_allclose(
        loaded.partial_fit(X[30:], y[30:]).coef_, LinearRegression().fit(X, y).coef_, rtol=1e-13
    )


def test_the_file_is_small_and_holds_no_rows(tmp_path):
    records, pulse = visits(5000)
    labels = [f"patient {k % 50}" for k in range(5000)]
    plumbfit.save(
        LinearRegression(cov_type="cluster", missing="drop").fit(records, pulse, clusters=labels),
        tmp_path / "a",
    )
    plumbfit.save(
        RidgeCV(store_cv_results=True, missing="drop").fit(records, pulse), tmp_path / "b"
    )
    for text in (path.read_text() for path in tmp_path.iterdir()):
        assert len(text) < 5000
        assert "patient" not in text
        assert not any(f"{value:.12f}"[:-2] in text for value in records["dose"].dropna())


def test_the_version_1_fixture_opens():
    loaded, (model, rows) = plumbfit.load(FIXTURE), FITS["frame"]()
    assert loaded.get_params() == model.get_params()
    assert str(loaded.summary()) == str(model.summary())
    assert_allclose(loaded.predict_interval(rows), model.predict_interval(rows), rtol=1e-11)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        plumbfit.save(LinearRegression().fit(X, y), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_saved(tmp_path):
    with pytest.raises(NotFittedError):
        plumbfit.save(LinearRegression(), tmp_path / "model")
    with pytest.raises(TypeError, match="cannot save a dict"):
        plumbfit.save({}, tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: "[1]", "not a plumbfit model"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace('"version":1', '"version":3'), "version 3, which is newer"),
        (lambda text: text.replace("dose", "dosa"), "checksum"),
        (lambda text: text.replace("sha256", "md5"), "'sha256' is missing"),
    ],
)
def test_a_damaged_or_newer_file(change, message, tmp_path):
    (tmp_path / "model").write_text(change(FIXTURE.read_text()))
    with pytest.raises(ValueError, match=message):
        plumbfit.load(tmp_path / "model")


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


JUNK = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        1,
        2,
        7,
        1e300,
        2**70,
        "",
        "nan",
        "os.system",
        [],
        {},
        [0],
        [[1]],
        [1e9],
        ...,
        {"shape": [9], "values": []},
    ]
)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=int(os.environ.get("PLUMBFIT_FUZZ", 400)))
@given(st.lists(st.tuples(st.integers(0, 10**6), JUNK), min_size=1, max_size=3))
def test_fuzzed_files_with_a_good_checksum_load_or_raise_value_error(tmp_path_factory, edits):
    document, path = json.loads(FIXTURE.read_text()), tmp_path_factory.getbasetemp() / "fuzzed.json"
    for position, junk in edits:
        everywhere = list(places(document["model"]))
        node, key = everywhere[position % len(everywhere)]
        node.pop(key) if junk is ... else node.__setitem__(key, copy.deepcopy(junk))
    body = json.dumps(document["model"], separators=(",", ":"), sort_keys=True)
    path.write_text(json.dumps({**document, "sha256": hashlib.sha256(body.encode()).hexdigest()}))
    try:
        model = plumbfit.load(path)
        rows = (
            len(model.predict_interval(visits()[0]))
            if str(model.summary()) and model.condition_number_ != 0
            else 0
        )
    except ValueError:
        return
    assert rows == 40


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("kept")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        plumbfit.save(LinearRegression().fit(*regression(10, 2)), path)
    assert (path.read_text(), [*tmp_path.iterdir()]) == ("kept", [path])
