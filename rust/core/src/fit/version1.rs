//! Fits as format version 1 and its pickles hold them.

use super::{Fit, Objective, Precision, Solver};
use crate::Result;
use crate::moments::Moments;
use crate::named_values::NamedValues;
use crate::numeric::real::Dd;
use crate::numeric::thresholds::PROMISE;
use crate::solvers::equations::NormalEquations;
use std::sync::Arc;

impl Fit {
    /// Reads a state of version 1, which kept the number of `clusters` elsewhere, or 0 for none.
    pub fn from_version_1(
        mut state: NamedValues,
        moments: Option<Arc<Moments>>,
        clusters: u64,
    ) -> Result<Self> {
        let rows = state.number("rows")?;
        let freedom = (rows - state.number("rank")? - state.number("has_intercept")?).max(0.0);
        let has_covariance = state.has("factor");
        let is_wide = state.number("features")? > rows.max(64.0);
        let solver = match has_covariance {
            true => Solver::Normal,
            false if rows == 0.0 => Solver::Assigned,
            false if is_wide => Solver::Dual,
            false => Solver::Unrecorded,
        };
        let is_precise = has_covariance && state.number("precise")? != 0.0;
        let perturbation = if has_covariance { state.number("perturbation")? } else { 0.0 };
        // Unless rows needed double-double, the perturbation included their error in `f64`.
        let is_double_double = is_precise && state.has("factor_low");
        let precision = if is_double_double { Precision::DoubleDouble } else { Precision::Float };
        state.put("solver", [solver as u8 as f64]);
        state.put("residual_freedom", [freedom]);
        state.put("test_freedom", [if clusters > 0 { clusters as f64 - 1.0 } else { freedom }]);
        state.put("precision", [precision as u8 as f64]);
        state.put("promised_error", [PROMISE]);
        state.put("variance_error", [perturbation]);
        state.put("row_error", [if is_precise { f64::INFINITY } else { perturbation }]);
        let targets = state.0.get("robust_f").map_or(0, Vec::len);
        state.put("robust_noise", vec![0.0; targets]);
        let targets = state.0.get("squares").map_or(0, Vec::len) / 2;
        state.put("rounding_squares", vec![0.0; targets]);
        state.put("spans_constant", [state.number("has_intercept")?]);
        state.put("omits_dependent", [0.0]);
        let mut fit = Self::from_state(&state, moments)?;
        fit.compare_with_mean_if_spanned()?;
        Ok(fit)
    }

    /// Without an intercept, version 1 kept the explained squares about 0 whatever the features.
    fn compare_with_mean_if_spanned(&mut self) -> Result<()> {
        let Some(moments) = self.moments.as_deref().filter(|_| !self.rank.spans_constant) else {
            return Ok(());
        };
        let objective = Objective::new(false, 0.0, moments.targets());
        if NormalEquations::<Dd>::new(moments, &objective)?.spans_constant(moments) {
            self.rank.spans_constant = true;
            for (target, squares) in self.squares.iter_mut().enumerate() {
                squares.explained =
                    moments.squares(moments.features + target, true) - squares.residual;
            }
            if let Some(robust) = self.covariance.as_mut().and_then(|own| own.robust.as_mut()) {
                robust.f_statistics.fill(f64::NAN);
            }
        }
        Ok(())
    }
}
