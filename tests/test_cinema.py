import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.metrics import r2_score
from support import ROOT

from plumbfit import LinearRegression, cinema, datasets
from plumbfit.cinema.__main__ import main, report

GENERATED = ROOT / "data" / "cinema_generated.csv"
HEADER = "cinema_id,SNS1,SNS2,actor,original,sales\n"
SMALL = HEADER + "1,291,1044,8808.99,0,9731\n2,,568,10290.7,1,10210\n"
SMALL_VALUES = [[1, 291, 1044, 8808.99, 0, 9731], [2, np.nan, 568, 10290.7, 1, 10210]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("cinema") / "films.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cinema.load(path)

    return read


def test_the_csv_in_the_repository_is_the_generated_table():
    table = datasets.make_cinema()
    assert_array_equal(cinema.load(GENERATED).tolist(), table.tolist())
    assert [np.isnan(table[name]).sum() for name in table.dtype.names] == [0, 1, 0, 1, 0, 0]
    assert (len(table), len(cinema.remove_outliers(table))) == (100, 99)


def test_rows_on_either_boundary_stay(read):
    table = read(HEADER + "1,0,1000,0,0,8499\n2,0,1001,0,0,8500\n3,0,1001,0,0,8499\n")
    assert cinema.remove_outliers(table)["cinema_id"].tolist() == [1, 2]


@pytest.mark.parametrize(("row", "column"), [("3,1,,1,0,9000", "SNS2"), ("3,1,5,1,0,", "sales")])
def test_an_empty_cell_that_the_rule_needs(read, row, column):
    with pytest.raises(ValueError, match=f"row 3 .* empty {column}"):
        cinema.remove_outliers(read(SMALL + row))


def test_the_split_takes_the_stated_rows():
    table = cinema.remove_outliers(datasets.make_cinema())
    table["sales"] = np.arange(99)
    expected = [77, 25, 37, 81, 46, 39, 65, 58, 12, 70, 87, 36, 21, 83, 9, 95, 67, 64, 47, 44]
    assert cinema.split(table).y_test.tolist() == expected
    assert len(cinema.split(datasets.make_cinema(), 0.07).y_test) == 7


@pytest.mark.parametrize("seed", range(6))
def test_the_recipe_matches_pandas_and_scikit_learn(seed):
    frame = pd.read_csv(GENERATED).query("not (SNS2 > 1000 and sales < 8500)")
    frame = frame.iloc[np.random.RandomState(seed).permutation(99)]
    X, y = frame[list(cinema.FEATURES)], frame["sales"]
    filled = X.fillna(X[:69].mean())
    parts = cinema.prepare(GENERATED, 0.3, seed)
    assert_allclose(np.r_[parts.X_train, parts.X_test], filled, rtol=1e-14)
    theirs = linear_model.LinearRegression().fit(filled[:69], y[:69])
    assert_allclose(
        LinearRegression(missing="mean").fit(X[:69], y[:69]).coef_, theirs.coef_, rtol=1e-9
    )
    text = report(str(GENERATED), 0.3, seed)
    assert text.count(f"{theirs.intercept_:.2f}") == 2
    assert f"{r2_score(y[69:], theirs.predict(filled[69:])):.4f}" in text


def test_the_command_says_that_its_data_is_generated():
    output = subprocess.run(
        [sys.executable, "-m", "plumbfit.cinema"], capture_output=True, text=True, check=True
    ).stdout
    assert "generated" in output
    assert "100 read, 99 after removing outliers, 79 for training and 20 for testing" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["--test-size", "1"], "none of the 99 rows"),
        (["--test-size", "nan"], "test_size"),
        (["--seed", "-1"], "seed"),
    ],
)
def test_the_command_reports_errors_in_a_line(arguments, message, capsys):
    assert main(arguments) == 1
    assert message in capsys.readouterr().err


@pytest.mark.skipif(
    "PLUMBFIT_CINEMA_CSV" not in os.environ, reason="PLUMBFIT_CINEMA_CSV is not set"
)
def test_the_books_file():
    text = report(os.environ["PLUMBFIT_CINEMA_CSV"], 0.2, 0)
    assert "100 read, 99 after removing outliers, 79 for training and 20 for testing" in text
    figures = {line[:10].strip(): line[10:].split()[0] for line in text.splitlines()[4:] if line}
    assert figures == {
        "intercept": "6035.99",
        "SNS1": "1.1733",
        "SNS2": "0.3771",
        "actor": "0.3097",
        "original": "272.5036",
        "Test R²": "0.7140",
        "Test MAE": "339.21",
        "Test RMSE": "413.57",
    }


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        SMALL.replace(",", "\t").upper(),
        SMALL.replace(",", ";").replace(".", ","),
        "Films, 2020\n\n" + SMALL.replace("\n", "\n,,,,,\n\n"),
        SMALL.replace(",", " , ").replace("cinema_id", "Cinema ID"),
        SMALL.replace("\n", ",,\n").replace("2,,", "2,NA,"),
        SMALL.replace("10210", '"10,210"').replace(",0,", ",FALSE,"),
        SMALL.replace("291", "２９１"),
        SMALL.replace("sales\n", "sales\n-,-,-,-,-,-\n").replace("568", "5.68E+2"),
        "sales,note,original,actor,SNS2,SNS1,cinema_id\n9731,x,0,8808.99,1044,291,1\n10210,,1,10290.7,568,,2\n",
    ],
)
def test_files_as_people_save_them(read, content):
    assert_array_equal(read(content).tolist(), SMALL_VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no line names the columns"),
        (SMALL.encode("utf-16"), "UTF-8"),
        (HEADER, "no rows"),
        (SMALL.replace("actor", "director"), "no column actor"),
        (SMALL.replace("cinema_id", "sales"), "sales twice"),
        (SMALL + "3,1,2\n", "line 4 has 3 cells"),
        (SMALL.replace("10210", "10,210"), "line 3 has 7 cells"),
        (SMALL.replace("291", "many"), "line 2, column SNS1: 'many' is not a number"),
        (SMALL.replace("291", "1e999"), "not a number"),
        (SMALL.replace(",0,", ",2,"), "neither 0 nor 1"),
        (HEADER.replace(",", ";") + "1;2;3;8.808;0;9731\n", "'8.808' could hold a decimal mark"),
        (SMALL.replace("10290.7", '"10290,7"'), "mixed"),
    ],
)
def test_a_bad_or_ambiguous_file_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@settings(max_examples=int(os.environ.get("PLUMBFIT_FUZZ", 400)))
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(SMALL)),
            st.integers(0, 4),
            st.binary(max_size=3) | st.text(',;"\n\r\t.e-09 ', max_size=4).map(str.encode),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_fuzzed_files_give_a_table_or_a_value_error(read, edits):
    content = bytearray(SMALL.encode())
    for start, length, replacement in edits:
        content[start : start + length] = replacement
    try:
        table, message = read(bytes(content)), ""
    except ValueError as error:
        table, message = None, str(error)
    assert "films.csv: " in message if table is None else not np.isinf(table.tolist()).any()
