//! Leave-one-out errors without refitting: a row's residual divided by one minus its leverage.

use super::folds::{Split, fold_errors};
use super::ridge_path;
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{
    Fit, Objective, Precision, Spec, check_shape, fit, may_retry_as_tall, suits_dual_form,
};
use crate::inference::deletion::delete_each;
use crate::inference::projection::{DecisiveRows, Projection};
use crate::numeric::real::{Dd, Real, scaled};
use crate::numeric::thresholds::PROMISED_CONDITION;
use crate::runtime::memory;
use crate::solvers::dual;
use crate::solvers::normal::{self, Summary};
use crate::table::{Data, Rows};
use crate::{Result, require};

fn check_rows(rows: u64) -> Result<()> {
    require!(rows != 1, "leave-one-out needs at least 2 rows, but there is 1 sample");
    Ok(())
}

/// Whether the p×p form can stand in for an n×n form that failed. The bound is what double-double
/// leaves at the promised condition number.
fn is_within_promise(fit: &Fit) -> bool {
    let most = 100.0 * Dd::ROUNDOFF * PROMISED_CONDITION * PROMISED_CONDITION;
    fit.accuracy.precision < Precision::DoubleDouble
        || fit.bread().is_ok_and(|own| own.perturbation <= most)
}

/// Writes each row's squared error for each target, when it is left out of the fit. Absent rows
/// get NaN. Returns the fit of all the rows, and whether the errors keep their promise.
pub fn squared_errors(
    data: &Data,
    intercept: bool,
    alpha: f64,
    out: &mut [f64],
) -> Result<(Fit, bool)> {
    check_shape(data.rows.len(), data.features(), data.targets())?;
    let spec = Spec { intercept, alphas: &[alpha], ..Spec::default() };
    let objective = &spec.objectives(data.targets())?[0];
    let present = data.present_rows()?.map_or(data.rows.len(), |rows| rows.len());
    check_rows(present as u64)?;
    let is_wide = alpha > 0.0 && data.features() >= present;
    if is_wide
        && !dual::ridge_errors(data, intercept, &[alpha], out)?
            .concat()
            .iter()
            .any(|sum| sum.is_nan())
    {
        let pairs = out.chunks_exact_mut(data.targets()).zip(data.all_weights()?);
        pairs
            .for_each(|(squares, weight)| squares.iter_mut().for_each(|own| *own *= *own / weight));
        return Ok((fit(data, &spec)?, true));
    }
    if !suits_dual_form(data) {
        let mut summary = Summary::new(data);
        let start = normal::first_rung(data, objective)?;
        let whole = climb!(start, |T| errors_at::<T>(&mut summary, objective, out))?;
        out.iter_mut().for_each(|error| *error *= *error);
        let is_accurate = !is_wide || is_within_promise(&whole);
        return Ok((whole, is_accurate));
    }
    let whole = fit(data, &spec)?;
    let each_row = |row| Split { train: None, test: Rows::Span { start: row, end: row + 1 } };
    let splits: Vec<Split> = (0..data.x.rows()).map(each_row).collect();
    out.copy_from_slice(&fold_errors(data, &splits, intercept, &[alpha])?.mean_squares);
    Ok((whole, !is_wide))
}

/// Writes each row's error for each target, with its sign.
fn errors_at<T: Real>(
    summary: &mut Summary,
    objective: &Objective,
    out: &mut [f64],
) -> Result<Option<Fit>> {
    let Some(fit) = summary.attempt_for_rows::<T>(objective)? else { return Ok(None) };
    let data = summary.data;
    let projection = Projection::<T>::new(&fit, data, true)?;
    let q = projection.whitened;
    let targets = fit.targets();
    let in_user_units =
        |error: f64, target| scaled(error, fit.coefficients.target_exponent(target));
    let decisive = DecisiveRows::new::<T>(&fit)?;
    projection.map_rows(
        out,
        || Ok(()),
        |room, (), rows, out| {
            room.find_leverages(q);
            decisive.find(room, rows);
            let roots = room.reader.tile.column(data.width());
            for (i, out) in out.chunks_exact_mut(targets).enumerate() {
                for (target, out) in out.iter_mut().enumerate() {
                    let error = room.tile.column(q + target)[i] / (roots[i] * room.slack(i));
                    *out = in_user_units(error, target);
                }
            }
        },
    )?;
    if must_climb::<T>(decisive.are_ordinary()) {
        return Ok(None);
    }
    for deleted in delete_each(&fit, data, objective.alpha, decisive.into_rows())? {
        for (target, &error) in deleted.errors.iter().enumerate() {
            out[deleted.row * targets + target] = in_user_units(error, target);
        }
    }
    Ok(Some(fit))
}

