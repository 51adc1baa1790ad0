//! More columns than rows, through the n×n form: `β = Xᵀa` where `(XXᵀ + αI)·a = y`.
//!
//! `XXᵀ` is the [`Moments`] of the transposed table, and is centred afterwards. Centring makes the
//! roots of the weights a null vector, so a multiple of their outer product is added. That changes
//! no solution, since the centred `y` has no part along them.

use super::large_columns::{LargeColumns, LargeSystem, magnitudes};
use super::system::{Goal, least_exponent};
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{
    Accuracy, Coefficients, Fit, Objective, Precision, Rank, Sample, Solver, Squares, check_present,
};
use crate::linalg::combine::combine;
use crate::linalg::null_space::{Dependency, NullSpace};
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::{Moments, roundoff};
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};
use crate::numeric::thresholds::{DERIVED_PROMISE, MOST_ROUNDING_SHARE, NOISE_MARGIN};
use crate::runtime::{memory, threads};
use crate::table::{Data, Dense, Reader, Rows, Table, Tile, Transposed};
use crate::{Error, Result};
use std::sync::Arc;

/// The present rows, with X transposed.
struct Problem<'a> {
    /// A row for each feature.
    transposed: &'a Table<'a>,
    /// The row of the data behind each of its columns.
    rows: Rows<'a>,
    /// The relative rounding of the coarsest type in X.
    rounding: f64,
    intercept: bool,
    targets: Targets,
}

fn with_problem<R>(
    data: &Data,
    intercept: bool,
    solve: impl FnOnce(&Problem) -> Result<R>,
) -> Result<R> {
    let present = data.present_rows()?;
    let data = Data { rows: present.as_deref().map_or(data.rows, Rows::List), ..*data };
    check_present(data.rows.len() as u64)?;
    memory::check_matrix::<Dd>(data.rows.len(), data.rows.len())?;
    let targets = Targets::new(&data, intercept)?;
    let rounding = data.x.coarsest_rounding();
    let transposed = Transposed::new(&data)?;
    solve(&Problem {
        transposed: &transposed.table()?,
        rows: data.rows,
        rounding,
        intercept,
        targets,
    })
}

/// The targets, centred and weighted as the rows of `X` will be.
struct Targets {
    moments: Moments,
    roots: Vec<Dd>,
    /// Each row's share of the total weight.
    shares: Vec<Dd>,
    columns: Vec<Vec<Dd>>,
}

impl Targets {
    fn new(data: &Data, intercept: bool) -> Result<Self> {
        let (none, rows, y) = (Table::new(data.x.rows()), data.rows.len(), data.y);
        let data = Data { x: &none, ..*data };
        let moments = Moments::from_data(&data)?;
        let mut reader = Reader::<Dd>::new(&data, &moments.units, rows)?;
        reader.read(data.rows);
        let roots: Vec<Dd> = (0..rows).map(|i| reader.tile.get(i, y.columns())).collect();
        let shares = reader.weights()[..rows]
            .iter()
            .map(|&weight| Dd::from(weight) / moments.weight)
            .collect();
        let column = |t: usize| {
            let center = if intercept { moments.mean[t] } else { Dd::ZERO };
            let low = reader.low_parts().iter().find(|(column, _)| *column == t);
            let value = |i: usize| Dd {
                hi: reader.tile.column(t)[i],
                lo: low.map_or(0.0, |(_, low)| low[i]),
            };
            (0..rows).map(|i| (value(i) - center) * roots[i]).collect()
        };
        let columns = (0..y.columns()).map(column).collect();
        Ok(Self { moments, roots, shares, columns })
    }
}

/// The centred and weighted products of the rows with each other, all in one unit.
struct Kernel {
    /// A row of entries for each row of the data, used from the diagonal on.
    matrix: Vec<Dd>,
    /// For each row, the noise of its sums and the rounding of its input type.
    errors: Vec<[f64; 2]>,
    /// The eigenvalue along the roots of the weights.
    lift: f64,
    exponent: i32,
    weight_exponent: i32,
    /// The columns that the products leave out.
    large: LargeColumns,
}

