"""Models as versioned JSON. `docs/file-format.md` describes the format.

`files` handles the file and the envelope around a model. `documents` handles the model itself,
and `values` the numbers in it.
"""

from .files import load, save

__all__ = ["load", "save"]
