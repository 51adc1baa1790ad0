//! The solution of one system of normal equations, on its way to being a [`Fit`].

use super::equations::NormalEquations;
use super::estimate::Estimate;
use crate::Result;
use crate::fit::{
    Accuracy, Coefficients, Fit, Objective, Precision, Rank, Sample, Solver, Squares,
};
use crate::inference::covariance::{Bread, Covariance};
use crate::linalg::null_space::{Dependency, NullSpace};
use crate::moments::Moments;
use crate::numeric::real::{Dd, Real, dot};
use crate::numeric::thresholds::{
    CONTINUED_PROMISE, DERIVED_PROMISE, FLOAT_PERTURBATION, FLOAT_ROW_INFLATION,
    FLOAT_ROW_RESIDUAL, NEAR_MISS, NOISE_MARGIN, PROMISE, PROMISED_CONDITION,
    RIDGE_FLOAT_PERTURBATION, UNRESOLVED_SQUARES,
};
use crate::runtime::memory;
use std::sync::Arc;

pub struct Solution<T> {
    pub equations: NormalEquations<T>,
    pub estimate: Estimate,
    pub dependencies: Vec<Dependency>,
    /// The means of the features and the system's targets, or zeros without an intercept.
    pub center: Vec<Dd>,
    pub is_refined: bool,
    pub spans_constant: bool,
    omits_dependent: bool,
}

impl<T: Real> Solution<T> {
    pub fn new(moments: &Moments, objective: &Objective) -> Result<Self> {
        let equations = NormalEquations::new(moments, objective)?;
        let slopes = memory::with_capacity(moments.features * objective.targets.len())?;
        let mut estimate = Estimate { slopes, ..Estimate::default() };
        estimate.read(&equations);
        let mean = |j| if objective.intercept { moments.mean[j] } else { Dd::ZERO };
        Ok(Self {
            estimate,
            dependencies: Dependency::all_in(&equations.sweep)?,
            center: equations.columns().map(mean).collect(),
            is_refined: false,
            spans_constant: equations.spans_constant(moments),
            omits_dependent: objective.omits_dependent,
            equations,
        })
    }

    /// Whether an `f64` elimination is near enough to refine, with `allowance` times the usual room.
    pub fn is_refinable(&self, rows: u64, allowance: f64) -> bool {
        let equations = &self.equations;
        let perturbation = equations.sweep.perturbation / allowance;
        if equations.alpha > 0.0 {
            // A penalty leaves no column dependent, unless it is lost in the rounding.
            return perturbation <= RIDGE_FLOAT_PERTURBATION && !equations.has_collinear;
        }
        // Without spare rows, columns are dependent by their number, and no pass can confirm which.
        perturbation <= FLOAT_PERTURBATION && rows > equations.sweep.size as u64
    }

    pub(super) fn slopes_of(&self, target: usize) -> &[Dd] {
        let p = self.equations.sweep.size;
        &self.estimate.slopes[target * p..][..p]
    }

    pub fn squares(&self, target: usize, moments: &Moments) -> Squares {
        let equations = &self.equations;
        let column = moments.features + equations.targets[target];
        let total = moments.squares(column, self.spans_constant);
        let slopes = self.slopes_of(target);
        let estimate = &self.estimate.residuals[target];
        let mut rounding = equations.rounding_squares(moments, target, slopes);
        if estimate.squares_error > DERIVED_PROMISE * estimate.squares {
            rounding = rounding.max(UNRESOLVED_SQUARES * equations.term_squares(target, slopes));
        }
        let known = estimate.known_squares();
        let residual = if self.is_saturated(moments) { 0.0 } else { known.min(total) };
        if residual < total / 2.0 {
            return Squares { residual, explained: total - residual, rounding };
        }
        let mut explained = Dd::ZERO;
        with_simd!(|_| for (j, &slope) in slopes.iter().enumerate() {
            explained =
                explained.add_product(slope, moments.product(j, column, self.spans_constant));
        });
        Squares { residual, explained: explained.hi.max(0.0), rounding }
    }

    /// Whether there are as many parameters as rows.
    pub fn is_saturated(&self, moments: &Moments) -> bool {
        let parameters = self.equations.sweep.rank + usize::from(self.equations.intercept);
        self.equations.alpha == 0.0 && moments.rows <= parameters as u64
    }

    /// `is_continued` says that the summary holds `f64` sums whose rows are gone.
    pub fn accuracy(&self, moments: &Moments, is_continued: bool) -> Accuracy {
        let equations = &self.equations;
        let p = moments.features;
        let precision = Precision::of::<T>(self.is_refined);
        let mut accuracy = Accuracy {
            precision: if is_continued { Precision::Float } else { precision },
            error: 0.0,
            promised_error: if is_continued { CONTINUED_PROMISE } else { PROMISE },
            variance_error: if equations.alpha > 0.0 { 0.0 } else { equations.sweep.perturbation },
        };
        for (target, residual) in self.estimate.residuals.iter().enumerate() {
            let slopes = self.slopes_of(target);
            let error_variance = residual.error_variance;
            let mut error = equations.relative_error(target, slopes, error_variance);
            // The intercept is no part of the promise, so it only tips the balance beyond it.
            if is_continued || equations.inflation() * p as f64 > PROMISED_CONDITION.powi(2) {
                let intercept = (self.center[p + target] - dot(slopes, &self.center)).hi;
                let own = equations.intercept_error(slopes, intercept, error_variance);
                error = error.max(if is_continued { own } else { own.min(NEAR_MISS) });
            }
            accuracy.error = accuracy.error.max(error);
            let is_unresolved = residual.squares_error > DERIVED_PROMISE * residual.squares;
            if is_unresolved && equations.alpha == 0.0 && !self.is_saturated(moments) {
                let rounding = equations.rounding_squares(moments, target, slopes);
                let own = residual.relative_error(rounding, equations.term_squares(target, slopes));
                accuracy.variance_error = accuracy.variance_error.max(own);
            }
        }
        accuracy
    }

