//! Linear systems and inverses, by Gauss-Jordan elimination of the equilibrated matrix.
//!
//! ```
//! use plumbfit_core::{linalg::solve::solve, table::Dense};
//!
//! let (a, b, mut x) = ([2.0, 1.0, 1.0, 3.0], [5.0, 10.0], [0.0; 2]);
//! solve(Dense::from_rows(&a, 2), Dense::from_rows(&b, 1), &mut x)?;
//! assert_eq!(x, [1.0, 3.0]);
//! # Ok::<(), plumbfit_core::Error>(())
//! ```

use super::gauss_jordan::Elimination;
use super::matmul::matmul;
use crate::real::{Dd, all_finite};
use crate::simd::Vector;
use crate::table::{Dense, Rows, Tile};
use crate::{Error, Result, memory, require, threads};
use faer::MatRef;
use pulp::Simd;

/// A smaller pivot of the equilibrated matrix calls for the full test of singularity.
const SUSPECT_PIVOT: f64 = 1e-7;
/// From this condition number on, changing the last bits of the entries can make a matrix singular.
const SINGULAR_CONDITION: f64 = 0.5 / f64::EPSILON;
const MAX_ROUNDS: usize = 30;
/// Up to this many products, residuals are taken in double-double, which usually gives every bit.
const TINY: usize = 100;

/// The power of two that brings a magnitude into `[1, 2)`, as far as normal numbers reach.
#[inline(always)]
fn unit_scale(magnitude: f64) -> f64 {
    f64::from_bits((2046 - (magnitude.to_bits() >> 52).clamp(1, 2045)) << 52)
}

fn check_finite(argument: &'static str, matrix: Dense) -> Result<()> {
    for row in 0..matrix.rows() {
        if let Some(column) = (0..matrix.columns()).find(|&j| !matrix.get(row, j).is_finite()) {
            return Err(Error::NotFinite { argument, row, column, value: matrix.get(row, column) });
        }
    }
    Ok(())
}

/// An elimination of `diag(rows) · A · diag(columns)`.
struct Scaled {
    elimination: Elimination,
    /// The two columns are the row scales and the column scales, all powers of two.
    scales: Tile,
}

impl Scaled {
    fn new(a: Dense, columns_first: bool, invert: bool) -> Result<Self> {
        let n = a.rows();
        let (mut elimination, mut scales) = (Elimination::new(n)?, Tile::new(n, 2)?);
        let tile = elimination.tile();
        let pitch = tile.pitch();
        // Strips of rows keep the writes of a transposing copy within the cache.
        for rows in Rows::first(n).chunks(if a.is_row_major() { 64 } else { n }) {
            a.load(rows, &mut tile.values_mut()[rows.get(0)..], pitch);
        }
        if !with_simd!(|simd| equilibrate(simd, tile, &mut scales, columns_first)) {
            return Err(Error::Singular);
        }
        elimination.run(invert)?;
        Ok(Self { elimination, scales })
    }

    /// An elimination with no small pivot, if there is one.
    fn unsuspected(a: Dense, invert: bool) -> Result<Option<Self>> {
        match Self::new(a, false, invert) {
            Err(Error::Singular) => Ok(None),
            other => {
                Ok(Some(other?).filter(|scaled| scaled.elimination.smallest_pivot > SUSPECT_PIVOT))
            }
        }
    }

    /// Inverts `a`, unless it is singular in a sense that no scaling of rows or columns alters.
    fn inverted_with_care(a: Dense, scratch: &mut [f64]) -> Result<Self> {
        // Scaling rows first undoes any scaling of rows, and columns first any of columns.
        for columns_first in [false, true] {
            let mut scaled = match Self::new(a, columns_first, true) {
                Err(Error::Singular) => continue,
                other => other?,
            };
            if scaled.condition(a, scratch)? < SINGULAR_CONDITION {
                return Ok(scaled);
            }
        }
        Err(Error::Singular)
    }

