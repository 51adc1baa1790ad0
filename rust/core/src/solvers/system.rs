//! The normal equations of a summary, eliminated, and how far their solution can be trusted.
//!
//! Let entry `(i, j)` of the cross-products be off by about `√(nᵢnⱼ)`. The residual sum of squares
//! is then off by `ρ = Σ nⱼβⱼ² + n_y`. With `δ` the sweep's perturbation, any combination `vᵀβ` is
//! off by `√(vᵀA⁻¹v · δ · ρ)`, which covers each coefficient and the intercept. That has the form of
//! a standard error, so `δ · ρ` is called the error variance.

use crate::Result;
use crate::fit::Objective;
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::{Moments, roundoff};
use crate::numeric::real::{Dd, PerColumn, Real, add_multiple, dot, scaled};
use crate::numeric::thresholds::{
    CANCELLED_SHARE, CONTINUED_PROMISE, MOST_ROUNDING_SHARE, NOISE_MARGIN, PERFECT_SHARE, PROMISE,
};

/// The errors that a solution may have.
#[derive(Clone, Copy)]
pub struct Goal {
    pub relative: f64,
    /// Coefficients below this share of the whole standardised vector are judged as if that large.
    pub floor: f64,
    /// The same for the intercept.
    pub intercept_floor: f64,
    /// The relative error of the residual sum of squares.
    pub squares: f64,
}

impl Goal {
    /// The promise, with a margin.
    pub const VECTOR: Self =
        Self { relative: PROMISE / 2.0, floor: 0.1, intercept_floor: 1.0, squares: 1e-9 };
    /// The promise for a stream that continues a fit.
    pub const CONTINUED: Self = Self { relative: CONTINUED_PROMISE / 2.0, ..Self::VECTOR };
    /// As many digits in each coefficient on its own.
    pub const EACH: Self =
        Self { relative: PROMISE / 2.0, floor: 1e-9, intercept_floor: 1e-9, squares: 1e-11 };
}

