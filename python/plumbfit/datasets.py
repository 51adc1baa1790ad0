"""Small generated data sets for examples and tests. Neither describes real people or films."""

from typing import NamedTuple

import numpy as np

from ._inputs.conversion.arrays import Array
from .cinema.reader import TABLE_DTYPE

__all__ = ["Heights", "make_cinema", "make_heights"]


class Heights(NamedTuple):
    """The result of `make_heights`.

    Attributes
    ----------
    age, height, weight : arrays of shape (16,)
        In years, centimetres and kilograms.

    Examples
    --------
    >>> from plumbfit import datasets
    >>> datasets.make_heights().age[:3].round(1)
    array([11.3, 15.8,  5. ])
    """

    age: Array
    height: Array
    weight: Array


def make_heights() -> Heights:
    """Generated ages (years), heights (cm) and weights (kg) of 16 children.

    Returns
    -------
    Heights
        Three arrays of shape (16,).

    Examples
    --------
    >>> from plumbfit import datasets
    >>> age, height, weight = datasets.make_heights()
    >>> height.shape
    (16,)
    """
    random = np.random.RandomState(1)
    age = 5 + 15 * random.rand(16)
    height = 170 - 108 * np.exp(-0.2 * age) + 4 * random.randn(16)
    weight = 23 * (height / 100) ** 2 + 2 * np.random.RandomState(1).randn(16)
    return Heights(age, height, weight)


def make_cinema(seed: int = 0) -> Array:
    """100 generated films, as `cinema.load` would return them.

    One is an outlier by `cinema.remove_outliers`' rule, one lacks `SNS1`, and one lacks `actor`.

    Parameters
    ----------
    seed : int

    Returns
    -------
    structured array of shape (100,)

    Examples
    --------
    >>> from plumbfit import datasets
    >>> datasets.make_cinema().dtype.names
    ('cinema_id', 'SNS1', 'SNS2', 'actor', 'original', 'sales')
    """
    random, rows = np.random.RandomState(seed), 100
    table = np.zeros(rows, TABLE_DTYPE)
    table["cinema_id"] = 1000 + random.permutation(1000)[:rows]
    table["SNS1"] = np.round(random.gamma(3, 125, rows))
    table["SNS2"] = np.round(random.uniform(0, 1500, rows))
    table["actor"] = np.round(random.normal(9800, 1200, rows), 3)
    table["original"] = random.randint(0, 2, rows)
    sales = 6000 + 1.2 * table["SNS1"] + 0.4 * table["SNS2"] + 0.3 * table["actor"]
    sales += 270 * table["original"] + random.normal(0, 350, rows)
    table["sales"] = np.round(np.where(table["SNS2"] > 1000, np.maximum(sales, 8500), sales))
    outlier, without_sns1, without_actor = random.permutation(rows)[:3]
    table["SNS2"][outlier], table["sales"][outlier] = 1350, 7900
    table["SNS1"][without_sns1] = table["actor"][without_actor] = np.nan
    return table
