"""The `absorb` argument as a level for each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _plumbfit
from .._wording import nearest_names
from .conversion.alignment import check_aligned
from .conversion.arrays import Array, is_frame_like
from .conversion.frames import Source
from .conversion.grouping import number_columns, split_columns
from .conversion.labels import Labels, number_array
from .terms.features import unique_names


class Factor(NamedTuple):
    """One fixed effect. An interacted one, such as `state^year`, has several columns."""

    columns: tuple[str, ...]
    labels: tuple[Array, ...]  # For each column, its label in each level.
    codes: Array  # Each row's level as int32, or -1 if it lacks a label.

    @property
    def name(self) -> str:
        return "^".join(self.columns)


def factor_of(columns: Sequence[str], parts: Sequence[Labels], is_sorted: bool = True) -> Factor:
    """A level for each combination of the parts' labels. Sorting many labels of text is slow."""
    first, *others = [part.sorted() if is_sorted else part for part in parts]
    labels, codes = [first.values], first.codes
    for part in others:
        count = max(len(part.values), 1)
        keys = np.where(
            (codes < 0) | (part.codes < 0), -1, codes.astype(np.int64) * count + part.codes
        )
        found = number_array(keys, "absorb").sorted()
        if len(found.values) and found.values[0] < 0:
            found = found.select(np.arange(1, len(found.values)))
        labels = [
            *(own[found.values // count] for own in labels),
            part.values[found.values % count],
        ]
        codes = found.codes
    return Factor(tuple(columns), tuple(labels), np.require(codes, np.int32, ["C", "A"]))


def named_factors(frame: Source, effects: Sequence[Sequence[str]], is_fit: bool) -> list[Factor]:
    """Effects whose columns are in a frame. In a fit, each but the first has its levels sorted, as
    its first level is its reference."""
    names = unique_names(frame.names or ())
    series = dict(zip(names, frame.reader.series_of(frame.values), strict=True))
    for column in (column for columns in effects for column in columns):
        if column not in series:
            raise ValueError(
                f"the effect {column!r} is not a column of X{nearest_names(column, names, True)}"
            )
    return [
        factor_of(own, [frame.reader.number(series[name], name) for name in own], is_fit and k > 0)
        for k, own in enumerate(effects)
    ]


def given_factors(absorb: Any, rows: int, is_fit: bool, **others: Any) -> list[Factor]:
    """An effect for each column of values. Their index must agree with those of the `others`."""
    factors: list[Factor] = []
    for part in split_columns(absorb, rows, "absorb"):
        check_aligned(**others, absorb=part)
        default = f"effect{len(factors)}"
        names = [default]
        if is_frame_like(part):
            names = [str(name) for _, name in Source.of(part, "absorb").named_series(default)]
        for name, labels in zip(names, number_columns(part, "absorb"), strict=True):
            if len(labels.codes) != rows:
                raise ValueError(f"X has {rows} rows, but absorb has {len(labels.codes)}")
            factors.append(factor_of([name], [labels], is_fit and bool(factors)))
    return factors


def frame_in(X: Any) -> Source | None:
    source = Source.of(X, "X") if is_frame_like(X) else None
    return source if source and source.names is not None else None


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def read_absorb(X: Any, absorb: Any, **others: Any) -> tuple[Any, list[Factor]]:
    """X without the columns that `absorb` names, and the effects."""
    frame, rows = frame_in(X), row_count(X)
    texts = [absorb] if isinstance(absorb, str) else absorb
    is_text = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
    known = [*map(str, frame.names or ())] if frame else []
    if not is_text or (len(texts) == rows and not set(texts) <= set(known)):
        return X, given_factors(absorb, rows, True, X=X, **others)
    if not texts:
        return X, []
    if frame is None:
        raise ValueError(
            "absorb can name columns only if X is a frame; otherwise pass their values"
        )
    effects = [[text] if text in known else [*map(str.strip, text.split("^"))] for text in texts]
    factors = named_factors(frame, effects, True)
    taken = {column for columns in effects for column in columns}
    return frame.select([j for j, name in enumerate(known) if name not in taken]).values, factors


def without_singletons(
    factors: Sequence[Factor], weights: Array | None, rows: int
) -> tuple[Array | None, int]:
    """Weights that leave out each row which is alone in a level, and the number of those."""
    unique_names([factor.name for factor in factors], "the effects")
    present = np.ones(rows, bool) if weights is None else np.ascontiguousarray(weights != 0)
    for factor in factors:
        if factor.codes.min(initial=0) < 0 and (blank := (factor.codes < 0) & present).any():
            raise ValueError(
                f"the effect {factor.name!r} has a missing label at row {blank.argmax()}. Fill "
                'the gaps, or pass missing="drop"'
            )
    kept = _plumbfit.drop_singletons([own.codes for own in factors], present.view(np.uint8)).view(
        bool
    )
    if not (count := np.count_nonzero(present) - np.count_nonzero(kept)):
        return weights, 0
    if not kept.any():
        raise ValueError(
            f"each of the {count} rows is alone in a level of the effects, or is left so when "
            "others are dropped, so none says anything of the slopes"
        )
    return kept if weights is None else np.where(kept, weights, 0), int(count)