    /// Writes the inverse, a column after another, of `A` itself or else of the scaled matrix.
    fn write_inverse(&mut self, unscale: bool, out: &mut [f64]) -> Result<()> {
        let pivot_rows = std::mem::take(&mut self.elimination.pivot_rows);
        let (n, tile) = (pivot_rows.len(), &*self.elimination.tile());
        let (rows, columns) = (self.scales.column(0), self.scales.column(1));
        let mut source = vec![0; n];
        pivot_rows.iter().enumerate().for_each(|(j, &row)| source[row] = j);
        threads::for_each(
            out.chunks_mut(64 * n).enumerate(),
            2 * n * n,
            || Ok(()),
            |(), (task, out)| {
                for (out, row) in out.chunks_exact_mut(n).zip(64 * task..) {
                    let values = tile.column(source[row]);
                    for ((out, &at), &column) in out.iter_mut().zip(&pivot_rows).zip(columns) {
                        *out = if unscale { values[at] * column * rows[row] } else { values[at] };
                    }
                }
                Ok(())
            },
        )?;
        self.elimination.pivot_rows = pivot_rows;
        Ok(())
    }

    /// The spectral radius of `|A⁻¹|·|A|`, which is the condition number under the best scaling.
    fn condition(&mut self, a: Dense, inverse: &mut [f64]) -> Result<f64> {
        self.write_inverse(false, inverse)?;
        let (n, rows, columns) = (a.rows(), self.scales.column(0), self.scales.column(1));
        let (mut vector, mut growth) = (vec![1.0; n], 0.0);
        for _ in 0..4 {
            let mut image = vec![0.0; n];
            for i in 0..n {
                let sum: f64 =
                    (0..n).map(|j| (a.get(i, j) * rows[i] * columns[j]).abs() * vector[j]).sum();
                image
                    .iter_mut()
                    .zip(&inverse[i * n..])
                    .for_each(|(image, value)| *image += value.abs() * sum);
                threads::check()?;
            }
            growth = image.iter().sum::<f64>() / vector.iter().sum::<f64>();
            vector = image.iter().map(|value| value / growth).collect();
        }
        Ok(growth)
    }

    /// Replaces each column of `sides` by its solution.
    fn solve(&self, sides: &mut Tile, scratch: &mut [f64]) -> Result<()> {
        let (rows, columns) = (self.scales.column(0), self.scales.column(1));
        for c in 0..sides.columns() {
            sides.column_mut(c).iter_mut().zip(rows).for_each(|(value, scale)| *value *= scale);
        }
        self.elimination.apply_to(sides)?;
        for c in 0..sides.columns() {
            let (values, scratch) =
                (sides.column_mut(c), &mut scratch[..self.elimination.pivot_rows.len()]);
            scratch.copy_from_slice(&values[..scratch.len()]);
            for ((value, &row), scale) in
                values.iter_mut().zip(&self.elimination.pivot_rows).zip(columns)
            {
                *value = scratch[row] * scale;
            }
        }
        Ok(())
    }
}

/// Scales the leading square of the tile so that each row and column has a largest entry near 1.
/// Returns whether every entry is finite.
#[inline(always)]
fn equilibrate<S: Simd>(simd: S, tile: &mut Tile, scales: &mut Tile, columns_first: bool) -> bool {
    let (n, lanes, padded, pitch) =
        (tile.rows(), Vector::<S>::LANES, tile.padded_rows(), scales.pitch());
    let (rows, columns) = scales.values_mut().split_at_mut(pitch);
    let (rows, zero) = (&mut rows[..padded], Vector::splat(simd, 0.0));
    let mut poison = zero;
    for j in 0..n {
        columns[j] = 1.0;
        if columns_first {
            columns[j] =
                unit_scale(tile.column(j).iter().fold(0.0, |most, value| value.abs().max(most)));
        }
        let scale = Vector::splat(simd, columns[j]);
        for (values, most) in tile.column(j).chunks_exact(lanes).zip(rows.chunks_exact_mut(lanes)) {
            (Vector::load(simd, values, 0) * scale)
                .abs()
                .max(Vector::load(simd, most, 0))
                .store(most, 0);
        }
    }
    for most in rows.iter_mut() {
        *most = unit_scale(*most);
    }
    for j in 0..n {
        let (first, mut most, mut sum) = (Vector::splat(simd, columns[j]), zero, zero);
        for (values, rows) in
            tile.column_mut(j).chunks_exact_mut(lanes).zip(rows.chunks_exact(lanes))
        {
            let scaled = Vector::load(simd, values, 0) * first * Vector::load(simd, rows, 0);
            scaled.store(values, 0);
            (most, sum) = (most.max(scaled.abs()), sum + scaled);
        }
        poison = poison + sum;
        // A column within a few bits of the others is left alone, which is the usual case.
        if most.largest() < 0.0625 {
            let scale = unit_scale(most.largest());
            columns[j] *= scale;
            for value in tile.column_mut(j) {
                *value *= scale;
            }
        }
    }
    poison.sum().is_finite()
}

