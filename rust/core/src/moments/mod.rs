//! The summary that every model is computed from: total weight, means and centred cross-products.
//!
//! Two summaries with weights `a` and `b` and means that differ by `δ` merge as
//! `C = Cₐ + C_b + δδᵀ·ab/(a + b)`. Nothing is ever subtracted, so a summary holds no trace of
//! rows that are not in it.
//!
//! ```
//! use plumbfit_core::moments::Moments;
//! use plumbfit_core::table::{Data, Dense, Table};
//!
//! let x = Table::from(Dense::from_rows(&[1.0, 2.0, 6.0], 1));
//! let half = Moments::from_data(&Data::new(&x, &x, None)?)?;
//! let moments = half.merged(&half)?;
//! assert_eq!((moments.rows(), moments.means()), (6, vec![3.0, 3.0]));
//! # Ok::<(), plumbfit_core::Error>(())
//! ```

mod accumulate;
mod anchor;
mod combined;
mod complements;
mod float;
mod levels;
mod loss;
mod recode;
pub(crate) mod residual;
mod sparse;
mod state;

pub(crate) use anchor::Anchor;
pub(crate) use combined::Combined;
pub(crate) use complements::each_complement;
pub(crate) use recode::Combination;

use crate::numeric::Units;
use crate::numeric::real::{Dd, PerColumn, Real, add_multiple, scaled};
use crate::numeric::thresholds::{FADED_SQUARES, INPUT_ROUNDINGS, NOISE_MARGIN};
use crate::runtime::memory;
use crate::{Result, require};

/// The relative rounding that eliminating at precision `T` adds to sums of this depth held in `U`.
#[inline(always)]
pub(crate) fn roundoff<T: Real, U: Real>(size: usize, depth: u64) -> f64 {
    T::ROUNDOFF * (2.0 + (size as f64).sqrt() / 4.0) + U::ROUNDOFF * (2.0 + (depth as f64).sqrt())
}

#[derive(Clone, Debug)]
pub struct Moments<T = Dd> {
    pub(crate) features: usize,
    /// Features and targets together.
    pub(crate) width: usize,
    /// Rows with a weight other than 0.
    pub(crate) rows: u64,
    pub(crate) weight: Dd,
    /// The sum of the weights' logarithms, which the likelihood needs.
    pub(crate) log_weight: f64,
    pub(crate) units: Units,
    pub(crate) mean: Vec<Dd>,
    /// A row of `width` for each feature, used from the diagonal on, then each target's own sum of
    /// squares. No model needs the product of two targets.
    pub(crate) cross: Vec<T>,
    /// Entry `(i, j)` is off by about `√(noiseᵢ · noiseⱼ)` from sums that were taken in `f64`.
    pub(crate) noise: Vec<f64>,
    /// The longest chain of additions behind an entry.
    pub(crate) depth: u64,
    /// The relative rounding of each column's input type, or 0 if its values are exact.
    pub(crate) rounding: Vec<f64>,
    /// Nothing, or for each target its anchor if it has one.
    anchors: Vec<Option<Anchor>>,
}

impl<T: Real> Moments<T> {
    pub(crate) fn empty(rounding: Vec<f64>, targets: usize, units: Units) -> Result<Self> {
        let features = rounding.len() - targets;
        let width = rounding.len();
        memory::check_matrix::<Dd>(features, width)?;
        Ok(Self {
            features,
            width,
            rows: 0,
            weight: Dd::ZERO,
            log_weight: 0.0,
            units,
            mean: memory::zeros(width)?,
            cross: memory::zeros(features * width + targets)?,
            noise: memory::zeros(width)?,
            depth: 0,
            rounding,
            anchors: Vec::new(),
        })
    }

    pub fn features(&self) -> usize {
        self.features
    }

