"""The columns of a formula's data, by name."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._inputs.conversion.arrays import is_dask, is_frame_like
from .._inputs.conversion.columns import Numbers, Text
from .._inputs.conversion.frames import Source
from .._inputs.conversion.labels import Labels
from .._inputs.terms.features import unique_names


class Frame:
    """Reads each column once, and none that is not asked for."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, Mapping):
            data = pd.DataFrame(data if any(map(np.ndim, data.values())) else [data])
        source = Source.of(data, "data") if is_frame_like(data) and not is_dask(data) else None
        if source is None or source.names is None:
            raise TypeError(
                "a formula needs a pandas, Polars or PyArrow frame, or a dict of columns, not "
                f"{type(data).__name__}"
            )
        self.source = source
        self.rows = len(source.values)
        self.names = tuple(unique_names(source.names, "the data's columns"))
        self._series = dict(zip(self.names, source.reader.series_of(source.values), strict=True))
        self._read: dict[str, Numbers | Text] = {}

    def has(self, name: Any) -> bool:
        return isinstance(name, str) and name in self._series

    def part(self, rows: slice) -> "Frame":
        values = self.source.values
        return Frame(values.iloc[rows] if isinstance(values, pd.DataFrame) else values[rows])

    def column(self, name: str) -> Numbers | Text:
        if name not in self._read:
            self._read[name] = self.source.reader.read(self._series[name], name)
        return self._read[name]

    def labels(self, name: str) -> Labels:
        """A column as labels, whatever its dtype."""
        return self.source.reader.number(self._series[name], name)

    def select(self, *names: str) -> Any:
        """A frame of some columns, of the data's own library."""
        return self.source.select([*map(self.names.index, names)]).values

    def pandas_series(self, name: str) -> Any:
        """A copy, with the default index, for a function of the user's."""
        selected = self.select(name)
        if not isinstance(selected, pd.DataFrame):
            selected = nw.from_native(selected).to_pandas()
        return selected.iloc[:, 0].reset_index(drop=True).copy()
