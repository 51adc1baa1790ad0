//! The p×p normal equations: summarise, eliminate and refine, at the precision that the data needs.

use super::equations::least_exponent;
use super::perfect::confirm_perfect_fits;
use super::refinement::{Source, refine};
use super::solution::Solution;
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Fit, Objective, Precision, check_present};
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::Real;
use crate::numeric::thresholds::{FEW_FEATURES, Goal, SMALL_TABLE};
use crate::table::{Data, Rows};
use crate::{Error, Result};
use smallvec::SmallVec;
use std::sync::Arc;

/// The eliminated systems that wait together for one pass over the rows take at most this.
const BATCH_BYTES: usize = 256 << 20;
/// A sample has this many rows for each feature, which keeps its condition number within a small
/// factor of the table's.
const SAMPLE_ROWS_PER_FEATURE: usize = 4;
/// A sample is taken only where it is at most one row in this many.
const SAMPLE_INTERVAL: usize = 50;
/// The `f64` pass is skipped only if the sample is this many times too ill-conditioned for it.
const SAMPLE_ALLOWANCE: f64 = 10.0;

/// Fits the rows, and keeps their summary.
pub fn fit_rows(data: &Data, objectives: &[Objective]) -> Result<Fit> {
    fit_rows_from(first_rung(data, &objectives[objectives.len() - 1])?, data, objectives)
}

/// As [`fit_rows`], starting at this rung of the ladder.
pub fn fit_rows_from(start: Precision, data: &Data, objectives: &[Objective]) -> Result<Fit> {
    let mut summary = Summary::new(data);
    climb!(start, |T| summary.attempt::<T>(objectives))
}

/// Fits a summary whose rows are no longer at hand.
pub fn fit_summary(moments: &Arc<Moments>, objectives: &[Objective]) -> Result<Fit> {
    let is_small = moments.features <= FEW_FEATURES;
    let start = if is_small { Precision::DoubleDouble } else { Precision::Float };
    climb!(start, |T| attempt::<T>(&mut moments.clone(), Source::Summary, objectives))
}

/// Rows, and their summary at the highest precision that has been asked for.
pub struct Summary<'a> {
    pub data: &'a Data<'a>,
    moments: Option<Arc<Moments>>,
}

impl<'a> Summary<'a> {
    pub fn new(data: &'a Data<'a>) -> Self {
        Self { data, moments: None }
    }

    /// The fit at precision `T`, or `None` if that is not enough.
    pub fn attempt<T: Real>(&mut self, objectives: &[Objective]) -> Result<Option<Fit>> {
        let kept = self
            .moments
            .take()
            .filter(|moments| !T::IS_DOUBLE_DOUBLE || !moments.was_summed_in_f64());
        let moments = match kept {
            Some(moments) => moments,
            None => Arc::new(Moments::summed_in::<T>(self.data)?),
        };
        attempt::<T>(self.moments.insert(moments), Source::Rows(self.data), objectives)
    }

    /// As [`Self::attempt`], where `T` must also be enough for work on the rows.
    pub fn attempt_for_rows<T: Real>(&mut self, objective: &Objective) -> Result<Option<Fit>> {
        let fit = self.attempt::<T>(std::slice::from_ref(objective))?;
        Ok(fit.filter(|fit| !must_climb::<T>(fit.row_precision() < Precision::DoubleDouble)))
    }
}

/// Where to start. A few rows show when a pass in `f64` would be wasted.
pub fn first_rung(data: &Data, objective: &Objective) -> Result<Precision> {
    let count = SAMPLE_ROWS_PER_FEATURE * data.features() + 64;
    if data.rows.len() < SAMPLE_INTERVAL * count || data.x.as_sparse().is_some() {
        return Ok(Precision::Float);
    }
    let rows: Vec<usize> = data.rows.sample(count).collect();
    let sample = Data { rows: Rows::List(&rows), ..*data };
    let alpha = objective.alpha * count as f64 / data.rows.len() as f64;
    let suits_float = || {
        let moments = Moments::summed_in::<f64>(&sample)?;
        if !moments.units.is_plain() || 2 * moments.rows < count as u64 {
            return Ok(true);
        }
        let solution =
            Solution::<f64>::new(&moments, &Objective::new(objective.intercept, alpha, 0))?;
        Ok(solution.is_refinable(moments.rows, SAMPLE_ALLOWANCE)
            && refine(&mut [solution], &moments, Source::Rows(&sample), Goal::VECTOR)?)
    };
    match suits_float() {
        Ok(false) => Ok(Precision::DoubleDouble),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        // The whole pass will report the first bad value, which need not be the sample's.
        _ => Ok(Precision::Float),
    }
}

