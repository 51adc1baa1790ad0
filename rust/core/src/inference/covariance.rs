//! The covariance of the coefficients: a bread, perhaps a meat, and degrees of freedom.

use crate::Result;
use crate::fit::Fit;
use crate::linalg::null_space::Dependency;
use crate::linalg::sweep::Sweep;
use crate::numeric::real::{Dd, Real, dot};
use crate::runtime::memory;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Covariance {
    pub(crate) bread: Arc<Bread>,
    /// `None` for the classical covariance, which is the bread times the residual variance.
    pub(crate) robust: Option<Robust>,
    /// The degrees of freedom of t and F statistics.
    pub test_freedom: u64,
}

/// The inverse of the cross-products, as [`crate::linalg::sweep`] leaves it.
#[derive(Debug)]
pub(crate) struct Bread {
    pub size: usize,
    /// Each row of the eliminated matrix, from the diagonal on.
    pub high: Vec<f64>,
    /// The low parts of the same, or nothing if it was eliminated in `f64`.
    pub low: Vec<f64>,
    /// The variance of each slope and then the intercept, for residuals of variance 1.
    pub variances: Vec<f64>,
    /// For each dependent column, the most that rounding left of it, as a sum of squares.
    pub tolerances: Vec<f64>,
    /// The relative error of the inverse.
    pub perturbation: f64,
    /// What whitening a row in `f64` adds to that. It is infinite if rows need double-double.
    pub row_error: f64,
}

/// A sandwich covariance. Each field has a part for each target.
#[derive(Clone, Debug)]
pub(crate) struct Robust {
    /// The covariance of the whitened coefficients.
    pub meat: Vec<Dd>,
    /// NaN where a variance is 0, negative or only rounding.
    pub variances: Vec<f64>,
    pub f_statistics: Vec<f64>,
    /// A variance below this times its classical one for residuals of variance 1 is only rounding.
    pub noise: Vec<f64>,
}

impl Fit {
    /// Each slope, and then the intercept, as a combination of the whitened coefficients.
    pub(crate) fn loadings<T: Real>(&self, whitening: &[Dd]) -> Result<Vec<T>> {
        let p = self.features();
        let q = self.parameters();
        let mut loadings = memory::zeros::<T>((p + 1) * q)?;
        with_simd!(|_| for (c, row) in whitening.chunks_exact(p.max(1)).enumerate() {
            (0..p).for_each(|j| loadings[j * q + c] = T::from_dd(row[j]));
            loadings[p * q + c] = T::from_dd(-dot(row, &self.coefficients.center));
        });
        let of_ones = Dd::from(1.0) / self.sample.weight.sqrt();
        loadings[p * q + self.rank.independent..].fill(T::from_dd(of_ones));
        Ok(loadings)
    }

    /// The most restrictions that one test can have: with G clusters, G − 1.
    pub(crate) fn most_restrictions(&self) -> usize {
        let freedom = self.covariance.as_ref().map_or(0, |own| own.test_freedom);
        if freedom < self.residual_freedom { freedom as usize } else { usize::MAX }
    }
}

impl Bread {
    /// `dependencies` take the place of those in the sweep, which may be less accurate.
    pub fn new<T: Real>(
        sweep: &Sweep<T>,
        dependencies: &[Dependency],
        intercept_variance: f64,
        row_error: f64,
    ) -> Result<Self> {
        let p = sweep.size;
        let mut high = memory::with_capacity(p * (p + 1) / 2)?;
        let mut low = memory::with_capacity(if T::IS_DOUBLE_DOUBLE { high.capacity() } else { 0 })?;
        for i in 0..p {
            let row = &sweep.matrix[i * sweep.width..][i..p];
            high.extend(row.iter().map(|value| value.to_f64()));
            if T::IS_DOUBLE_DOUBLE {
                low.extend(row.iter().map(|value| value.to_dd().lo));
            }
        }
        let inverses = sweep.columns[..p].iter().map(|column| column.inverse);
        let mut bread = Self {
            size: p,
            high,
            low,
            variances: inverses.chain([intercept_variance]).collect(),
            tolerances: dependencies.iter().map(|dependency| dependency.tolerance).collect(),
            perturbation: sweep.perturbation.max(8.0 * T::ROUNDOFF),
            row_error,
        };
        for dependency in dependencies.iter().filter(|_| !T::IS_DOUBLE_DOUBLE) {
            for (i, coefficient) in dependency.regression.iter().enumerate() {
                let at = bread.place(i, dependency.column);
                bread.high[at] = coefficient.hi;
            }
        }
        Ok(bread)
    }

    /// The relative error of a leverage that is taken at precision `T`.
    pub fn leverage_error<T: Real>(&self) -> f64 {
        if T::IS_DOUBLE_DOUBLE { self.perturbation } else { self.perturbation.max(self.row_error) }
    }

    #[inline(always)]
    fn place(&self, i: usize, k: usize) -> usize {
        i * self.size - i * (i + 1) / 2 + k
    }

    #[inline(always)]
    fn entry(&self, i: usize, k: usize) -> Dd {
        let at = self.place(i, k);
        Dd { hi: self.high[at], lo: self.low.get(at).copied().unwrap_or(0.0) }
    }

    /// A row for each independent column, such that its products with the centred features are
    /// orthonormal over the training rows. Each row has an entry for each feature.
    pub fn whitening(&self) -> Result<Vec<Dd>> {
        self.remainder_rows(true)
    }

    /// A row for each independent column, or else for each dependent one, that gives what is left
    /// of it after its regression on those before it. The former are scaled to unit norm.
    pub fn remainder_rows(&self, independent: bool) -> Result<Vec<Dd>> {
        let p = self.size;
        let dependent = self.tolerances.len();
        let mut rows =
            memory::zeros::<Dd>(if independent { p - dependent } else { dependent } * p)?;
        let chosen = (0..p).filter(|&k| (self.entry(k, k).hi != 0.0) == independent);
        with_simd!(|_| for (row, k) in rows.chunks_exact_mut(p.max(1)).zip(chosen) {
            let one = Dd::from(1.0);
            row[k] = if independent { one / self.entry(k, k).sqrt() } else { one };
            for i in 0..k {
                row[i] = -(self.entry(i, k) * row[k]);
            }
        });
        Ok(rows)
    }
}
