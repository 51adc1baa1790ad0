"""A saved formula answers as it did, and a file cannot make `load` or `predict` run code."""

import hashlib
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import survey

from plumbfit import diagnose, load, regress, save

TABLE = survey()
NEW = survey(10, seed=1)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "log(y) + z ~ . - k",
        "scale(y) ~ poly(x, 3) * C(a, ref='q') + center(z)",
        "y ~ bs(x, knots=knots) + ns(z, 3) + I(w > limit)",
        "y ~ cr(x, 4, constraints='center') + cc(z, 3, constraints='center') + gaussian(w, 3)",
        "y ~ np.sin(2 * np.pi * x) + I(a in ['p', 'r']):b",
    ],
)
def test_a_loaded_model_gives_the_same_answers(formula, tmp_path):
    knots, limit = np.array([3, 6]), 1.2  # noqa: F841 (a formula reads them)
    model = regress(formula, TABLE, weights="w", clusters="firm")
    save(model, tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_interval(NEW), model.predict_interval(NEW))
    for question in (lambda m: m.summary(), lambda m: m.anova(3), lambda m: diagnose(m, TABLE)):
        assert repr(question(loaded)) == repr(question(model))


def half(values):
    return values / 2


@pytest.mark.parametrize(
    ("term", "name"),
    [("half(x)", "half"), ("np.sinh(x)", "np.sinh"), ("I(x - x.mean())", "x.mean")],
)
def test_save_refuses_other_functions_by_name(term, name, tmp_path):
    with pytest.raises(ValueError, match=f"cannot save a formula that uses {name}"):
        save(regress(f"y ~ {term}", TABLE), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("side", ["log(y)", "log(x)"])
@pytest.mark.parametrize(
    "code",
    [
        "np.save('marker', x)",
        "I(open('marker', 'w'))",
        "{__import__('os').mkdir('marker')}",
        "scale(x.to_csv('marker'))",
        "np.log.__class__(x)",
        "I(np.pi.real)",
        "I((lambda: x)())",
        "log(*[x])",
    ],
)
def test_load_refuses_a_formula_that_was_altered(code, side, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "model.json"
    save(regress("log(y) ~ log(x)", TABLE), path)
    document = json.loads(path.read_text().replace(side, code))
    body = json.dumps(document["model"], separators=(",", ":"), sort_keys=True)
    path.write_text(json.dumps({**document, "sha256": hashlib.sha256(body.encode()).hexdigest()}))
    with pytest.raises(ValueError, match="not a documented function"):
        load(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_names_no_column_that_the_formula_does_not(tmp_path):
    save(regress("y ~ x", TABLE.assign(secret=1)), tmp_path / "model.json")
    assert "secret" not in (tmp_path / "model.json").read_text()
