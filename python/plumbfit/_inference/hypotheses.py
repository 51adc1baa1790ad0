"""Tests and contrasts of the coefficients, and their covariance."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _plumbfit
from .._fit_info import FitInfo, Statistic
from .._inputs.conversion.alignment import index_of
from .._inputs.conversion.arguments import as_real
from .._inputs.conversion.arrays import Array, is_frame_like
from .._inputs.conversion.frames import Source
from .._inputs.terms.schema import TermGroup
from .._wording import listed
from .names import match_name, position_of
from .notes import why_no_test
from .restrictions import Piece, equations, linear_form, read_claims
from .results import FTest, f_test_of
from .summary import Estimate, summary_order, summary_terms, t_tests


def f_test(found: _plumbfit.FTest, fit: _plumbfit.Fit, info: FitInfo, target: int) -> FTest:
    note = why_no_test(fit, info, target) if np.isnan(found.f) else ""
    return f_test_of(Statistic(found.f, found.freedom, fit.test_freedom), note)


def covariance(fit: _plumbfit.Fit, target: int) -> Array:
    order = summary_order(fit)
    return _plumbfit.covariance(fit, target)[np.ix_(order, order)]


def _in_core_order(matrix: Array, fit: _plumbfit.Fit) -> Array:
    factors = np.zeros((len(matrix), fit.features + 1))
    factors[:, summary_order(fit)] = matrix
    return factors


def _undetermined(matrix: Array, fit: _plumbfit.Fit, info: FitInfo) -> ValueError:
    is_cause = matrix.any(axis=0) & ~np.array(fit.identified)[summary_order(fit)]
    names = [
        repr(term) for term, flag in zip(summary_terms(fit, info), is_cause, strict=True) if flag
    ]
    cause = "omitted" if fit.omits_dependent else "dependent"
    return ValueError(f"the data does not determine this, as it has {cause} terms: {listed(names)}")


def _given_matrix(given: Any, name: str, terms: list[str]) -> Array:
    labels = []
    if isinstance(given, Mapping):
        labels, given = [*given], [*given.values()]
    elif is_frame_like(given):
        index = index_of(given)
        labels = Source.of(given, name).names or ([] if index is None else [*index])
    matrix = np.atleast_2d(as_real(given, name)).astype(np.float64)
    if labels and all(isinstance(label, str) for label in labels):
        return matrix @ np.eye(len(terms))[[position_of(label, terms) for label in labels]]
    if matrix.ndim != 2 or matrix.shape[1] != len(terms) or not len(matrix):
        raise ValueError(
            f"{name} has shape {matrix.shape}, but needs a column for each of the {len(terms)} "
            f"terms: {listed(terms)}"
        )
    return matrix


def _given_equations(hypothesis: Any, values: Any, terms: list[str]) -> tuple[Array, Array]:
    is_pair = isinstance(hypothesis, tuple) and len(hypothesis) == 2 and np.ndim(hypothesis[0])
    if values is None and is_pair and np.shape(hypothesis[0]) != np.shape(hypothesis[1]):
        hypothesis, values = hypothesis
    matrix = _given_matrix(hypothesis, "the hypothesis", terms)
    values = as_real(0 if values is None else values, "values").astype(np.float64).ravel()
    if len(values) not in (1, len(matrix)):
        raise ValueError(f"the hypothesis has {len(matrix)} rows, but values has {len(values)}")
    return matrix, np.broadcast_to(values, len(matrix))


def positions_named(name: str, groups: list[TermGroup], terms: list[str]) -> list[int]:
    """The terms in which a column, a variable or an interaction has a part; or the one term."""
    columns = {column for group in groups for column in group.columns | group.variables}
    found = match_name(name, [*columns, *(group.name for group in groups)])
    if found is None:
        return [position_of(name, terms)]
    named = next((group.variables for group in groups if group.name == found), {found})
    chosen = [group for group in groups if named <= group.variables | group.columns]
    return [position for group in chosen for position in group.positions]


def _is_only_names(claims: list[list[Piece]], intercept: list[str]) -> bool:
    """Whether each claim is a lone name, and none is the intercept's."""
    return all(
        len(claim) == 1 and claim[0].is_name and not match_name(claim[0].text, intercept)
        for claim in claims
    )


def test(fit: _plumbfit.Fit, info: FitInfo, target: int, hypothesis: Any, values: Any) -> FTest:
    terms = summary_terms(fit, info)
    is_list = isinstance(hypothesis, Sequence) and {*map(type, hypothesis)} == {str}
    if not (is_list or isinstance(hypothesis, str)):
        matrix, values = _given_equations(hypothesis, values, terms)
    elif values is not None:
        raise ValueError("values go with a matrix. In text, write them after an =")
    else:
        groups = info.schema.term_groups
        known = {*terms, *(name for group in groups for name in (group.name, *group.columns))}
        texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
        claims = [
            claim
            for text in texts
            for claim in ([[Piece(text, True)]] if text in known else read_claims(text, known))
        ]
        if _is_only_names(claims, terms[: fit.has_intercept]):
            slopes = info.schema.terms
            chosen = {j for [name] in claims for j in positions_named(name.text, groups, slopes)}
            [[found]] = _plumbfit.test_leaving_out(fit, target, [[sorted(chosen)]])
            if not found.freedom:
                raise ValueError(
                    f"there is nothing to test: the other terms span all that {hypothesis!r} does"
                )
            return f_test(found, fit, info, target)
        matrix, values = equations(claims, terms)
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise ValueError("the hypothesis contains NaN or infinity")
    if not matrix.any():
        raise ValueError("the hypothesis restricts no term")
    factors = _in_core_order(matrix, fit).ravel()
    result = _plumbfit.test_restrictions(fit, target, factors, values.tolist(), omitted="absent")
    if result is None:
        raise _undetermined(matrix, fit, info)
    return f_test(result, fit, info, target)


def contrast(
    fit: _plumbfit.Fit, info: FitInfo, target: int, expression: Any, level: float
) -> Estimate:
    terms = summary_terms(fit, info)
    if isinstance(expression, str):
        claims = (
            [[Piece(expression, True)]] if expression in terms else read_claims(expression, terms)
        )
        if len(claims) > 1 or Piece("=") in claims[0]:
            raise ValueError("a contrast is one expression with no =, such as '2*a - b'. Use test")
        form = linear_form(claims[0], terms)
        matrix, constant = form[None, :-1], form[-1]
    else:
        matrix, constant = _given_matrix(expression, "the contrast", terms), 0.0
        if len(matrix) > 1:
            raise ValueError(f"a contrast is one row of factors, but this has {len(matrix)}")
    if not matrix.any():
        raise ValueError("the contrast has no term in it")
    found = _plumbfit.contrast(fit, target, _in_core_order(matrix, fit)[0].tolist())
    if found is None:
        raise _undetermined(matrix, fit, info)
    coef, stderr = np.float64(found.estimate + constant), np.float64(found.standard_error)
    tests = t_tests(coef, stderr, fit, fit.statistics()[target].is_perfect, level)
    name = expression if isinstance(expression, str) else "contrast"
    return Estimate(name, float(coef), float(stderr), *map(float, tests))
