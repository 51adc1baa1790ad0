"""The questions put to a saved model. The same code recorded the answers and now checks them."""

import copy
import warnings

import numpy as np
import pandas as pd

from plumbfit import LinearRegression, Moments, RankWarning

ATTRIBUTES = (
    *("coef_", "intercept_", "n_features_in_", "rank_", "stderr_", "intercept_stderr_"),
    *("alpha_", "best_score_", "n_iter_", "converged_", "gradient_", "path_"),
    *("centers_", "widths_", "alphas_", "l1_ratio_", "mse_path_", "path_terms_", "path_coef_"),
)
SUMMARY_NUMBERS = (
    *("coef", "stderr", "t", "p", "lower", "upper", "n_rows", "n_dropped", "n_clusters"),
    *("df_model", "df_residual", "r2", "adjusted_r2", "f", "f_p", "residual_sd"),
    *("log_likelihood", "aic", "bic"),
)


def as_table(rows):
    """A frame is stored as lists by column name, and an array as a list of rows."""
    return pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)


def answers_of(model, rows, targets):
    """Every number that the model gives, by name. The model is left as it was."""
    X, y = as_table(rows), np.array(targets)
    if isinstance(model, Moments):
        merged = LinearRegression().fit_moments(model + Moments.from_data(X, y))
        alone = answers_of(LinearRegression().fit_moments(model), rows, targets)
        return {**alone, "means": model.means, "coef_ after a merge": merged.coef_}
    answers = {"predict": model.predict(X)}
    for step in model if hasattr(model, "steps") else [model]:
        answers |= {name: getattr(step, name) for name in ATTRIBUTES if hasattr(step, name)}
    if hasattr(model, "summary"):
        answers |= inference_of(model, X)
    if hasattr(model, "partial_fit") and hasattr(model, "moments_"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RankWarning)
            longer = copy.deepcopy(model).partial_fit(X, y)
        for name in ("coef_", "intercept_", "stderr_"):
            answers[f"{name} after partial_fit"] = getattr(longer, name, None)
    return {name: value for name, value in answers.items() if value is not None}


def inference_of(model, X):
    summary = model.summary()
    parts = summary if isinstance(summary, tuple) else [summary]
    answers = {
        f"summary {name}": [getattr(part, name) for part in parts] for name in SUMMARY_NUMBERS
    }
    answers["condition_number_"] = model.condition_number_
    for name, values in getattr(model, "effects_", {}).items():
        answers |= {f"effect {name}": values.to_numpy(), "within R2": summary.within_r2}
    for name, stage in getattr(model, "first_stage_", {}).items():
        tests = [stage.partial_f, summary.overidentification.p, summary.endogeneity.p]
        answers |= {f"first stage {name}": stage.summary.stderr, "tests of instruments": tests}
    if np.isfinite(model.stderr_).any() and not hasattr(model, "effects_"):
        for kind in ("prediction", "confidence"):
            answers[f"{kind} interval"] = model.predict_interval(X, kind=kind, sample_weight=1.0)
    return answers
