//! The statistics of a fit that need no rows.

use super::Solution;
use crate::linalg::eigen;
use crate::linalg::matmul::times_transpose;
use crate::moments::Moments;
use crate::real::{Dd, dot, scaled};
use crate::table::Units;
use crate::{Result, memory, require};

impl Solution {
    /// The number of fitted parameters.
    pub(super) fn parameters(&self) -> usize {
        self.rank + usize::from(self.has_intercept)
    }

    pub fn residual_freedom(&self) -> u64 {
        self.rows.saturating_sub(self.parameters() as u64)
    }

    pub(super) fn residual_variance(&self, target: usize) -> f64 {
        if self.residual_freedom() == 0 {
            f64::NAN
        } else {
            self.squares[target][0] / self.residual_freedom() as f64
        }
    }

    pub fn residual_sd(&self, target: usize) -> f64 {
        scaled(
            self.residual_variance(target).sqrt(),
            self.target_exponent(target) + self.units.weight / 2,
        )
    }

    /// The standard error of slope `j`, or of the intercept for `j == features`.
    pub fn standard_error(&self, target: usize, j: usize) -> f64 {
        let deviation = match (&self.robust, &self.factor) {
            _ if !self.identified[j] => f64::NAN,
            (Some(robust), _) => robust.variances[target * (self.features + 1) + j].sqrt(),
            (None, Some(factor)) => {
                factor.variances[j].sqrt() * self.residual_variance(target).sqrt()
            }
            (None, None) => f64::NAN,
        };
        scaled(
            deviation,
            self.target_exponent(target)
                - if j < self.features { self.units.columns[j] } else { 0 },
        )
    }

    pub fn r2(&self, target: usize) -> f64 {
        let [residual, explained] = self.squares[target];
        explained / (residual + explained)
    }

    /// R² and the F statistic. Without an intercept they compare the fit with 0, unless the features
    /// span a constant: giving the fitted `moments` then compares it with the mean.
    pub fn comparison(&self, target: usize, moments: Option<&Moments>) -> (f64, f64) {
        let ([residual, explained], variance) =
            (self.squares[target], self.residual_variance(target));
        match (moments.filter(|_| !self.has_intercept), &self.robust) {
            (None, None) => (self.r2(target), explained / self.rank as f64 / variance),
            (None, Some(robust)) => (self.r2(target), robust.f_statistics[target]),
            (Some(moments), robust) => {
                let total =
                    moments.product(self.features + target, self.features + target, true).hi;
                let f = (total - residual) / (self.rank as f64 - 1.0) / variance;
                (
                    1.0 - residual / total,
                    if robust.is_some() || self.rank < 2 { f64::NAN } else { f },
                )
            }
        }
    }

    pub fn log_likelihood(&self, target: usize) -> f64 {
        let (rows, exponent) =
            (self.rows as f64, 2 * self.target_exponent(target) + self.units.weight);
        let log_variance =
            (self.squares[target][0] / rows).ln() + f64::from(exponent) * std::f64::consts::LN_2;
        (self.log_weight - rows * (1.0 + std::f64::consts::TAU.ln() + log_variance)) / 2.0
    }

    /// Each target's mean squared error on the rows of another summary.
    pub fn mean_squared_errors(&self, moments: &Moments) -> Result<Vec<f64>> {
        let p = self.features;
        require!(
            (moments.features, moments.targets()) == (p, self.targets()),
            "the columns are not this model's"
        );
        let mut moments = moments.converted::<Dd>()?;
        if moments.units.columns != self.units.columns {
            moments.rescale(&Units { weight: moments.units.weight, ..self.units.clone() });
        }
        let gaps: Vec<Dd> =
            moments.mean.iter().zip(&self.center).map(|(&mean, &center)| mean - center).collect();
        let error = |target: usize| {
            let slopes = self.slopes_of(target);
            let bias = gaps[p + target] - dot(slopes, &gaps);
            moments.mean_square(target, moments.residual_products(target, slopes, true).1, bias)
        };
        Ok((0..self.targets()).map(error).collect())
    }

    /// The condition number of the features, scaled to unit norm and centred if there is an
    /// intercept. `moments` must be the summary that was fitted.
    pub fn condition(&self, moments: &Moments) -> Result<f64> {
        let (p, centered) = (self.features, self.has_intercept);
        require!(moments.features == p, "the moments are not this model's");
        if self.rank < p || self.factor.is_none() {
            return Ok(if self.rank < p { f64::INFINITY } else { f64::NAN });
        }
        let norms: Vec<f64> = (0..p).map(|j| moments.product(j, j, centered).hi.sqrt()).collect();
        let largest =
            eigen::largest(p, |i, j| moments.product(i, j, centered).hi / norms[i] / norms[j])?;
        let root = memory::collect(
            self.whitening()?.iter().enumerate().map(|(at, value)| value.hi * norms[at % p]),
        )?;
        let inverse = times_transpose(&root, p)?;
        Ok((largest * eigen::largest(p, |i, j| inverse[i * p + j])?).sqrt().max(1.0))
    }
}
