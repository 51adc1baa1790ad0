"""Writing and opening a file, and the envelope that gives a model's version and checksum."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from .documents import read_model, write_model

# Only the newest version is written, but every one is read.
FORMAT, VERSION = "plumbfit", 2


def _compact(document: Any) -> str:
    return json.dumps(document, separators=(",", ":"), sort_keys=True, allow_nan=False)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or a pipeline of them, as JSON with no training rows.

    The file is replaced in one step, so a failure leaves any earlier one as it was. A read-only
    file is not replaced.

    Parameters
    ----------
    model : fitted estimator, GaussianBasis or Pipeline
    path : str or path

    Examples
    --------
    >>> from plumbfit import LinearRegression, load, save
    >>> save(LinearRegression().fit([[0], [1], [2]], [1, 3, 5]), "model.json")
    >>> load("model.json").coef_
    array([2.])
    """
    body = _compact(write_model(model))
    text = (
        f'{{"format":"{FORMAT}","version":{VERSION},"sha256":"{_checksum(body)}","model":{body}}}\n'
    )
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {os.fspath(path)!r}: it is not a regular file")
    # Renaming needs only the folder's permission, and root passes `access` whatever the mode.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "cannot replace a read-only file", os.fspath(path))
    draft = target.with_name(f".plumbfit-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="ascii") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    fitted estimator, GaussianBasis or Pipeline

    Examples
    --------
    >>> from plumbfit import LinearRegression, load, save
    >>> save(LinearRegression().fit([[0], [1], [2]], [1, 3, 5]), "model.json")
    >>> load("model.json").predict([[3]])
    array([7.])
    """
    name = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or is not a plumbfit model: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is not a plumbfit model file")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, which is newer than this plumbfit reads "
            f"({VERSION}). Upgrade plumbfit"
        )
    try:
        if type(version) is not int or version < 1:
            raise ValueError(f"its version is {version!r}")
        if document["sha256"] != _checksum(_compact(document["model"])):
            raise ValueError("its checksum is wrong")
        return read_model(document["model"], version)
    except KeyError as error:
        raise ValueError(f"{name} is damaged: {error} is missing") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
