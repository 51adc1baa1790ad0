//! What the lasso is asked, and what it answers.

use super::point::{Penalty, Point};
use crate::fit::{Accuracy, Coefficients, Fit, Precision, Rank, Sample, Solver, Squares};
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Real, scaled};
use crate::numeric::thresholds::{CONTINUED_PROMISE, LASSO_PROMISE};
use crate::runtime::memory;
use crate::{Error, Result, require};
use std::sync::Arc;

/// More than this many penalties are refused before anything is allocated for them.
const MOST_PENALTIES: usize = 1_000_000;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub intercept: bool,
    /// Whether slopes must not be negative.
    pub positive: bool,
    /// The share of each alpha that is on the slopes' sizes and not their squares. Each has a path.
    pub l1_ratios: &'a [f64],
    /// Whether only the splits' errors are wanted, and no path of all the rows.
    pub folds_only: bool,
}

#[derive(Clone, Copy)]
pub enum Alphas<'a> {
    /// Equally many for each ratio in turn. They are quickest from the largest down.
    Given(&'a [f64]),
    /// From the least that leaves every slope 0 down to a share of that, in equal ratios.
    Grid { count: usize, least_share: f64 },
}

impl Settings<'_> {
    pub(super) fn check(&self, alphas: Alphas) -> Result<()> {
        let count = alphas.count(self);
        require!(
            (1..=MOST_PENALTIES).contains(&count),
            "there must be from 1 to {MOST_PENALTIES} penalties, but there are {count}"
        );
        for ratio in self.l1_ratios {
            require!((0.0..=1.0).contains(ratio), "l1_ratio must be from 0 to 1, not {ratio}");
        }
        match alphas {
            Alphas::Given(alphas) => {
                require!(
                    count.is_multiple_of(self.l1_ratios.len()),
                    "each l1_ratio needs its alphas"
                );
                for alpha in alphas {
                    let is_sound = (0.0..f64::INFINITY).contains(alpha);
                    require!(is_sound, "alpha must be finite and at least 0, not {alpha}");
                }
            }
            Alphas::Grid { .. } => {
                require!(
                    !self.l1_ratios.contains(&0.0),
                    "with l1_ratio=0 no alpha sets every coefficient to 0, so there is no automatic \
                     grid; pass the values as alphas"
                );
            }
        }
        Ok(())
    }

    /// The penalties of each ratio's path.
    pub(super) fn penalties(&self, alphas: &[f64]) -> Vec<Vec<Penalty>> {
        let path = |(alphas, &ratio): (&[f64], &f64)| {
            alphas.iter().map(|&alpha| Penalty::new(alpha, ratio)).collect()
        };
        alphas.chunks(alphas.len() / self.l1_ratios.len()).zip(self.l1_ratios).map(path).collect()
    }
}

impl Alphas<'_> {
    pub(super) fn count(&self, settings: &Settings) -> usize {
        match self {
            Self::Given(alphas) => alphas.len(),
            Self::Grid { count, .. } => count.saturating_mul(settings.l1_ratios.len()),
        }
    }

    /// The values. `moments` must hold the feature whose product with a target is the largest.
    pub(super) fn resolved(&self, settings: &Settings, moments: &Moments) -> Result<Vec<f64>> {
        let (count, least_share) = match *self {
            Self::Given(alphas) => return Ok(alphas.to_vec()),
            Self::Grid { count, least_share } => (count, least_share),
        };
        let p = moments.features;
        let mut largest = 0.0_f64;
        for (j, target) in (0..p).flat_map(|j| (p..moments.width).map(move |target| (j, target))) {
            let pull = (moments.product(j, target, settings.intercept) / moments.weight).hi;
            let exponent = moments.units.columns[j] + moments.units.columns[target];
            let pull = if settings.positive { pull.max(0.0) } else { pull.abs() };
            largest = largest.max(scaled(pull, exponent));
        }
        if largest == 0.0 {
            // Every slope is 0 at any penalty. The value is scikit-learn's.
            return Ok(vec![1e-15; self.count(settings)]);
        }
        let share = |step: usize| least_share.powf(step as f64 / (count - 1).max(1) as f64);
        let mut alphas = Vec::new();
        for ratio in settings.l1_ratios {
            alphas.extend((0..count).map(|step| largest / ratio * share(step)));
        }
        let is_in_range = alphas.iter().all(|alpha| alpha.is_finite());
        require!(is_in_range, "the alphas would be beyond the range of float64; rescale X or y");
        Ok(alphas)
    }
}