pub struct System<T> {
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

impl<T: Real> System<T> {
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
        let mut system = Self::with_room(moments.features, objective)?;
        system.solve(moments)?;
        Ok(system)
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
            for skipped in self.sweep.skipped.iter().filter(|_| T::WIDE) {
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
        let (p, width) = (self.sweep.size, self.sweep.width);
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

    /// Whether there is an intercept, or the features add up to a constant and so stand for one.
    pub fn spans_constant<U: Real>(&self, moments: &Moments<U>) -> bool {
        if self.intercept || self.alpha > 0.0 {
            return self.intercept;
        }
        let p = self.sweep.size;
        let mut factors: PerColumn<T> =
            moments.mean[..p].iter().map(|&mean| T::from_dd(mean * moments.weight)).collect();
        self.sweep.solve(&mut factors);
        let factors: PerColumn<Dd> = factors.iter().map(|factor| factor.to_dd()).collect();
        if dot(&factors, &moments.mean).hi < 1.0 - MOST_ROUNDING_SHARE {
            return false;
        }
        // The regression of ones on the features is a constant if it has no spread of its own.
        let mut squares = Dd::ZERO;
        let (mut size, mut input_error) = (0.0, 0.0);
        let mut noise = self.sweep.perturbation * self.slope_noise(&factors);
        with_simd!(|_| for (i, &factor) in factors.iter().enumerate() {
            let mut sum = factor * moments.product(i, i, true);
            for j in i + 1..p {
                sum = sum.add_product(factors[j].scaled(1), moments.product(i, j, true));
            }
            squares = squares.add_product(factor, sum);
            size += factor.hi * moments.squares(i, true) * factor.hi;
            noise += factor.hi * (moments.noise[i] + moments.mean_noise(i)) * factor.hi;
            input_error += factor.hi.abs() * moments.input_error(i);
        });
        noise += roundoff::<Dd, U>(p, moments.depth) * size;
        squares.hi
            <= NOISE_MARGIN * noise + (MOST_ROUNDING_SHARE * size).min(input_error * input_error)
    }

    /// The most that would be left of a target that was computed from the features, in its own type.
    pub fn rounding_squares<U: Real>(
        &self,
        moments: &Moments<U>,
        target: usize,
        slopes: &[Dd],
    ) -> f64 {
        let column = moments.features + self.targets[target];
        let squares = |centered: bool| {
            let term =
                |(j, slope): (usize, &Dd)| slope.hi.abs() * moments.squares(j, centered).sqrt();
            let size = moments.raw_squares(column).sqrt()
                + slopes.iter().enumerate().map(term).sum::<f64>();
            (moments.rounding[column] * size).powi(2)
        };
        // Offsets that cancel leave their rounding too, but the target need not have met them.
        let total = self.sweep.columns[moments.features + target].size;
        squares(true).min(PERFECT_SHARE * total).max(squares(false).min(CANCELLED_SHARE * total))
    }

    /// Whether a feature is dependent with no help from the others.
    #[inline(always)]
    pub fn is_constant(&self, j: usize) -> bool {
        self.sweep.columns[j].size <= self.sweep.columns[j].tolerance
    }

    /// The most that double-double arithmetic could leave of the next feature after this regression
    /// on those before it. Rows show through the noise of the summary's own sums.
    pub fn precise_noise(&self, moments: &Moments, regression: &[Dd], from_rows: bool) -> f64 {
        let roundoff = roundoff::<Dd, Dd>(self.sweep.size, moments.depth);
        let noise = |j: usize| {
            roundoff * self.sweep.columns[j].size
                + moments.mean_noise(j)
                + if from_rows { 0.0 } else { moments.noise[j] }
        };
        let terms = regression.iter().enumerate().map(|(j, slope)| slope.hi * noise(j) * slope.hi);
        NOISE_MARGIN * (noise(regression.len()) + terms.sum::<f64>())
    }

    /// The most that the inputs' rounding could leave of the next feature after this regression.
    pub fn rounding_of(&self, moments: &Moments, regression: &[Dd]) -> f64 {
        let terms = regression.iter().enumerate().filter(|(_, slope)| slope.hi != 0.0);
        let terms = terms.map(|(j, slope)| slope.hi.abs() * moments.input_error(j));
        let error = moments.input_error(regression.len()) + terms.sum::<f64>();
        self.sweep.columns[regression.len()].most_input_squares.min(error * error)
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

    /// `Σ nⱼβⱼ²`: the features' part of `ρ`.
    #[inline(always)]
    pub fn slope_noise(&self, slopes: &[Dd]) -> f64 {
        slopes
            .iter()
            .zip(self.features())
            .map(|(slope, column)| slope.hi * column.noise * slope.hi)
            .sum()
    }

    /// `ρ` for a regression of one of the system's columns, straight from the sweep.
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
        slopes.chunks_exact(self.sweep.size).map(|own| self.norm_squared(own).sqrt()).collect()
    }

    /// The relative error of the standardised slopes. Slopes that explain almost nothing are
    /// judged against a thousandth of the target's spread.
    #[inline(always)]
    pub fn relative_error(&self, target: usize, slopes: &[Dd], error_variance: f64) -> f64 {
        let size =
            self.norm_squared(slopes).max(1e-6 * self.sweep.columns[self.sweep.size + target].size);
        if error_variance == 0.0 { 0.0 } else { (self.inflation() * error_variance / size).sqrt() }
    }

    /// The error of the intercept, relative to it or to the standardised slopes.
    pub fn intercept_error(&self, slopes: &[Dd], intercept: f64, error_variance: f64) -> f64 {
        let size = (intercept * intercept).max(self.norm_squared(slopes) / self.weight);
        if size == 0.0 { 0.0 } else { (self.origin_variance * error_variance / size).sqrt() }
    }

    /// Whether slopes and intercept meet the goal.
    #[inline(always)]
    pub fn meets(&self, goal: Goal, slopes: &[Dd], intercept: f64, error_variance: f64) -> bool {
        let error_variance = error_variance / (goal.relative * goal.relative);
        let norm = self.norm_squared(slopes);
        let floor = goal.floor * goal.floor * norm;
        let mut meets = self.inflation() * error_variance <= norm;
        for (slope, column) in slopes.iter().zip(self.features()) {
            meets &= column.inverse * column.size * error_variance
                <= (slope.hi * column.size * slope.hi).max(floor);
        }
        let least_intercept = goal.intercept_floor * goal.intercept_floor * norm / self.weight;
        meets
            && self.origin_variance * error_variance <= (intercept * intercept).max(least_intercept)
    }
}
