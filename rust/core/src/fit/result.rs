//! What a solver returns.

use super::{Coefficients, Objective, Precision};
use crate::Result;
use crate::inference::covariance::Covariance;
use crate::moments::Moments;
use crate::numeric::real::{Dd, Real};
use crate::numeric::thresholds::{
    CONTINUED_PROMISE, DERIVED_PROMISE, NEAR_MISS, PROMISE, PROMISED_CONDITION,
};
use crate::runtime::memory;
use crate::solvers::iterative::Deferred;
use std::sync::Arc;

/// A fitted linear model. Sums of squares and weights are in the units of its coefficients.
#[derive(Clone, Debug)]
pub struct Fit {
    pub solver: Solver,
    pub coefficients: Coefficients,
    pub sample: Sample,
    pub rank: Rank,
    /// The degrees of freedom of the residuals.
    pub residual_freedom: u64,
    /// For each target.
    pub squares: Vec<Squares>,
    pub accuracy: Accuracy,
    /// Only the p×p form gives one, and only if all targets have the same penalty.
    pub covariance: Option<Covariance>,
    /// The summary of the rows, which later rows can be merged into.
    pub moments: Option<Arc<Moments>>,
    /// Only if effects or instruments changed the columns. The moments and the sums of squares are
    /// then of the changed ones.
    pub reduction: Option<Box<Reduction>>,
    /// Only after iterating: the rows, for [`Self::completed`].
    pub(crate) deferred: Option<Arc<Deferred>>,
}

/// What a fit of changed columns needs to know of the model as it was given.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// The number of parameters of the fixed effects.
    pub absorbed_parameters: u64,
    pub is_instrumented: bool,
    /// For each target, in the user's units, the root of the sum of squares that R² compares the
    /// residuals with; and that of what the effects leave.
    pub total_norms: Vec<f64>,
    pub within_norms: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Solver {
    /// The p×p normal equations.
    Normal,
    /// The n×n form, for more columns than rows.
    Dual,
    /// The active-set method, for slopes that must not be negative.
    ActiveSet,
    Descent,
    /// None: the coefficients were given.
    Assigned,
    /// The fit was saved in format version 1, which does not say.
    Unrecorded,
    /// The lasso's or the elastic net's.
    Lasso,
    /// Conjugate gradients on a sparse matrix.
    Iterative,
    /// The same, where so many columns are dependent that the rank is only bounded.
    IterativeLeastNorm,
}

impl Solver {
    pub const ALL: [Self; 9] = [
        Self::Normal,
        Self::Dual,
        Self::ActiveSet,
        Self::Descent,
        Self::Assigned,
        Self::Unrecorded,
        Self::Lasso,
        Self::Iterative,
        Self::IterativeLeastNorm,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Dual => "dual",
            Self::ActiveSet => "active set",
            Self::Descent => "descent",
            Self::Assigned => "assigned",
            Self::Unrecorded => "unrecorded",
            Self::Lasso => "lasso",
            Self::Iterative | Self::IterativeLeastNorm => "iterative",
        }
    }
}

/// The rows that were fitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// Those with a weight other than 0.
    pub rows: u64,
    pub weight: Dd,
    /// The sum of the weights' logarithms, which the likelihood needs.
    pub log_weight: f64,
}

impl Sample {
    pub(crate) fn of(moments: &Moments) -> Self {
        Self { rows: moments.rows, weight: moments.weight, log_weight: moments.log_weight }
    }
}

#[derive(Clone, Debug)]
pub struct Rank {
    /// The number of independent features, centred if there is an intercept.
    pub independent: usize,
    /// Whether the data determines each slope, and then the intercept.
    pub identified: Vec<bool>,
    /// Whether there is an intercept, or features that add up to a constant. R² and F then compare
    /// the fit with the mean, and otherwise with 0.
    pub spans_constant: bool,
    /// Whether the features that are not identified were omitted, and so have slopes of 0.
    pub omits_dependent: bool,
}

impl Rank {
    pub(crate) fn full(features: usize, spans_constant: bool) -> Self {
        let identified = vec![true; features + 1];
        Self { independent: features, identified, spans_constant, omits_dependent: false }
    }
}

/// One target's sums of squares. A penalty counts as residual.
#[derive(Clone, Copy, Debug)]
pub struct Squares {
    pub residual: f64,
    pub explained: f64,
    /// A residual sum no larger than this may be only the rounding of the target.
    pub rounding: f64,
}

impl Squares {
    pub(crate) const UNKNOWN: Self =
        Self { residual: f64::NAN, explained: f64::NAN, rounding: 0.0 };

