"""Whole pandas, Polars and PyArrow objects.

They are read through each library's own API, since wrapping one in narwhals takes longer than a
small fit.
"""

import functools
import importlib
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from .arrays import Array, frame_library
from .columns import Numbers, Text, not_numbers
from .labels import Labels


class Reader(Protocol):
    """What each of the `from_*` modules provides."""

    def native(self, values: Any) -> Any:
        """The values as the library's frame or series, or None if they are neither."""

    def names(self, values: Any) -> list[Any] | None:
        """The names of a frame's columns, or None for a series."""

    def select(self, frame: Any, positions: list[int]) -> Any:
        """A frame of these columns."""

    def series_of(self, frame: Any) -> list[Any]:
        """The columns of a frame, in a form that `read` and `number` take."""

    def as_matrix(self, frame: Any, fitting: bool) -> Array | None:
        """A frame of plain numbers as one array, if that is exact, and free or cheap."""

    def read(self, series: Any, name: Any) -> Numbers | Text:
        """A column of X or y."""

    def number(self, series: Any, name: Any) -> Labels:
        """A column as labels, whatever its dtype."""


_READER_MODULES = {"pandas": "from_pandas", "polars": "from_polars", "pyarrow": "from_arrow"}


@functools.cache
def reader_for(library: str) -> Reader:
    """The module for a library. It is imported on first use, as it imports that library."""
    return cast(Reader, importlib.import_module(f".{_READER_MODULES[library]}", __package__))


class Source(NamedTuple):
    """A frame or a series, with the reader for its library."""

    reader: Reader
    values: Any
    names: list[Any] | None  # None for a series.

    @classmethod
    def of(cls, values: Any, name: str) -> "Source":
        if (library := frame_library(values)) == "narwhals":
            inner = values.to_native() if hasattr(values, "to_native") else None
            if frame_library(inner) in _READER_MODULES:
                return cls.of(inner, name)
            if hasattr(values, "to_arrow"):
                return cls.of(values.to_arrow(), name)
        elif (native := (reader := reader_for(library)).native(values)) is not None:
            return cls(reader, native, reader.names(native))
        advice = "; call .collect() first" if hasattr(values, "collect") else ""
        raise TypeError(f"{name} cannot be a {type(values).__name__}{advice}")

    @property
    def own_name(self) -> Any:
        """The name of a series, or None."""
        name = getattr(self.values, "name", None)
        return None if isinstance(name, str) and not name else name

    def named_series(self, default: str) -> list[tuple[Any, Any]]:
        """Each series and its name, which is `default` if it has none."""
        if self.names is None:
            return [(self.values, default if self.own_name is None else self.own_name)]
        return list(zip(self.reader.series_of(self.values), self.names, strict=True))

    def columns(self, default: str) -> list[Numbers | Text]:
        read = self.reader.read
        return [read(series, name) for series, name in self.named_series(default)]

    def select(self, positions: list[int]) -> "Source":
        names = self.names or []
        return Source(
            self.reader, self.reader.select(self.values, positions), [names[j] for j in positions]
        )


def numbers_of(source: Source, name: str) -> list[Numbers]:
    """The columns of a series or frame that must hold numbers."""
    columns = []
    for j, column in enumerate(source.columns(name)):
        if isinstance(column, Text) and not column.is_blank:
            where = name if source.names is None else f"column {source.names[j]!r} of {name}"
            example = next(iter(not_numbers(column.order) or column.order), "")
            raise ValueError(f"{where} must hold numbers, but holds text such as {example!r}")
        columns.append(column.as_gaps() if isinstance(column, Text) else column)
    return columns


def stacked(source: Source, columns: list[Numbers]) -> Array:
    """The source's columns as one array."""
    arrays = [column.whole() for column in columns]
    if source.names is None:
        return arrays[0]
    return np.array(arrays).reshape(len(arrays), len(source.values)).T


def labels_of(values: Any, name: str) -> list[Labels]:
    """The labels of a series, or of each column of a frame."""
    source = Source.of(values, name)
    columns = [source.reader.number(*series) for series in source.named_series(name)]
    if not columns:
        raise ValueError(f"{name} has no columns")
    return columns
