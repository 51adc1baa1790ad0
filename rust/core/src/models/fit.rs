//! Least squares at the precision that the data needs.
//!
//! 1. Sum and eliminate in `f64`.
//! 2. If the features are too ill-conditioned for that, do both again in double-double. Refining
//!    would be cheaper, but would leave a summary that later rows could not build on.
//! 3. If the intercept, a small coefficient or the residual sum still cancels, refine against
//!    residuals measured from the rows.

use super::Solution;
use super::system::{Goal, System, least_exponent, penalty};
use crate::moments::{Moments, residual};
use crate::real::{Dd, Real, dot};
use crate::table::{Data, Units};
use crate::{Result, memory, require};

/// Up to this many values a second pass costs little, so every coefficient gets all its digits.
const SMALL_TABLE: usize = 1 << 15;
/// Up to this many features a summary is always eliminated in double-double.
const FEW_FEATURES: usize = 48;
const MAX_REFINEMENTS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub intercept: bool,
    /// The ridge penalty on the sum of the squared slopes.
    pub alpha: f64,
    /// Whether slopes must not be negative.
    pub positive: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { intercept: true, alpha: 0.0, positive: false }
    }
}

/// Slopes in the summary's units, with 0 for dependent columns.
pub(super) struct Estimate {
    /// A row for each target.
    pub slopes: Vec<Dd>,
    pub targets: Vec<TargetEstimate>,
}

pub(super) struct TargetEstimate {
    /// The residual sum of squares, with the penalty if there is one.
    pub squares: f64,
    pub squares_error: f64,
    /// A sum no larger than this is that of an exact fit.
    pub resolution: f64,
    /// `δ·ρ`, as in [`super::system`].
    pub doubt: f64,
}

impl Estimate {
    pub fn new<T: Real>(system: &System<T>) -> Result<Self> {
        let (p, count) = (system.sweep.size, system.sweep.width - system.sweep.size);
        let mut estimate =
            Self { slopes: memory::with_capacity(p * count)?, targets: Vec::with_capacity(count) };
        estimate.read(system);
        Ok(estimate)
    }

    #[inline(always)]
    pub fn read<T: Real>(&mut self, system: &System<T>) {
        let p = system.sweep.size;
        self.slopes.clear();
        self.targets.clear();
        for target in 0..system.sweep.width - p {
            self.slopes.extend(system.slopes(target));
            let squares_error = system.squares_error(target, &self.slopes[target * p..]);
            let squares = system.sweep.residual_squares(target).to_f64();
            let resolution = system.resolution(target, &self.slopes[target * p..]);
            self.targets.push(TargetEstimate {
                squares,
                squares_error,
                resolution,
                doubt: system.sweep.perturbation * squares_error,
            });
        }
    }

    #[inline(always)]
    pub fn meets<T: Real, U: Real>(
        &self,
        goal: Goal,
        system: &System<T>,
        moments: &Moments<U>,
    ) -> bool {
        let p = moments.features;
        self.targets.iter().enumerate().all(|(target, estimate)| {
            let slopes = &self.slopes[target * p..][..p];
            let fitted: f64 =
                slopes.iter().zip(&moments.mean).map(|(slope, mean)| slope.hi * mean.hi).sum();
            // Residuals this far below the target's last digit are those of an exact fit.
            let negligible = 1e-44 * system.sweep.columns[p + target].size;
            system.meets(goal, slopes, moments.mean[p + target].hi - fitted, estimate.doubt)
                && estimate.squares_error <= (goal.squares * estimate.squares).max(negligible)
        })
    }

    /// One step of iterative refinement.
    fn refine<T: Real>(
        &mut self,
        data: &Data,
        moments: &mut Moments,
        system: &System<T>,
        options: Options,
    ) -> Result<()> {
        let residuals = residual::measure(data, moments, &self.slopes, options.intercept)?;
        let targets = self.slopes.chunks_exact_mut(moments.features).zip(&mut self.targets);
        for ((slopes, estimate), residual) in targets.zip(residuals) {
            let (mut gradient, mut squares) = (residual.with_features, residual.squares);
            for (j, &slope) in slopes.iter().enumerate().filter(|_| options.alpha > 0.0) {
                let pull = Dd::from(penalty(moments, options.alpha, j)) * slope;
                (gradient[j], squares) = (gradient[j] - pull, squares.add_product(pull, slope));
            }
            let mut step: Vec<T> = gradient.iter().map(|&value| T::from_dd(value)).collect();
            system.sweep.solve(&mut step);
            let step: Vec<Dd> = step.iter().map(|value| value.to_dd()).collect();
            slopes.iter_mut().zip(&step).for_each(|(slope, &step)| *slope = *slope + step);
            let (gain, noise) = (dot(&step, &gradient), system.slope_noise(&step));
            let measurement = 8.0 * Dd::ROUNDOFF * squares.hi.abs();
            let squares_error = noise + measurement + 4.0 * T::ROUNDOFF * gain.hi.abs();
            *estimate = TargetEstimate {
                squares: (squares - gain).hi,
                squares_error,
                resolution: squares_error,
                doubt: system.sweep.perturbation * (noise + measurement),
            };
        }
        Ok(())
    }
}