    pub(crate) fn total(self) -> f64 {
        self.residual + self.explained
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Accuracy {
    /// The rung of the ladder that gave the answer.
    pub precision: Precision,
    /// The estimated relative error of the standardised slopes.
    pub error: f64,
    /// What that may be without a warning.
    pub promised_error: f64,
    /// The estimated relative error of a variance.
    pub variance_error: f64,
}

impl Accuracy {
    /// For a fit that has no variances.
    pub(crate) fn new(precision: Precision, error: f64) -> Self {
        Self { precision, error, promised_error: PROMISE, variance_error: 0.0 }
    }

    pub(crate) fn worst(self, other: Self) -> Self {
        Self {
            precision: self.precision.max(other.precision),
            error: self.error.max(other.error),
            promised_error: self.promised_error.max(other.promised_error),
            variance_error: self.variance_error.max(other.variance_error),
        }
    }

    /// Whether the fit builds on `f64` sums whose rows are gone.
    pub fn continues_fit(&self) -> bool {
        self.promised_error >= CONTINUED_PROMISE
    }

    pub(crate) fn is_as_promised(&self) -> bool {
        self.error <= self.promised_error && self.variance_error <= DERIVED_PROMISE
    }
}

impl Fit {
    /// A fit with no covariance, whose parameters are its independent features and intercept.
    pub(crate) fn new(
        solver: Solver,
        coefficients: Coefficients,
        sample: Sample,
        rank: Rank,
        squares: Vec<Squares>,
        accuracy: Accuracy,
        moments: Option<Arc<Moments>>,
    ) -> Self {
        let parameters = rank.independent + usize::from(coefficients.has_intercept);
        Self {
            solver,
            coefficients,
            sample,
            rank,
            residual_freedom: sample.rows.saturating_sub(parameters as u64),
            squares,
            accuracy,
            covariance: None,
            moments,
            reduction: None,
            deferred: None,
        }
    }

    /// A model that only predicts, from a row of slopes and an intercept for each target.
    pub fn from_coefficients(slopes: &[f64], intercepts: &[f64]) -> Result<Self> {
        Coefficients::assigned(slopes, intercepts).map(Self::predicting)
    }

    /// Only what a prediction needs.
    pub fn compacted(&self) -> Self {
        let mut coefficients = self.coefficients.clone();
        coefficients.slopes.iter_mut().for_each(|slope| slope.lo = 0.0);
        let Self { sample, rank, squares, .. } = self;
        Self {
            sample: *sample,
            rank: rank.clone(),
            squares: squares.clone(),
            ..Self::predicting(coefficients)
        }
    }

    pub(crate) fn predicting(coefficients: Coefficients) -> Self {
        let rank = Rank::full(coefficients.features, true);
        let squares = vec![Squares::UNKNOWN; coefficients.targets()];
        let accuracy = Accuracy::new(Precision::Float, 0.0);
        Self::new(Solver::Assigned, coefficients, Sample::default(), rank, squares, accuracy, None)
    }

    /// One fit of all the targets, from a fit for each objective. It takes the units of the first.
    pub(crate) fn stack(mut parts: Vec<Self>, objectives: &[Objective]) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.swap_remove(0));
        }
        let first = &parts[0];
        let p = first.features();
        let targets: usize = parts.iter().map(Self::targets).sum();
        let mut all =
            Coefficients { slopes: memory::zeros(targets * p)?, ..first.coefficients.clone() };
        all.center.resize(p + targets, Dd::ZERO);
        all.units.columns.resize(p + targets, 0);
        let mut squares = vec![Squares::UNKNOWN; targets];
        let mut rank = &first.rank;
        let mut solver = first.solver;
        let mut accuracy = first.accuracy;
        for (part, objective) in parts.iter().zip(objectives) {
            let own = &part.coefficients;
            for (t, &target) in objective.targets.iter().enumerate() {
                for (j, slope) in own.slopes_of(t).iter().enumerate() {
                    all.slopes[target * p + j] =
                        slope.scaled(all.units.columns[j] - own.units.columns[j]);
                }
                // Refinement may have moved the centre of a dependent column, but only by rounding.
                let moved = (0..p).fold(Dd::ZERO, |sum, j| {
                    let center = own.center[j].scaled(own.units.columns[j] - all.units.columns[j]);
                    sum.add_product(all.slopes[target * p + j], all.center[j] - center)
                });
                all.center[p + target] = own.center[p + t] + moved;
                all.units.columns[p + target] = own.target_exponent(t);
                squares[target] = part.squares[t];
            }
            accuracy = accuracy.worst(part.accuracy);
            if part.rank.independent < rank.independent {
                rank = &part.rank;
                solver = part.solver;
            }
        }
        let accuracy = Accuracy { variance_error: 0.0, ..accuracy };
        // The last has the least penalty, so its summary is the least rescaled.
        let moments = parts[parts.len() - 1].moments.clone();
        Ok(Self::new(solver, all, first.sample, rank.clone(), squares, accuracy, moments))
    }

    pub fn features(&self) -> usize {
        self.coefficients.features
    }

    pub fn targets(&self) -> usize {
        self.squares.len()
    }

    /// Sets the degrees of freedom of the residuals, and of a classical covariance's tests.
    pub(crate) fn set_residual_freedom(&mut self, freedom: u64) {
        self.residual_freedom = freedom;
        self.covariance.iter_mut().for_each(|covariance| covariance.test_freedom = freedom);
    }

    /// The number of fitted parameters, apart from any fixed effects.
    pub fn parameters(&self) -> usize {
        self.rank.independent + usize::from(self.coefficients.has_intercept)
    }

    /// Whether the variances owe their error to the residuals, and not to the features.
    pub fn hides_residuals(&self) -> bool {
        self.bread().is_ok_and(|bread| self.accuracy.variance_error > bread.perturbation)
    }

    /// Whether the rank is full and the error estimates are within the promise.
    pub fn is_clean(&self) -> bool {
        self.rank.independent == self.features() && self.accuracy.is_as_promised()
    }

    /// Whether the promise holds. The estimate errs on the safe side, so a near miss counts only
    /// beyond the promised condition number.
    pub fn is_accurate(&self) -> Result<bool> {
        let is_near = Accuracy { promised_error: NEAR_MISS, ..self.accuracy }.is_as_promised();
        if self.accuracy.is_as_promised() || !is_near {
            return Ok(is_near || self.accuracy.is_as_promised());
        }
        Ok(self.independent_condition()? <= PROMISED_CONDITION)
    }
}