/// Units in which the penalty stays in range, if the summary's own are not such.
fn penalty_units(moments: &Moments, alpha: f64) -> Option<Units> {
    let least = least_exponent(alpha, moments.units.weight);
    let features = &moments.units.columns[..moments.features];
    features.iter().any(|&exponent| exponent < least).then(|| {
        let mut units = moments.units.clone();
        units.columns[..moments.features].iter_mut().for_each(|own| *own = least.max(*own));
        units
    })
}

/// The summary, rescaled if that is needed to keep the penalty in range.
pub fn suited_to_penalty(moments: &Arc<Moments>, alpha: f64) -> Result<Arc<Moments>> {
    let Some(units) = penalty_units(moments, alpha) else { return Ok(moments.clone()) };
    let mut rescaled = moments.copied()?;
    rescaled.rescale(&units);
    Ok(Arc::new(rescaled))
}

fn attempt<T: Real>(
    moments: &mut Arc<Moments>,
    source: Source,
    objectives: &[Objective],
) -> Result<Option<Fit>> {
    check_present(moments.rows)?;
    let needs_own_units = penalty_units(moments, objectives[0].alpha).is_some();
    let system_bytes = size_of::<T>() * moments.features * moments.width;
    let batch = if needs_own_units { 1 } else { (BATCH_BYTES / system_bytes.max(1)).max(1) };
    let mut fits = Vec::with_capacity(objectives.len());
    for batch in objectives.chunks(batch) {
        let is_solved = if needs_own_units {
            solve::<T>(&mut suited_to_penalty(moments, batch[0].alpha)?, source, batch, &mut fits)?
        } else {
            solve::<T>(moments, source, batch, &mut fits)?
        };
        if !is_solved {
            return Ok(None);
        }
    }
    Fit::stack(fits, objectives).map(Some)
}

/// Adds a fit for each objective, refining them together. Returns whether `T` was precise enough.
fn solve<T: Real>(
    moments: &mut Arc<Moments>,
    source: Source,
    objectives: &[Objective],
    fits: &mut Vec<Fit>,
) -> Result<bool> {
    let mut solutions = SmallVec::<[Solution<T>; 1]>::new();
    for objective in objectives {
        let solution = Solution::<T>::new(moments, objective)?;
        if must_climb::<T>(solution.is_refinable(moments.rows, 1.0)) {
            return Ok(false);
        }
        solutions.push(solution);
    }
    let (goal, is_continued) = match source {
        Source::Rows(data) if data.rows.len() * data.width() <= SMALL_TABLE => (Goal::EACH, false),
        Source::Rows(_) => (Goal::VECTOR, false),
        Source::Summary if moments.was_summed_in_f64() => (Goal::CONTINUED, true),
        Source::Summary => (Goal::VECTOR, false),
    };
    // Only an anchor adds anything to a summary's own elimination in double-double.
    let is_anchored = (moments.features..moments.width).any(|j| moments.anchor(j).is_some());
    let can_refine = matches!(source, Source::Rows(_)) || !T::IS_DOUBLE_DOUBLE || is_anchored;
    if can_refine && must_climb::<T>(refine(&mut solutions, moments, source, goal)?) {
        return Ok(false);
    }
    for solution in &solutions {
        if must_climb::<T>(solution.dependencies_stand(moments, source)?) {
            return Ok(false);
        }
    }
    solutions[solutions.len() - 1].anchor_hidden_residuals(moments, source)?;
    for solution in solutions {
        let mut fit = solution.into_fit(moments, is_continued)?;
        if let Source::Rows(data) = source {
            confirm_perfect_fits(&mut fit, data)?;
        }
        if must_climb::<T>(fit.accuracy.is_as_promised()) {
            return Ok(false);
        }
        fits.push(fit);
    }
    Ok(true)
}
