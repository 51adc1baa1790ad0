//! A summary's cross-products as a full square, which is how the active set reads them.

use crate::Result;
use crate::moments::{Moments, roundoff};
use crate::numeric::real::{Dd, Real, add_multiple};
use crate::runtime::memory;

pub struct Products<'a, T> {
    pub moments: &'a Moments,
    pub intercept: bool,
    /// For each feature and then each target, its products with the features.
    matrix: Vec<T>,
    /// The sum of squares of each column of `[X y]`.
    pub squares: Vec<T>,
    /// Entry `(i, j)` is off by about `√(noiseᵢ · noiseⱼ)`.
    pub noise: Vec<f64>,
}

impl<'a, T: Real> Products<'a, T> {
    pub fn new(moments: &'a Moments, intercept: bool) -> Result<Self> {
        const SIDE: usize = 16;
        let p = moments.features;
        let width = moments.width;
        let mut matrix = memory::zeros::<T>(width * p)?;
        // Going by small squares keeps the mirrored entries in the cache.
        with_simd!(|_| for top in (0..p).step_by(SIDE) {
            for left in (top..width).step_by(SIDE) {
                for i in top..p.min(top + SIDE) {
                    for j in left.max(i)..width.min(left + SIDE) {
                        let product = T::from_dd(moments.product(i, j, intercept));
                        matrix[j * p + i] = product;
                        if j < p {
                            matrix[i * p + j] = product;
                        }
                    }
                }
            }
        });
        let roundoff = roundoff::<T, Dd>(p, moments.depth);
        let noise = |j: usize| {
            moments.noise[j] + roundoff * moments.squares(j, intercept) + moments.mean_noise(j)
        };
        Ok(Self {
            moments,
            intercept,
            matrix,
            squares: (0..width).map(|j| T::from_dd(moments.product(j, j, intercept))).collect(),
            noise: (0..width).map(noise).collect(),
        })
    }

    #[inline(always)]
    pub fn row(&self, column: usize) -> &[T] {
        let p = self.moments.features;
        &self.matrix[column * p..][..p]
    }

    /// Writes `Xᵀr` and returns `rᵀr`, for the residuals of a column given slopes on some features.
    pub fn residuals(&self, column: usize, features: &[usize], slopes: &[T], out: &mut [T]) -> T {
        const ROWS: usize = 4;
        let with_column = self.row(column);
        out.copy_from_slice(with_column);
        let (feature_blocks, other_features) = features.as_chunks::<ROWS>();
        let (slope_blocks, other_slopes) = slopes.as_chunks::<ROWS>();
        with_simd!(|_| {
            for (features, slopes) in feature_blocks.iter().zip(slope_blocks) {
                let rows = features.map(|j| &self.row(j)[..out.len()]);
                let factors = slopes.map(|slope| -slope);
                for (at, out) in out.iter_mut().enumerate() {
                    let first = (factors[0] * rows[0][at]).add_product(factors[1], rows[1][at]);
                    let second = (factors[2] * rows[2][at]).add_product(factors[3], rows[3][at]);
                    *out = *out + (first + second);
                }
            }
            for (&j, &slope) in other_features.iter().zip(other_slopes) {
                add_multiple(out, -slope, self.row(j));
            }
            let mut squares = self.squares[column];
            for (&j, &slope) in features.iter().zip(slopes) {
                squares = squares.add_product(-slope, with_column[j] + out[j]);
            }
            squares
        })
    }

    /// The error of the sum of squares that [`Self::residuals`] returns.
    pub fn squares_error(&self, column: usize, features: &[usize], slopes: &[T]) -> f64 {
        let own = |(&j, slope): (&usize, &T)| slope.to_f64() * self.noise[j] * slope.to_f64();
        self.noise[column] + features.iter().zip(slopes).map(own).sum::<f64>()
    }
}
