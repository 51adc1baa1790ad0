//! The slopes that a [`NormalEquations`] gives, and whether they are good enough.

use super::equations::NormalEquations;
use crate::moments::Moments;
use crate::numeric::real::{Dd, PerColumn, Real};
use crate::numeric::thresholds::{Goal, NEGLIGIBLE_SQUARES, UNRESOLVED_SQUARES};

/// Slopes in the summary's units, with 0 for dependent columns.
#[derive(Default)]
pub struct Estimate {
    /// A row for each of the system's targets.
    pub slopes: Vec<Dd>,
    pub residuals: PerColumn<Residual>,
}

/// What a regression leaves, and how well that and its slopes are known.
#[derive(Clone, Copy)]
pub struct Residual {
    /// The residual sum of squares, with the penalty if there is one.
    pub squares: f64,
    pub squares_error: f64,
    /// Rounding has moved the slopes as much as residuals of this variance would.
    pub error_variance: f64,
}

impl Residual {
    /// The sum of squares, or 0 if it cannot be told from that.
    pub fn known_squares(&self) -> f64 {
        if self.squares > self.squares_error { self.squares } else { 0.0 }
    }

    /// The relative error of the sum of squares. A perfect fit has none to speak of: its squares are
    /// within `rounding`, or too small beside `size`, those of the terms, for a summary to hold.
    pub fn relative_error(&self, rounding: f64, size: f64) -> f64 {
        let is_perfect =
            self.squares + self.squares_error <= rounding.max(UNRESOLVED_SQUARES * size);
        if is_perfect { 0.0 } else { self.squares_error / self.squares.abs() }
    }
}

impl Estimate {
    #[inline(always)]
    pub fn read<T: Real>(&mut self, equations: &NormalEquations<T>) {
        let p = equations.sweep.size;
        self.slopes.clear();
        self.residuals.clear();
        for target in 0..equations.targets.len() {
            self.slopes.extend(equations.slopes(target));
            let slopes = &self.slopes[target * p..];
            let squares_error = equations.squares_error(p + target, slopes);
            self.residuals.push(Residual {
                squares: equations.sweep.residual_squares(target).to_f64(),
                squares_error,
                error_variance: equations.sweep.perturbation * squares_error,
            });
        }
    }

    /// Whether one of the system's targets meets the goal.
    #[inline(always)]
    pub fn is_within<T: Real, U: Real>(
        &self,
        target: usize,
        goal: Goal,
        equations: &NormalEquations<T>,
        moments: &Moments<U>,
    ) -> bool {
        let p = moments.features;
        let slopes = &self.slopes[target * p..][..p];
        let residual = &self.residuals[target];
        let fitted: f64 =
            slopes.iter().zip(&moments.mean).map(|(slope, mean)| slope.hi * mean.hi).sum();
        let intercept = moments.mean[p + equations.targets[target]].hi - fitted;
        let negligible = NEGLIGIBLE_SQUARES * equations.sweep.columns[p + target].size;
        equations.is_within(goal, slopes, intercept, residual.error_variance)
            && residual.squares_error <= (goal.squares * residual.squares).max(negligible)
    }
}
