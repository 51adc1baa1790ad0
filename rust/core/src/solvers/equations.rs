//! The normal equations of a summary, eliminated, and how far their solution can be trusted.
//!
//! Each column has a noise `nⱼ`: entry `(i, j)` of the cross-products is off by about `√(nᵢnⱼ)`.
//! Three measures follow from it.
//!
//! - The *squares error* is that of the residual sum of squares: `Σ nⱼβⱼ² + n_y`.
//! - The *perturbation* is the relative error of the inverse `A⁻¹`, in its worst direction.
//! - The *error variance* is their product. Rounding moves any combination `vᵀβ` by about
//!   `√(vᵀA⁻¹v · error variance)`, as residuals of that variance would. This covers each slope and
//!   the intercept.

use crate::Result;
use crate::fit::Objective;
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::{Moments, roundoff};
use crate::numeric::real::{Dd, PerColumn, Real, add_multiple, scaled};
use crate::numeric::thresholds::{
    BEYOND_CHANCE, Goal, INPUT_ROUNDINGS, MOST_ROUNDING_SHARE, NOISE_MARGIN, WEAK_SIGNAL_SHARE,
};

/// The equations `(XᵀX + αI)·β = Xᵀy` of some targets, eliminated.
pub struct NormalEquations<T> {
    pub sweep: Sweep<T>,
    pub intercept: bool,
    pub alpha: f64,
    /// The summary's target behind each of the system's.
    pub targets: PerColumn<usize>,
    /// The variance of the intercept for residuals of variance 1.
    pub origin_variance: f64,
    weight: f64,
    roundoff: f64,
    /// Whether a column that is not simply constant was found dependent.
    pub has_collinear: bool,
}

/// The ridge penalty on feature `j` in the summary's units.
#[inline(always)]
pub fn penalty<U>(moments: &Moments<U>, alpha: f64, j: usize) -> f64 {
    scaled(alpha, -2 * moments.units.columns[j] - moments.units.weight)
}

/// The least exponent of a feature's unit that keeps [`penalty`] far from overflow.
pub fn least_exponent(alpha: f64, weight_exponent: i32) -> i32 {
    if alpha > 0.0 { (libm::ilogb(alpha) - weight_exponent - 300) / 2 } else { i32::MIN }
}

impl<T: Real> NormalEquations<T> {
    /// Room for [`Self::solve`], which can then run many times without allocating.
    pub fn with_room(features: usize, objective: &Objective) -> Result<Self> {
        Ok(Self {
            sweep: Sweep::new(features, features + objective.targets.len())?,
            intercept: objective.intercept,
            alpha: objective.alpha,
            targets: objective.targets.clone(),
            origin_variance: 0.0,
            weight: 0.0,
            roundoff: 0.0,
            has_collinear: false,
        })
    }

    pub fn new<U: Real>(moments: &Moments<U>, objective: &Objective) -> Result<Self> {
        let mut equations = Self::with_room(moments.features, objective)?;
        equations.solve(moments)?;
        Ok(equations)
    }

