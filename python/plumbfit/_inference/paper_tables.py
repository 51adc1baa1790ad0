"""What maketables reads from a model, to write tables in LaTeX, HTML and Word."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._fit_info import FitInfo
from .summary import Summaries, Summary

# maketables' name for each statistic, and the summary's.
_STATISTICS = {
    "N": "n_rows",
    "r2": "r2",
    "adj_r2": "adjusted_r2",
    "r2_within": "within_r2",
    "ll": "log_likelihood",
    "aic": "aic",
    "bic": "bic",
    "df_model": "df_model",
    "df_resid": "df_residual",
    "fvalue": "f",
    "f_pvalue": "f_p",
    "rmse": "residual_sd",
}


class MaketablesMixin:
    """The attributes of maketables' plug-in format."""

    if TYPE_CHECKING:

        def summary(self, level: float = 0.95) -> Summary | Summaries: ...

        @property
        def _info(self) -> FitInfo: ...

    def _sole_summary(self) -> Summary:
        summary = self.summary()
        if not isinstance(summary, Summary):
            # Libraries that probe every attribute expect this kind of error.
            raise AttributeError("a table needs models of one target; fit each target apart")
        return summary

    @property
    def __maketables_coef_table__(self) -> Any:
        summary = self._sole_summary()
        names = {"coef": "b", "stderr": "se", "lower": "ci95l", "upper": "ci95u"}
        table = summary.to_frame().rename(columns=names).set_index("term")
        # maketables knows the intercept by this name, and puts it last.
        if "Intercept" not in summary.terms:
            table = table.rename(index={self._info.schema.intercept_name: "Intercept"})
        return table[~np.isnan(summary.coef)].rename_axis("Coefficient")

    def __maketables_stat__(self, key: str) -> Any:
        summary = self._sole_summary()
        if key == "n_clusters":
            return summary.n_clusters or None
        if key == "fstat_1st" and (stages := self._info.stages):
            return min(strength.f for strength in stages.strength)
        return getattr(summary, _STATISTICS[key]) if key in _STATISTICS else None

    @property
    def __maketables_depvar__(self) -> str:
        return self._info.target_names[0]

    @property
    def __maketables_fixef_string__(self) -> str | None:
        absorption = self._info.absorption
        return "+".join(effect.name for effect in absorption.effects) if absorption else None

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        info = self._info
        kind = {"classical": "iid", "HAC": f"NW({info.max_lag})"}.get(info.cov_type, info.cov_type)
        return {"vcov_type": kind, "clustervar": "+".join(info.argument_columns.clusters) or None}
