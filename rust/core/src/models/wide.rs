//! More columns than rows, through the n×n form: `β = Xᵀa` where `(XXᵀ + αI)·a = y`.
//!
//! `XXᵀ` is the [`Moments`] of the transposed table, and is centred afterwards. Centring makes the
//! roots of the weights a null vector, so a multiple of their outer product is added. That changes
//! no solution, since the centred `y` has no part along them.

use super::Solution;
use super::fit::{Options, check_shape};
use super::system::{Goal, NOISE_MARGIN, roundoff};
use crate::linalg::combine::combine;
use crate::linalg::null_space::NullSpace;
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::Moments;
use crate::real::{Dd, Real, dot, scaled};
use crate::table::{Data, Reader, Rows, Table, Tile, Units};
use crate::{Error, Result, memory, require, threads};

/// Whether a table of this shape is better solved in the n×n form.
pub fn suits(rows: usize, features: usize) -> bool {
    features > rows && features > 64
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
    fn new(rows: usize, y: &Table, weights: Option<&Table>, intercept: bool) -> Result<Self> {
        let none = Table::new(rows);
        let data = Data::new(&none, y, weights)?;
        let moments = Moments::from_data(&data)?;
        require!(moments.rows == rows as u64, "rows of weight 0 must be left out of a wide fit");
        let mut reader = Reader::<Dd>::new(&data, &moments.units, rows)?;
        reader.read(data.rows);
        let roots: Vec<Dd> = (0..rows).map(|i| reader.tile.get(i, y.columns())).collect();
        let shares = reader.weights()[..rows]
            .iter()
            .map(|&weight| Dd::from(weight) / moments.weight)
            .collect();
        let column = |t: usize| {
            let center = if intercept { moments.mean[t] } else { Dd::ZERO };
            (0..rows).map(|i| (Dd::from(reader.tile.column(t)[i]) - center) * roots[i]).collect()
        };
        let columns = (0..y.columns()).map(column).collect();
        Ok(Self { moments, roots, shares, columns })
    }
}

/// The rows' products with each other, all in one unit.
struct Kernel {
    moments: Moments,
    exponent: i32,
}

impl Kernel {
    fn new<T: Real>(transposed: &Table, alpha: f64, weight_exponent: i32) -> Result<Self> {
        let none = Table::new(transposed.rows());
        let mut moments =
            Moments::summed_in::<T>(&Data::new(transposed, &none, None)?).map_err(|error| {
                match error {
                    Error::NotFinite { argument, row, column, value } => {
                        Error::NotFinite { argument, row: column, column: row, value }
                    }
                    other => other,
                }
            })?;
        let least = (alpha > 0.0).then(|| (libm::ilogb(alpha) - weight_exponent - 300) / 2);
        let exponent = (0..moments.width)
            .map(|i| moments.exponent(i))
            .max()
            .flatten()
            .unwrap_or(0)
            .max(least.unwrap_or(i32::MIN));
        let units = Units { columns: vec![exponent; moments.width].into(), weight: 0 };
        if units != moments.units {
            moments.rescale(&units);
        }
        Ok(Self { moments, exponent })
    }

    /// Eliminates the centred, weighted and penalised kernel. Also returns its eigenvalue along
    /// the roots of the weights.
    fn eliminate<T: Real>(&self, targets: &Targets, options: Options) -> Result<(Sweep<T>, f64)> {
        let (moments, n, roots) = (&self.moments, self.moments.width, &targets.roots);
        let alpha = scaled(options.alpha, -2 * self.exponent - targets.moments.units.weight);
        let (mut means, mut grand_mean, mut lift) = (vec![Dd::ZERO; n], Dd::ZERO, 0.0);
        let mut typical = [0.0; 2];
        if options.intercept {
            means = moments.times(&targets.shares, false);
            grand_mean = dot(&means, &targets.shares);
            for (i, share) in targets.shares.iter().enumerate() {
                lift += share.hi
                    * (moments.product(i, i, false) - means[i].scaled(1) + grand_mean).hi.abs()
                    / n as f64;
                typical = [
                    typical[0] + share.hi * moments.raw_squares(i),
                    typical[1] + share.hi * moments.noise[i],
                ];
            }
            lift = lift.max(1e-20 * typical[0]).max(1e-100);
        }
        let mut sweep = Sweep::<T>::new(n, n)?;
        let (held, eliminated) = (roundoff::<Dd, Dd>(n, moments.depth), roundoff::<T, Dd>(n, 0));
        let mean_roundoff =
            if moments.noise.iter().any(|&noise| noise > 0.0) { f64::ROUNDOFF } else { 0.0 };
        for i in 0..n {
            let offset = grand_mean + Dd::from(lift) - means[i];
            with_simd!(|_| for j in i..n {
                let centered = moments.product(i, j, false) - means[j] + offset;
                sweep.matrix[i * n + j] = T::from_dd(centered * roots[i] * roots[j]);
            });
            sweep.matrix[i * n + i] = sweep.get(i, i) + T::from(alpha);
            let (size, weight, raw) =
                (sweep.get(i, i).to_f64(), roots[i].hi.powi(2), moments.raw_squares(i));
            let summed =
                moments.noise[i] + typical[1] + (held + mean_roundoff) * (raw + typical[0]);
            let noise = weight * summed + eliminated * size;
            let input_rounding =
                if alpha > 0.0 { 0.0 } else { moments.rounding[i].powi(2) * weight * raw };
            sweep.columns[i] = Column {
                size,
                noise,
                tolerance: input_rounding + NOISE_MARGIN * noise,
                inverse: 0.0,
            };
        }
        sweep.run(n)?;
        Ok((sweep, lift * targets.moments.weight.hi + alpha))
    }
}

