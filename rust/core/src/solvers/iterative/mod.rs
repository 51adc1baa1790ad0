//! Least squares and ridge on a large sparse matrix, in memory that follows its entries.
//!
//! Conjugate gradients solve the normal equations in `f64`. Their residual is then measured from the
//! rows in double-double, and they solve for the correction, until that residual over the least
//! eigenvalue bounds the error: see `rounds`. A penalty bounds that eigenvalue. Without one, random
//! probes show it, and any dependent columns with it: see `dependence`.
//!
//! The fit has no covariance and no moments. It keeps the rows, to get those if they are asked for.

mod centered;
mod deferred;
mod dependence;
mod rounds;

pub use deferred::Deferred;

use crate::Result;
use crate::fit::{Accuracy, Coefficients, Fit, Objective, Precision, Sample, Squares};
use crate::numeric::Units;
use crate::numeric::real::Dd;
use crate::numeric::thresholds::{ITERATED_ERROR, MOST_FEATURES_KEPT, PROMISE};
use crate::runtime::memory;
use crate::table::Data;
use centered::Centered;
use dependence::{Probes, probe};
use rounds::{Budget, Lane, Normal};
use std::sync::Arc;

const LANES: usize = 4;
/// Few problems take fewer steps, so iterating is not tried unless it can afford these.
const USUAL_STEPS: f64 = 100.0;
/// Where nothing else fits in memory, a solve stops here. Its error bound then tells of it.
const MOST_STEPS: usize = 50_000;

/// Whether the square matrix of a direct solver is within the memory limit.
fn has_direct_solver(data: &Data) -> bool {
    let size = data.features().min(data.rows.len());
    memory::check_matrix::<Dd>(size, size + data.targets()).is_ok()
}

/// How many steps cost half as much as a direct solver, if the table is one to iterate on at all.
pub fn affordable_steps(data: &Data) -> Option<usize> {
    let entries = data.x.sparse_entries()? as f64 * data.rows.len() as f64 / data.x.rows() as f64;
    if !has_direct_solver(data) {
        return Some(MOST_STEPS * data.targets().div_ceil(LANES));
    }
    let size = data.features().min(data.rows.len()) as f64;
    let length = data.features().max(data.rows.len()) as f64;
    // Rough processor cycles, of the products, of passes over their matrix, and of eliminating it.
    let direct = 4.0 * entries * entries / length + 60.0 * size * size + size.powi(3) / 7.0;
    let step = 8.0 * entries + 30.0 * (size + length) + 100_000.0;
    let steps = direct / step / 2.0;
    let needed = USUAL_STEPS * data.targets().div_ceil(LANES) as f64;
    (size > MOST_FEATURES_KEPT as f64 && steps >= needed).then_some(steps as usize)
}

/// The fit, unless a direct solver is the better way: by its cost, or as iterating has failed.
pub fn fit(data: &Data, objectives: &[Objective]) -> Result<Option<Fit>> {
    let Some(steps) = affordable_steps(data) else { return Ok(None) };
    let mut budget = Budget { steps };
    let rows = Deferred::new(data, objectives)?;
    let Some(centered) = Centered::new(&rows)? else { return Ok(None) };
    let mut fits = Vec::new();
    for objective in objectives {
        let fit = fit_objective(&centered, objective, &mut budget)?;
        if has_direct_solver(data) && !fit.accuracy.error.le(&PROMISE) {
            return Ok(None);
        }
        fits.push(fit);
    }
    let fit = Fit::stack(fits, objectives)?;
    Ok(Some(Fit { deferred: Some(Arc::new(rows)), ..fit }))
}

fn fit_objective(centered: &Centered, objective: &Objective, budget: &mut Budget) -> Result<Fit> {
    let p = centered.squares.len();
    let mut normal = Normal::new(centered, objective.alpha)?;
    let mut lanes = Vec::new();
    for &target in &objective.targets {
        lanes.push(Lane::new(Some(target), memory::zeros(p)?, ITERATED_ERROR));
    }
    if normal.needs_probes() {
        // Probes fill the lanes that the targets leave, at no further cost.
        for seed in 0..LANES - lanes.len() % LANES {
            lanes.push(probe(&normal, seed)?);
        }
    }
    // The probes go first, as the others' bounds rest on them.
    for bundle in lanes.chunks_mut(LANES).rev() {
        normal.solve(bundle, budget)?;
    }
    let probes = Probes::new(lanes.split_off(objective.targets.len()));
    let (rank, solver) = probes.settle(&mut normal, &mut lanes, budget)?;

    let mut slopes = memory::with_capacity(p * lanes.len())?;
    let mut center = memory::collect(centered.means.iter().copied())?;
    let mut squares = Vec::new();
    let mut accuracy = Accuracy::new(Precision::Refined, 0.0);
    for (lane, &target) in lanes.iter().zip(&objective.targets) {
        slopes.extend(&lane.values);
        center.push(centered.target_mean(target));
        let explained = (centered.target_squares(target) - lane.squares).max(0.0);
        squares.push(Squares { residual: lane.squares, explained, rounding: 0.0 });
        accuracy.error =
            if lane.error.is_nan() { f64::INFINITY } else { accuracy.error.max(lane.error) };
    }
    let units = Units::plain(center.len());
    let coefficients =
        Coefficients { features: p, has_intercept: objective.intercept, units, center, slopes };
    let sample = Sample::of(&centered.targets);
    Ok(Fit::new(solver, coefficients, sample, rank, squares, accuracy, None))
}
