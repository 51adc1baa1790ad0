//! The slopes that a [`System`] gives, and whether they are good enough.

use super::system::{Goal, System};
use crate::fit::thresholds::NEGLIGIBLE_SQUARES;
use crate::moments::Moments;
use crate::real::{Dd, PerColumn, Real};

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
    /// A sum no larger than this is that of an exact fit.
    pub resolution: f64,
    /// Rounding has moved the slopes as much as residuals of this variance would.
    pub error_variance: f64,
}

impl Estimate {
    #[inline(always)]
    pub fn read<T: Real>(&mut self, system: &System<T>) {
        let p = system.sweep.size;
        self.slopes.clear();
        self.residuals.clear();
        for target in 0..system.targets.len() {
            self.slopes.extend(system.slopes(target));
            let slopes = &self.slopes[target * p..];
            let squares_error = system.squares_error(p + target, slopes);
            self.residuals.push(Residual {
                squares: system.sweep.residual_squares(target).to_f64(),
                squares_error,
                resolution: system.resolution(target, slopes),
                error_variance: system.sweep.perturbation * squares_error,
            });
        }
    }

    /// Whether one of the system's targets meets the goal.
    #[inline(always)]
    pub fn meets<T: Real, U: Real>(
        &self,
        target: usize,
        goal: Goal,
        system: &System<T>,
        moments: &Moments<U>,
    ) -> bool {
        let p = moments.features;
        let slopes = &self.slopes[target * p..][..p];
        let residual = &self.residuals[target];
        let fitted: f64 =
            slopes.iter().zip(&moments.mean).map(|(slope, mean)| slope.hi * mean.hi).sum();
        let intercept = moments.mean[p + system.targets[target]].hi - fitted;
        let negligible = NEGLIGIBLE_SQUARES * system.sweep.columns[p + target].size;
        system.meets(goal, slopes, intercept, residual.error_variance)
            && residual.squares_error <= (goal.squares * residual.squares).max(negligible)
    }
}
