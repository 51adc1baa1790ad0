//! Residuals of many targets at once, in plain `f64` about the means.
//!
//! With many targets the compensated pass of [`super::measure`] is bound by arithmetic, not by
//! memory. This one takes a quarter of the operations, and is enough for one step of refinement
//! unless the features are ill-conditioned or the fit is nearly perfect.

use super::{Regression, Residuals};
use crate::Result;
use crate::linalg::combine::combine;
use crate::linalg::gram::{Sink, bordered_gram};
use crate::moments::Moments;
use crate::moments::accumulate::task_rows;
use crate::numeric::real::{Dd, Real, dot};
use crate::runtime::{memory, threads};
use crate::table::{Data, Reader, Tile};

/// The error of a sum, relative to its terms' norm. Roundings of either sign mostly cancel over the
/// rows, and the products of residuals add up to almost nothing, so no partial sum grows large.
const ERROR: f64 = f64::ROUNDOFF;
const HEIGHT: usize = 128;

/// For each target, its residuals' products with the features, with the ones and with themselves.
struct Products {
    features: usize,
    /// The column of ones, which comes after the targets.
    ones: usize,
    sums: Vec<f64>,
}

impl Sink<f64> for Products {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: f64) {
        let p = self.features;
        let (target, other) = if i < p { (j, i) } else { (i, j) };
        if (p..self.ones).contains(&target) && (other < p || other == target || other == self.ones)
        {
            self.sums[(target - p) * (p + 2) + other.min(p) + usize::from(other == target)] +=
                product;
        }
    }
}

/// The errors that [`measure`] would give a regression whose residuals have about this norm: that
/// of its products, and that of the residuals.
pub fn errors(moments: &Moments, regression: &Regression, norm: f64, centered: bool) -> (f64, f64) {
    let terms = regression.slopes.iter().enumerate();
    let terms = terms.map(|(j, slope)| slope.hi * moments.squares(j, centered) * slope.hi);
    (
        ERROR * norm,
        ERROR * (moments.squares(regression.column, centered) + terms.sum::<f64>()).sqrt(),
    )
}

/// As [`super::measure`], for regressions of distinct targets with no low parts.
pub fn measure(
    data: &Data,
    moments: &Moments,
    regressions: &[Regression],
    centered: bool,
) -> Result<Vec<Residuals>> {
    let p = moments.features;
    let width = moments.width;
    let count = regressions.len();
    let mean = |j: usize| if centered { moments.mean[j] } else { Dd::ZERO };
    let shift: Vec<f64> = (0..width).map(|j| mean(j).hi).collect();
    let mut slopes = memory::with_capacity(count * p)?;
    regressions.iter().for_each(|own| slopes.extend(own.slopes.iter().map(|slope| slope.hi)));
    // The kernel also multiplies the leading columns with each other, so the fewer go first.
    let mut columns: Vec<usize> = regressions.iter().map(|own| own.column).chain(0..p).collect();
    columns.rotate_left(if count > p { count } else { 0 });
    columns.push(width);
    let length = (width - p) * (p + 2);
    let mut total = memory::zeros::<Dd>(length)?;
    let cycles = data.rows.len().saturating_mul(width + p * count / 4);
    let scratch = || {
        let products = Products { features: p, ones: width, sums: memory::zeros(length)? };
        Ok((products, Reader::<f64>::new(data, &moments.units, HEIGHT)?, Tile::new(HEIGHT, count)?))
    };
    threads::fold_in_order(
        data.rows.chunks(task_rows(data.rows.len(), width, HEIGHT, cycles)),
        cycles,
        scratch,
        |(products, reader, fitted), rows| {
            rows.chunks(HEIGHT).try_for_each(|rows| {
                reader.read(rows);
                reader.center(&shift);
                combine(&reader.tile, &slopes, fitted);
                with_simd!(|_| for (r, regression) in regressions.iter().enumerate() {
                    let values = reader.tile.column_mut(regression.column).iter_mut();
                    values.zip(fitted.column(r)).for_each(|(value, fitted)| *value -= fitted);
                });
                bordered_gram(&reader.tile, &columns, count.min(p), products)?;
                threads::check()
            })
        },
        |(products, ..)| {
            with_simd!(|_| for (total, own) in total.iter_mut().zip(&mut products.sums) {
                *total = *total + Dd::from(std::mem::take(own));
            });
            Ok(())
        },
    )?;
    let low_means: Vec<Dd> = (0..p).map(|j| mean(j).lo.into()).collect();
    let residuals_of = |regression: &Regression| {
        let sums = &total[(regression.column - p) * (p + 2)..][..p + 2];
        let sum = sums[p];
        let raw_squares = sums[p + 1];
        let bias = if centered { sum / moments.weight } else { Dd::ZERO };
        let norm = raw_squares.hi.sqrt();
        let (product_error, residual_error) = errors(moments, regression, norm, centered);
        Residuals {
            with_features: (0..p).map(|j| sums[j] - Dd::from(low_means[j].hi * sum.hi)).collect(),
            squares: raw_squares - bias * sum,
            column_mean: Dd::from(shift[regression.column])
                + (bias + with_simd!(|_| dot(regression.slopes, &low_means))),
            product_error,
            residual_error,
            squares_error: (2.0 * residual_error + product_error) * norm + residual_error.powi(2),
        }
    };
    Ok(regressions.iter().map(residuals_of).collect())
}
