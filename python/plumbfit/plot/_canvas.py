"""What all the plots share: axes, labels that stay text, and a sample of many points."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.ticker import MaxNLocator

from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array, is_frame_like
from .._inputs.conversion.frames import Source

MOST_POINTS = 5000
_EXTREMES = 3  # Many more than this would look like clusters beside the sample.

# Without these options, a name with two dollar signs would be typeset as mathematics.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_for(ax: Any, three_d: bool = False) -> Any:
    if ax is None:
        return pyplot.figure(layout="constrained").add_subplot(projection="3d" if three_d else None)
    if three_d != (ax.name == "3d"):
        raise ValueError(f'ax must be made {"with" if three_d else "without"} projection="3d"')
    return ax


def label_axes(ax: Any, *names: str) -> None:
    for axis, name in zip("xyz", names, strict=False):
        getattr(ax, f"set_{axis}label")(name, **AS_TEXT)
    if ax.name == "3d":
        # Fewer ticks and a smaller box keep the labels apart and inside the figure.
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.set_major_locator(MaxNLocator(4))
            axis.labelpad = 9
        ax.set_box_aspect(None, zoom=0.88)


def one_column(values: Any, argument: str, default: str) -> tuple[Array, str]:
    """One column of numbers, and its name."""
    array = as_real(values, argument).astype(np.float64, copy=False)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"{argument} must be one column, but has shape {array.shape}")
    if is_frame_like(values):
        source = Source.of(values, argument)
        default = str(source.names[0] if source.names else source.own_name or default)
    return array.ravel(), default


def scatter(ax: Any, *coordinates: Array, **style: Any) -> list[Array]:
    """Draw the complete points, or a sample of them, and return those drawn."""
    if len({len(values) for values in coordinates}) > 1:
        raise ValueError(f"X has {len(coordinates[0])} rows, but y has {len(coordinates[-1])}")
    complete = np.logical_and.reduce([np.isfinite(values) for values in coordinates])
    points = [values if complete.all() else values[complete] for values in coordinates]
    count, label = len(points[0]), "data"
    if count == 0:
        raise ValueError("there is no complete row to plot")
    if count > MOST_POINTS:
        rows = [np.random.default_rng(0).choice(count, MOST_POINTS, replace=False)]
        for values in points:
            order = np.argpartition(values, [_EXTREMES, count - _EXTREMES])
            rows += [order[:_EXTREMES], order[-_EXTREMES:]]
        chosen = np.unique(np.concatenate(rows))
        points, label = [values[chosen] for values in points], f"{len(chosen):,} of {count:,} rows"
    crowded = count > 500
    size, opacity = (6, 0.35) if crowded else (24, 0.9)
    ax.scatter(*points, **{"s": size, "alpha": opacity, "linewidths": 0, "label": label, **style})
    return points


def legend(ax: Any, **options: Any) -> None:
    for text in ax.legend(**options).get_texts():
        text.set(**AS_TEXT)
