//! [`Solution`] as named lists of numbers. `docs/file-format.md` describes the fields.

use super::solution::{Factor, Robust, Solution};
use crate::state::State;
use crate::{Result, require};

impl Solution {
    pub fn to_state(&self) -> State {
        let mut state = State::default();
        state.put("features", [self.features as f64]);
        state.put("targets", [self.targets() as f64]);
        state.put("has_intercept", [self.has_intercept.into()]);
        state.put("rows", [self.rows as f64]);
        state.put("rank", [self.rank as f64]);
        state.put("log_weight", [self.log_weight]);
        state.put("error", [self.error]);
        state.put("squares", self.squares.iter().flatten().copied());
        state.put("identified", self.identified.iter().map(|&flag| flag.into()));
        state.put_units(&self.units);
        state.put_wide("weight", &[self.weight]);
        state.put_wide("center", &self.center);
        state.put_wide("slopes", &self.slopes);
        if let Some(factor) = &self.factor {
            state.put_wide("factor", &factor.triangle);
            state.put("variances", factor.variances.iter().copied());
            state.put("tolerances", factor.tolerances.iter().copied());
            state.put("perturbation", [factor.perturbation]);
            state.put("precise", [factor.precise.into()]);
        }
        if let Some(robust) = &self.robust {
            state.put("robust_meat", robust.meat.iter().copied());
            state.put("robust_variances", robust.variances.iter().copied());
            state.put("robust_f", robust.f_statistics.iter().copied());
        }
        state
    }

    pub fn from_state(state: &State) -> Result<Self> {
        let p = state.count("features", i32::MAX as u64)? as usize;
        let targets = state.count("targets", i32::MAX as u64)? as usize;
        require!(p > 0 && targets > 0, "the model has no features or no targets");
        let mut solution = Self {
            features: p,
            has_intercept: state.count("has_intercept", 1)? == 1,
            rows: state.count("rows", 1 << 53)?,
            rank: state.count("rank", p as u64)? as usize,
            weight: state.wide("weight", 1)?[0],
            log_weight: state.number("log_weight")?,
            units: state.units(p + targets)?,
            center: state.wide("center", p + targets)?,
            slopes: state.wide("slopes", p * targets)?,
            squares: state.any_values("squares", 2 * targets)?.as_chunks().0.to_vec(),
            identified: state
                .values("identified", p + 1)?
                .iter()
                .map(|&flag| flag != 0.0)
                .collect(),
            error: state.any_values("error", 1)?[0],
            factor: None,
            robust: None,
        };
        if state.has("factor") {
            solution.factor = Some(Factor {
                triangle: state.wide("factor", p * (p + 1) / 2)?,
                variances: state.any_values("variances", p + 1)?.to_vec(),
                tolerances: state.values("tolerances", p - solution.rank)?.to_vec(),
                perturbation: state.number("perturbation")?,
                precise: state.count("precise", 1)? == 1,
            });
        }
        if state.has("robust_meat") {
            solution.robust = Some(Robust {
                meat: state
                    .any_values(
                        "robust_meat",
                        solution.parameters().pow(2).saturating_mul(targets),
                    )?
                    .to_vec(),
                variances: state.any_values("robust_variances", targets * (p + 1))?.to_vec(),
                f_statistics: state.any_values("robust_f", targets)?.to_vec(),
            });
        }
        Ok(solution)
    }
}
