"""What crosses between Python and the extension module."""

import numpy as np
import pandas as pd
import pytest

from plumbfit import LinearRegression, _plumbfit
from plumbfit.exceptions import NotFiniteError


def test_a_table_follows_an_array_whose_memory_has_moved():
    values = np.arange(4.0)
    table = _plumbfit.Table(4, [("dense", [values], 0)])
    values.resize(1 << 20, refcheck=False)
    with pytest.raises(ValueError, match="1048576 rows, but the table has 4"):
        _plumbfit.row_values(table, 3)
    values.resize(4, refcheck=False)
    assert _plumbfit.row_values(table, 3) == [3]


def test_a_table_refuses_an_unknown_block():
    with pytest.raises(ValueError, match="unknown block"):
        _plumbfit.Table(2, [("banded", [np.ones(2)], 0)])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_advice_on_gaps_follows_the_value_and_not_the_name_of_its_column(value):
    frame = pd.DataFrame({"infinity": [1, 2, value, 4]})
    with pytest.raises(NotFiniteError) as caught:
        LinearRegression().fit(frame, np.arange(4))
    assert caught.value.is_infinite == np.isinf(value)
    assert ('missing="drop"' in str(caught.value)) == np.isnan(value)