fn is_well_conditioned<T: Real>(sweep: &Sweep<T>) -> bool {
    sweep.rank == sweep.size && sweep.perturbation <= Goal::VECTOR.relative
}

fn solved<T: Real>(sweep: &Sweep<T>, side: &[Dd]) -> Vec<Dd> {
    let mut dual: Vec<T> = side.iter().map(|&value| T::from_dd(value)).collect();
    sweep.solve(&mut dual);
    dual.iter().map(|value| value.to_dd()).collect()
}

/// The minimum-norm or ridge fit. `transposed` has a row for each feature, and no weight is 0.
pub fn fit(
    transposed: &Table,
    y: &Table,
    weights: Option<&Table>,
    options: Options,
) -> Result<Solution> {
    check_shape(transposed.columns(), transposed.rows(), y.columns())?;
    let targets = Targets::new(transposed.columns(), y, weights, options.intercept)?;
    let kernel = Kernel::new::<f64>(transposed, options.alpha, targets.moments.units.weight)?;
    let (sweep, _) = kernel.eliminate::<f64>(&targets, options)?;
    if is_well_conditioned(&sweep) {
        return finish(transposed, &targets, kernel.exponent, &sweep, options);
    }
    drop((kernel, sweep));
    let kernel = Kernel::new::<Dd>(transposed, options.alpha, targets.moments.units.weight)?;
    finish(
        transposed,
        &targets,
        kernel.exponent,
        &kernel.eliminate::<Dd>(&targets, options)?.0,
        options,
    )
}

fn finish<T: Real>(
    transposed: &Table,
    targets: &Targets,
    exponent: i32,
    sweep: &Sweep<T>,
    options: Options,
) -> Result<Solution> {
    let (n, p, count) = (sweep.size, transposed.rows(), targets.columns.len());
    let null_space = (sweep.rank < n).then(|| NullSpace::new(sweep, &vec![0; n])).transpose()?;
    let mut solution = Solution::bare(&targets.moments, options.intercept, Vec::new());
    let mut combinations = Vec::new();
    for (target, column) in targets.columns.iter().enumerate() {
        // What of y lies in the null space cannot be fitted, and is the residual.
        let mut fitted = column.clone();
        null_space.iter().for_each(|null_space| null_space.minimize_norm(&mut fitted));
        let residual: Vec<Dd> =
            column.iter().zip(&fitted).map(|(&whole, &part)| whole - part).collect();
        solution.squares[target] = [dot(&residual, &residual).hi, dot(&fitted, &fitted).hi];
        let dual = solved(sweep, &fitted);
        let sum = if options.intercept { dot(&dual, &targets.roots) } else { Dd::ZERO };
        combinations.extend((0..n).map(|i| dual[i] * targets.roots[i] - sum * targets.shares[i]));
    }
    combinations.extend(
        targets.shares.iter().map(|&share| if options.intercept { share } else { Dd::ZERO }),
    );
    let combined = combine_rows(transposed, exponent, &combinations)?;
    let column = |c: usize| combined.iter().skip(c).step_by(count + 1).copied();
    solution.slopes = memory::with_capacity(p * count)?;
    (0..count).for_each(|target| solution.slopes.extend(column(target)));
    solution.center = column(count).chain(solution.center).collect();
    solution.units.columns.insert_many(0, std::iter::repeat_n(exponent, p));
    (solution.features, solution.error) = (p, sweep.perturbation);
    solution.rank =
        if options.alpha > 0.0 { p } else { sweep.rank.saturating_sub(options.intercept.into()) };
    solution.identified = vec![options.alpha > 0.0; p + 1];
    solution.check_range(|_| 1.0)?;
    Ok(solution)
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
        combine(&reader.tile, combinations, sums);
        out.iter_mut().enumerate().for_each(|(at, out)| *out = sums.get(at / count, at % count));
        Ok(())
    })?;
    Ok(combined)
}

/// Writes the weighted squared leave-one-out error for each row, target and alpha, in that order.
pub fn ridge_errors(
    transposed: &Table,
    y: &Table,
    weights: Option<&Table>,
    intercept: bool,
    alphas: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let targets = Targets::new(transposed.columns(), y, weights, intercept)?;
    let units = &targets.moments.units;
    let kernel =
        Kernel::new::<Dd>(transposed, alphas.iter().copied().fold(0.0, f64::max), units.weight)?;
    for (a, &alpha) in alphas.iter().enumerate() {
        let options = Options { intercept, alpha, positive: false };
        let mut write = |columns: &[Column], eigenvalue: f64, solve: &dyn Fn(&[Dd]) -> Vec<Dd>| {
            for (t, column) in targets.columns.iter().enumerate() {
                for (i, dual) in solve(column).iter().enumerate() {
                    // The intercept is not penalised, so the inverse has no part along it.
                    let along_intercept =
                        if intercept { targets.shares[i].hi / eigenvalue } else { 0.0 };
                    let error = dual.hi / (columns[i].inverse - along_intercept);
                    out[(i * y.columns() + t) * alphas.len() + a] =
                        scaled(error * error, 2 * units.columns[t] + units.weight);
                }
            }
        };
        let (sweep, eigenvalue) = kernel.eliminate::<f64>(&targets, options)?;
        if is_well_conditioned(&sweep) {
            write(&sweep.columns, eigenvalue, &|side| solved(&sweep, side));
        } else {
            let (sweep, eigenvalue) = kernel.eliminate::<Dd>(&targets, options)?;
            write(&sweep.columns, eigenvalue, &|side| solved(&sweep, side));
        }
    }
    Ok(())
}