/// The minimisers of all the rows, and the folds' errors.
pub struct Paths {
    /// For each ratio in turn.
    pub alphas: Vec<f64>,
    /// By target, and then as the alphas.
    pub points: Vec<Point>,
    /// The root mean squared error of the test rows, by split and then as the points.
    pub test_errors: Vec<f64>,
    /// The largest estimated error of the slopes in any split.
    pub fold_error: f64,
    pub features: usize,
    intercept: bool,
    sample: Sample,
    weight_exponent: i32,
    /// The summary of all the columns, if one was made.
    pub(super) moments: Option<Arc<Moments>>,
    /// Whether that holds `f64` sums whose rows are gone.
    pub(super) is_continued: bool,
}

impl Paths {
    /// With no points yet. `sample` is a summary of any columns of the rows.
    pub(super) fn new(
        alphas: Vec<f64>,
        features: usize,
        settings: &Settings,
        sample: &Moments,
    ) -> Self {
        Self {
            alphas,
            points: Vec::new(),
            test_errors: Vec::new(),
            fold_error: 0.0,
            features,
            intercept: settings.intercept,
            sample: Sample::of(sample),
            weight_exponent: sample.units.weight,
            moments: None,
            is_continued: false,
        }
    }

    /// The largest estimated error of the slopes, in any fold too, if it is beyond the promise.
    pub fn excess_error(&self) -> Option<f64> {
        let error = self.points.iter().map(|point| point.error).fold(self.fold_error, f64::max);
        (error > LASSO_PROMISE).then_some(error)
    }

    /// Each target's point at one of the alphas.
    pub fn points_at(&self, index: usize) -> impl Iterator<Item = &Point> {
        self.points.iter().skip(index).step_by(self.alphas.len())
    }

    /// The model at one of the alphas.
    pub fn fit(&self, index: usize) -> Result<Fit> {
        require!(index < self.alphas.len().min(self.points.len()), "there is no point {index}");
        let p = self.features;
        let targets = self.points.len() / self.alphas.len();
        let mut coefficients = Coefficients {
            features: p,
            has_intercept: self.intercept,
            units: Units { weight: self.weight_exponent, ..Units::plain(p + targets) },
            center: memory::zeros(p + targets)?,
            slopes: memory::zeros(p * targets)?,
        };
        let mut accuracy = Accuracy::new(Precision::Float, 0.0);
        let mut squares = Vec::new();
        for (target, point) in self.points_at(index).enumerate() {
            coefficients.units.columns[p + target] = point.exponent;
            coefficients.center[p + target] = point.target_mean;
            for term in &point.terms {
                coefficients.center[term.column] = term.mean;
                coefficients.slopes[target * p + term.column] = term.slope.scaled(-point.exponent);
            }
            if !coefficients.intercept(target).is_finite() {
                return Err(Error::InterceptOutOfRange);
            }
            let precision =
                if point.is_double_double { Precision::DoubleDouble } else { Precision::Float };
            accuracy = accuracy.worst(Accuracy::new(precision, point.error));
            let [total, residual] = [point.variance, point.residual_variance]
                .map(|variance| variance * self.sample.weight.to_f64());
            squares.push(Squares { residual, explained: total - residual, rounding: 0.0 });
        }
        accuracy.promised_error = if self.is_continued { CONTINUED_PROMISE } else { LASSO_PROMISE };
        let rank = Rank::full(p, self.intercept);
        let moments = self.moments.clone();
        Ok(Fit::new(Solver::Lasso, coefficients, self.sample, rank, squares, accuracy, moments))
    }
}