fn check_square(a: Dense) -> Result<usize> {
    let (n, columns) = (a.rows(), a.columns());
    require!(n == columns, "a must be square, but it has {n} rows and {columns} columns");
    memory::check_matrix::<f64>(n, n)?;
    Ok(n)
}

/// Gives a value that is not finite as the reason for a failure, if there is one.
fn blame(a: Dense, error: Error) -> Error {
    if error == Error::Singular { check_finite("a", a).err().unwrap_or(error) } else { error }
}

fn check_range(result: &[f64]) -> Result<()> {
    require!(with_simd!(|_| all_finite(result)), "the result is too large for float64");
    Ok(())
}

/// Gauss-Jordan's error is as small as LU's, but its residual is not until it is refined.
struct Refinement<'a> {
    a: MatRef<'a, f64>,
    b: Dense<'a>,
    /// The solution so far, a column after another.
    x: &'a mut [f64],
    sides: Tile,
    scratch: Vec<f64>,
}

impl Refinement<'_> {
    fn load_sides(&mut self) {
        let pitch = self.sides.pitch();
        self.b.load(Rows::first(self.b.rows()), self.sides.values_mut(), pitch);
    }

    /// Sets `sides` to `b − a·x`.
    fn find_residuals(&mut self) -> Result<()> {
        let (n, count) = (self.b.rows(), self.b.columns());
        self.load_sides();
        if n * n * count <= TINY {
            with_simd!(|_| for (c, x) in self.x.chunks_exact(n).enumerate() {
                for (i, side) in self.sides.column_mut(c)[..n].iter_mut().enumerate() {
                    let mut residual = Dd::from(*side);
                    for j in 0..n {
                        residual = residual.loose_add(Dd::product(-self.a[(i, j)], x[j]));
                    }
                    *side = residual.hi + residual.lo;
                }
            });
            return Ok(());
        }
        matmul(
            MatRef::from_row_major_slice(self.x, count, n),
            self.a.transpose(),
            &mut self.scratch,
        )?;
        for (c, products) in self.scratch.chunks_exact(n).enumerate() {
            self.sides
                .column_mut(c)
                .iter_mut()
                .zip(products)
                .for_each(|(side, product)| *side -= product);
        }
        Ok(())
    }

    /// `Σ|sides·scales|` in all, and its largest ratio to `Σ|x·units|` in any column.
    fn measure(&self, scales: &[f64], units: &[f64]) -> (f64, f64) {
        let size = |values: &[f64], scales: &[f64]| {
            values.iter().zip(scales).map(|(v, s)| (v * s).abs()).sum::<f64>()
        };
        self.x.chunks_exact(self.b.rows()).enumerate().fold((0.0, 0.0), |(total, ratio), (c, x)| {
            let own = size(&self.sides.column(c)[..x.len()], scales);
            (total + own, (own / size(x, units)).max(ratio))
        })
    }

    /// Solves with `solver`, which replaces sides by their rough solutions, until the residual is
    /// at the level of rounding. Returns whether it got there. The scales are the equilibration's.
    fn run(
        &mut self,
        rows: &[f64],
        columns: &[f64],
        solver: impl Fn(&mut Tile, &mut [f64]) -> Result<()>,
    ) -> Result<bool> {
        let (n, units): (_, Vec<f64>) =
            (self.b.rows(), columns.iter().map(|&scale| unit_scale(scale)).collect());
        let mut least = f64::INFINITY;
        self.x.fill(0.0);
        self.load_sides();
        for round in 0..MAX_ROUNDS {
            solver(&mut self.sides, &mut self.scratch)?;
            for (c, x) in self.x.chunks_exact_mut(n).enumerate() {
                x.iter_mut().zip(self.sides.column(c)).for_each(|(x, step)| *x += step);
            }
            if round == 0 {
                check_range(self.x).or_else(|error| check_finite("b", self.b).and(Err(error)))?;
            } else if self.measure(&units, &units).1 < 1e-10 {
                return Ok(true);
            }
            self.find_residuals()?;
            let (residual, ratio) = self.measure(rows, &units);
            // A few right-hand sides always get one more round, as it costs next to nothing.
            let settled = ratio <= f64::EPSILON / 2.0 && (round > 0 || self.b.columns() > 8);
            if settled || residual == 0.0 || residual > least / 2.0 {
                return Ok(ratio <= 2.0 * f64::EPSILON);
            }
            least = residual;
        }
        Ok(false)
    }
}