    /// The rank, and the null space if the solution is free to move in one.
    pub fn rank(&mut self, moments: &Moments) -> Result<(Rank, Option<NullSpace>)> {
        let sweep = &self.equations.sweep;
        let p = moments.features;
        if sweep.rank == p {
            return Ok((Rank::full(p, self.spans_constant), None));
        }
        let mut rank = Rank { independent: sweep.rank, ..Rank::full(p, self.spans_constant) };
        if self.omits_dependent {
            self.dependencies.iter().for_each(|own| rank.identified[own.column] = false);
            return Ok((Rank { omits_dependent: true, ..rank }, None));
        }
        let dependencies = std::mem::take(&mut self.dependencies);
        let null_space = NullSpace::new(sweep, dependencies, &moments.units.columns[..p])?;
        rank.identified = null_space.involved.iter().map(|&flag| !flag).collect();
        let variance = self.equations.origin_variance;
        let least = 1.0 / moments.weight.hi;
        rank.identified.push(!null_space.changes(sweep, &self.center, variance, least));
        Ok((rank, Some(null_space)))
    }

    /// The coefficients of the system's targets: those of least norm, given a null space.
    pub fn coefficients(
        &mut self,
        moments: &Moments,
        null_space: Option<&NullSpace>,
    ) -> Result<Coefficients> {
        let mut slopes = std::mem::take(&mut self.estimate.slopes);
        if let Some(null_space) = null_space {
            slopes.chunks_exact_mut(moments.features).for_each(|own| null_space.minimize_norm(own));
        }
        let coefficients = Coefficients {
            features: moments.features,
            has_intercept: self.equations.intercept,
            units: moments.units.select(self.equations.columns()),
            center: std::mem::take(&mut self.center),
            slopes,
        };
        coefficients.check_range(|j| self.equations.sweep.columns[j].size)?;
        Ok(coefficients)
    }

    /// The fit of the system's targets. It has a covariance if those are all the targets.
    pub fn into_fit(mut self, moments: &Arc<Moments>, is_continued: bool) -> Result<Fit> {
        let mut accuracy = self.accuracy(moments, is_continued);
        let norms_before = self.equations.standardized_norms(&self.estimate.slopes);
        let targets = self.equations.targets.len();
        let squares: Vec<Squares> = (0..targets).map(|t| self.squares(t, moments)).collect();
        let bread = (targets == moments.targets()).then(|| self.bread(&squares)).transpose()?;
        let (rank, null_space) = self.rank(moments)?;
        let coefficients = self.coefficients(moments, null_space.as_ref())?;
        if let Some(null_space) = null_space {
            // The least norm keeps the errors of the solution that it was reached from.
            let norms = self.equations.standardized_norms(&coefficients.slopes);
            let shrinkage = norms_before.iter().zip(norms).map(|(before, after)| before / after);
            let equations = &self.equations;
            let dependency_error = |own: &Dependency| {
                let variance = equations.sweep.perturbation * own.noise / NOISE_MARGIN;
                let size = equations.sweep.columns[own.column].size;
                if equations.is_constant(own.column) {
                    0.0
                } else {
                    (equations.inflation() * variance / size).sqrt()
                }
            };
            let of_dependencies =
                null_space.dependencies.iter().map(dependency_error).fold(0.0, f64::max);
            accuracy.error += of_dependencies + null_space.perturbation();
            accuracy.error *= shrinkage.fold(1.0, f64::max);
        }
        let sample = Sample::of(moments);
        let moments = Some(moments.clone());
        let fit = Fit::new(Solver::Normal, coefficients, sample, rank, squares, accuracy, moments);
        let covariance = bread.map(|bread| Covariance {
            bread,
            robust: None,
            test_freedom: fit.residual_freedom,
        });
        Ok(Fit { covariance, ..fit })
    }

    fn bread(&self, squares: &[Squares]) -> Result<Arc<Bread>> {
        let equations = &self.equations;
        let inflation = equations.inflation();
        let suits_float = inflation <= FLOAT_ROW_INFLATION
            && squares.iter().all(|sums| sums.residual >= FLOAT_ROW_RESIDUAL * sums.total());
        let row_error =
            if suits_float { 8.0 * f64::EPSILON * inflation.sqrt() } else { f64::INFINITY };
        Bread::new(&equations.sweep, &self.dependencies, equations.origin_variance, row_error)
            .map(Arc::new)
    }
}
