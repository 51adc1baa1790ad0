//! From the n×n system to a fit.

use super::kernel::{Kernel, is_well_conditioned};
use super::large_columns::{LargeColumns, magnitudes};
use super::problem::{Problem, Targets, with_problem};
use crate::Result;
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{
    Accuracy, Coefficients, Fit, Objective, Precision, Rank, Sample, Solver, Squares,
};
use crate::linalg::combine::combine;
use crate::linalg::null_space::{Dependency, NullSpace};
use crate::linalg::sweep::Sweep;
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::numeric::thresholds::Goal;
use crate::runtime::{memory, threads};
use crate::solvers::equations::least_exponent;
use crate::table::{Data, Reader, Rows, Table, Tile};
use std::sync::Arc;

/// The minimum-norm or ridge fit. `moments` is the p×p summary for it to keep, if any.
pub fn fit(data: &Data, objectives: &[Objective], moments: Option<Arc<Moments>>) -> Result<Fit> {
    with_problem(data, objectives[0].intercept, |problem| {
        // A penalty so large that it sets the units would leave the others out of range.
        let is_shared =
            least_exponent(objectives[0].alpha, problem.targets.moments.units.weight) < 0;
        let mut fits = Vec::new();
        for batch in objectives.chunks(if is_shared { objectives.len() } else { 1 }) {
            fits.extend(climb!(Precision::Float, |T| attempt::<T>(problem, batch, &moments))?);
        }
        Fit::stack(fits, objectives)
    })
}

/// What one objective's system says, before the pass that turns it into slopes.
struct DualSolution {
    rank: usize,
    error: f64,
    squares: Vec<Squares>,
    spans_constant: bool,
    /// For each target, the slopes of the kernel's large columns.
    large_slopes: Vec<Vec<Dd>>,
}

/// A fit for each objective, from one pass for the rows' products and one for the slopes.
pub fn attempt<T: Real>(
    problem: &Problem,
    objectives: &[Objective],
    moments: &Option<Arc<Moments>>,
) -> Result<Option<Vec<Fit>>> {
    let kernel = Kernel::new::<T>(problem, objectives[0].alpha)?;
    let mut combinations = Vec::new();
    let mut solutions = Vec::new();
    for objective in objectives {
        let sweep = kernel.eliminate::<T>(objective.alpha)?;
        if must_climb::<T>(is_well_conditioned(&sweep, Goal::VECTOR.relative)) {
            return Ok(None);
        }
        solutions.push(solve(problem, &kernel, objective, &sweep, &mut combinations)?);
    }
    let Problem { transposed, targets, intercept, .. } = problem;
    combinations
        .extend(targets.shares.iter().map(|&share| if *intercept { share } else { Dd::ZERO }));
    let p = transposed.rows();
    let count = combinations.len() / transposed.columns();
    let combined = combine_rows(transposed, kernel.exponent, &combinations)?;
    // Each fit has several lists with an entry for each feature, and stacking them copies those.
    memory::probe(p * (48 * objectives.len() + 2 * size_of::<Dd>() * count))?;
    let column = |c: usize| combined.iter().skip(c).step_by(count).copied();
    let mut columns = 0..count;
    let mut fits = Vec::new();
    for (objective, solution) in objectives.iter().zip(solutions) {
        let mut slopes = memory::with_capacity(p * objective.targets.len())?;
        columns.by_ref().take(objective.targets.len()).for_each(|c| slopes.extend(column(c)));
        let mean = |&t: &usize| if *intercept { targets.moments.mean[t] } else { Dd::ZERO };
        let mut units = targets.moments.units.select(objective.targets.iter().copied());
        units.columns.insert_many(0, std::iter::repeat_n(kernel.exponent, p));
        let mut center: Vec<Dd> =
            column(count - 1).chain(objective.targets.iter().map(mean)).collect();
        for (k, &j) in kernel.large.features.iter().enumerate() {
            (units.columns[j], center[j]) = (kernel.large.exponents[k], kernel.large.means[k]);
            let targets = slopes.chunks_exact_mut(p).zip(&solution.large_slopes);
            targets.for_each(|(slopes, large)| slopes[j] = large[k]);
        }
        let coefficients =
            Coefficients { features: p, has_intercept: *intercept, units, center, slopes };
        coefficients.check_range(|_| 1.0)?;
        let rank = if objective.alpha > 0.0 {
            Rank::full(p, *intercept)
        } else {
            let independent = solution.rank.saturating_sub((*intercept).into());
            Rank {
                independent,
                identified: vec![false; p + 1],
                spans_constant: solution.spans_constant,
                omits_dependent: false,
            }
        };
        let error =
            solution.error * intercept_magnification(&coefficients, &solution.squares, targets);
        if must_climb::<T>(error <= Goal::VECTOR.relative) {
            return Ok(None);
        }
        let accuracy = Accuracy::new(Precision::of::<T>(false), error);
        let sample = Sample::of(&targets.moments);
        let squares = solution.squares;
        fits.push(Fit::new(
            Solver::Dual,
            coefficients,
            sample,
            rank,
            squares,
            accuracy,
            moments.clone(),
        ));
    }
    Ok(Some(fits))
}