/// The mean of the weighted squared leave-one-out errors of ridge fits, for each of the ascending
/// `alphas` and each target, and whether they keep their promise. Unless `errors` is empty it gets each
/// row, target and alpha's error times the root of its weight.
pub fn ridge_errors(
    data: &Data,
    intercept: bool,
    alphas: &[f64],
    errors: &mut [f64],
) -> Result<(Vec<f64>, bool)> {
    check_shape(data.rows.len(), data.features(), data.targets())?;
    require!(alphas.first().is_some_and(|&least| least > 0.0), "alphas must be above 0");
    let present = data.present_rows()?;
    let rows = present.as_ref().map_or(data.rows.len(), Vec::len);
    check_rows(rows as u64)?;
    let mut sums = None;
    // With as many columns as rows every leverage is near 1, and only the n×n form needs none.
    if data.features() >= rows {
        let own = dual::ridge_errors(data, intercept, alphas, errors)?;
        let failed = own.iter().position(|sums| sums.iter().any(|sum| sum.is_nan()));
        require!(
            failed.is_none() || may_retry_as_tall(data),
            "alpha={} is too small to be scored beside the largest columns of X. Bring them to \
             similar units first",
            alphas[failed.unwrap_or(0)]
        );
        sums = failed.is_none().then_some(own);
    }
    let is_wide = data.features() >= rows;
    let (sums, is_accurate) = match sums {
        Some(sums) => (sums, true),
        None => {
            let least = Spec { intercept, alphas: &alphas[..1], ..Spec::default() };
            let objectives = least.objectives(data.targets())?;
            let is_accurate = !is_wide || is_within_promise(&normal::fit_rows(data, &objectives)?);
            (tall_ridge_errors(data, intercept, alphas, errors)?, is_accurate)
        }
    };
    Ok((sums.iter().flatten().map(|sum| sum / rows as f64).collect(), is_accurate))
}

fn tall_ridge_errors(
    data: &Data,
    intercept: bool,
    alphas: &[f64],
    errors: &mut [f64],
) -> Result<Vec<Vec<f64>>> {
    let objective = |alpha| Objective::new(intercept, alpha, data.targets());
    let start = normal::first_rung(data, &objective(alphas[0]))?;
    let mut summary = Summary::new(data);
    let mut sums = Vec::new();
    while let Some(&alpha) = alphas.get(sums.len()) {
        let objective = objective(alpha);
        let first = sums.len();
        let served = climb!(start, |T| {
            let Some(base) = summary.attempt_for_rows::<T>(&objective)? else { return Ok(None) };
            match ridge_path::errors::<T>(&base, data, alphas, first, errors)? {
                None if T::IS_DOUBLE_DOUBLE => {
                    single_alpha::<T>(&mut summary, alphas, &objective, first, errors)
                }
                served => Ok(served),
            }
        });
        sums.extend(served?);
    }
    Ok(sums)
}

/// As [`ridge_path::errors`] for one alpha, where some rows need fits of their own.
fn single_alpha<T: Real>(
    summary: &mut Summary,
    alphas: &[f64],
    objective: &Objective,
    place: usize,
    errors: &mut [f64],
) -> Result<Option<Vec<Vec<f64>>>> {
    let data = summary.data;
    let mut own = memory::zeros::<f64>(data.rows.len() * data.targets())?;
    errors_at::<T>(summary, objective, &mut own)?;
    let mut sums = vec![0.0; data.targets()];
    for (row, weight) in own.chunks_exact_mut(data.targets()).zip(data.all_weights()?) {
        for (error, sum) in row.iter_mut().zip(&mut sums) {
            *error = if weight == 0.0 { 0.0 } else { *error * weight.sqrt() };
            *sum += *error * *error;
        }
    }
    errors.iter_mut().skip(place).step_by(alphas.len()).zip(own).for_each(|(out, own)| *out = own);
    Ok(Some(vec![sums]))
}
