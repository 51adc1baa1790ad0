"""Models as versioned JSON. `docs/file-format.md` describes the format."""

import hashlib
import json
import math
import os
import shutil
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from . import _plumbfit
from ._base import Context, LinearModel
from ._basis import GaussianBasis
from ._descent import GradientDescentRegressor
from ._inputs.arrays import Array
from ._inputs.coding import CONTENTS, Column
from ._inputs.dataset import MISSING_POLICIES
from ._inputs.schema import Schema
from ._linear import COV_TYPES, LinearRegression
from ._ridge import Ridge, RidgeCV

FORMAT, VERSION = "plumbfit", 1

# Each class with its public attributes. RidgeCV.cv_results_ is left out: it has a row per record.
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    LinearRegression: ("coef_", "intercept_"),
    Ridge: ("coef_", "intercept_"),
    RidgeCV: ("coef_", "intercept_", "alpha_", "best_score_"),
    GradientDescentRegressor: (
        "coef_",
        "intercept_",
        "n_iter_",
        "converged_",
        "gradient_",
        "path_",
    ),
    GaussianBasis: ("centers_", "widths_"),
}
_CLASSES = {cls.__name__: cls for cls in _ATTRIBUTES}
_NOT_FINITE = ("nan", "inf", "-inf")


def _write_numbers(values: Array) -> list[Any]:
    """JSON has no NaN or infinity, so those are written as strings."""
    numbers = values.astype(np.float64).ravel().tolist()
    return (
        numbers
        if np.isfinite(values).all()
        else [n if math.isfinite(n) else str(n) for n in numbers]
    )


def _read_numbers(values: list[Any]) -> Array:
    _require(isinstance(values, list), "a list of numbers is something else")
    _require(
        all(type(n) in (float, int) or n in _NOT_FINITE for n in values), "a number is not one"
    )
    return np.array([float(number) for number in values])


def _write_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return {"tuple": [_write_value(item) for item in value]}
    if isinstance(value, list | range):
        return [_write_value(item) for item in value]
    array = np.asarray(value)
    return {"shape": list(array.shape), "values": _write_numbers(array)}


