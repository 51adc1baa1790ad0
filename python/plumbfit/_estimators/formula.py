"""Least squares from a formula."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from .._fit_info import ArgumentColumns
from .._fixed_effects import Absorption
from .._formula.design import FormulaSchema
from .._formula.evaluation import Memory, outside_values
from .._formula.frame import Frame
from .._formula.syntax import Formula, check_column, parse_formula
from .._formula.variables import check_responses, compute, compute_effects
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.effects import Factor
from .._inputs.targets import read_targets
from .._inputs.terms.features import Features
from .._moments import Moments
from ..exceptions import outside_frame
from .base import schema_of
from .least_squares import LeastSquaresModel
from .solving import Objective


def regress(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    cov_type: str | None = None,
    clusters: Any = None,
    time: Any = None,
    max_lag: int | None = None,
    missing: str = "drop",
) -> "FormulaRegression":
    """Fit a formula, such as `"log(wage) ~ educ + exper*female + C(region)"`, by least squares.

    Of two terms that are linearly dependent, the later is omitted.

    Parameters
    ----------
    formula : str
        `y ~ terms`, then any fixed effects as `| firm + state^year`, then any instruments as
        `| endogenous ~ instruments`.
    data : pandas, Polars or PyArrow frame, or dict of columns
    weights : str or array of shape (n,), optional
        Precision weights, or their column. A row of weight 0 is absent.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"}, optional
        By default "cluster" if there are clusters, and otherwise "classical".
    clusters : str, array of shape (n,), or a list of those, optional
        Each row's cluster, or its column. Several give multiway clustering.
    time : str or array of shape (n,), optional
        Each row's period or date, or its column, for "HAC" and for `diagnose`.
    max_lag : int, optional
        For "HAC". By default ⌊4·(n/100)^(2/9)⌋.
    missing : {"drop", "raise", "mean"}
        Leave incomplete rows out, refuse them, or fill each term with its training mean.

    Returns
    -------
    FormulaRegression

    Examples
    --------
    >>> from plumbfit import regress
    >>> data = {"y": [1, 3, 4, 8, 9], "x": [0, 1, 2, 3, 4], "g": list("aabbb")}
    >>> model = regress("y ~ x + g", data)
    >>> model.terms_
    ['x', 'g[b]']
    >>> model.predict({"x": [5], "g": ["b"]}).round(2)
    array([11.8])
    """
    if cov_type is None:
        cov_type = "classical" if clusters is None else "cluster"
    model = FormulaRegression(formula, cov_type, max_lag, missing)
    return model.fit(data, weights=weights, clusters=clusters, time=time)


def _cluster_parts(clusters: Any, frame: Frame) -> list[Any]:
    """The columns of `clusters`, if any is given by name. A list of labels is not such."""
    if isinstance(clusters, str):
        return [clusters]
    is_list = isinstance(clusters, list | tuple) and len(clusters) > 0
    if is_list and (len(clusters) != frame.rows or all(map(frame.has, clusters))):
        return list(clusters) if any(isinstance(part, str) for part in clusters) else []
    return []


def _argument_columns(frame: Frame, weights: Any, clusters: Any, time: Any) -> ArgumentColumns:
    parts = _cluster_parts(clusters, frame)
    return ArgumentColumns(
        weights if isinstance(weights, str) else None,
        tuple(part for part in parts if isinstance(part, str)),
        time if isinstance(time, str) else None,
    )


def _row_arguments(frame: Frame, weights: Any, clusters: Any, time: Any) -> dict[str, Any]:
    """The options of `prepare`, with each column's name replaced by its values."""

    def values_of(argument: Any, role: str) -> Any:
        if not isinstance(argument, str):
            check_aligned(data=frame.source.values, **{role: argument})
            return argument
        check_column(argument, frame.names, role)
        return frame.select(argument)

    if isinstance(weights, str):
        weights = as_real(values_of(weights, "weights"), "weights")[:, 0]
    parts = [values_of(part, "clusters") for part in _cluster_parts(clusters, frame)]
    return {
        "sample_weight": values_of(weights, "weights"),
        "clusters": (parts[0] if len(parts) == 1 else parts)
        if parts
        else values_of(clusters, "clusters"),
        "time": values_of(time, "time"),
    }


@contextmanager
def _in_terms_of_regress() -> Iterator[None]:
    """Restate errors with the names that the arguments have here."""
    try:
        yield
    except ValueError as error:
        message = str(error).replace("every sample_weight", "every weight")
        message = message.replace("sample_weight", "weights")
        if message.startswith(("X ", "y contains")):
            message = f"the data{message[1:]}"
        error.args = (message,)
        raise


def _check_in_order(time: Array, lagged: str) -> None:
    """A panel repeats its times, so only a single series can be checked."""
    if (time[1:] < time[:-1]).any() and len(np.unique(time)) == len(time):
        raise ValueError(
            f"{lagged} takes the rows as they stand, which is not the order of time. Sort them"
        )


def _callers_variables() -> dict[str, Any]:
    caller, _ = outside_frame()
    return {**caller.f_globals, **caller.f_locals} if caller else {}


