//! The part of a fit that predicts.

use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::numeric::thresholds::PROMISE;
use crate::{Error, Result, require};

/// The model `y = center_y + slopes · (x − center_x)`, which does not cancel when the means are
/// large. All numbers are in `units`.
#[derive(Clone, Debug)]
pub struct Coefficients {
    pub(crate) features: usize,
    pub(crate) has_intercept: bool,
    pub(crate) units: Units,
    /// The means of `[X y]`, or zeros without an intercept.
    pub(crate) center: Vec<Dd>,
    /// A row for each target.
    pub(crate) slopes: Vec<Dd>,
}

impl Coefficients {
    pub fn features(&self) -> usize {
        self.features
    }

    pub fn targets(&self) -> usize {
        self.center.len() - self.features
    }

    pub fn has_intercept(&self) -> bool {
        self.has_intercept
    }

    pub(crate) fn slopes_of(&self, target: usize) -> &[Dd] {
        &self.slopes[target * self.features..][..self.features]
    }

    pub(crate) fn target_exponent(&self, target: usize) -> i32 {
        self.units.columns[self.features + target]
    }

    pub fn slope(&self, target: usize, j: usize) -> f64 {
        scaled(self.slopes_of(target)[j].hi, self.target_exponent(target) - self.units.columns[j])
    }

    pub(crate) fn precise_intercept(&self, target: usize) -> Dd {
        let value = with_simd!(
            |_| self.center[self.features + target] - dot(self.slopes_of(target), &self.center)
        );
        Dd::sum(value.hi, value.lo).scaled(self.target_exponent(target))
    }

    pub fn intercept(&self, target: usize) -> f64 {
        self.precise_intercept(target).hi
    }

    /// The model with each row of `slopes` and one of `intercepts` for a target.
    pub(crate) fn assigned(slopes: &[f64], intercepts: &[f64]) -> Result<Self> {
        let count = slopes.len();
        let targets = intercepts.len();
        require!(
            count > 0 && count.is_multiple_of(targets),
            "{count} coefficients do not suit {targets} intercepts"
        );
        let features = count / targets;
        let mut center = vec![Dd::ZERO; features];
        center.extend(intercepts.iter().map(|&value| Dd::from(value)));
        Ok(Self {
            features,
            has_intercept: true,
            units: Units::plain(features + targets),
            center,
            slopes: crate::runtime::memory::collect(slopes.iter().map(|&value| Dd::from(value)))?,
        })
    }

    /// Refuses slopes that matter to the fit but that `f64` cannot hold. `size` gives each
    /// column's sum of squares.
    pub(crate) fn check_range(&self, size: impl Fn(usize) -> f64) -> Result<()> {
        if self.units.is_plain() {
            return Ok(());
        }
        for target in 0..self.targets() {
            for (j, slope) in self.slopes_of(target).iter().enumerate() {
                let matters = slope.hi * size(j) * slope.hi
                    > PROMISE * PROMISE * size(self.features + target);
                let value = self.slope(target, j);
                if !(value.is_normal() || value.is_finite() && !matters) {
                    return Err(Error::SlopeOutOfRange { column: j });
                }
            }
            if !self.intercept(target).is_finite() {
                return Err(Error::InterceptOutOfRange);
            }
        }
        Ok(())
    }
}