impl Kernel {
    /// Takes the sums in `T`, in units that suit penalties up to `alpha`.
    fn new<T: Real>(problem: &Problem, alpha: f64) -> Result<Self> {
        let Problem { transposed, targets, .. } = problem;
        let (none, n) = (Table::new(transposed.rows()), transposed.columns());
        let shares = problem.intercept.then_some(targets.shares.as_slice());
        let large = if T::WIDE {
            LargeColumns::find(transposed, &targets.roots, shares)?
        } else {
            LargeColumns::default()
        };
        let mask = large.mask(transposed.rows())?;
        let mask = mask.as_deref().map(|weights| Table::from(Dense::from_rows(weights, 1)));
        let offsets =
            if !T::WIDE && problem.intercept { typical_values(transposed)? } else { Vec::new() };
        let transposed = &transposed.less(&offsets);
        let mut moments = Moments::summed_in::<T>(&Data::new(transposed, &none, mask.as_ref())?)
            .map_err(|error| match error {
                Error::NotFinite { argument, row, column, value } => {
                    Error::NotFinite { argument, row: problem.rows.get(column), column: row, value }
                }
                other => other,
            })?;
        let weight_exponent = targets.moments.units.weight;
        let largest = (0..n).map(|i| moments.exponent(i)).max().flatten().unwrap_or(0);
        let exponent = largest.max(least_exponent(alpha, weight_exponent));
        let units = Units { columns: vec![exponent; n].into(), weight: 0 };
        if units != moments.units {
            moments.rescale(&units);
        }
        let (mut means, mut grand_mean) = (vec![Dd::ZERO; n], Dd::ZERO);
        let (mut lift, mut typical_size, mut typical_noise) = (0.0, 0.0, 0.0);
        if problem.intercept {
            means = moments.times(&targets.shares, false);
            grand_mean = dot(&means, &targets.shares);
            for (i, share) in targets.shares.iter().enumerate() {
                let centered = moments.product(i, i, false) - means[i].scaled(1) + grand_mean;
                lift += share.hi * centered.hi.abs() / n as f64;
                typical_size += share.hi * moments.raw_squares(i);
                typical_noise += share.hi * moments.noise[i];
            }
            lift = lift.max(1e-20 * typical_size).max(1e-100);
        }
        let summed_in_f64 = moments.was_summed_in_f64();
        let roundoff =
            roundoff::<Dd, Dd>(n, moments.depth) + f64::from(summed_in_f64) * f64::ROUNDOFF;
        let (roots, mut errors) = (&targets.roots, Vec::new());
        for i in 0..n {
            let (weight, size) = (roots[i].hi.powi(2), moments.raw_squares(i));
            let noise = moments.noise[i] + typical_noise + roundoff * (size + typical_size);
            errors.push([weight * noise, weight * problem.rounding.powi(2) * size]);
            let (offset, factor) =
                (grand_mean + Dd::from(lift) - means[i], moments.weight * moments.mean[i]);
            let row = &mut moments.cross[i * n..][..n];
            with_simd!(|_| for j in i..n {
                row[j] = (row[j].add_product(factor, moments.mean[j]) - means[j] + offset)
                    * roots[i]
                    * roots[j];
            });
        }
        Ok(Self {
            matrix: moments.cross,
            errors,
            lift: lift * targets.moments.weight.hi,
            exponent,
            weight_exponent,
            large,
        })
    }

    fn penalty(&self, alpha: f64) -> f64 {
        scaled(alpha, -2 * self.exponent - self.weight_exponent)
    }

    fn eliminate<T: Real>(&self, alpha: f64) -> Result<Sweep<T>> {
        let (n, alpha) = (self.errors.len(), self.penalty(alpha));
        let mut sweep = Sweep::<T>::new(n, n)?;
        for (i, &[noise, rounding]) in self.errors.iter().enumerate() {
            let row = &mut sweep.matrix[i * n..][i..n];
            row.iter_mut()
                .zip(&self.matrix[i * n + i..])
                .for_each(|(own, &entry)| *own = T::from_dd(entry));
            row[0] = row[0] + T::from(alpha);
            let size = row[0].to_f64();
            let noise = noise + roundoff::<T, Dd>(n, 0) * size;
            sweep.columns[i] = Column {
                size,
                noise,
                tolerance: NOISE_MARGIN * noise,
                input_error: if alpha > 0.0 { 0.0 } else { rounding.sqrt() },
                most_input_squares: MOST_ROUNDING_SHARE * size,
                inverse: 0.0,
            };
        }
        sweep.run(n)?;
        Ok(sweep)
    }
}

