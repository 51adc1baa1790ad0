"""A model as a JSON object, and back.

Every key of the format is named here, so that renaming something elsewhere cannot change a file.
Released files have these keys for good: what does not fit them belongs in a new version.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .. import _plumbfit
from .._estimators.base import LinearModel, core_fit, fit_info, is_compact, restore_fit, schema_of
from .._estimators.basis import GaussianBasis, restore_schema
from .._estimators.descent import GradientDescentRegressor
from .._estimators.formula import FormulaRegression
from .._estimators.lasso import ElasticNet, Lasso
from .._estimators.lasso_cv import ElasticNetCV, LassoCV
from .._estimators.linear import LinearRegression
from .._estimators.options import SOLVER_OPTIONS, defaults_of
from .._estimators.ridge import Ridge
from .._estimators.ridge_cv import RidgeCV
from .._fit_info import ArgumentColumns, FitInfo
from .._inputs.conversion.arrays import Array
from .._inputs.terms.coding import Column
from .._inputs.terms.schema import Schema
from .._moments import shows_weights
from .formulas import read_formula, write_formula
from .structure import read_absorption, read_stages, write_absorption, write_stages
from .values import (
    is_count,
    read_numbers,
    read_value,
    require,
    write_numbers,
    write_value,
)


class Layout(NamedTuple):
    """What a file holds of one class. These are public names, so they serve as the keys."""

    cls: type
    parameters: tuple[str, ...]
    attributes: tuple[str, ...]


_LASSO_OPTIONS = ("precompute", "max_iter", "copy_X", "tol", "random_state", "selection")
_LASSO_PARAMETERS = ("fit_intercept", "positive", "missing", *_LASSO_OPTIONS)
_LASSO_ATTRIBUTES = ("coef_", "intercept_", "n_iter_", "dual_gap_")
_LASSO_CV_PARAMETERS = ("eps", "alphas", "cv", "n_jobs", "verbose", *_LASSO_PARAMETERS)
# A compact model lacks these.
_PATH_ATTRIBUTES = ("mse_path_", "path_terms_", "path_coef_")
_LASSO_CV_ATTRIBUTES = (*_LASSO_ATTRIBUTES, "alpha_", "alphas_", *_PATH_ATTRIBUTES)

LAYOUTS = {
    "LinearRegression": Layout(
        LinearRegression,
        parameters=(
            "fit_intercept",
            "positive",
            "cov_type",
            "missing",
            "max_lag",
            "n_jobs",
            "tol",
            "copy_X",
        ),
        attributes=("coef_", "intercept_"),
    ),
    "FormulaRegression": Layout(
        FormulaRegression,
        parameters=("formula", "cov_type", "max_lag", "missing"),
        attributes=("coef_", "intercept_"),
    ),
    "Ridge": Layout(
        Ridge,
        parameters=(
            "alpha",
            "fit_intercept",
            "positive",
            "missing",
            "solver",
            "tol",
            "max_iter",
            "copy_X",
            "random_state",
        ),
        attributes=("coef_", "intercept_"),
    ),
    # cv_results_ is left out: it has a row for each record.
    "RidgeCV": Layout(
        RidgeCV,
        parameters=(
            "alphas",
            "fit_intercept",
            "cv",
            "store_cv_results",
            "missing",
            "scoring",
            "alpha_per_target",
            "gcv_mode",
        ),
        attributes=("coef_", "intercept_", "alpha_", "best_score_"),
    ),
    "Lasso": Layout(Lasso, ("alpha", "warm_start", *_LASSO_PARAMETERS), _LASSO_ATTRIBUTES),
    "ElasticNet": Layout(
        ElasticNet, ("alpha", "l1_ratio", "warm_start", *_LASSO_PARAMETERS), _LASSO_ATTRIBUTES
    ),
    "LassoCV": Layout(LassoCV, _LASSO_CV_PARAMETERS, _LASSO_CV_ATTRIBUTES),
    "ElasticNetCV": Layout(
        ElasticNetCV, ("l1_ratio", *_LASSO_CV_PARAMETERS), ("l1_ratio_", *_LASSO_CV_ATTRIBUTES)
    ),
    "GradientDescentRegressor": Layout(
        GradientDescentRegressor,
        parameters=("learning_rate", "tol", "max_iter", "record_path", "fit_intercept", "missing"),
        attributes=("coef_", "intercept_", "n_iter_", "converged_", "gradient_", "path_"),
    ),
    "GaussianBasis": Layout(
        GaussianBasis,
        parameters=("n_basis", "domain", "width"),
        attributes=("centers_", "widths_"),
    ),
}

# The core's lists of numbers. It leaves out those that a fit lacks, and checks them on the way in.
_SHARED_KEYS = ("features", "targets", "rows", "weight", "weight_low", "log_weight", "exponents")
_SOLUTION_KEYS_OF_ALL_VERSIONS = (
    *_SHARED_KEYS,
    *("center", "center_low", "slopes", "slopes_low"),
    *("has_intercept", "rank", "identified", "error", "squares"),
    *("factor", "factor_low", "variances", "tolerances", "perturbation"),
    *("robust_meat", "robust_variances", "robust_f"),
)
VERSION_1_SOLUTION_KEYS = (*_SOLUTION_KEYS_OF_ALL_VERSIONS, "precise")
SOLUTION_KEYS = (
    *_SOLUTION_KEYS_OF_ALL_VERSIONS,
    *("solver", "precision", "promised_error", "variance_error", "row_error"),
    *("residual_freedom", "test_freedom", "robust_meat_low", "robust_noise"),
    *("spans_constant", "omits_dependent", "rounding_squares"),
    *("absorbed_parameters", "is_instrumented", "total_norms", "within_norms"),
)
MOMENTS_KEYS = (
    *_SHARED_KEYS,
    *("mean", "mean_low", "cross", "cross_low"),
    *("noise", "depth", "rounding"),
    *("target_rounding", "anchored", "anchors", "anchors_low"),
)

# What stands in for the keys of `fit` that version 1 lacks.
_VERSION_1_FIT = {"weighted": False, "cluster_columns": 1, "max_lag": 0}
# The parameters that version 1 lacks. They take their defaults.
_LATER_PARAMETERS = ("max_lag", "n_jobs", "scoring", "alpha_per_target", *SOLVER_OPTIONS)

_COLUMN_KINDS = ("number", "time", "zoned time", "duration", "category")
_MISSING_POLICIES = ("raise", "drop", "mean")
_COV_TYPES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")


def write_model(model: Any) -> dict[str, Any]:
    if type(model) is Pipeline:
        steps = [[name, write_model(step)] for name, step in model.steps]
        return {"class": "Pipeline", "steps": steps}
    name = next((name for name, layout in LAYOUTS.items() if layout.cls is type(model)), None)
    if name is None:
        raise TypeError(
            f"cannot save a {type(model).__name__}: only {', '.join(LAYOUTS)} and pipelines of "
            "them have a JSON form. Use pickle or joblib for anything else"
        )
    check_is_fitted(model)
    parameters = {key: _savable(model, key) for key in LAYOUTS[name].parameters}
    attributes = {key: vars(model)[key] for key in LAYOUTS[name].attributes if key in vars(model)}
    if isinstance(model, LinearModel) and is_compact(model):
        # The solution has the same numbers, so only their shape is needed.
        attributes["coef_"] = np.shape(model.coef_)
    document: dict[str, Any] = {
        "class": name,
        "parameters": {key: write_value(value) for key, value in parameters.items()},
        "attributes": {key: write_value(value) for key, value in attributes.items()},
        "schema": _write_schema(schema_of(model)),
    }
    if isinstance(model, FormulaRegression):
        document["formula"] = write_formula(model)
        document["parameters"]["formula"] = document["formula"]["text"]
    if isinstance(model, LinearModel):
        fit = core_fit(model).for_saving()
        moments = fit.moments
        info = fit_info(model)
        document["fit"] = _write_info(info)
        document["solution"] = _write_fit(fit)
        if info.absorption:
            document["effects"] = write_absorption(info.absorption)
        if info.stages:
            document["stages"] = write_stages(info.stages, _write_fit)
        document["moments"] = _write_state(moments.state(), MOMENTS_KEYS) if moments else None
    return document


def _savable(model: Any, parameter: str) -> Any:
    """Splitters and scorers are code, and splits are about the rows. No prediction needs them."""
    value = getattr(model, parameter)
    if value is None or np.isscalar(value):
        return value
    if parameter in ("cv", "scoring"):
        return f"an unsaved {type(value).__name__}"
    return defaults_of(model)[parameter] if parameter in SOLVER_OPTIONS else value


def read_model(document: dict[str, Any], version: int) -> Any:
    if document["class"] == "Pipeline":
        require(document["steps"], "the pipeline has no steps")
        steps = [(str(name), read_model(step, version)) for name, step in document["steps"]]
        return Pipeline(steps)
    require(document["class"] in LAYOUTS, f"{document['class']!r} is not a plumbfit class")
    layout, schema = LAYOUTS[document["class"]], _read_schema(document["schema"])
    given = document["parameters"]
    keys = [
        key
        for key in layout.parameters
        if version > 1 or key in given or key not in _LATER_PARAMETERS
    ]
    model = layout.cls(**{key: read_value(given[key]) for key in keys})
    for key in layout.attributes:
        if key in document["attributes"] or key not in _PATH_ATTRIBUTES:
            setattr(model, key, read_value(document["attributes"][key]))
    named = ArgumentColumns()
    if isinstance(model, FormulaRegression):
        schema, named = read_formula(document["formula"], schema)
        require(model.formula == document["formula"]["text"], "it has two different formulas")
    model.n_features_in_ = schema.input_width
    if isinstance(model, LinearModel):
        _read_linear(model, document, schema, named, version)
    else:
        sound = model.centers_.ndim == 2 and model.widths_.shape == (len(model.centers_),)
        require(sound and len(model.widths_) == schema.width, "the sizes disagree")
        restore_schema(model, schema)
    return model


def _read_linear(
    model: LinearModel,
    document: dict[str, Any],
    schema: Schema,
    named: ArgumentColumns,
    version: int,
) -> None:
    state = document["moments"]
    moments = None if state is None else _plumbfit.Moments(_read_state(state, MOMENTS_KEYS))
    info = _read_info(
        {**_VERSION_1_FIT, **document["fit"]} if version == 1 else document["fit"], schema
    )
    if version == 1:
        state = _read_state(document["solution"], VERSION_1_SOLUTION_KEYS)
        fit = _plumbfit.Fit.from_version_1(state, moments, info.n_clusters)
        info = replace(info, weighted=shows_weights(fit))
    else:
        fit = _read_fit(document["solution"], moments)
    if fit.solver == "assigned" and isinstance(model.coef_, tuple):
        model.coef_ = fit.coefficients(flat=False).coef.reshape(model.coef_)
    if isinstance(model.intercept_, float):
        model.intercept_ = np.float64(model.intercept_)
    if hasattr(model, "path_terms_"):
        model.path_terms_ = np.asarray(model.path_terms_).astype(np.intp)
    targets = len(info.target_names)
    terms = len(schema.terms) if schema.columns else schema.width
    require(
        (fit.targets, fit.features) == (targets, terms)
        and np.atleast_2d(np.asarray(model.coef_, np.float64)).shape == (targets, terms)
        and np.asarray(model.intercept_, np.float64).size in (1, targets)
        and (schema.fill is None or len(schema.fill) == terms),
        "the sizes disagree",
    )
    if "effects" in document or fit.absorbed_parameters:
        info = replace(info, absorption=read_absorption(document["effects"], targets))
    if "stages" in document:
        info = replace(info, stages=read_stages(document["stages"], terms, _read_fit))
    restore_fit(model, fit, replace(info, argument_columns=named))


def _write_fit(fit: _plumbfit.Fit) -> dict[str, list[Any]]:
    return _write_state(fit.state(), SOLUTION_KEYS)


def _read_fit(document: Any, moments: _plumbfit.Moments | None = None) -> _plumbfit.Fit:
    return _plumbfit.Fit(_read_state(document, SOLUTION_KEYS), moments)


def _write_schema(schema: Schema) -> dict[str, Any]:
    return {
        "width": schema.width,
        "columns": [_write_column(column) for column in schema.columns],
        "text_names": schema.text_names,
        "fill": None if schema.fill is None else list(schema.fill),
    }


def _read_schema(document: dict[str, Any]) -> Schema:
    columns = tuple(_read_column(column) for column in document["columns"])
    width, fill = document["width"], document["fill"]
    require(is_count(width) and len(columns) in (0, width), "the number of columns is wrong")
    return Schema(
        width=width,
        columns=columns,
        text_names=bool(document["text_names"] and columns),
        fill=None if fill is None else tuple(read_numbers(fill).tolist()),
    )


def _write_column(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "levels": list(column.levels),
        "baseline": column.baseline,
        "order": column.used_order,
    }


def _read_column(document: dict[str, Any]) -> Column:
    require(
        isinstance(document["name"], str)
        and document["kind"] in _COLUMN_KINDS
        and all(isinstance(level, str | None) for level in document["levels"])
        and isinstance(document["baseline"], bool),
        "a column is malformed",
    )
    return Column(
        name=document["name"],
        kind=document["kind"],
        levels=tuple(document["levels"]),
        baseline=document["baseline"],
        order=tuple(map(str, document["order"])),
    )


def _write_info(info: FitInfo) -> dict[str, Any]:
    return {
        "target_names": list(info.target_names),
        "missing": info.missing,
        "n_dropped": info.n_dropped,
        "cov_type": info.cov_type,
        "n_clusters": info.n_clusters,
        "cluster_columns": info.cluster_columns,
        "weighted": info.weighted,
        "max_lag": info.max_lag,
    }


def _read_info(document: dict[str, Any], schema: Schema) -> FitInfo:
    require(
        document["missing"] in _MISSING_POLICIES
        and is_count(document["n_dropped"])
        and document["cov_type"] in _COV_TYPES
        and is_count(document["n_clusters"])
        and is_count(document["cluster_columns"])
        and is_count(document["max_lag"])
        and isinstance(document["weighted"], bool),
        "the fit is malformed",
    )
    return FitInfo(
        schema=schema,
        target_names=tuple(map(str, document["target_names"])),
        missing=document["missing"],
        n_dropped=document["n_dropped"],
        cov_type=document["cov_type"],
        n_clusters=document["n_clusters"],
        cluster_columns=document["cluster_columns"],
        weighted=document["weighted"],
        max_lag=document["max_lag"],
    )


def _write_state(state: dict[str, Array], keys: tuple[str, ...]) -> dict[str, list[Any]]:
    return {key: write_numbers(state[key]) for key in keys if key in state}


def _read_state(document: dict[str, list[Any]], keys: tuple[str, ...]) -> dict[str, Array]:
    return {key: read_numbers(document[key]) for key in keys if key in document}
