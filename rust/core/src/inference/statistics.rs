//! The statistics of a fit that need no rows.

use super::covariance::{Bread, Robust};
use crate::fit::Fit;
use crate::linalg::eigen;
use crate::linalg::matmul::times_transpose;
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, dot, scaled};
use crate::runtime::memory;
use crate::{Error, Result, require};
use std::sync::Arc;

impl Fit {
    pub(crate) fn bread(&self) -> Result<&Arc<Bread>> {
        let bread = self.covariance.as_ref().map(|covariance| &covariance.bread);
        bread.ok_or_else(|| Error::Invalid("this model has no covariance".into()))
    }

    pub(crate) fn summary(&self) -> Result<&Moments> {
        self.moments.as_deref().ok_or_else(|| Error::Invalid("this model has no moments".into()))
    }

    pub(crate) fn robust(&self) -> Option<&Robust> {
        self.covariance.as_ref()?.robust.as_ref()
    }

    pub(crate) fn residual_variance(&self, target: usize) -> f64 {
        match self.residual_freedom {
            0 => f64::NAN,
            freedom => self.squares[target].residual / freedom as f64,
        }
    }

    /// Whether the residuals are 0 or only rounding, so that they can support no test.
    pub fn is_perfect(&self, target: usize) -> bool {
        self.squares[target].residual <= self.squares[target].rounding
    }

    /// The residual variance, or NaN if it is 0 or only rounding.
    pub(crate) fn testable_variance(&self, target: usize) -> f64 {
        if self.is_perfect(target) { f64::NAN } else { self.residual_variance(target) }
    }

    pub fn residual_sd(&self, target: usize) -> f64 {
        self.norm_of(target, self.residual_variance(target))
    }

    /// The standard error of slope `j`, or of the intercept for `j == features`.
    pub fn standard_error(&self, target: usize, j: usize) -> f64 {
        let model = &self.coefficients;
        let p = self.features();
        let Some(covariance) = self.covariance.as_ref().filter(|_| self.rank.identified[j]) else {
            return f64::NAN;
        };
        let deviation = match &covariance.robust {
            Some(robust) => robust.variances[target * (p + 1) + j].sqrt(),
            None => covariance.bread.variances[j].sqrt() * self.residual_variance(target).sqrt(),
        };
        let exponent = if j < p { model.units.columns[j] } else { 0 };
        scaled(deviation, model.target_exponent(target) - exponent)
    }

    /// The root of a target's sum of squares, in the user's units.
    fn norm_of(&self, target: usize, squares: f64) -> f64 {
        let model = &self.coefficients;
        scaled(squares.sqrt(), model.target_exponent(target) + model.units.weight / 2)
    }

    pub(crate) fn residual_norm(&self, target: usize) -> f64 {
        self.norm_of(target, self.squares[target].residual)
    }

    pub(crate) fn total_norm(&self, target: usize) -> f64 {
        self.norm_of(target, self.squares[target].total())
    }

    pub fn r2(&self, target: usize) -> f64 {
        match &self.reduction {
            Some(own) => 1.0 - (self.residual_norm(target) / own.total_norms[target]).powi(2),
            None => self.within_r2(target),
        }
    }

    /// The share of what any fixed effects leave of a target that the features explain.
    pub fn within_r2(&self, target: usize) -> f64 {
        match self.reduction.as_ref().filter(|own| own.is_instrumented) {
            Some(own) => 1.0 - (self.residual_norm(target) / own.within_norms[target]).powi(2),
            None => self.squares[target].explained / self.squares[target].total(),
        }
    }

    /// The number of restrictions that the F statistic tests: all parameters but a constant.
    pub fn model_freedom(&self) -> usize {
        self.parameters().saturating_sub(self.rank.spans_constant.into())
    }

    pub fn f_statistic(&self, target: usize) -> f64 {
        match (&self.covariance, self.robust()) {
            _ if self.model_freedom() == 0 || self.is_perfect(target) => f64::NAN,
            (None, _) => f64::NAN,
            (_, Some(robust)) => robust.f_statistics[target],
            _ => {
                self.squares[target].explained
                    / self.model_freedom() as f64
                    / self.residual_variance(target)
            }
        }
    }

    /// NaN with instruments, whose fit maximises no likelihood.
    pub fn log_likelihood(&self, target: usize) -> f64 {
        if self.reduction.as_ref().is_some_and(|own| own.is_instrumented) {
            return f64::NAN;
        }
        let model = &self.coefficients;
        let rows = self.sample.rows as f64;
        let exponent = 2 * model.target_exponent(target) + model.units.weight;
        let log_variance = (self.squares[target].residual / rows).ln()
            + f64::from(exponent) * std::f64::consts::LN_2;
        (self.sample.log_weight - rows * (1.0 + std::f64::consts::TAU.ln() + log_variance)) / 2.0
    }

    /// Each target's mean squared error on the rows of another summary.
    pub fn mean_squared_errors(&self, moments: &Moments) -> Result<Vec<f64>> {
        let model = &self.coefficients;
        let p = self.features();
        require!(
            (moments.features, moments.targets()) == (p, self.targets()),
            "the columns are not this model's"
        );
        let mut moments = moments.converted::<Dd>()?;
        if moments.units.columns != model.units.columns {
            moments.rescale(&Units { weight: moments.units.weight, ..model.units.clone() });
        }
        let gaps: Vec<Dd> =
            moments.mean.iter().zip(&model.center).map(|(&mean, &center)| mean - center).collect();
        let error = |target: usize| {
            let slopes = model.slopes_of(target);
            let bias = gaps[p + target] - dot(slopes, &gaps);
            moments.mean_square(target, moments.residual_products(target, slopes, true).1, bias)
        };
        Ok((0..self.targets()).map(error).collect())
    }

    /// The condition number of the features, scaled to unit norm and centred if there is an
    /// intercept. It is NaN for a fit of full rank that has no covariance.
    pub fn condition(&self) -> Result<f64> {
        if self.rank.independent < self.features() {
            Ok(f64::INFINITY)
        } else {
            self.independent_condition()
        }
    }

    /// As [`Self::condition`], with the inverse of the independent features alone.
    pub(crate) fn independent_condition(&self) -> Result<f64> {
        let p = self.features();
        if p == 0 {
            return Ok(1.0);
        }
        let centered = self.coefficients.has_intercept;
        let Some(moments) = &self.moments else { return Ok(f64::INFINITY) };
        let Ok(bread) = self.bread() else { return Ok(f64::NAN) };
        let norms: Vec<f64> =
            (0..p).map(|j| moments.squares(j, centered).max(f64::MIN_POSITIVE).sqrt()).collect();
        let largest =
            eigen::largest(p, |i, j| moments.product(i, j, centered).hi / norms[i] / norms[j])?;
        let root = memory::collect(
            bread.whitening()?.iter().enumerate().map(|(at, value)| value.hi * norms[at % p]),
        )?;
        let rank = self.rank.independent;
        let inverse = times_transpose(&root, p)?;
        Ok((largest * eigen::largest(rank, |i, j| inverse[i * rank + j])?).sqrt().max(1.0))
    }
}
