"""What a model of plain least squares adds to predicting: errors, tests and intervals."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _plumbfit
from .._fit_info import FitInfo, TwoStages
from .._fixed_effects import Absorption
from .._inference import hypotheses
from .._inference.anova import anova
from .._inference.first_stage import FirstStage, first_stages
from .._inference.paper_tables import MaketablesMixin
from .._inference.summary import Summaries, Summary, summarize, t_quantile
from .._inputs.conversion.alignment import check_aligned
from .._inputs.conversion.arguments import as_weights
from .._inputs.conversion.arrays import Array
from .._inputs.dataset import Dataset
from .._inputs.effects import Factor, frame_in, given_factors, named_factors, row_count
from .._inputs.parameters import check_choice, check_number
from .._inputs.timeline import MOST_LAG, Timeline, timeline_of
from .._wording import listed
from .base import LinearModel, core_fit, fit_info
from .solving import Objective, covariance_spec, solve, solve_structural

COV_TYPES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")


class LeastSquaresModel(LinearModel, MaketablesMixin):
    cov_type: str
    max_lag: int | None

    def _check_covariance(self, clusters: Any) -> None:
        check_choice("cov_type", self.cov_type, COV_TYPES)
        if (self.cov_type == "cluster") != (clusters is not None):
            raise ValueError('cov_type="cluster" and the clusters argument go together')
        if self.max_lag is not None:
            check_number("max_lag", self.max_lag, whole=True)
            if self.cov_type != "HAC":
                raise ValueError(f'max_lag needs cov_type="HAC", not {self.cov_type!r}')
            if self.max_lag > MOST_LAG:
                raise ValueError(f"max_lag must be at most {MOST_LAG}, not {self.max_lag}")

    def _solve(self, data: Dataset, objective: Objective) -> tuple[_plumbfit.Fit, FitInfo]:
        timeline = Timeline()
        if self.cov_type == "HAC":
            units = data.effects[0].codes if data.effects else None
            timeline = timeline_of(data.time, data.present, data.rows, self.max_lag, units)
        covariance = covariance_spec(self.cov_type, data, timeline)
        schema, absorption, stages = data.schema.without_instruments(), None, None
        if not (data.effects or any(data.schema.instrument_counts)):
            fit = solve(data, objective, covariance)
        else:
            found = solve_structural(data, objective.intercept, covariance)
            fit, terms = found.fit, schema.terms
            if found.effects:
                absorption = Absorption.of(found.effects, data.effects, data.n_singletons, terms)
            if found.stages:
                stages = TwoStages.of(found.stages, data.schema.terms[len(terms) :])
        return fit, self._info_of(
            replace(data, schema=schema) if stages else data,
            cov_type=self.cov_type,
            n_clusters=fit.test_freedom + 1 if data.clusters and fit.has_covariance else 0,
            cluster_columns=len(data.clusters) or 1,
            max_lag=timeline.max_lag,
            absorption=absorption,
            stages=stages,
        )

    def _factors_of_new_rows(self, X: Any, absorb: Any, absorption: Absorption) -> list[Factor]:
        names = [effect.name for effect in absorption.effects]
        frame = frame_in(X if absorb is None else absorb)
        columns = [effect.columns for effect in absorption.effects]
        if frame and {name for own in columns for name in own} <= {*map(str, frame.names or ())}:
            check_aligned(X=X, absorb=absorb)
            factors = named_factors(frame, columns, False)
            if len(frame.values) != row_count(X):
                raise ValueError(f"X has {row_count(X)} rows, but absorb has {len(frame.values)}")
            return factors
        if absorb is None or any(len(own) > 1 for own in columns):
            raise ValueError(
                f"the model has the fixed effects {listed([*map(repr, names)])}. Give X their "
                "columns, or pass them as absorb where the call takes it"
            )
        return given_factors(absorb, row_count(X), False, X=X)

    def _effect_sums(self, X: Any, absorb: Any, quietly: bool = False) -> Array | None:
        """By row and target, if the model has fixed effects."""
        info = self._stored_info
        if info is None or info.absorption is None:
            if absorb is not None:
                raise ValueError("absorb was given, but the model was fitted without fixed effects")
            return None
        factors = self._factors_of_new_rows(X, absorb, info.absorption)
        return info.absorption.sums(factors, None if quietly else info.missing)

    def _training_data(self, X: Any, y: Any, sample_weight: Any, **arguments: Any) -> Dataset:
        return self._prepare_as_fitted(X, y, sample_weight, **arguments)

    def _weights_of_new_rows(self, X: Any, sample_weight: Any) -> Any:
        return sample_weight

    def _for_each_target(self, answer: Callable[..., Any], *arguments: Any) -> Any:
        fit, info = fit_with_covariance(self), self._info
        answers = tuple(answer(fit, info, target, *arguments) for target in range(fit.targets))
        return answers[0] if len(answers) == 1 else answers

    def predict(self, X: Any, absorb: Any = None) -> Array:
        """Predict the targets of new rows.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
            A frame's columns are matched by name, and others are ignored.
        absorb : array, series or frame of shape (n,) or (n, effects), optional
            The levels of any fixed effects, unless X has their columns.

        Returns
        -------
        array of shape (n,) or (n, targets)
            Under `missing="drop"`, a row with a missing value or an unseen level predicts NaN.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> LinearRegression().fit(X, y, absorb=[7, 7, 9, 9]).predict([[4]], absorb=[9])
        array([10.5])
        """
        predictions, sums = super().predict(X), self._effect_sums(X, absorb)
        return predictions if sums is None else predictions + sums.reshape(predictions.shape)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, absorb: Any = None) -> float:
        """R² of the predictions, leaving out the rows that a fit would drop.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        y : array, series or frame of shape (n,) or (n, targets)
            A formula model computes it from X.
        sample_weight : array of shape (n,), optional
        absorb : array, series or frame of shape (n,) or (n, effects), optional
            The levels of any fixed effects, unless X has their columns.

        Returns
        -------
        float
            The mean over the targets.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> round(LinearRegression().fit(X, y).score(X, y), 3)
        0.931
        """
        return self._score(X, y, sample_weight, self._effect_sums(X, absorb))

    @property
    def effects_(self) -> dict[str, Any]:
        """For each fixed effect, a pandas series of its values by level; for several targets, a
        frame. The first effect holds the constant, and the others' first levels are 0."""
        info = self._info
        if info.absorption is None:
            raise AttributeError("effects_ is set only by a fit with fixed effects")
        return {own.name: own.to_pandas(info.target_names) for own in info.absorption.effects}

    @property
    def first_stage_(self) -> dict[str, FirstStage]:
        """For each endogenous term, its regression on the instruments."""
        if self._info.stages is None:
            raise AttributeError("first_stage_ is set only by a fit with instruments")
        return first_stages(self._info, self._info.stages)

    @property
    def stderr_(self) -> Array:
        """The standard errors of `coef_`, in its shape."""
        errors = self._trained_fit.standard_errors()[:, :-1]
        return errors[0] if self._has_1d_coef else errors

    @property
    def intercept_stderr_(self) -> Any:
        """The standard error of `intercept_`, in its shape."""
        errors = self._trained_fit.standard_errors()[:, -1]
        return errors[0] if self._has_1d_coef else errors

    @property
    def rank_(self) -> int:
        """The number of linearly independent terms, not counting the intercept."""
        return (self._trained_fit if self._fitted.has_bound_as_rank else self._fitted).rank

    @property
    def condition_number_(self) -> float:
        """The condition number of X, scaled to unit norm and centred if there is an intercept."""
        return self._trained_fit.condition()

    def _unaltered_fit(self) -> _plumbfit.Fit:
        if self._current_fit() is not self._core_fit and self._fitted:
            raise ValueError("coef_ or intercept_ has been changed since the fit; fit again")
        return self._trained_fit

    def summary(self, level: float = 0.95) -> Summary | Summaries:
        """The coefficient table and the statistics of the fit.

        Parameters
        ----------
        level : float
            The confidence level of the intervals, between 0 and 1.

        Returns
        -------
        Summary, or a tuple of them for several targets

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> summary = model.summary()
        >>> summary.terms, summary.p.round(3)
        (['intercept', 'x0'], array([0.471, 0.035]))
        """
        parts = summarize(self._unaltered_fit(), self._info, level)
        return parts[0] if len(parts) == 1 else Summaries(parts)

    def covariance(self) -> Array:
        """The covariance of the coefficients, under `cov_type`.

        Returns
        -------
        array of shape (terms, terms) or (targets, terms, terms)
            In the order of `summary().terms`. A term with no standard error has NaN throughout.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 4, 8]).covariance()
        array([[ 0.63, -0.27],
               [-0.27,  0.18]])
        """
        fit = fit_with_covariance(self)
        matrices = [hypotheses.covariance(fit, target) for target in range(fit.targets)]
        return matrices[0] if len(matrices) == 1 else np.array(matrices)

    def test(self, hypothesis: Any, values: Any = None) -> Any:
        """A Wald test of linear restrictions, under `cov_type`.

        Parameters
        ----------
        hypothesis : str, list of str, or array of shape (restrictions, terms)
            Equations such as `"a = 0, b = c"`; or names alone, to test every term that a column
            has a part in; or a matrix with a column for each of `summary().terms`.
        values : array of shape (restrictions,), optional
            What each row of a matrix should equal. By default 0.

        Returns
        -------
        FTest, or a tuple of them for several targets

        Examples
        --------
        >>> from plumbfit import regress
        >>> data = {"y": [1, 3, 4, 8, 9, 9], "x": [0, 1, 2, 3, 4, 6], "g": list("aabbcc")}
        >>> model = regress("y ~ x + g", data)
        >>> model.test("g").df_num, model.test("g[b] = g[c]").df_num
        (2, 1)
        """
        return self._for_each_target(hypotheses.test, hypothesis, values)

    def contrast(self, expression: Any, level: float = 0.95) -> Any:
        """The estimate of a linear combination of the coefficients, with its test against 0.

        Parameters
        ----------
        expression : str, dict, or array of shape (terms,)
            Such as `"2*a - b"`, `{"a": 2, "b": -1}`, or a factor for each of `summary().terms`.
        level : float
            The confidence level of the interval, between 0 and 1.

        Returns
        -------
        Estimate, or a tuple of them for several targets

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> model = LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 4, 8])
        >>> round(model.contrast("intercept + 2*x0").coef, 6)
        5.1
        """
        return self._for_each_target(hypotheses.contrast, expression, level)

    def anova(self, kind: int = 2) -> Any:
        """The analysis of variance, which does not depend on the reference levels.

        Parameters
        ----------
        kind : {1, 2, 3}
            Each term is tested after those before it; after all others but its own interactions; or
            after all others, with each category's effects summing to 0.

        Returns
        -------
        Anova, or a tuple of them for several targets

        Examples
        --------
        >>> from plumbfit import regress
        >>> data = {"y": [3, 1, 4, 1, 5, 9, 2, 6], "a": list("ppppqqqq"), "b": list("uuuvuvvv")}
        >>> table = regress("y ~ a*b", data).anova(3)
        >>> table.terms, table.sum_sq.round(3)
        (['a', 'b', 'a:b'], array([18.375,  0.375,  2.042]))
        """
        check_plain(self, "anova", allows_effects=True)
        return self._for_each_target(anova, kind)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> Array:
        """Lower and upper limits for each row.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n, p)
        level : float
            The confidence level, between 0 and 1.
        kind : {"prediction", "confidence"}
            Limits for a new observation, or for the mean.
        sample_weight : array of shape (n,), optional
            The precision weights of the new observations. They are required if the fit had weights,
            and are otherwise 1.

        Returns
        -------
        array of shape (n, 2) or (n, targets, 2)
            If columns were dependent in the fit, a row that breaks the dependency gets NaN: the
            data says nothing about it.

        Examples
        --------
        >>> from plumbfit import LinearRegression
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 4, 8]
        >>> model = LinearRegression().fit(X, y)
        >>> model.predict_interval([[1.5]], kind="confidence").round(2)
        array([[1.96, 6.04]])
        """
        check_choice("kind", kind, ("prediction", "confidence"))
        fit = fit_with_covariance(self)
        check_plain(self, "predict_interval", allows_instruments=True)
        quantile = t_quantile(level, fit.test_freedom)
        observation = kind == "prediction"
        info = self._info
        sample_weight = self._weights_of_new_rows(X, sample_weight)
        blank = None  # The rows whose weight is missing.
        if observation and info.weighted and sample_weight is None:
            raise ValueError(
                "the model was fitted with weights, so a prediction interval needs the new rows' "
                'weights too. Pass them as sample_weight, or use kind="confidence" for the mean'
            )
        check_aligned(X=X, sample_weight=sample_weight)
        features, table = self._read_new_rows(X)
        if (weights := as_weights(sample_weight, features.rows)) is not None:
            if info.missing == "drop":
                weights = np.where(blank := np.isnan(weights), 1, weights)
            _plumbfit.check_weights(weights)
            weights = np.require(weights, np.float64, ["C", "A"])
        limits = fit.intervals(table, weights, kind=kind, quantile=quantile)
        if features.lacks_labels or not np.isfinite(limits).all():
            limits = self._apply_missing_policy(features, limits)
        if observation and blank is not None:
            limits[blank] = np.nan
        return limits[:, 0] if self._has_1d_coef else limits


