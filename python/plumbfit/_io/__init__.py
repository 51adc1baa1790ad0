"""Models as versioned JSON. `docs/file-format.md` describes the format.

`files` handles the file and the envelope around a model. Each format version has its own module.
"""

from .files import load, save

__all__ = ["load", "save"]
