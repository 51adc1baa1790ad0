//! The normal equations of a summary, eliminated, and how far their solution can be trusted.
//!
//! Let entry `(i, j)` of the cross-products be off by about `√(nᵢnⱼ)`. The residual sum of squares
//! is then off by `ρ = Σ nⱼβⱼ² + n_y`. With `δ` the sweep's perturbation, any combination `vᵀβ` is
//! off by `√(vᵀA⁻¹v · δ · ρ)`, which covers each coefficient and the intercept.

use super::fit::Options;
use crate::Result;
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::Moments;
use crate::real::{Dd, PerColumn, Real, add_multiple, scaled};

/// The promised relative error of the standardised coefficients.
pub const PROMISE: f64 = 1e-12;
/// The perturbation beyond which standard errors may lack their promised eight digits.
pub const MAX_PERTURBATION: f64 = 1e-8;
/// A remainder must be this many times the arithmetic's noise to count as real.
pub const NOISE_MARGIN: f64 = 30.0;

/// The errors that a solution may have.
#[derive(Clone, Copy)]
pub struct Goal {
    pub relative: f64,
    /// Coefficients below this share of the whole standardised vector are judged as if that large.
    pub floor: f64,
    /// The relative error of the residual sum of squares.
    pub squares: f64,
    /// The relative error of the slopes that the noise in the features alone may cause.
    pub stability: f64,
}

impl Goal {
    /// The promise, with a margin.
    pub const VECTOR: Self =
        Self { relative: PROMISE / 2.0, floor: 0.1, squares: 1e-9, stability: PROMISE / 2.0 };
    /// As many digits in each coefficient on its own.
    pub const EACH: Self =
        Self { relative: PROMISE / 2.0, floor: 1e-9, squares: 1e-11, stability: PROMISE / 50.0 };
}

/// The relative rounding that eliminating at precision `T` adds to sums of this depth held in `U`.
#[inline(always)]
pub fn roundoff<T: Real, U: Real>(size: usize, depth: u64) -> f64 {
    T::ROUNDOFF * (2.0 + (size as f64).sqrt() / 4.0) + U::ROUNDOFF * (2.0 + (depth as f64).sqrt())
}

pub struct System<T> {
    pub sweep: Sweep<T>,
    pub intercept: bool,
    /// The variance of the intercept for residuals of variance 1.
    pub origin_variance: f64,
    weight: f64,
    roundoff: f64,
    /// Whether a column that is not simply constant was found dependent.
    has_collinear: bool,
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
    pub fn with_room(features: usize, width: usize) -> Result<Self> {
        let sweep = Sweep::new(features, width)?;
        Ok(Self {
            sweep,
            intercept: false,
            origin_variance: 0.0,
            weight: 0.0,
            roundoff: 0.0,
            has_collinear: false,
        })
    }

    pub fn new<U: Real>(moments: &Moments<U>, options: Options) -> Result<Self> {
        let mut system = Self::with_room(moments.features, moments.width)?;
        system.solve(moments, options)?;
        Ok(system)
    }