def _read_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_read_value(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "tuple" in value:
        return tuple(_read_value(item) for item in value["tuple"])
    if "number" in value:
        return float(value["number"])
    return _read_numbers(value["values"]).reshape(value["shape"])


def _write_state(state: dict[str, Array]) -> dict[str, list[Any]]:
    return {name: _write_numbers(values) for name, values in state.items()}


def _read_state(state: dict[str, list[Any]]) -> dict[str, Array]:
    return {name: _read_numbers(values) for name, values in state.items()}


def _write_model(model: Any) -> dict[str, Any]:
    if type(model) is Pipeline:
        return {
            "class": "Pipeline",
            "steps": [[name, _write_model(step)] for name, step in model.steps],
        }
    if type(model) not in _ATTRIBUTES:
        raise TypeError(
            f"cannot save a {type(model).__name__}: only {', '.join(_CLASSES)} and pipelines of "
            "them have a JSON form. Use pickle or joblib for anything else"
        )
    check_is_fitted(model)
    parameters = model.get_params(deep=False)
    if not isinstance(cv := parameters.get("cv"), int | np.integer | str | None):
        # A splitter is code, and a list of splits is about the rows. The fit needs neither again.
        parameters["cv"] = f"an unsaved {type(cv).__name__}"
    document: dict[str, Any] = {
        "class": type(model).__name__,
        "parameters": {name: _write_value(value) for name, value in parameters.items()},
        "attributes": {
            name: _write_value(getattr(model, name)) for name in _ATTRIBUTES[type(model)]
        },
        "schema": {k: v for k, v in asdict(model._schema).items() if k != "is_numeric"},
    }
    if isinstance(model, LinearModel):
        solution = model._solution or model._predictor()
        document["fit"] = {k: v for k, v in vars(model._details).items() if k != "schema"}
        document["solution"] = _write_state(solution.state())
        document["moments"] = _write_state(solution.moments.state()) if solution.moments else None
    return document


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**53


def _read_schema(document: dict[str, Any]) -> Schema:
    columns = tuple(
        Column(**{**c, "levels": tuple(c["levels"]), "order": tuple(map(str, c["order"]))})
        for c in document["columns"]
    )
    for column in columns:
        sound = column.kind in CONTENTS
        sound &= isinstance(column.name, str) and isinstance(column.baseline, bool)
        _require(
            sound and all(isinstance(v, str | None) for v in column.levels), "a column is malformed"
        )
    width, fill = document["width"], document["fill"]
    _require(_is_count(width) and len(columns) in (0, width), "the number of columns is wrong")
    fill = None if fill is None else tuple(_read_numbers(fill).tolist())
    return Schema(width, columns, bool(document["text_names"] and columns), fill)


def _read_linear(model: LinearModel, document: dict[str, Any], schema: Schema) -> None:
    fit, state = document["fit"], document["moments"]
    moments = None if state is None else _plumbfit.Moments(_read_state(state))
    solution = _plumbfit.Solution(_read_state(document["solution"]), moments)
    context = Context(schema, **{**fit, "target_names": tuple(map(str, fit["target_names"]))})
    sound = context.missing in MISSING_POLICIES and context.cov_type in COV_TYPES
    _require(
        sound and _is_count(context.n_dropped) and _is_count(context.n_clusters),
        "the fit is malformed",
    )
    terms = len(schema.terms) if schema.columns else schema.width
    sizes = {terms, solution.features, terms if schema.fill is None else len(schema.fill)}
    shape = np.atleast_2d(np.asarray(model.coef_, np.float64)).shape
    sound = len(sizes) == 1 and shape == (len(context.target_names), terms) == (
        solution.targets,
        terms,
    )
    _require(
        sound and np.asarray(model.intercept_, np.float64).size in (1, shape[0]),
        "the sizes disagree",
    )
    model._solution, model._context = solution, context


def _read_model(document: dict[str, Any]) -> Any:
    if document["class"] == "Pipeline":
        _require(document["steps"], "the pipeline has no steps")
        return Pipeline([(str(name), _read_model(step)) for name, step in document["steps"]])
    _require(document["class"] in _CLASSES, f"{document['class']!r} is not a plumbfit class")
    cls, schema = _CLASSES[document["class"]], _read_schema(document["schema"])
    model = cls(**{name: _read_value(value) for name, value in document["parameters"].items()})
    for name in _ATTRIBUTES[cls]:
        setattr(model, name, _read_value(document["attributes"][name]))
    model.n_features_in_ = schema.width
    if isinstance(model, LinearModel):
        _read_linear(model, document, schema)
    else:
        sound = model.centers_.ndim == 2 and model.widths_.shape == (len(model.centers_),)
        _require(sound and len(model.widths_) == schema.width, "the sizes disagree")
        model._fitted_schema = schema
    return model


def _compact(document: Any) -> str:
    return json.dumps(document, separators=(",", ":"), sort_keys=True, allow_nan=False)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or a pipeline of them, as JSON with no training rows.

    The file is replaced in one step, so a failure leaves any earlier one as it was.
    """
    body = _compact(_write_model(model))
    text = (
        f'{{"format":"{FORMAT}","version":{VERSION},"sha256":"{_checksum(body)}","model":{body}}}\n'
    )
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {os.fspath(path)!r}: it is not a regular file")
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
    """Read a model that `save` wrote. Nothing in the file is run."""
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
        _require(type(version) is int and version == VERSION, f"its version is {version!r}")
        _require(
            document["sha256"] == _checksum(_compact(document["model"])), "its checksum is wrong"
        )
        return _read_model(document["model"])
    except KeyError as error:
        raise ValueError(f"{name} is damaged: {error} is missing") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
