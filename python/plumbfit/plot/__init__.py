"""Pictures of fits. Each function draws on `ax`, or on a new figure, and returns the Axes.

None calls `show`. Of more than 5,000 points, a fixed random sample is drawn, together with the
most extreme ones, and the legend says so. Fits and errors always use every row.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("plumbfit.plot needs matplotlib: install plumbfit's plot extra") from error

from ._checks import added_variable, diagnostics
from ._coefficients import coefficients
from ._fits import fit, plane, predicted_vs_actual, residuals
from ._learning import basis_errors, basis_functions, mse_contours, mse_surface
from ._path import path

__all__ = [
    "added_variable",
    "basis_errors",
    "basis_functions",
    "coefficients",
    "diagnostics",
    "fit",
    "mse_contours",
    "mse_surface",
    "path",
    "plane",
    "predicted_vs_actual",
    "residuals",
]