class FormulaRegression(LeastSquaresModel):
    """What `regress` returns. It takes frames with the formula's columns, and needs no y.

    Parameters
    ----------
    formula, cov_type, max_lag, missing
        As in `regress`.

    Attributes
    ----------
    coef_, stderr_ : arrays of shape (terms,)
        An omitted term has 0 and NaN. With several responses there is a row for each.
    intercept_, intercept_stderr_ : floats
    terms_ : list of str
    rank_ : int
    condition_number_ : float

    Examples
    --------
    >>> from plumbfit import regress
    >>> model = regress("y ~ x", {"y": [1, 3, 4, 8], "x": [0, 1, 2, 3]})
    >>> round(model.summary()["x"].stderr, 3)
    0.424
    """

    def __init__(
        self,
        formula: str,
        cov_type: str = "classical",
        max_lag: int | None = None,
        missing: str = "drop",
    ) -> None:
        self.formula = formula
        self.cov_type = cov_type
        self.max_lag = max_lag
        self.missing = missing

    def fit(
        self, data: Any, *, weights: Any = None, clusters: Any = None, time: Any = None
    ) -> "FormulaRegression":
        """Fit the formula to a frame, replacing any earlier fit.

        Parameters
        ----------
        data, weights, clusters, time
            As in `regress`.

        Returns
        -------
        self

        Examples
        --------
        >>> from plumbfit import regress
        >>> model = regress("y ~ x", {"y": [1, 3, 4, 8], "x": [0, 1, 2, 3]})
        >>> model.fit({"y": [1, 3, 5], "x": [0, 1, 2]}).coef_
        array([2.])
        """
        if not isinstance(self.formula, str):
            raise TypeError(f"formula must be text, not {type(self.formula).__name__}")
        self._check_covariance(clusters)
        frame = Frame(data)
        named = _argument_columns(frame, weights, clusters, time)
        formula = parse_formula(self.formula, frame.names, named.all())
        arguments = _row_arguments(frame, weights, clusters, time)
        with _in_terms_of_regress():
            rows = self._learn(formula, frame, arguments)
            objective = Objective(formula.intercept, omits_dependent=True)
            fit, info = self._solve(rows, objective)
        self._store(fit, replace(info, argument_columns=named), rows.y.ndim == 1)
        return self

    def _learn(self, formula: Formula, frame: Frame, arguments: dict[str, Any]) -> Dataset:
        """The rows as terms. Transforms learn from the rows of the fit and no others, and it takes
        a first pass to find those."""
        outside = outside_values(formula.expressions, frame, _callers_variables)

        def attempt(present: Array | None) -> tuple[Dataset, Memory]:
            memory = Memory(outside)
            responses = compute(formula.responses, frame, memory, True, present)
            variables = compute(formula.variables, frame, memory, True, present)
            check_responses(responses.features)
            if self.missing != "raise" and present is None:
                responses.warn_if_undefined()
                variables.warn_if_undefined()
            learn = functools.partial(FormulaSchema.learn_terms, formula, memory, variables.widths)
            effects = compute_effects(formula, frame, memory, True)
            options = {"learn": learn, "intercept": formula.intercept, "effects": effects}
            return self._prepare(
                variables.features, responses.features, **options, **arguments
            ), memory

        rows, memory = attempt(None)
        present = rows.present
        if memory.states and present is not None and not present.all():
            rows, _ = attempt(present)
        if memory.lagged and rows.time is not None:
            _check_in_order(rows.time.whole(), memory.lagged[0])
        return rows

    @property
    def fit_intercept(self) -> bool:  # type: ignore[override]
        """Whether the formula has an intercept."""
        return self._core_fit is None or self._core_fit.has_intercept

    @property
    def moments_(self) -> Moments:
        """A formula model has none to offer, as its transforms belong to its own rows."""
        raise AttributeError("a formula model cannot be continued or merged, so it has no moments_")

    def _responses(self, frame: Frame) -> Features:
        schema = formula_schema(self)
        responses = compute(schema.formula.responses, frame, schema.memory).features
        check_responses(responses)
        return responses

    def _prepare_as_fitted(self, X: Any, y: Any, sample_weight: Any, **arguments: Any) -> Dataset:
        frame = Frame(X)
        y = self._responses(frame) if y is None else y
        clusters, time = arguments.get("clusters"), arguments.get("time")
        arguments |= _row_arguments(frame, sample_weight, clusters, time)
        return super()._prepare_as_fitted(frame.source.values, y, **arguments)

    def _training_data(self, X: Any, y: Any, sample_weight: Any, **arguments: Any) -> Dataset:
        named, schema = self._info.argument_columns, formula_schema(self)
        for name, column in {"clusters": list(named.clusters) or None, "time": named.time}.items():
            if arguments.get(name) is None:
                arguments[name] = column
        instruments = schema.formula.variables[len(schema.formula.regressors) :]
        if instruments and self._info.missing == "drop":
            complete = compute(instruments, Frame(X), schema.memory).features.complete_rows()
            arguments["absent"] = ~complete | arguments.get("absent", False)
        sample_weight = named.weights if sample_weight is None else sample_weight
        return self._prepare_as_fitted(X, y, sample_weight, **arguments)

    def _factors_of_new_rows(self, X: Any, absorb: Any, absorption: Absorption) -> list[Factor]:
        if absorb is not None:
            raise ValueError("a formula model finds its effects in the frame, and takes no absorb")
        schema = formula_schema(self)
        return compute_effects(schema.formula, Frame(X), schema.memory)

    def _weights_of_new_rows(self, X: Any, sample_weight: Any) -> Any:
        frame, column = Frame(X), self._info.argument_columns.weights
        if sample_weight is None and frame.has(column):
            sample_weight = column
        weights = _row_arguments(frame, sample_weight, None, None)["sample_weight"]
        return weights if weights is None or np.ndim(weights) == 0 else np.asarray(weights)


def formula_schema(model: FormulaRegression) -> FormulaSchema:
    schema = schema_of(model)
    assert isinstance(schema, FormulaSchema)
    return schema


def response_of(model: FormulaRegression, data: Any) -> tuple[Array, str]:
    """The one response in each row of a frame, and its name."""
    responses = model._responses(Frame(data))
    if responses.width > 1:
        raise ValueError(f"this needs one response, but the formula has {responses.width}")
    values, _, [name] = read_targets(responses, ())
    return values.astype(np.float64), name
