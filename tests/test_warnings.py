"""What the warnings of a fit say, and when they are held back."""

import numpy as np
import pandas as pd
import pytest
from support import regression

from plumbfit import AccuracyWarning, LinearRegression, RankWarning


def test_a_rank_warning_names_columns_with_numbers_first():
    level = np.arange(1200) % 200
    X = pd.DataFrame({"plane": [f"n{k}" for k in level], "seats": 1 + level**2})
    X["delay"], y = regression(1200, 1)
    with pytest.warns(
        RankWarning, match=r"of 'seats', the intercept, levels of 'plane'\.$"
    ) as caught:
        LinearRegression().fit(X, y)
    assert len(str(caught[0].message)) < 200


def test_a_short_stream_holds_back_only_the_rank_warning():
    x = np.linspace(1, 2, 30)
    X, y = x[:, None] ** np.arange(1, 41), np.sin(9 * x)
    with pytest.warns(AccuracyWarning) as caught:
        LinearRegression().partial_fit(X, y)
    assert {warning.category for warning in caught} == {AccuracyWarning}