    pub fn solve<U: Real>(&mut self, moments: &Moments<U>, options: Options) -> Result<()> {
        let p = moments.features;
        (self.intercept, self.weight) = (options.intercept, moments.weight.hi);
        with_simd!(|_| self.load(moments, options.alpha));
        let freedom = moments.rows.saturating_sub(self.intercept.into()) as usize;
        self.sweep.run(if options.alpha > 0.0 { p } else { freedom })?;
        self.has_collinear = self.sweep.rank < p
            && (0..p).any(|k| {
                !self.sweep.is_independent(k)
                    && self.sweep.columns[k].size > self.sweep.columns[k].tolerance
            });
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
    fn load<U: Real>(&mut self, moments: &Moments<U>, alpha: f64) {
        let roundoff = roundoff::<T, U>(moments.features, moments.depth);
        self.roundoff = roundoff;
        let mut mean = PerColumn::new();
        if !self.intercept {
            mean.extend(moments.mean.iter().map(|&mean| T::from_dd(mean)));
        }
        for i in 0..moments.width {
            let places = moments.row(i);
            let row = &mut self.sweep.matrix[places.clone()];
            for (own, product) in row.iter_mut().zip(&moments.cross[places]) {
                *own = T::from_dd(product.to_dd());
            }
            if !self.intercept {
                add_multiple(row, T::from_dd(moments.weight) * mean[i], &mean[i..]);
            }
            let mut input_rounding = 0.0;
            if i < moments.features && alpha > 0.0 {
                row[0] = row[0] + T::from(penalty(moments, alpha, i));
            } else if i < moments.features {
                input_rounding = moments.rounding[i] * moments.rounding[i] * moments.raw_squares(i);
            }
            let size = row[0].to_f64().max(0.0);
            let noise = moments.noise[i] + roundoff * size;
            self.sweep.columns[i] = Column {
                size,
                noise,
                tolerance: input_rounding + NOISE_MARGIN * noise,
                inverse: 0.0,
            };
        }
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

    /// Whether this precision settles the rank and keeps the promise for any well-explained target.
    #[inline(always)]
    pub fn is_well_conditioned(&self, goal: Goal) -> bool {
        // The estimate takes every product to be as far off as the diagonal is. Measured, that
        // overstates the error about √p times, of which a part is given back on wide problems.
        let allowance = (self.sweep.size as f64 / 64.0).max(1.0);
        !self.has_collinear
            && self.sweep.perturbation * self.sweep.noise_trace()
                <= allowance * goal.stability.powi(2)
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

    /// `ρ` for a solution straight from the sweep.
    #[inline(always)]
    pub fn squares_error(&self, target: usize, slopes: &[Dd]) -> f64 {
        self.slope_noise(slopes) + self.sweep.columns[self.sweep.size + target].noise
    }

    /// The least residual sum of squares that the elimination can tell from 0. A summary's own
    /// noise is left out: a fit whose residuals it would hide has been refined.
    #[inline(always)]
    pub fn resolution(&self, target: usize, slopes: &[Dd]) -> f64 {
        self.roundoff
            * (self.norm_squared(slopes) + self.sweep.columns[self.sweep.size + target].size)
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

    /// The relative error of the standardised slopes, where `doubt` is `δ·ρ`. Slopes that explain
    /// almost nothing are judged against a thousandth of the target's spread.
    #[inline(always)]
    pub fn relative_error(&self, target: usize, slopes: &[Dd], doubt: f64) -> f64 {
        let size =
            self.norm_squared(slopes).max(1e-6 * self.sweep.columns[self.sweep.size + target].size);
        if doubt == 0.0 { 0.0 } else { (self.inflation() * doubt / size).sqrt() }
    }

    /// The error of the intercept, relative to it or to the standardised slopes.
    pub fn intercept_error(&self, slopes: &[Dd], intercept: f64, doubt: f64) -> f64 {
        let size = (intercept * intercept).max(self.norm_squared(slopes) / self.weight);
        if size == 0.0 { 0.0 } else { (self.origin_variance * doubt / size).sqrt() }
    }

    /// Whether slopes and intercept meet the goal, where `doubt` is `δ·ρ`.
    #[inline(always)]
    pub fn meets(&self, goal: Goal, slopes: &[Dd], intercept: f64, doubt: f64) -> bool {
        let (doubt, norm) = (doubt / (goal.relative * goal.relative), self.norm_squared(slopes));
        let floor = goal.floor * goal.floor * norm;
        let mut meets = self.inflation() * doubt <= norm;
        for (slope, column) in slopes.iter().zip(self.features()) {
            meets &= column.inverse * column.size * doubt
                <= (slope.hi * column.size * slope.hi).max(floor);
        }
        meets && self.origin_variance * doubt <= (intercept * intercept).max(floor / self.weight)
    }
}