pub(super) fn check_shape(rows: usize, features: usize, targets: usize) -> Result<()> {
    require!(rows > 0, "X has no rows; at least 1 is required");
    require!(features > 0, "X has no columns; at least 1 is required");
    require!(targets > 0, "y has no columns; at least 1 is required");
    Ok(())
}

/// Checks that there is something to fit, and returns units in which the penalty stays in range
/// if the summary's own do not.
fn penalty_units(moments: &Moments, alpha: f64) -> Result<Option<Units>> {
    require!(moments.rows > 0, "there are no rows to fit, or every sample_weight is zero");
    require!(
        (0.0..f64::INFINITY).contains(&alpha),
        "alpha must be finite and at least 0, not {alpha}"
    );
    if alpha == 0.0 {
        return Ok(None);
    }
    let (mut units, least) = (moments.units.clone(), least_exponent(alpha, moments.units.weight));
    units.columns[..moments.features]
        .iter_mut()
        .for_each(|exponent| *exponent = least.max(*exponent));
    Ok((units != moments.units).then_some(units))
}

/// Fits the rows, and returns their summary too.
pub fn fit(data: &Data, options: Options) -> Result<(Solution, Moments)> {
    check_shape(data.rows.len(), data.features(), data.targets())?;
    if options.positive {
        let moments = Moments::from_data(data)?;
        return Ok((solve(&moments, options)?, moments));
    }
    let mut moments = Moments::summed_in::<f64>(data)?;
    if let Some(units) = penalty_units(&moments, options.alpha)? {
        moments.rescale(&units);
    }
    let system = System::<f64>::new(&moments, options)?;
    if system.is_well_conditioned(goal_for(data)) {
        return finish(data, moments, &system, options);
    }
    drop(system);
    if moments.was_summed_in_f64() {
        let units = moments.units.clone();
        drop(moments);
        moments = Moments::from_data(data)?;
        if moments.units != units {
            moments.rescale(&units);
        }
    }
    let system = System::<Dd>::new(&moments, options)?;
    finish(data, moments, &system, options)
}

fn goal_for(data: &Data) -> Goal {
    if data.rows.len() * data.width() <= SMALL_TABLE { Goal::EACH } else { Goal::VECTOR }
}

fn finish<T: Real>(
    data: &Data,
    mut moments: Moments,
    system: &System<T>,
    options: Options,
) -> Result<(Solution, Moments)> {
    let mut estimate = Estimate::new(system)?;
    for _ in 0..MAX_REFINEMENTS {
        if estimate.meets(goal_for(data), system, &moments) {
            break;
        }
        estimate.refine(data, &mut moments, system, options)?;
    }
    Ok((Solution::new(&moments, system, estimate)?, moments))
}

/// Fits a summary whose rows are no longer at hand.
pub fn solve(moments: &Moments, options: Options) -> Result<Solution> {
    check_shape(1, moments.features, moments.targets())?;
    if let Some(units) = penalty_units(moments, options.alpha)? {
        let mut moments = moments.converted::<Dd>()?;
        moments.rescale(&units);
        return solve(&moments, options);
    }
    if options.positive {
        return super::positive::solve(moments, options);
    }
    if moments.features > FEW_FEATURES {
        let system = System::<f64>::new(moments, options)?;
        let estimate = Estimate::new(&system)?;
        if system.is_well_conditioned(Goal::VECTOR)
            && estimate.meets(Goal::VECTOR, &system, moments)
        {
            return Solution::new(moments, &system, estimate);
        }
    }
    let system = System::<Dd>::new(moments, options)?;
    Solution::new(moments, &system, Estimate::new(&system)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{Dense, Table};

    fn fitted(x: &[f64], features: usize, y: &[f64]) -> Solution {
        let (x, y) =
            (Table::from(Dense::from_rows(x, features)), Table::from(Dense::from_rows(y, 1)));
        fit(&Data::new(&x, &y, None).unwrap(), Options::default()).unwrap().0
    }

    #[test]
    fn a_raw_polynomial_is_exact() {
        let x: Vec<f64> = (2010..=2020).flat_map(|t| [f64::from(t), f64::from(t * t)]).collect();
        let y: Vec<f64> = (2010..=2020).map(|t| f64::from((t - 2015) * (t - 2015))).collect();
        let solution = fitted(&x, 2, &y);
        assert_eq!(
            [solution.slope(0, 0), solution.slope(0, 1), solution.intercept(0)],
            [-4030.0, 1.0, 4_060_225.0]
        );
    }

    #[test]
    fn a_repeated_column_shares_its_slope() {
        let solution = fitted(&[1.0, 1.0, 2.0, 2.0, 4.0, 4.0], 2, &[3.0, 5.0, 9.0]);
        assert_eq!([solution.slope(0, 0), solution.slope(0, 1)], [1.0, 1.0]);
        assert_eq!(solution.identified(), [false, false, true]);
    }
}
