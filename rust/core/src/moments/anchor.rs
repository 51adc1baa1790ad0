//! Residuals too small for the cross-products to show.
//!
//! A residual sum of squares is a difference of sums as large as the target's, so near a perfect
//! fit it loses its digits. An anchor is the summary of `r = y − X·slopes` itself, for slopes near
//! the fit. Moving it to nearby slopes cancels little, and anchors merge as other moments do.

use super::{Moments, roundoff};
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};

/// What the summary would hold for a regression's residuals, about their mean.
#[derive(Clone, Debug)]
pub struct Anchor {
    pub slopes: Vec<Dd>,
    pub mean: Dd,
    pub with_features: Vec<Dd>,
    pub squares: Dd,
    pub squares_error: f64,
}

impl Anchor {
    /// Multiplies the features, the target and the weights by these powers of two.
    pub(super) fn rescale(&mut self, features: &[i32], target: i32, weight: i32) {
        for ((slope, product), own) in
            self.slopes.iter_mut().zip(&mut self.with_features).zip(features)
        {
            *slope = slope.scaled(target - own);
            *product = product.scaled(weight + target + own);
        }
        self.mean = self.mean.scaled(target);
        self.squares = self.squares.scaled(weight + 2 * target);
        self.squares_error = scaled(self.squares_error, weight + 2 * target);
    }
}

impl Moments {
    pub(crate) fn anchor(&self, column: usize) -> Option<&Anchor> {
        self.anchors.get(column.checked_sub(self.features)?)?.as_ref()
    }

    pub(crate) fn set_anchor(&mut self, column: usize, anchor: Anchor) {
        self.anchors.resize(self.targets(), None);
        self.anchors[column - self.features] = Some(anchor);
    }

    /// The residuals of any column of `[X y]` at these slopes, by way of its anchor if it has one.
    pub(crate) fn residuals_at(&self, column: usize, slopes: &[Dd]) -> Anchor {
        let roundoff = roundoff::<Dd, Dd>(self.features, self.depth);
        let noise = |j: usize| self.noise[j] + roundoff * self.squares(j, true);
        let mut anchor = self.anchor(column).cloned().unwrap_or_else(|| Anchor {
            slopes: vec![Dd::ZERO; self.features],
            mean: self.mean[column],
            with_features: self.with_column(column, true),
            squares: self.product(column, column, true),
            squares_error: noise(column),
        });
        let change: Vec<Dd> =
            slopes.iter().zip(&anchor.slopes).map(|(&new, &old)| new - old).collect();
        let image = self.times(&change, true);
        with_simd!(|_| {
            let before = dot(&change, &anchor.with_features);
            add_multiple(&mut anchor.with_features, Dd::from(-1.0), &image);
            anchor.squares = anchor.squares - before - dot(&change, &anchor.with_features);
            anchor.mean = anchor.mean - dot(&change, &self.mean);
        });
        anchor.squares_error +=
            change.iter().enumerate().map(|(j, own)| own.hi * noise(j) * own.hi).sum::<f64>();
        anchor.slopes.copy_from_slice(slopes);
        anchor
    }

    /// The anchors of this summary merged with another in the same units.
    pub(super) fn merged_anchors(&self, other: &Self) -> Vec<Option<Anchor>> {
        let (heavier, lighter) =
            if self.weight.hi >= other.weight.hi { (self, other) } else { (other, self) };
        let merge = |column| {
            let slopes = &heavier.anchor(column).or(lighter.anchor(column))?.slopes;
            let mut merged = heavier.residuals_at(column, slopes);
            let own = lighter.residuals_at(column, slopes);
            let share = lighter.weight / (heavier.weight + lighter.weight);
            let gap = own.mean - merged.mean;
            let weighted_gap = gap * share * heavier.weight;
            for (j, product) in merged.with_features.iter_mut().enumerate() {
                let sum = *product + own.with_features[j];
                *product = sum.add_product(lighter.mean[j] - heavier.mean[j], weighted_gap);
            }
            merged.mean = merged.mean.add_product(gap, share);
            merged.squares = (merged.squares + own.squares).add_product(gap, weighted_gap);
            merged.squares_error += own.squares_error + Dd::ROUNDOFF * merged.squares.hi.abs();
            Some(merged)
        };
        (self.features..self.width).map(merge).collect()
    }
}
