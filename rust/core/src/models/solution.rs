//! A fitted linear model, and what inference needs of its fit.

use super::fit::Estimate;
use super::system::{MAX_PERTURBATION, PROMISE, System};
use crate::linalg::null_space::NullSpace;
use crate::moments::Moments;
use crate::real::{Dd, Real, dot, scaled};
use crate::table::Units;
use crate::{Result, memory, require};

/// The condition number up to which the accuracy promise holds.
const PROMISED_CONDITION: f64 = 1e9;
/// An error estimate up to this is put down to caution while the condition number is within that.
const NEAR_MISS: f64 = 100.0 * PROMISE;

/// All numbers are in `units`. The model is `y = center_y + slopes · (x − center_x)`, which does
/// not cancel when the means are large.
#[derive(Clone, Debug)]
pub struct Solution {
    pub(super) features: usize,
    pub(super) has_intercept: bool,
    pub(super) rows: u64,
    pub(super) rank: usize,
    pub(super) weight: Dd,
    pub(super) log_weight: f64,
    pub(super) units: Units,
    /// The means of `[X y]`, or zeros without an intercept.
    pub(super) center: Vec<Dd>,
    /// A row for each target.
    pub(super) slopes: Vec<Dd>,
    /// The residual and the explained sum of squares of each target.
    pub(super) squares: Vec<[f64; 2]>,
    /// Whether the data determines each slope, and then the intercept.
    pub(super) identified: Vec<bool>,
    /// The estimated relative error of the standardised slopes.
    pub(super) error: f64,
    pub(super) factor: Option<Factor>,
    pub(super) robust: Option<Robust>,
}

/// The inverse of the cross-products, as [`crate::linalg::sweep`] leaves it.
#[derive(Clone, Debug)]
pub(super) struct Factor {
    /// Each row of the eliminated matrix, from the diagonal on.
    pub triangle: Vec<Dd>,
    /// The variance of each slope and then the intercept, for residuals of variance 1.
    pub variances: Vec<f64>,
    /// For each dependent column, the most that rounding left of it, as a sum of squares.
    pub tolerances: Vec<f64>,
    /// The error of a leverage.
    pub perturbation: f64,
    /// Whether work on rows needs double-double.
    pub precise: bool,
}

impl Factor {
    fn new<T: Real>(system: &System<T>, precise: bool) -> Result<Self> {
        let (p, sweep) = (system.sweep.size, &system.sweep);
        let mut triangle = memory::with_capacity(p * (p + 1) / 2)?;
        for i in 0..p {
            triangle
                .extend(sweep.matrix[i * sweep.width..][i..p].iter().map(|value| value.to_dd()));
        }
        let variances = sweep.columns[..p]
            .iter()
            .map(|column| column.inverse)
            .chain([system.origin_variance])
            .collect();
        let row_error = if precise { 0.0 } else { 8.0 * f64::EPSILON * system.inflation().sqrt() };
        let perturbation = sweep.perturbation.max(row_error).max(8.0 * T::ROUNDOFF);
        let tolerances = (0..p)
            .filter(|&k| !sweep.is_independent(k))
            .map(|k| sweep.remainder_tolerance(k))
            .collect();
        Ok(Self { triangle, variances, tolerances, perturbation, precise })
    }
}

/// A sandwich covariance. Each field has a part for each target.
#[derive(Clone, Debug)]
pub(super) struct Robust {
    /// The covariance of the whitened coefficients.
    pub meat: Vec<f64>,
    pub variances: Vec<f64>,
    pub f_statistics: Vec<f64>,
}

impl Solution {
    /// A model with these slopes and no inference.
    pub(super) fn bare<U: Real>(
        moments: &Moments<U>,
        has_intercept: bool,
        slopes: Vec<Dd>,
    ) -> Self {
        Self {
            features: moments.features,
            has_intercept,
            rows: moments.rows,
            rank: moments.features,
            weight: moments.weight,
            log_weight: moments.log_weight,
            units: moments.units.clone(),
            center: if has_intercept {
                moments.mean.clone()
            } else {
                vec![Dd::ZERO; moments.width]
            },
            slopes,
            squares: vec![[f64::NAN; 2]; moments.targets()],
            identified: vec![true; moments.features + 1],
            error: 0.0,
            factor: None,
            robust: None,
        }
    }

