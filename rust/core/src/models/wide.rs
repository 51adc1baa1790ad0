//! More columns than rows, through the n×n form: `β = Xᵀa` where `(XXᵀ + αI)·a = y`.
//!
//! `XXᵀ` is the [`Moments`] of the transposed table, and is centred afterwards. Centring makes the
//! roots of the weights a null vector, so a multiple of their outer product is added. That changes
//! no solution, since the centred `y` has no part along them.

use super::Solution;
use super::fit::{Options, check_shape};
use super::system::{Goal, MAX_PERTURBATION, NOISE_MARGIN, least_exponent, roundoff};
use crate::linalg::combine::combine;
use crate::linalg::null_space::NullSpace;
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::Moments;
use crate::real::{Dd, Real, dot, scaled};
use crate::table::{Data, Reader, Rows, Table, Tile, Units, scan};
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
}

impl Kernel {
    /// Takes the sums in `T`, in units that suit penalties up to `options.alpha`.
    fn new<T: Real>(transposed: &Table, targets: &Targets, options: Options) -> Result<Self> {
        let (none, n) = (Table::new(transposed.rows()), transposed.columns());
        let mut moments =
            Moments::summed_in::<T>(&Data::new(transposed, &none, None)?).map_err(|error| {
                match error {
                    Error::NotFinite { argument, row, column, value } => {
                        Error::NotFinite { argument, row: column, column: row, value }
                    }
                    other => other,
                }
            })?;
        let weight_exponent = targets.moments.units.weight;
        let largest = (0..n).map(|i| moments.exponent(i)).max().flatten().unwrap_or(0);
        let exponent = largest.max(least_exponent(options.alpha, weight_exponent));
        let units = Units { columns: vec![exponent; n].into(), weight: 0 };
        if units != moments.units {
            moments.rescale(&units);
        }
        let (mut means, mut grand_mean) = (vec![Dd::ZERO; n], Dd::ZERO);
        let (mut lift, mut typical_size, mut typical_noise) = (0.0, 0.0, 0.0);
        if options.intercept {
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
            errors.push([weight * noise, weight * moments.rounding[i].powi(2) * size]);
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
            let tolerance = NOISE_MARGIN * noise + if alpha > 0.0 { 0.0 } else { rounding };
            sweep.columns[i] = Column { size, noise, tolerance, inverse: 0.0 };
        }
        sweep.run(n)?;
        Ok(sweep)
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
    let kernel = Kernel::new::<f64>(transposed, &targets, options)?;
    let sweep = kernel.eliminate::<f64>(options.alpha)?;
    if is_well_conditioned(&sweep) {
        return finish(transposed, &targets, kernel.exponent, &sweep, options);
    }
    drop((kernel, sweep));
    let kernel = Kernel::new::<Dd>(transposed, &targets, options)?;
    finish(transposed, &targets, kernel.exponent, &kernel.eliminate::<Dd>(options.alpha)?, options)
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
    // Unlike the p×p form, this one depends on the units: a huge column can drown the others, and
    // make rows look dependent. With a penalty no row should.
    if sweep.rank < n && (options.alpha > 0.0 || has_unlike_units(transposed)?) {
        solution.error = f64::INFINITY;
    }
    solution.check_range(|_| 1.0)?;
    Ok(solution)
}

/// Whether the largest values of two features differ by more than the input's precision can spare.
fn has_unlike_units(transposed: &Table) -> Result<bool> {
    let (mut least, mut most) = (f64::INFINITY, 0.0_f64);
    scan::each_tile(
        &Data::new(transposed, &Table::new(transposed.rows()), None)?,
        |rows, reader| {
            let mut sizes = vec![0.0_f64; rows.len()];
            for c in 0..transposed.columns() {
                sizes
                    .iter_mut()
                    .zip(reader.tile.column(c))
                    .for_each(|(size, value)| *size = size.max(value.abs()));
            }
            for size in sizes.into_iter().filter(|&size| size > 0.0) {
                (least, most) = (least.min(size), most.max(size));
            }
            Ok(())
        },
    )?;
    Ok(most * transposed.rounding()[0].sqrt() > least)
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
/// It is NaN for an alpha that is too small for the n×n form to resolve.
pub fn ridge_errors(
    transposed: &Table,
    y: &Table,
    weights: Option<&Table>,
    intercept: bool,
    alphas: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let (n, targets) =
        (transposed.columns(), Targets::new(transposed.columns(), y, weights, intercept)?);
    let options =
        Options { intercept, alpha: alphas.iter().copied().fold(0.0, f64::max), positive: false };
    let mut kernel = Kernel::new::<f64>(transposed, &targets, options)?;
    if !is_well_conditioned(
        &kernel.eliminate::<f64>(alphas.iter().copied().fold(options.alpha, f64::min))?,
    ) {
        kernel = Kernel::new::<Dd>(transposed, &targets, options)?;
    }
    let mut places = 0..alphas.len();
    threads::fold_in_order(
        alphas.iter(),
        alphas.len() * n * n * (n / 24 + 8),
        || Ok(Vec::new()),
        |errors, &alpha| {
            let (sweep, eigenvalue) =
                (kernel.eliminate::<f64>(alpha)?, kernel.lift + kernel.penalty(alpha));
            *errors = if is_well_conditioned(&sweep) {
                left_out_errors(&sweep, &targets, intercept.then_some(eigenvalue))
            } else {
                left_out_errors(
                    &kernel.eliminate::<Dd>(alpha)?,
                    &targets,
                    intercept.then_some(eigenvalue),
                )
            };
            Ok(())
        },
        |errors| {
            let own = out.iter_mut().skip(places.next().unwrap_or(0)).step_by(alphas.len());
            own.zip(&*errors).for_each(|(out, &error)| *out = error);
            Ok(())
        },
    )
}

/// The squared error of each row and target: the dual solution over the inverse's diagonal. The
/// intercept is not penalised, so the inverse's part along it, of this eigenvalue, is taken out.
fn left_out_errors<T: Real>(
    sweep: &Sweep<T>,
    targets: &Targets,
    intercept: Option<f64>,
) -> Vec<f64> {
    let (count, units) = (targets.columns.len(), &targets.moments.units);
    let mut errors = vec![f64::NAN; sweep.size * count];
    if sweep.rank < sweep.size || sweep.perturbation > MAX_PERTURBATION {
        return errors;
    }
    for (t, column) in targets.columns.iter().enumerate() {
        for (i, dual) in solved(sweep, column).iter().enumerate() {
            let along_intercept =
                intercept.map_or(0.0, |eigenvalue| targets.shares[i].hi / eigenvalue);
            let error = dual.hi / (sweep.columns[i].inverse - along_intercept);
            errors[i * count + t] = scaled(error * error, 2 * units.columns[t] + units.weight);
        }
    }
    errors
}
