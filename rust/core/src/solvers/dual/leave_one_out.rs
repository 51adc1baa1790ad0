//! Leave-one-out errors of ridge fits, from the diagonal of the n×n inverse.

use super::kernel::{Kernel, is_well_conditioned};
use super::large_columns::LargeSystem;
use super::problem::{Problem, Targets, with_problem};
use super::slopes::attempt;
use crate::Result;
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Objective, Precision};
use crate::linalg::sweep::Sweep;
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};
use crate::numeric::thresholds::DERIVED_PROMISE;
use crate::runtime::{memory, threads};
use crate::table::{Data, Reader, Rows};

/// For each of the ascending `alphas` and each target, the sum of the weighted squared leave-one-out
/// errors. Unless `out` is empty it gets each row, target and alpha's error times the root of its
/// weight. Sums are NaN if their alpha is too small for the n×n form to resolve, even by refitting.
pub fn ridge_errors(
    data: &Data,
    intercept: bool,
    alphas: &[f64],
    out: &mut [f64],
) -> Result<Vec<Vec<f64>>> {
    with_problem(data, intercept, |problem| {
        climb!(Precision::Float, |T| {
            let kernel = Kernel::new::<T>(problem, alphas[alphas.len() - 1])?;
            if !T::IS_DOUBLE_DOUBLE
                && must_climb::<T>(is_well_conditioned(
                    &kernel.eliminate::<T>(alphas[0])?,
                    DERIVED_PROMISE / 100.0,
                ))
            {
                return Ok(None);
            }
            let sums =
                ridge_sums(problem, &kernel, alphas, T::IS_DOUBLE_DOUBLE.then_some(data), out)?;
            Ok((!must_climb::<T>(!sums.iter().flatten().any(|sum| sum.is_nan()))).then_some(sums))
        })
    })
}

/// Rows that the shortcut leaves in doubt are refitted, if there is data to do that from.
fn ridge_sums(
    problem: &Problem,
    kernel: &Kernel,
    alphas: &[f64],
    refit_from: Option<&Data>,
    out: &mut [f64],
) -> Result<Vec<Vec<f64>>> {
    let n = problem.rows.len();
    let targets = problem.targets.columns.len();
    let start =
        if kernel.large.features.is_empty() { Precision::Float } else { Precision::DoubleDouble };
    let mut sums = Vec::new();
    out.fill(0.0);
    threads::fold_in_order(
        alphas.iter(),
        alphas.len() * n * n * (n / 24 + 8),
        || Ok(Vec::new()),
        |errors, &alpha| {
            let eigenvalue = problem.intercept.then_some(kernel.lift + kernel.penalty(alpha));
            *errors = climb!(start, |T| {
                let sweep = kernel.eliminate::<T>(alpha)?;
                let large = kernel.large.eliminate(&sweep, kernel.exponent)?;
                let errors = left_out_errors(&sweep, &large, &problem.targets, eigenvalue);
                Ok((!must_climb::<T>(!errors.iter().any(|error| error.is_nan()))).then_some(errors))
            })?;
            let Some(data) = refit_from else { return Ok(()) };
            for (row, errors) in errors.chunks_exact_mut(targets).enumerate() {
                if errors.iter().any(|error| error.is_nan())
                    && !refit_without(problem, data, row, alpha, errors)?
                {
                    break;
                }
            }
            Ok(())
        },
        |errors| {
            for (at, &error) in errors.iter().enumerate().take(out.len()) {
                let place = problem.rows.get(at / targets) * targets + at % targets;
                out[place * alphas.len() + sums.len()] = error;
            }
            let squares =
                |target| errors.iter().skip(target).step_by(targets).map(|own| own * own).sum();
            sums.push((0..targets).map(squares).collect());
            Ok(())
        },
    )?;
    Ok(sums)
}