    pub(super) fn new<T: Real>(
        moments: &Moments,
        system: &System<T>,
        estimate: Estimate,
    ) -> Result<Self> {
        let (p, sweep) = (moments.features, &system.sweep);
        let mut solution = Self::bare(moments, system.intercept, estimate.slopes);
        let mut precise = system.inflation() > 1e6;
        solution.rank = sweep.rank;
        for (target, estimate) in estimate.targets.iter().enumerate() {
            let (slopes, total) =
                (&solution.slopes[target * p..][..p], sweep.columns[p + target].size);
            let exact = estimate.squares <= estimate.resolution || solution.residual_freedom() == 0;
            let residual = if exact { 0.0 } else { estimate.squares.min(total) };
            let explained = if residual < total / 2.0 {
                total - residual
            } else {
                dot(slopes, &moments.with_target(target, system.intercept)).hi.max(0.0)
            };
            precise |= residual < 1e-8 * total;
            solution.error =
                solution.error.max(system.relative_error(target, slopes, estimate.doubt));
            // The intercept is no part of the promise, so it only tips the balance beyond it.
            if system.inflation() * p as f64 > PROMISED_CONDITION.powi(2) {
                let intercept = (solution.center[p + target] - dot(slopes, &solution.center)).hi;
                let intercept_error = system.intercept_error(slopes, intercept, estimate.doubt);
                solution.error = solution.error.max(intercept_error.min(NEAR_MISS));
            }
            solution.squares[target] = [residual, explained];
        }
        if sweep.rank < p {
            let null_space = NullSpace::new(sweep, &moments.units.columns[..p])?;
            solution.slopes.chunks_exact_mut(p).for_each(|slopes| null_space.minimize_norm(slopes));
            (0..p).for_each(|j| solution.identified[j] = !null_space.involved[j]);
            solution.identified[p] =
                !null_space.changes(sweep, &solution.center, system.origin_variance);
        }
        solution.factor = Some(Factor::new(system, precise)?);
        solution.check_range(|j| sweep.columns[j].size)?;
        Ok(solution)
    }

    /// Refuses slopes that matter to the fit but that `f64` cannot hold. `size` gives each
    /// column's sum of squares.
    pub(super) fn check_range(&self, size: impl Fn(usize) -> f64) -> Result<()> {
        if self.units.is_plain() {
            return Ok(());
        }
        for target in 0..self.targets() {
            for (j, slope) in self.slopes_of(target).iter().enumerate() {
                let matters = slope.hi * size(j) * slope.hi
                    > PROMISE * PROMISE * size(self.features + target);
                let value = self.slope(target, j);
                require!(
                    value.is_normal() || value.is_finite() && !matters,
                    "the coefficient of column {j} is beyond the range of float64; rescale that column or y"
                );
            }
            require!(
                self.intercept(target).is_finite(),
                "the intercept is beyond the range of float64; rescale y"
            );
        }
        Ok(())
    }

