//! The n×n matrix: the products of the rows with each other.

use super::large_columns::LargeColumns;
use super::problem::Problem;
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::{Moments, roundoff};
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::numeric::thresholds::{LEAST_LIFT, LEAST_LIFT_SHARE, MOST_ROUNDING_SHARE, NOISE_MARGIN};
use crate::runtime::memory;
use crate::solvers::equations::least_exponent;
use crate::table::{Data, Dense, Rows, Table};
use crate::{Error, Result};

/// The centred and weighted products of the rows with each other, all in one unit.
pub struct Kernel {
    /// A row of entries for each row of the data, used from the diagonal on.
    pub matrix: Vec<Dd>,
    /// For each row, the noise of its sums and the rounding of its input type.
    pub errors: Vec<[f64; 2]>,
    /// The eigenvalue along the roots of the weights.
    pub lift: f64,
    pub exponent: i32,
    pub weight_exponent: i32,
    /// The columns that the products leave out.
    pub large: LargeColumns,
}

impl Kernel {
    /// Takes the sums in `T`, in units that suit penalties up to `alpha`.
    pub fn new<T: Real>(problem: &Problem, alpha: f64) -> Result<Self> {
        let Problem { transposed, targets, .. } = problem;
        let none = Table::new(transposed.rows());
        let n = transposed.columns();
        let shares = problem.intercept.then_some(targets.shares.as_slice());
        let large = if T::IS_DOUBLE_DOUBLE {
            LargeColumns::find(transposed, &targets.roots, shares)?
        } else {
            LargeColumns::default()
        };
        let mask = large.mask(transposed.rows())?;
        let mask = mask.as_deref().map(|weights| Table::from(Dense::from_rows(weights, 1)));
        let offsets = if !T::IS_DOUBLE_DOUBLE && problem.intercept {
            typical_values(transposed)?
        } else {
            Vec::new()
        };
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
        let mut means = vec![Dd::ZERO; n];
        let mut grand_mean = Dd::ZERO;
        let mut lift = 0.0;
        let mut typical_size = 0.0;
        let mut typical_noise = 0.0;
        if problem.intercept {
            means = moments.times(&targets.shares, false);
            grand_mean = dot(&means, &targets.shares);
            for (i, share) in targets.shares.iter().enumerate() {
                let centered = moments.product(i, i, false) - means[i].scaled(1) + grand_mean;
                lift += share.hi * centered.hi.abs() / n as f64;
                typical_size += share.hi * moments.raw_squares(i);
                typical_noise += share.hi * moments.noise[i];
            }
            lift = lift.max(LEAST_LIFT_SHARE * typical_size).max(LEAST_LIFT);
        }
        let summed_in_f64 = moments.was_summed_in_f64();
        let roundoff =
            roundoff::<Dd, Dd>(n, moments.depth) + f64::from(summed_in_f64) * f64::ROUNDOFF;
        let roots = &targets.roots;
        let mut errors = Vec::new();
        for i in 0..n {
            let weight = roots[i].hi.powi(2);
            let size = moments.raw_squares(i);
            let noise = moments.noise[i] + typical_noise + roundoff * (size + typical_size);
            errors.push([weight * noise, weight * problem.rounding.powi(2) * size]);
            let offset = grand_mean + Dd::from(lift) - means[i];
            let factor = moments.weight * moments.mean[i];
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

    pub fn penalty(&self, alpha: f64) -> f64 {
        scaled(alpha, -2 * self.exponent - self.weight_exponent)
    }

    pub fn eliminate<T: Real>(&self, alpha: f64) -> Result<Sweep<T>> {
        let n = self.errors.len();
        let alpha = self.penalty(alpha);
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
    let p = transposed.rows();
    let n = transposed.columns();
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

pub fn is_well_conditioned<T: Real>(sweep: &Sweep<T>, error: f64) -> bool {
    sweep.rank == sweep.size && sweep.perturbation <= error
}