    /// The summary's column behind each of the system's.
    #[inline(always)]
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let p = self.sweep.size;
        (0..p).chain(self.targets.iter().map(move |target| p + target))
    }

    pub fn solve<U: Real>(&mut self, moments: &Moments<U>) -> Result<()> {
        let p = moments.features;
        self.weight = moments.weight.hi;
        let freedom = moments.rows.saturating_sub(self.intercept.into()) as usize;
        let mut needed = Vec::new();
        loop {
            with_simd!(|_| self.load(moments));
            needed.iter().for_each(|&j: &usize| self.sweep.columns[j].most_input_squares = 0.0);
            self.sweep.run(if self.alpha > 0.0 { p } else { freedom })?;
            // In `f64` so small a remainder has no digits to judge: see `dependencies_stand`.
            let count = needed.len();
            for skipped in self.sweep.skipped.iter().filter(|_| T::IS_DOUBLE_DOUBLE) {
                // Once the rank is all that the rows allow, leaving a column out only bends the
                // null space.
                let is_needed = self.sweep.rank == freedom
                    || (0..self.targets.len()).any(|target| {
                        let squares = self.sweep.residual_squares(target).to_f64();
                        self.is_beyond_chance(
                            moments,
                            target,
                            squares,
                            self.sweep.gain_from(skipped, target),
                        )
                    });
                needed.extend(is_needed.then_some(skipped.column));
            }
            if needed.len() == count {
                break;
            }
        }
        self.has_collinear = self.sweep.rank < p
            && (0..p).any(|k| !self.sweep.is_independent(k) && !self.is_constant(k));
        self.origin_variance = 0.0;
        if self.intercept {
            let mut mean = PerColumn::from_elem(T::ZERO, p);
            mean.iter_mut().zip(&moments.mean).for_each(|(own, &mean)| *own = T::from_dd(mean));
            self.origin_variance =
                1.0 / self.weight + with_simd!(|_| self.sweep.inverse_form(&mut mean));
        }
        Ok(())
    }

    #[inline(always)]
    fn load<U: Real>(&mut self, moments: &Moments<U>) {
        let p = self.sweep.size;
        let width = self.sweep.width;
        self.roundoff = roundoff::<T, U>(p, moments.depth);
        let mut mean = PerColumn::new();
        if !self.intercept {
            mean.extend(self.columns().map(|j| T::from_dd(moments.mean[j])));
        }
        for i in 0..width {
            let column = if i < p { i } else { p + self.targets[i - p] };
            let products = &moments.cross[moments.row(column)];
            let places = if i < p {
                i * width + i..(i + 1) * width
            } else {
                p * width + i - p..p * width + i - p + 1
            };
            let row = &mut self.sweep.matrix[places];
            for (own, product) in row.iter_mut().zip(products) {
                *own = T::from_dd(product.to_dd());
            }
            if i < p && width < moments.width {
                for (own, target) in row[p - i..].iter_mut().zip(&self.targets) {
                    *own = T::from_dd(products[p - i + target].to_dd());
                }
            }
            if !self.intercept {
                add_multiple(row, T::from_dd(moments.weight) * mean[i], &mean[i..]);
            }
            let mut input_error = 0.0;
            if i < p && self.alpha > 0.0 {
                row[0] = row[0] + T::from(penalty(moments, self.alpha, i));
            } else if i < p {
                input_error = moments.input_error(i);
            }
            let size = row[0].to_f64().max(0.0);
            let noise = moments.noise[column] + self.roundoff * size;
            self.sweep.columns[i] = Column {
                size,
                noise,
                tolerance: NOISE_MARGIN * (noise + moments.mean_noise(column)),
                input_error,
                most_input_squares: MOST_ROUNDING_SHARE * size,
                inverse: 0.0,
            };
        }
    }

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

    /// Whether a feature is dependent with no help from the others.
    #[inline(always)]
    pub fn is_constant(&self, j: usize) -> bool {
        self.sweep.columns[j].size <= self.sweep.columns[j].tolerance
    }

    #[inline(always)]
    fn features(&self) -> &[Column] {
        &self.sweep.columns[..self.sweep.size]
    }

    /// The sum of the variance inflation factors. It lies between `κ²/p` and `κ²·p`.
    #[inline(always)]
    pub fn inflation(&self) -> f64 {
        self.features().iter().map(|column| column.size * column.inverse).sum()
    }

    /// A bound on the largest eigenvalue of the inverse of the features' correlations.
    pub fn largest_inflation(&self) -> f64 {
        self.inflation().min(self.sweep.perturbation / self.roundoff)
    }

    /// The slopes of one target, with 0 for dependent columns.
    #[inline(always)]
    pub fn slopes(&self, target: usize) -> impl ExactSizeIterator<Item = Dd> {
        (0..self.sweep.size).map(move |j| self.sweep.get(j, self.sweep.size + target).to_dd())
    }

    /// The features' part of the squares error.
    #[inline(always)]
    pub fn slope_noise(&self, slopes: &[Dd]) -> f64 {
        slopes
            .iter()
            .zip(self.features())
            .map(|(slope, column)| slope.hi * column.noise * slope.hi)
            .sum()
    }

    /// The squares error of a regression of one of the system's columns, straight from the sweep.
    #[inline(always)]
    pub fn squares_error(&self, column: usize, slopes: &[Dd]) -> f64 {
        self.slope_noise(slopes) + self.sweep.columns[column].noise
    }

    /// The squared norm of the standardised slopes.
    #[inline(always)]
    fn norm_squared(&self, slopes: &[Dd]) -> f64 {
        slopes
            .iter()
            .zip(self.features())
            .map(|(slope, column)| slope.hi * column.size * slope.hi)
            .sum()
    }

    /// The squares of a target and of each of its terms, all of which its residuals are left from.
    #[inline(always)]
    pub fn term_squares(&self, target: usize, slopes: &[Dd]) -> f64 {
        self.norm_squared(slopes) + self.sweep.columns[self.sweep.size + target].size
    }

    /// The norm of each target's standardised slopes.
    pub fn standardized_norms(&self, slopes: &[Dd]) -> PerColumn<f64> {
        slopes
            .chunks_exact(self.sweep.size.max(1))
            .map(|own| self.norm_squared(own).sqrt())
            .collect()
    }

    /// The relative error of the standardised slopes. Slopes that explain almost nothing are
    /// judged against a thousandth of the target's spread.
    #[inline(always)]
    pub fn relative_error(&self, target: usize, slopes: &[Dd], error_variance: f64) -> f64 {
        let size = self
            .norm_squared(slopes)
            .max(WEAK_SIGNAL_SHARE * self.sweep.columns[self.sweep.size + target].size);
        if error_variance == 0.0 { 0.0 } else { (self.inflation() * error_variance / size).sqrt() }
    }

    /// The error of the intercept, relative to it or to the standardised slopes.
    pub fn intercept_error(&self, slopes: &[Dd], intercept: f64, error_variance: f64) -> f64 {
        let size = (intercept * intercept).max(self.norm_squared(slopes) / self.weight);
        if size == 0.0 { 0.0 } else { (self.origin_variance * error_variance / size).sqrt() }
    }

    /// Whether slopes and intercept meet the goal.
    #[inline(always)]
    pub fn is_within(
        &self,
        goal: Goal,
        slopes: &[Dd],
        intercept: f64,
        error_variance: f64,
    ) -> bool {
        let error_variance = error_variance / (goal.relative * goal.relative);
        let norm = self.norm_squared(slopes);
        let floor = goal.floor * goal.floor * norm;
        let mut is_within = self.inflation() * error_variance <= norm;
        for (slope, column) in slopes.iter().zip(self.features()) {
            is_within &= column.inverse * column.size * error_variance
                <= (slope.hi * column.size * slope.hi).max(floor);
        }
        let least_intercept = goal.intercept_floor * goal.intercept_floor * norm / self.weight;
        is_within
            && self.origin_variance * error_variance <= (intercept * intercept).max(least_intercept)
    }
}