    /// A model that only predicts, from a row of slopes and an intercept for each target.
    pub fn from_coefficients(slopes: &[f64], intercepts: &[f64]) -> Result<Self> {
        let (count, targets) = (slopes.len(), intercepts.len());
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
            rows: 0,
            rank: features,
            weight: Dd::ZERO,
            log_weight: 0.0,
            units: Units::plain(features + targets),
            center,
            slopes: memory::collect(slopes.iter().map(|&value| Dd::from(value)))?,
            squares: vec![[f64::NAN; 2]; targets],
            identified: vec![true; features + 1],
            error: 0.0,
            factor: None,
            robust: None,
        })
    }

    /// This model, without inference, with some targets taken from another fit of the same data.
    pub fn with_targets_of(&self, other: &Self, targets: &[usize]) -> Result<Self> {
        let p = self.features;
        let same = (p, self.targets()) == (other.features, other.targets());
        require!(
            same && targets.iter().all(|&target| target < self.targets()),
            "the models differ in shape"
        );
        let mut mixed =
            Self { factor: None, robust: None, error: self.error.max(other.error), ..self.clone() };
        if other.rank < self.rank {
            (mixed.rank, mixed.identified) = (other.rank, other.identified.clone());
        }
        for &target in targets {
            for (j, slope) in other.slopes_of(target).iter().enumerate() {
                mixed.slopes[target * p + j] =
                    slope.scaled(self.units.columns[j] - other.units.columns[j]);
            }
            mixed.squares[target] = other.squares[target];
        }
        Ok(mixed)
    }

    pub fn features(&self) -> usize {
        self.features
    }

    pub fn targets(&self) -> usize {
        self.squares.len()
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The rank of the features, centred if there is an intercept.
    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn has_intercept(&self) -> bool {
        self.has_intercept
    }

    pub fn has_inference(&self) -> bool {
        self.factor.is_some()
    }

    pub fn identified(&self) -> &[bool] {
        &self.identified
    }

    pub fn error(&self) -> f64 {
        self.error
    }

    /// Whether the rank is full and the error estimate within the promise.
    pub fn is_clean(&self) -> bool {
        self.rank == self.features && self.error <= PROMISE && self.has_sound_covariance()
    }

    /// Refinement can save the slopes of a problem whose inverse has few digits left.
    fn has_sound_covariance(&self) -> bool {
        self.factor.as_ref().is_none_or(|factor| factor.perturbation <= MAX_PERTURBATION)
    }

    /// Whether the promise holds. The estimate errs on the safe side, so a near miss counts only
    /// beyond the promised condition number.
    pub fn is_accurate(&self, moments: Option<&Moments>) -> Result<bool> {
        Ok(match moments {
            _ if !self.has_sound_covariance() => false,
            _ if self.error <= PROMISE => true,
            Some(moments) if self.error <= NEAR_MISS => {
                self.condition(moments)? <= PROMISED_CONDITION
            }
            _ => false,
        })
    }

    pub(super) fn slopes_of(&self, target: usize) -> &[Dd] {
        &self.slopes[target * self.features..][..self.features]
    }

    pub(super) fn target_exponent(&self, target: usize) -> i32 {
        self.units.columns[self.features + target]
    }

    pub fn slope(&self, target: usize, j: usize) -> f64 {
        scaled(self.slopes_of(target)[j].hi, self.target_exponent(target) - self.units.columns[j])
    }

    pub(super) fn wide_intercept(&self, target: usize) -> Dd {
        let value = with_simd!(
            |_| self.center[self.features + target] - dot(self.slopes_of(target), &self.center)
        );
        Dd::sum(value.hi, value.lo).scaled(self.target_exponent(target))
    }

    pub fn intercept(&self, target: usize) -> f64 {
        self.wide_intercept(target).hi
    }

    /// A row for each independent column, such that its products with the centred features are
    /// orthonormal over the training rows. Each row has `features` entries.
    pub(super) fn whitening(&self) -> Result<Vec<Dd>> {
        self.remainder_rows(true)
    }

    /// A row for each independent column, or else for each dependent one, that gives what is left
    /// of it after its regression on those before it. The former are scaled to unit norm.
    pub(super) fn remainder_rows(&self, independent: bool) -> Result<Vec<Dd>> {
        let Some(factor) = &self.factor else {
            return Err(crate::Error::Invalid("this model has no covariance".into()));
        };
        let p = self.features;
        let entry = |i: usize, k: usize| factor.triangle[i * p - i * (i + 1) / 2 + k];
        let mut rows =
            memory::zeros::<Dd>(if independent { self.rank } else { p - self.rank } * p)?;
        let chosen = (0..p).filter(|&k| (entry(k, k).hi != 0.0) == independent);
        with_simd!(|_| for (row, k) in rows.chunks_exact_mut(p).zip(chosen) {
            row[k] = if independent { Dd::from(1.0) / entry(k, k).sqrt() } else { Dd::from(1.0) };
            for i in 0..k {
                row[i] = -(entry(i, k) * row[k]);
            }
        });
        Ok(rows)
    }
}