/// Writes the solution of `a · x = b` to `x`, a column after another. `a` must be aligned `f64`.
pub fn solve(a: Dense, b: Dense, x: &mut [f64]) -> Result<()> {
    let (n, count) = (check_square(a)?, b.columns());
    require!(b.rows() == n, "a has {n} rows, but b has {}", b.rows());
    let matrix = a.as_faer::<f64>().ok_or_else(|| Error::Invalid("a must hold float64".into()))?;
    if x.is_empty() {
        return Ok(());
    }
    let mut refinement = Refinement {
        a: matrix,
        b,
        x,
        sides: Tile::new(n, count)?,
        scratch: memory::zeros(n * count)?,
    };
    if let Some(scaled) = Scaled::unsuspected(a, false)? {
        let (rows, columns) = (scaled.scales.column(0), scaled.scales.column(1));
        if refinement.run(rows, columns, |sides, scratch| scaled.solve(sides, scratch))? {
            return check_range(x);
        }
    }
    // With this inverse `AX − I` is small, so refinement converges for any regular matrix.
    let mut inverse = memory::zeros(n * n)?;
    let mut scaled = Scaled::inverted_with_care(a.transposed(), &mut inverse)
        .map_err(|error| blame(a, error))?;
    scaled.write_inverse(true, &mut inverse)?;
    refinement.run(scaled.scales.column(1), scaled.scales.column(0), |sides, scratch| {
        let columns =
            MatRef::from_row_major_slice_with_stride(sides.values(), count, n, sides.pitch());
        matmul(columns, MatRef::from_column_major_slice(&inverse, n, n), scratch)?;
        scratch
            .chunks_exact(n)
            .enumerate()
            .for_each(|(c, solved)| sides.column_mut(c)[..n].copy_from_slice(solved));
        Ok(())
    })?;
    check_range(x)
}

/// Writes the inverse of `a` to `out`, row after row.
pub fn invert(a: Dense, out: &mut [f64]) -> Result<()> {
    if check_square(a)? == 0 {
        return Ok(());
    }
    // Row operations leave `XA − I` small. Working on the transpose makes that `AX − I`.
    let mut scaled = match Scaled::unsuspected(a.transposed(), true)? {
        Some(scaled) => scaled,
        None => Scaled::inverted_with_care(a.transposed(), out).map_err(|error| blame(a, error))?,
    };
    scaled.write_inverse(true, out)?;
    check_range(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zero_leading_pivot_is_passed_over() {
        let mut inverse = [0.0; 4];
        invert(Dense::from_rows(&[0.0, 2.0, 4.0, 0.0], 2), &mut inverse).unwrap();
        assert_eq!(inverse, [0.0, 0.25, 0.5, 0.0]);
    }

    #[test]
    fn a_singular_matrix_is_refused() {
        let matrix = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];
        assert_eq!(invert(Dense::from_rows(&matrix, 3), &mut [0.0; 9]), Err(Error::Singular));
    }
}