def fit_with_covariance(model: LeastSquaresModel) -> _plumbfit.Fit:
    """The model's fit, if tests and intervals can be drawn from it."""
    if not isinstance(model, LeastSquaresModel):
        raise TypeError(
            "model must be a plumbfit.LinearRegression or the result of regress, not "
            f"{type(model).__name__}"
        )
    fit = model._unaltered_fit()
    if not fit.has_covariance:
        raise ValueError(
            "this model has no covariance: it has positive=True, or more columns than rows"
        )
    return fit


def has_intervals(model: LeastSquaresModel) -> bool:
    fit = core_fit(model)
    is_plain = fit_info(model).absorption is None
    return is_plain and fit.has_covariance and fit.has_coefficients(model.coef_, model.intercept_)


def check_plain(
    model: LeastSquaresModel,
    what: str,
    allows_effects: bool = False,
    allows_instruments: bool = False,
) -> None:
    """Refuse what needs the variance of each effect, or the sums of squares of least squares."""
    fit_with_covariance(model)
    if fit_info(model).absorption and not allows_effects:
        raise ValueError(
            f"{what} needs the covariance of the fixed effects, which absorbing them does not "
            "give. If they have few levels, make them terms with C()"
        )
    if fit_info(model).stages and not allows_instruments:
        raise ValueError(f"{what} is not defined for a model with instruments")


def training_data(
    model: LeastSquaresModel,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    absorb: Any = None,
    **arguments: Any,
) -> Dataset:
    """Read the rows of a fit again, with y less any fixed effects. A formula model finds its other
    columns in X."""
    fit_with_covariance(model)
    if (sums := model._effect_sums(X, absorb, quietly=True)) is None:
        return model._training_data(X, y, sample_weight, **arguments)
    data = model._training_data(X, y, sample_weight, absent=np.isnan(sums[:, 0]), **arguments)
    return replace(data, y=data.y - sums.reshape(data.y.shape), exact_y=None, effect_sums=sums)


def not_the_training_rows(model: LeastSquaresModel, data: Dataset, caller: str) -> ValueError:
    data.moments()  # Raises if a value that is not finite is the cause.
    info, advice = fit_info(model), ""
    if data.n_dropped < info.n_dropped and (info.n_clusters or info.cov_type == "HAC"):
        lacking, argument = ("cluster", "clusters") if info.n_clusters else ("time", "time")
        advice = f". If some rows had no {lacking}, pass {argument} too"
    return ValueError(
        f"{caller} needs the {core_fit(model).rows} rows that the model was fitted to, with the "
        f"same y and the same sample_weight, but these differ{advice}"
    )