    pub fn targets(&self) -> usize {
        self.width - self.features
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn total_weight(&self) -> f64 {
        scaled(self.weight.hi, self.units.weight)
    }

    /// The weighted means of the features and then the targets.
    pub fn means(&self) -> Vec<f64> {
        self.mean.iter().zip(&self.units.columns).map(|(mean, &e)| scaled(mean.hi, e)).collect()
    }

    /// The weighted standard deviations of the features and then the targets.
    pub fn deviations(&self) -> Vec<f64> {
        let variance = |j: usize| self.product(j, j, true).hi.max(0.0) / self.weight.hi;
        (0..self.width).map(|j| scaled(variance(j).sqrt(), self.units.columns[j])).collect()
    }

    /// Where the product of columns `i <= j` is kept. Two targets must be the same one.
    #[inline(always)]
    pub(crate) fn place(&self, i: usize, j: usize) -> usize {
        if i < self.features {
            i * self.width + j
        } else {
            self.features * self.width + i - self.features
        }
    }

    /// The places of column `i`'s products with itself and the columns after it.
    #[inline(always)]
    pub(crate) fn row(&self, i: usize) -> std::ops::Range<usize> {
        let start = self.place(i, i);
        start..start + if i < self.features { self.width - i } else { 1 }
    }

    /// The product of columns `i <= j` about the means, or else about 0.
    #[inline(always)]
    pub(crate) fn product(&self, i: usize, j: usize, centered: bool) -> Dd {
        let product = self.cross[self.place(i, j)].to_dd();
        if centered {
            product
        } else {
            product.add_product(self.weight * self.mean[i], self.mean[j])
        }
    }

    /// A column's sum of squares about 0.
    #[inline(always)]
    pub(crate) fn raw_squares(&self, j: usize) -> f64 {
        self.cross[self.place(j, j)].to_f64() + self.weight.hi * self.mean[j].hi * self.mean[j].hi
    }

    /// What the rounding of its mean can leave of a constant feature's sum of squares.
    #[inline(always)]
    pub(crate) fn mean_noise(&self, j: usize) -> f64 {
        (roundoff::<Dd, Dd>(0, self.depth) * self.mean[j].hi).powi(2) * self.weight.hi
    }

    /// Makes the products of each constant column exactly 0, and its mean exact where `f64` holds it.
    pub(crate) fn settle_constant_columns(&mut self) {
        for j in 0..self.width {
            let noise = NOISE_MARGIN * self.mean_noise(j);
            if self.squares(j, true) < noise {
                if self.mean[j].lo * self.weight.hi * self.mean[j].lo < noise {
                    self.mean[j].lo = 0.0;
                }
                self.make_constant(j);
            }
        }
    }

    /// A bound on the norm of the rounding in a feature that was computed from others.
    #[inline(always)]
    pub(crate) fn input_error(&self, j: usize) -> f64 {
        INPUT_ROUNDINGS * self.rounding[j] * self.raw_squares(j).sqrt()
    }

    /// Whether any of the sums were taken in `f64`, and so carry its rounding.
    pub(crate) fn was_summed_in_f64(&self) -> bool {
        self.noise.iter().any(|&noise| noise > 0.0)
    }

    /// A column's sum of squares about its mean, or else about 0.
    #[inline(always)]
    pub(crate) fn squares(&self, j: usize, centered: bool) -> f64 {
        let about_mean = self.cross[self.place(j, j)].to_f64().max(0.0);
        if centered { about_mean } else { self.raw_squares(j) }
    }

    pub(crate) fn clear(&mut self) {
        (self.rows, self.weight, self.log_weight, self.depth) = (0, Dd::ZERO, 0.0, 0);
        self.mean.fill(Dd::ZERO);
        self.noise.fill(0.0);
        for i in 0..self.width {
            let row = self.row(i);
            self.cross[row].fill(T::ZERO);
        }
    }

    /// Becomes a copy of a summary of the same columns, without allocating.
    #[inline(always)]
    pub(crate) fn assign(&mut self, other: &Self) {
        (self.rows, self.weight, self.log_weight, self.depth) =
            (other.rows, other.weight, other.log_weight, other.depth);
        self.units.weight = other.units.weight;
        for j in 0..self.width {
            (self.mean[j], self.noise[j]) = (other.mean[j], other.noise[j]);
            self.units.columns[j] = other.units.columns[j];
        }
        self.cross.copy_from_slice(&other.cross);
    }

    /// A copy at any precision, without the anchors.
    pub fn converted<U: Real>(&self) -> Result<Moments<U>> {
        let mut copy = Moments::empty(self.rounding.clone(), self.targets(), self.units.clone())?;
        with_simd!(|_| copy.add(self));
        copy.depth = self.depth;
        Ok(copy)
    }

    /// Adds `factor · v·vᵀ` to the cross-products.
    #[inline(always)]
    fn add_outer(&mut self, factor: T, v: &[T]) {
        for i in 0..self.width {
            let row = self.row(i);
            add_multiple(&mut self.cross[row], factor * v[i], &v[i..]);
        }
    }

    /// Takes in rows of this weight and mean, whose own cross-products have been added already.
    #[inline(always)]
    fn join(&mut self, weight: Dd, mean: &[Dd]) {
        let before = self.weight;
        let total = self.weight + weight;
        self.weight = total;
        self.depth += 1;
        if before.hi == 0.0 {
            self.mean.copy_from_slice(mean);
            return;
        }
        // Moving from the heavier side keeps a far, light outlier's rounding out of the mean.
        let from_other = weight.hi > before.hi;
        let (lighter, heavier) = if from_other { (before, weight) } else { (weight, before) };
        let share = T::from_dd(lighter) / T::from_dd(total);
        let mut gaps = PerColumn::from_elem(T::ZERO, self.width);
        for ((own, &other), gap) in self.mean.iter_mut().zip(mean).zip(gaps.as_mut_slice()) {
            let (near, far) = if from_other { (other, *own) } else { (*own, other) };
            *gap = T::difference(far, near);
            *own = near + (*gap * share).to_dd();
        }
        self.add_outer(share * T::from_dd(heavier), &gaps);
    }

    /// Takes in rows whose products about `shift` have been added already. `sums` holds their
    /// weighted sums about `shift`, and then their weight.
    fn finish_block(&mut self, shift: &[f64], sums: &[T]) {
        let weight = sums[self.width];
        let sums = &sums[..self.width];
        if weight.to_f64() != 0.0 {
            with_simd!(|_| {
                let share = T::from(1.0) / weight;
                // The shift is the block's mean but for rounding, so this seldom changes a digit.
                let size = |j: usize| self.cross[self.place(j, j)].to_f64() * weight.to_f64();
                if (0..self.width).any(|j| sums[j].to_f64().powi(2) > size(j) * T::ROUNDOFF / 16.0)
                {
                    self.add_outer(-share, sums);
                }
                let mut mean = PerColumn::from_elem(Dd::ZERO, self.width);
                for ((mean, &shift), &sum) in mean.iter_mut().zip(shift).zip(sums) {
                    let offset = (sum * share).to_dd();
                    *mean = Dd::sum(shift, offset.hi) + Dd::from(offset.lo);
                }
                self.join(weight.to_dd(), &mean);
            });
        }
    }

    /// Merges a summary of the same columns in the same units.
    #[inline(always)]
    fn add<U: Real>(&mut self, other: &Moments<U>) {
        self.rows += other.rows;
        self.log_weight += other.log_weight;
        if other.weight.hi == 0.0 {
            return;
        }
        for i in 0..self.width {
            let row = self.row(i);
            let pairs = self.cross[row.clone()].iter_mut().zip(&other.cross[row]);
            if self.weight.hi == 0.0 {
                pairs.for_each(|(own, other)| *own = T::from_dd(other.to_dd()));
            } else {
                for (own, other) in pairs {
                    *own = *own + T::from_dd(other.to_dd());
                }
            }
            self.noise[i] += other.noise[i];
        }
        self.depth = self.depth.max(other.depth);
        self.join(other.weight, &other.mean);
    }

    /// Takes in the rows of another summary of the same columns.
    pub(crate) fn merge<U: Real>(&mut self, other: &Moments<U>) -> Result<()> {
        let (own, theirs) = ((self.features, self.targets()), (other.features, other.targets()));
        require!(
            own == theirs,
            "cannot merge moments of {own:?} and {theirs:?} features and targets"
        );
        self.anchors.clear();
        if other.rows == 0 {
            // Its units mean nothing.
        } else if self.units == other.units {
            with_simd!(|_| self.add(other));
        } else {
            let units = self.common_units(other);
            let mut other = other.converted::<U>()?;
            self.rescale(&units);
            other.rescale(&units);
            with_simd!(|_| self.add(&other));
        }
        self.rounding
            .iter_mut()
            .zip(&other.rounding)
            .for_each(|(own, other)| *own = own.max(*other));
        Ok(())
    }

    /// Takes in one row, given in the user's units, with a weight of `weight · 2^exponent`.
    #[inline(always)]
    pub(crate) fn push(&mut self, values: &[Dd], weight: f64, exponent: i32) -> Result<()> {
        // The weights' unit follows the heaviest, in long strides.
        let own_unit = (exponent + Units::exponent_for(weight)) & !63;
        if self.rows == 0 {
            self.units.weight = own_unit;
        } else if own_unit > self.units.weight {
            self.rescale(&Units { weight: own_unit, ..self.units.clone() });
            self.forget_faded_columns();
        }
        let weight = Dd::from(weight).scaled(exponent - self.units.weight);
        let is_ordinary = |value: &Dd| value.hi == 0.0 || Units::is_ordinary(value.hi.abs());
        if weight.hi < FADED_SQUARES {
            self.rows += 1;
        } else if values.iter().all(is_ordinary) && self.units.columns.iter().all(|&own| own == 0) {
            self.rows += 1;
            self.join(weight, values);
        } else {
            let columns = values.iter().map(|value| Units::exponent_for(value.hi.abs())).collect();
            let units = Units { columns, weight: self.units.weight };
            let mut row = Self::empty(self.rounding.clone(), self.targets(), units)?;
            (row.rows, row.weight) = (1, weight);
            (0..self.width).for_each(|j| row.mean[j] = values[j].scaled(-row.units.columns[j]));
            self.merge(&row)?;
        }
        Ok(())
    }

    /// Makes constant each column whose spread has decayed too far for its digits to be kept.
    fn forget_faded_columns(&mut self) {
        for j in
            (0..self.width).filter(|&j| self.squares(j, true) < FADED_SQUARES).collect::<Vec<_>>()
        {
            self.make_constant(j);
        }
    }

    fn make_constant(&mut self, j: usize) {
        (0..j.min(self.features)).for_each(|i| self.cross[i * self.width + j] = T::ZERO);
        let row = self.row(j);
        self.cross[row].fill(T::ZERO);
    }

    /// A column's exponent, unless it holds only zeros and so suits any.
    pub(crate) fn exponent(&self, j: usize) -> Option<i32> {
        (self.raw_squares(j) != 0.0).then_some(self.units.columns[j])
    }

    fn common_units<U: Real>(&self, other: &Moments<U>) -> Units {
        let columns = (0..self.width).map(|j| self.exponent(j).max(other.exponent(j)).unwrap_or(0));
        let weights = [(self.rows, self.units.weight), (other.rows, other.units.weight)];
        let weight =
            weights.iter().filter(|(rows, _)| *rows > 0).map(|&(_, e)| e).max().unwrap_or(0);
        Units { columns: columns.collect(), weight }
    }

    pub(crate) fn rescale(&mut self, units: &Units) {
        let weight = self.units.weight - units.weight;
        let change: Vec<i32> =
            self.units.columns.iter().zip(&units.columns).map(|(old, new)| old - new).collect();
        self.weight = self.weight.scaled(weight);
        for i in 0..self.width {
            self.mean[i] = self.mean[i].scaled(change[i]);
            self.noise[i] = scaled(self.noise[i], weight + 2 * change[i]);
            let row = self.row(i);
            for (product, other) in self.cross[row].iter_mut().zip(&change[i..]) {
                *product = T::from_dd(product.to_dd().scaled(weight + change[i] + other));
            }
        }
        self.units = units.clone();
        for (anchor, &own) in self.anchors.iter_mut().zip(&change[self.features..]) {
            anchor.iter_mut().for_each(|anchor| anchor.rescale(&change, own, weight));
        }
    }
}

impl Moments {
    /// A copy that fails with an error, where `clone` would abort.
    pub(crate) fn copied(&self) -> Result<Self> {
        Ok(Self { anchors: self.anchors.clone(), ..self.converted()? })
    }

    /// The summary of this one's rows and another's.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        let mut merged = self.copied()?;
        merged.merge(other)?;
        merged.settle_constant_columns();
        if merged.rows > 0 && !(self.anchors.is_empty() && other.anchors.is_empty()) {
            let in_units = |part: &Self| {
                let mut copy = part.copied()?;
                copy.rescale(&merged.units);
                Ok::<_, crate::Error>(copy)
            };
            merged.anchors = in_units(self)?.merged_anchors(&in_units(other)?);
        }
        Ok(merged)
    }
}
