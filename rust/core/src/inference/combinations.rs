//! Linear combinations of the coefficients: their estimates and covariances.
//!
//! A combination is kept as its *loadings* on the whitened coefficients, whose covariance is the
//! identity times the residual variance, or else the meat of a sandwich. So everything here serves
//! any covariance.

use crate::fit::Fit;
use crate::fit::ladder::climb;
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};
use crate::numeric::thresholds::BROKEN_DEPENDENCY_MARGIN;
use crate::runtime::{memory, threads};
use crate::{Result, require};

/// A factor for each slope and then the intercept, in the fit's units.
#[derive(Clone)]
pub(super) struct Factors {
    pub values: Vec<Dd>,
    /// The power of two that takes the combination to the user's units.
    pub exponent: i32,
}

/// The estimate of one combination.
pub struct Contrast {
    pub estimate: f64,
    pub standard_error: f64,
}

/// What is needed to work with the combinations of one target's coefficients.
pub struct Combinations<'a> {
    pub(super) fit: &'a Fit,
    pub(super) target: usize,
    loadings: Vec<Dd>,
    /// For each dependent column, the combination of the features that is 0 in every row.
    dependencies: Vec<Dd>,
}

impl<'a> Combinations<'a> {
    pub fn new(fit: &'a Fit, target: usize) -> Result<Self> {
        require!(target < fit.targets(), "there is no target {target}");
        let bread = fit.bread()?;
        let loadings = fit.loadings(&bread.whitening()?)?;
        Ok(Self { fit, target, loadings, dependencies: bread.remainder_rows(false)? })
    }

    /// Factors in the user's units, scaled so that the largest is near 1.
    pub(super) fn factors(&self, given: &[f64]) -> Result<Factors> {
        let model = &self.fit.coefficients;
        let p = model.features;
        require!(given.len() == p + 1, "there are {} factors for {} terms", given.len(), p + 1);
        require!(given.iter().all(|factor| factor.is_finite()), "a factor is NaN or infinity");
        let unit = |j: usize| if j < p { model.units.columns[j] } else { 0 };
        let used = (0..=p).filter(|&j| given[j] != 0.0);
        let top = used.map(|j| libm::ilogb(given[j]) - unit(j)).max().unwrap_or(0);
        Ok(Factors {
            values: (0..=p).map(|j| scaled(given[j], -unit(j) - top).into()).collect(),
            exponent: model.target_exponent(self.target) + top,
        })
    }

    pub(super) fn loadings_of(&self, factors: &Factors) -> Result<Vec<Dd>> {
        let q = self.fit.parameters();
        let mut loadings = memory::zeros(q)?;
        with_simd!(|_| for (j, &factor) in factors.values.iter().enumerate() {
            if factor.hi != 0.0 {
                add_multiple(&mut loadings, factor, &self.loadings[j * q..][..q]);
            }
        });
        Ok(loadings)
    }

    /// The factors on the slopes of the centred model, where the intercept is the target's mean.
    fn centered(&self, factors: &Factors) -> Vec<Dd> {
        let p = self.fit.features();
        let mut centered = factors.values[..p].to_vec();
        add_multiple(&mut centered, -factors.values[p], &self.fit.coefficients.center[..p]);
        centered
    }

    pub(super) fn estimate(&self, factors: &Factors) -> Dd {
        let model = &self.fit.coefficients;
        let p = model.features;
        dot(model.slopes_of(self.target), &self.centered(factors))
            + factors.values[p] * model.center[p + self.target]
    }

    /// Whether every least-squares solution gives the combination the same value.
    pub(super) fn is_estimable(&self, factors: &Factors) -> Result<bool> {
        let tolerances = &self.fit.bread()?.tolerances;
        if tolerances.is_empty() {
            return Ok(true);
        }
        let centered = self.centered(factors);
        let loadings = self.loadings_of(factors)?;
        let leverage = dot(&loadings, &loadings).hi;
        let mut pairs = self.dependencies.chunks_exact(centered.len()).zip(tolerances);
        Ok(with_simd!(|_| pairs.all(|(dependency, tolerance)| {
            dot(dependency, &centered).hi.powi(2) <= BROKEN_DEPENDENCY_MARGIN * tolerance * leverage
        })))
    }

