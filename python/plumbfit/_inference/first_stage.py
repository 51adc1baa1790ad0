"""The first stages of a model with instruments."""

from dataclasses import dataclass, replace

from .._fit_info import FitInfo, TwoStages
from .._inputs.terms.schema import numeric_schema
from .results import f_test_of
from .summary import Summary, summarize


@dataclass(frozen=True, eq=False, repr=False)
class FirstStage:
    """An endogenous term's regression on the instruments and the exogenous terms.

    Attributes
    ----------
    partial_f, p : float
        The test that the instruments add nothing, under the model's covariance.
    df_num, df_den : int
    summary : Summary

    Examples
    --------
    >>> from plumbfit import regress
    >>> data = {"y": [3, 1, 4, 1, 5], "x": [1, 4, 2, 8, 5], "z": [0, 1, 0, 1, 1]}
    >>> round(regress("y ~ 1 | x ~ z", data).first_stage_["x"].partial_f, 3)
    6.818
    """

    partial_f: float
    p: float
    df_num: int
    df_den: int
    summary: Summary

    def __repr__(self) -> str:
        test = f"F({self.df_num}, {self.df_den}) = {self.partial_f:.6g}"
        return f"{self.summary}\n\nPartial {test}, p = {self.p:.3g}"


def first_stages(info: FitInfo, stages: TwoStages) -> dict[str, FirstStage]:
    terms, count = info.schema.terms, len(stages.strength)
    schema = numeric_schema((*terms[:-count], *stages.instruments), True)
    own = replace(info, schema=schema, target_names=tuple(terms[-count:]), stages=None)
    tests = map(f_test_of, stages.strength)
    return {
        summary.target: FirstStage(test.f, test.p, test.df_num, test.df_den, summary)
        for summary, test in zip(summarize(stages.first, own, 0.95), tests, strict=True)
    }
