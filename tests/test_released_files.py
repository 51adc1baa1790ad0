"""Files and pickles of every format version still open, and give the answers that they gave."""

import json
import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from released import answers_of
from support import ROOT

import plumbfit

FIXTURES = ROOT / "tests" / "fixtures"
FILES = sorted(path for path in FIXTURES.glob("version*/*.json") if "answers" not in path.name)
PICKLES = sorted(FIXTURES.glob("pickles*/*.pickle"))


def each(paths):
    return pytest.mark.parametrize(
        "path", paths, ids=[f"{path.parent.name}/{path.stem}" for path in paths]
    )


def steps_of(document):
    return document.get("steps", [("", document)])


def check_answers(model, path):
    record = json.loads(path.with_suffix(".answers.json").read_text())
    answers = answers_of(model, record["rows"], record["targets"])
    for name, recorded in record["answers"].items():
        actual, expected = np.asarray(answers[name], float), np.asarray(recorded, float)
        assert actual.shape == expected.shape, name
        if name == "predict":
            # Processors add the terms in different orders, which moves the last bit of the largest.
            assert_allclose(actual, expected, rtol=0, atol=1e-15 * np.abs(expected).max())
        else:
            assert_allclose(actual, expected, rtol=1e-12, err_msg=name)


def test_no_fixture_has_gone_missing():
    assert (len(FILES), len(PICKLES)) == (14 + 25, 4 + 8)


@each(FILES)
def test_a_saved_file_gives_the_released_answers(path):
    check_answers(plumbfit.load(path), path)


@each([*FILES, FIXTURES / "model-v1.json"])
def test_a_saved_file_opens_whole(path, tmp_path):
    """Whatever the reader lost or the writer renamed would show in the file saved again."""
    plumbfit.save(plumbfit.load(path), tmp_path / "again.json")
    old, new = (json.loads(own.read_text())["model"] for own in (path, tmp_path / "again.json"))
    for (_, old_step), (_, new_step) in zip(steps_of(old), steps_of(new), strict=True):
        if precise := old_step.get("solution", {}).pop("precise", None):
            assert (new_step["solution"]["row_error"] == ["inf"]) == (precise == [1.0])
        # Later versions add keys to these, and change nothing else.
        for part in ("parameters", "fit", "solution", "moments"):
            assert (old_step.pop(part, 0) or {}).items() <= (new_step.pop(part, 0) or {}).items()
        assert old_step == new_step


@each(PICKLES)
def test_a_released_pickle_gives_the_released_answers(path):
    check_answers(pickle.loads(path.read_bytes()), path)


@each(PICKLES)
def test_a_released_pickle_needs_no_pandas_and_names_no_path(path):
    codes = pickletools.genops(path.read_bytes())
    texts = [value for _, value, _ in codes if isinstance(value, str)]
    assert {text.split(".")[0] for text in texts if "." in text} == {"numpy", "plumbfit"}
    assert not [text for text in texts if "pandas" in text or "/" in text or "\\" in text]