    /// Whether the combination is estimable, or is so once the omitted terms are taken as absent.
    pub(super) fn is_determined(&self, factors: &Factors) -> Result<bool> {
        let mut terms = factors.values.iter().zip(&self.fit.rank.identified);
        let uses_identified = terms.all(|(factor, &identified)| identified || factor.hi == 0.0);
        Ok(uses_identified || self.is_estimable(factors)?)
    }

    /// The whitened coefficients' covariance times a vector.
    #[inline(always)]
    pub(super) fn covariance_times<T: Real>(&self, vector: &[T]) -> Vec<T> {
        let q = vector.len();
        let Some(robust) = self.fit.robust() else {
            let variance = T::from(self.fit.residual_variance(self.target));
            return vector.iter().map(|&value| value * variance).collect();
        };
        let mut image = vec![T::ZERO; q];
        let rows = robust.meat[self.target * q * q..].chunks_exact(q.max(1));
        for (row, &factor) in rows.zip(vector).filter(|(_, factor)| factor.to_f64() != 0.0) {
            for (sum, &entry) in image.iter_mut().zip(row) {
                *sum = sum.add_product(factor, T::from_dd(entry));
            }
        }
        image
    }

    /// A variance no larger than this, for loadings of norm 1, is only rounding.
    pub(super) fn noise(&self) -> f64 {
        self.fit.robust().map_or(0.0, |robust| robust.noise[self.target])
    }

    /// The combination with a factor for each slope and then the intercept, unless the data does
    /// not determine it.
    pub fn contrast(&self, factors: &[f64]) -> Result<Option<Contrast>> {
        let factors = self.factors(factors)?;
        if !self.is_determined(&factors)? {
            return Ok(None);
        }
        let loadings = self.loadings_of(&factors)?;
        let variance = with_simd!(|_| dot(&loadings, &self.covariance_times(&loadings))).hi;
        let is_known = variance >= self.noise() * dot(&loadings, &loadings).hi;
        let deviation = if is_known { variance.sqrt() } else { f64::NAN };
        Ok(Some(Contrast {
            estimate: scaled(self.estimate(&factors).hi, factors.exponent),
            standard_error: scaled(deviation, factors.exponent),
        }))
    }

    /// Writes the covariance of the slopes and then the intercept. A term with no standard error
    /// has NaN throughout.
    pub fn covariance(&self, out: &mut [f64]) -> Result<()> {
        climb!(self.fit.row_precision(), |T| self.covariance_at::<T>(out).map(Some))
    }

    fn covariance_at<T: Real>(&self, out: &mut [f64]) -> Result<()> {
        let model = &self.fit.coefficients;
        let p = model.features;
        let q = self.fit.parameters();
        let loadings = memory::collect(self.loadings.iter().map(|&value| T::from_dd(value)))?;
        let errors: Vec<f64> = (0..=p).map(|j| self.fit.standard_error(self.target, j)).collect();
        let exponent = |j: usize| {
            model.target_exponent(self.target) - if j < p { model.units.columns[j] } else { 0 }
        };
        for i in 0..=p {
            threads::check()?;
            let image = with_simd!(|_| self.covariance_times(&loadings[i * q..][..q]));
            out[i * (p + 1) + i] = errors[i] * errors[i];
            for j in 0..i {
                let product = with_simd!(|_| dot(&image, &loadings[j * q..][..q])).to_f64();
                let is_known = !(errors[i] + errors[j]).is_nan();
                let entry =
                    if is_known { scaled(product, exponent(i) + exponent(j)) } else { f64::NAN };
                (out[i * (p + 1) + j], out[j * (p + 1) + i]) = (entry, entry);
            }
        }
        Ok(())
    }
}
