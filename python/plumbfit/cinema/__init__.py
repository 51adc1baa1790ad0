"""A textbook analysis: box-office sales from social-media counts, the actor's exposure and whether
the film adapts an original work. Run it with `python -m plumbfit.cinema`."""

import math
import os
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import training_means
from .._inputs.parameters import check_number
from .reader import FEATURES, load

__all__ = ["FEATURES", "Split", "load", "prepare", "remove_outliers", "split"]


class Split(NamedTuple):
    """The training and test rows.

    Attributes
    ----------
    X_train, X_test : arrays of shape (rows, 4)
        The columns are `FEATURES`.
    y_train, y_test : arrays of shape (rows,)
        The sales.

    Examples
    --------
    >>> from plumbfit import cinema, datasets
    >>> X_train, X_test, y_train, y_test = cinema.split(datasets.make_cinema())
    >>> X_test.shape, y_test.shape
    ((20, 4), (20,))
    """

    X_train: Array
    X_test: Array
    y_train: Array
    y_test: Array


def remove_outliers(table: Any) -> Any:
    """Drop the rows with SNS2 > 1000 and sales < 8500. Rows on either boundary stay.

    Parameters
    ----------
    table : structured array of shape (n,), or pandas frame

    Returns
    -------
    the rows of `table` that stay

    Examples
    --------
    >>> from plumbfit import cinema, datasets
    >>> len(cinema.remove_outliers(datasets.make_cinema()))
    99
    """
    columns = {name: as_real(table[name], name) for name in ("SNS2", "sales")}
    for name, values in columns.items():
        if (empty := np.isnan(values)).any():
            raise ValueError(
                f"row {empty.argmax() + 1} (counting data rows from 1) has an empty {name}, which "
                "the outlier rule needs"
            )
    keep = ~((columns["SNS2"] > 1000) & (columns["sales"] < 8500))
    return table[keep]


def split(table: Any, test_size: float = 0.2, seed: int = 0) -> Split:
    """Shuffle the rows, and keep the last ceil(n · test_size) for testing.

    The gaps in both parts are filled with the training means.

    Parameters
    ----------
    table : structured array of shape (n,), or frame
    test_size : float
        The share of the rows to hold out.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    Split

    Examples
    --------
    >>> from plumbfit import cinema, datasets
    >>> cinema.split(datasets.make_cinema(), test_size=0.3).X_train.shape
    (70, 4)
    """
    check_number("test_size", test_size, above=True)
    check_number("seed", seed, whole=True)
    rows = len(table)
    # In decimal, since 100 * 0.07 is a little over 7 in binary.
    training = rows - math.ceil(rows * Fraction(str(test_size)))
    if training < 1:
        raise ValueError(f"test_size={test_size} leaves none of the {rows} rows to train on")
    train, test = np.split(np.random.RandomState(seed).permutation(rows), [training])
    X = np.column_stack([as_real(table[name], name) for name in FEATURES])
    X = np.where(np.isnan(X), training_means(X[train], None, FEATURES), X)
    y = as_real(table["sales"], "sales")
    return Split(X[train], X[test], y[train], y[test])


def prepare(path: str | os.PathLike[str], test_size: float = 0.2, seed: int = 0) -> Split:
    """`load`, `remove_outliers` and `split` in one.

    Parameters
    ----------
    path : str or path
    test_size : float
        The share of the rows to hold out.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    Split

    Examples
    --------
    >>> from plumbfit import cinema
    >>> with open("films.csv", "w") as file:
    ...     print("SNS1,SNS2,actor,original,sales", file=file)
    ...     print("291,1044,8809,0,9731", file=file)
    ...     print("363,568,10291,1,10210", file=file)
    >>> cinema.prepare("films.csv", test_size=0.5).X_train.shape
    (1, 4)
    """
    return split(remove_outliers(load(path)), test_size, seed)
