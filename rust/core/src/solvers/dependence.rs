//! Whether a column whose remainder could be rounding may be left out.
//!
//! Such a remainder is no proof of a dependency: the squares of years in `f32` look the same. So the
//! column is left out only if its remainder explains no target beyond chance.

use super::refinement::Source;
use super::solution::Solution;
use crate::Result;
use crate::moments::Moments;
use crate::moments::residual::{self, Regression};
use crate::numeric::real::{Dd, Real, dot};
use std::sync::Arc;

impl<T: Real> Solution<T> {
    /// Whether the dependencies that refinement measured may stand. A double-double elimination
    /// has seen to that itself.
    pub(super) fn dependencies_stand(
        &self,
        moments: &mut Arc<Moments>,
        source: Source,
    ) -> Result<bool> {
        let inexact = || self.dependencies.iter().filter(|own| own.remainder > own.noise);
        if T::IS_DOUBLE_DOUBLE || inexact().next().is_none() {
            return Ok(true);
        }
        let equations = &self.equations;
        let p = moments.features;
        if let Source::Rows(data) = source {
            Arc::make_mut(moments).find_exact_columns(data)?;
        }
        if inexact()
            .any(|own| own.remainder > own.noise + equations.rounding_of(moments, &own.regression))
        {
            return Ok(false);
        }
        let slopes: Vec<Dd> = self.estimate.slopes.iter().map(|slope| slope.hi.into()).collect();
        let regression = |(t, slopes)| Regression {
            column: p + equations.targets[t],
            slopes,
            constant: self.center[p + t] - dot(slopes, &self.center),
        };
        let regressions: Vec<Regression> =
            slopes.chunks_exact(p).enumerate().map(regression).collect();
        let measured = match source {
            _ if regressions.is_empty() => Vec::new(),
            Source::Rows(data) => {
                residual::measure::<f64>(data, moments, &regressions, equations.intercept)?
            }
            Source::Summary => residual::infer(moments, &regressions, equations.intercept)?,
        };
        Ok(measured.iter().enumerate().all(|(target, residuals)| {
            let products = &residuals.with_features;
            inexact().all(|own| {
                let product = products[own.column] - dot(&own.regression, products);
                let gain = product.hi / own.remainder * product.hi;
                !equations.is_beyond_chance(moments, target, residuals.squares.hi, gain)
            })
        }))
    }
}