/// How many times the slopes' relative error the intercepts' may be, as offsets carry it there.
fn intercept_magnification(model: &Coefficients, squares: &[Squares], targets: &Targets) -> f64 {
    let p = model.features;
    let norm = |values: &[Dd]| values.iter().map(|value| value.hi * value.hi).sum::<f64>().sqrt();
    let magnification = |(target, squares): (usize, &Squares)| {
        let slopes = model.slopes_of(target);
        let intercept = (model.center[p + target] - dot(slopes, &model.center)).hi.abs();
        let spread = (squares.total() / targets.moments.weight.hi).sqrt();
        norm(&model.center[..p]) * norm(slopes) / (p as f64).sqrt() / intercept.max(spread)
    };
    squares.iter().enumerate().map(magnification).fold(1.0, f64::max)
}

/// Adds to `combinations` the factor on each row of X in each target's slopes.
fn solve<T: Real>(
    problem: &Problem,
    kernel: &Kernel,
    objective: &Objective,
    sweep: &Sweep<T>,
    combinations: &mut Vec<Dd>,
) -> Result<DualSolution> {
    let n = sweep.size;
    let targets = &problem.targets;
    let null_space = || NullSpace::new(sweep, Dependency::all_in(sweep)?, &vec![0; n]);
    let null_space = (sweep.rank < n).then(null_space).transpose()?;
    // What of a column lies in the null space cannot be fitted, and is the residual.
    let split = |column: &[Dd]| {
        let mut fitted = column.to_vec();
        null_space.iter().for_each(|null_space| null_space.minimize_norm(&mut fitted));
        let residual: Vec<Dd> =
            column.iter().zip(&fitted).map(|(&whole, &part)| whole - part).collect();
        (fitted, dot(&residual, &residual).hi)
    };
    let is_spanned = |column: &[Dd]| split(column).1 <= f64::EPSILON * dot(column, column).hi;
    let spans_constant = problem.intercept || objective.alpha == 0.0 && is_spanned(&targets.roots);
    let large = kernel.large.eliminate(sweep, kernel.exponent)?;
    let mut squares = Vec::new();
    let mut large_slopes = Vec::new();
    for &target in &objective.targets {
        let (fitted, residual) = split(&targets.columns[target]);
        let explained = targets.moments.squares(target, spans_constant) - residual;
        squares.push(Squares { residual, explained, rounding: 0.0 });
        let mut dual = sweep.solved(&fitted);
        large_slopes.push(large.take_from(&fitted, &mut dual));
        let sum = if problem.intercept { dot(&dual, &targets.roots) } else { Dd::ZERO };
        combinations.extend((0..n).map(|i| dual[i] * targets.roots[i] - sum * targets.shares[i]));
    }
    // Unlike the p×p form, this one depends on the units: a huge column can drown the others, and
    // make rows look dependent. With a penalty no row should.
    let is_drowned = sweep.rank < n
        && (objective.alpha > 0.0
            || !kernel.large.columns().all(is_spanned)
            || has_unlike_units(problem, &kernel.large)?);
    let error =
        if is_drowned { f64::INFINITY } else { sweep.perturbation.max(large.perturbation()) };
    Ok(DualSolution { rank: sweep.rank, error, squares, spans_constant, large_slopes })
}

/// Whether the largest values of two features that are not `large` differ by more than the input's
/// precision can spare.
fn has_unlike_units(problem: &Problem, large: &LargeColumns) -> Result<bool> {
    let mut sizes = magnitudes(problem.transposed)?;
    large.features.iter().for_each(|&j| sizes[j] = 0.0);
    sizes.retain(|&size| size > 0.0);
    let least = sizes.iter().copied().fold(f64::INFINITY, f64::min);
    Ok(sizes.iter().any(|size| size * problem.rounding.max(f64::EPSILON).sqrt() > least))
}

/// For each feature, its values combined by each row of `combinations`.
fn combine_rows(transposed: &Table, exponent: i32, combinations: &[Dd]) -> Result<Vec<Dd>> {
    let n = transposed.columns();
    let p = transposed.rows();
    let count = combinations.len() / transposed.columns();
    let mut combined = memory::zeros::<Dd>(p * count)?;
    if let Some(matrix) = transposed.as_sparse() {
        let scale = scaled(1.0, -exponent);
        with_simd!(|_| for (j, sums) in combined.chunks_exact_mut(count).enumerate() {
            for (i, value) in matrix.row(j) {
                for (c, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.add_product(combinations[c * n + i], Dd::from(value * scale));
                }
            }
        });
        return Ok(combined);
    }
    let none = Table::new(p);
    let units = Units { columns: vec![exponent; n].into(), weight: 0 };
    let data = Data::new(transposed, &none, None)?;
    let height = Reader::<Dd>::streaming_rows(&data).max(128);
    let tasks = Rows::first(p).chunks(height).zip(combined.chunks_mut(height * count));
    let scratch = || Ok((Reader::<Dd>::new(&data, &units, height)?, Tile::new(height, count)?));
    threads::for_each(tasks, n * p * (count + 1), scratch, |(reader, sums), (rows, out)| {
        reader.read(rows);
        reader.restore_low_parts();
        combine(&reader.tile, combinations, sums);
        out.iter_mut().enumerate().for_each(|(at, out)| *out = sums.get(at / count, at % count));
        Ok(())
    })?;
    Ok(combined)
}