/// Writes the weighted errors of one of the problem's rows under a fit of the others, if
/// that fit is accurate.
fn refit_without(
    problem: &Problem,
    data: &Data,
    row: usize,
    alpha: f64,
    errors: &mut [f64],
) -> Result<bool> {
    let mut others = memory::collect((0..problem.rows.len()).map(|i| problem.rows.get(i)))?;
    let own = [others.remove(row)];
    let objectives = [Objective::new(problem.intercept, alpha, errors.len())];
    let fits = with_problem(&data.select(Rows::List(&others))?, problem.intercept, |others| {
        attempt::<Dd>(others, &objectives, &None)
    })?;
    let Some(fit) = fits.iter().flatten().find(|fit| fit.accuracy.error <= DERIVED_PROMISE / 10.0)
    else {
        return Ok(false);
    };
    let model = &fit.coefficients;
    let p = data.features();
    let mut reader = Reader::<f64>::new(data, &model.units, 1)?;
    let mut gaps = memory::zeros::<Dd>(data.width())?;
    reader.read(Rows::List(&own));
    reader.copy_row(0, &mut gaps);
    add_multiple(&mut gaps, Dd::from(-1.0), &model.center);
    for (target, error) in errors.iter_mut().enumerate() {
        let residual = (gaps[p + target] - dot(model.slopes_of(target), &gaps)).hi;
        let exponent = model.target_exponent(target) + model.units.weight / 2;
        *error = scaled(residual * reader.weights()[0].sqrt(), exponent);
    }
    Ok(true)
}

/// The weighted error of each row and target: the dual solution over the inverse's diagonal. The
/// intercept is not penalised, so the inverse's part along it, of this eigenvalue, is taken out.
fn left_out_errors<T: Real>(
    sweep: &Sweep<T>,
    large: &LargeSystem,
    targets: &Targets,
    intercept: Option<f64>,
) -> Vec<f64> {
    let count = targets.columns.len();
    let units = &targets.moments.units;
    let mut errors = vec![f64::NAN; sweep.size * count];
    if sweep.rank < sweep.size || sweep.perturbation.max(large.perturbation()) > DERIVED_PROMISE {
        return errors;
    }
    let diagonal = |i: usize| {
        let along_intercept = intercept.map_or(0.0, |eigenvalue| targets.shares[i].hi / eigenvalue);
        let whole = sweep.columns[i].inverse;
        let left = whole - along_intercept - large.share_of_inverse(i);
        // A row with nearly all the weight leaves too little after that subtraction.
        let has_digits =
            left * DERIVED_PROMISE / 10.0 >= whole * sweep.perturbation.max(f64::EPSILON);
        if has_digits { left } else { f64::NAN }
    };
    let diagonal: Vec<f64> = (0..sweep.size).map(diagonal).collect();
    for (t, column) in targets.columns.iter().enumerate() {
        let mut dual = sweep.solved(column);
        let noise = dual.iter().zip(&sweep.columns).map(|(own, row)| own.hi * row.noise * own.hi);
        let error_variance = sweep.perturbation.max(large.perturbation()) * noise.sum::<f64>();
        large.take_from(column, &mut dual);
        // An error that is near 0 by chance is held to the size of the small ones.
        let size = |i: usize| (dual[i].hi / diagonal[i] / targets.roots[i].hi).abs();
        let mut sizes: Vec<f64> = (0..sweep.size).map(size).collect();
        let small = *sizes.select_nth_unstable_by(sweep.size / 10, f64::total_cmp).1;
        for (i, dual) in dual.iter().enumerate() {
            let rounding = (sweep.columns[i].inverse * error_variance).sqrt() / diagonal[i];
            if rounding <= DERIVED_PROMISE / 10.0 * size(i).max(small) * targets.roots[i].hi {
                let error = dual.hi / diagonal[i];
                errors[i * count + t] = scaled(error, units.columns[t] + units.weight / 2);
            }
        }
    }
    errors
}
