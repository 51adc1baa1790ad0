//! Whether a column whose remainder could be rounding may be left out.
//!
//! Such a remainder is no proof of a dependency: the squares of years in `f32` look the same. So the
//! column is left out only if its remainder explains no target beyond chance.

use super::refinement::Source;
use super::solution::Solution;
use super::system::System;
use crate::Result;
use crate::moments::Moments;
use crate::moments::residual::{self, Regression};
use crate::numeric::real::{Dd, Real, dot};
use crate::numeric::thresholds::{BEYOND_CHANCE, INPUT_ROUNDINGS};
use std::sync::Arc;

impl<T: Real> System<T> {
    /// Whether one more column, which takes `gain` from a target's residual `squares`, is needed.
    pub(super) fn is_beyond_chance<U: Real>(
        &self,
        moments: &Moments<U>,
        target: usize,
        squares: f64,
        gain: f64,
    ) -> bool {
        // A target that was computed from the columns holds their rounding, which is no signal.
        let column = moments.features + self.targets[target];
        let coarsest = moments.rounding.iter().fold(f64::EPSILON, |most, &own| most.max(own));
        let rounding = coarsest.powi(2) * moments.squares(column, true)
            + f64::EPSILON.powi(2) * moments.raw_squares(column);
        let parameters = self.sweep.rank + usize::from(self.intercept) + 1;
        let freedom = moments.rows.saturating_sub(parameters as u64) as f64;
        gain > INPUT_ROUNDINGS * INPUT_ROUNDINGS * rounding
            && gain > squares * -(-BEYOND_CHANCE / freedom).exp_m1()
            && freedom > 0.0
    }
}

impl<T: Real> Solution<T> {
    /// Whether the dependencies that refinement measured may stand. A double-double elimination
    /// has seen to that itself.
    pub(super) fn dependencies_stand(
        &self,
        moments: &mut Arc<Moments>,
        source: Source,
    ) -> Result<bool> {
        let inexact = || self.dependencies.iter().filter(|own| own.remainder > own.noise);
        if T::WIDE || inexact().next().is_none() {
            return Ok(true);
        }
        let (system, p) = (&self.system, moments.features);
        if let Source::Rows(data) = source {
            Arc::make_mut(moments).find_exact_columns(data)?;
        }
        if inexact()
            .any(|own| own.remainder > own.noise + system.rounding_of(moments, &own.regression))
        {
            return Ok(false);
        }
        let slopes: Vec<Dd> = self.estimate.slopes.iter().map(|slope| slope.hi.into()).collect();
        let regression = |(t, slopes)| Regression {
            column: p + system.targets[t],
            slopes,
            constant: self.center[p + t] - dot(slopes, &self.center),
        };
        let regressions: Vec<Regression> =
            slopes.chunks_exact(p).enumerate().map(regression).collect();
        let measured = match source {
            _ if regressions.is_empty() => Vec::new(),
            Source::Rows(data) => {
                residual::measure::<f64>(data, moments, &regressions, system.intercept)?
            }
            Source::Summary => residual::infer(moments, &regressions, system.intercept)?,
        };
        Ok(measured.iter().enumerate().all(|(target, residuals)| {
            let products = &residuals.with_features;
            inexact().all(|own| {
                let product = products[own.column] - dot(&own.regression, products);
                let gain = product.hi / own.remainder * product.hi;
                !system.is_beyond_chance(moments, target, residuals.squares.hi, gain)
            })
        }))
    }
}