/// Each feature's median over three rows, or nothing if `f64` cannot take that off. With an
/// intercept that changes no slope, and it keeps offsets from swamping the rows' products.
fn typical_values(transposed: &Table) -> Result<Vec<f64>> {
    let (p, n) = (transposed.rows(), transposed.columns());
    let Some(matrix) = transposed.as_dense().filter(|_| n >= 3) else { return Ok(Vec::new()) };
    let mut values = memory::zeros::<f64>(3 * p)?;
    for (k, values) in values.chunks_exact_mut(p).enumerate() {
        matrix.column((2 * k + 1) * n / 6).load(Rows::first(p), values, p);
    }
    for j in 0..p {
        let (a, b, c) = (values[j], values[p + j], values[2 * p + j]);
        values[j] = a.min(b).max(a.max(b).min(c));
    }
    values.truncate(p);
    Ok(if values.iter().all(|value| value.abs() < (1_u64 << 52) as f64) {
        values
    } else {
        Vec::new()
    })
}

fn is_well_conditioned<T: Real>(sweep: &Sweep<T>, error: f64) -> bool {
    sweep.rank == sweep.size && sweep.perturbation <= error
}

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
fn attempt<T: Real>(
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
    let (p, count) = (transposed.rows(), combinations.len() / transposed.columns());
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
            }
        };
        let error =
            solution.error * intercept_magnification(&coefficients, &solution.squares, targets);
        if must_climb::<T>(error <= Goal::VECTOR.relative) {
            return Ok(None);
        }
        let accuracy = Accuracy::new(Precision::of::<T>(false), error);
        let (sample, squares) = (Sample::of(&targets.moments), solution.squares);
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
    let (n, targets) = (sweep.size, &problem.targets);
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
    let (mut squares, mut large_slopes) = (Vec::new(), Vec::new());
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
    let (n, p, count) =
        (transposed.columns(), transposed.rows(), combinations.len() / transposed.columns());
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
    let (none, units) = (Table::new(p), Units { columns: vec![exponent; n].into(), weight: 0 });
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

/// Sums the weighted squared leave-one-out errors over rows and targets, for each of the ascending
/// `alphas`. Unless `out` is empty it gets each row, target and alpha's own. A sum is NaN if its
/// alpha is too small for the n×n form to resolve, even by refitting.
pub fn ridge_errors(
    data: &Data,
    intercept: bool,
    alphas: &[f64],
    out: &mut [f64],
) -> Result<Vec<f64>> {
    with_problem(data, intercept, |problem| {
        climb!(Precision::Float, |T| {
            let kernel = Kernel::new::<T>(problem, alphas[alphas.len() - 1])?;
            if !T::WIDE
                && must_climb::<T>(is_well_conditioned(
                    &kernel.eliminate::<T>(alphas[0])?,
                    DERIVED_PROMISE / 100.0,
                ))
            {
                return Ok(None);
            }
            let sums = ridge_sums(problem, &kernel, alphas, T::WIDE.then_some(data), out)?;
            Ok((!must_climb::<T>(!sums.iter().any(|sum| sum.is_nan()))).then_some(sums))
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
) -> Result<Vec<f64>> {
    let (n, targets) = (problem.rows.len(), problem.targets.columns.len());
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
            sums.push(errors.iter().sum());
            Ok(())
        },
    )?;
    Ok(sums)
}

/// Writes the weighted squared errors of one of the problem's rows under a fit of the others, if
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
    let (model, p) = (&fit.coefficients, data.features());
    let mut reader = Reader::<f64>::new(data, &model.units, 1)?;
    let mut gaps = memory::zeros::<Dd>(data.width())?;
    reader.read(Rows::List(&own));
    reader.copy_row(0, &mut gaps);
    add_multiple(&mut gaps, Dd::from(-1.0), &model.center);
    for (target, error) in errors.iter_mut().enumerate() {
        let residual = (gaps[p + target] - dot(model.slopes_of(target), &gaps)).hi;
        let exponent = model.target_exponent(target) + model.units.weight / 2;
        *error = scaled(residual * reader.weights()[0].sqrt(), exponent).powi(2);
    }
    Ok(true)
}

/// The squared error of each row and target: the dual solution over the inverse's diagonal. The
/// intercept is not penalised, so the inverse's part along it, of this eigenvalue, is taken out.
fn left_out_errors<T: Real>(
    sweep: &Sweep<T>,
    large: &LargeSystem,
    targets: &Targets,
    intercept: Option<f64>,
) -> Vec<f64> {
    let (count, units) = (targets.columns.len(), &targets.moments.units);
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
            let doubt = (sweep.columns[i].inverse * error_variance).sqrt() / diagonal[i];
            if doubt <= DERIVED_PROMISE / 10.0 * size(i).max(small) * targets.roots[i].hi {
                let error = dual.hi / diagonal[i];
                errors[i * count + t] = scaled(error * error, 2 * units.columns[t] + units.weight);
            }
        }
    }
    errors
}
