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

use super::checks::{check_finite, check_range};
use super::equilibrated::Scaled;
use super::matmul::matmul;
use super::refinement::Refinement;
use crate::numeric::real::scattered;
use crate::runtime::memory;
use crate::table::{Dense, Tile};
use crate::{Error, Result, require};
use faer::MatRef;

/// Entries at most double at each step, which up to this size costs an inverse no more than a digit.
const LITTLE_GROWTH: usize = 5;

fn check_square(a: Dense) -> Result<usize> {
    let n = a.rows();
    let columns = a.columns();
    require!(n == columns, "a must be square, but it has {n} rows and {columns} columns");
    memory::check_matrix::<f64>(n, n)?;
    Ok(n)
}

/// Gives a value that is not finite as the reason for a failure, if there is one.
fn blame(a: Dense, error: Error) -> Error {
    if error == Error::Singular { check_finite("a", a).err().unwrap_or(error) } else { error }
}

/// Writes the solution of `a · x = b` to `x`, a column after another. `a` must be aligned `f64`.
pub fn solve(a: Dense, b: Dense, x: &mut [f64]) -> Result<()> {
    let n = check_square(a)?;
    let count = b.columns();
    require!(b.rows() == n, "a has {n} rows, but b has {}", b.rows());
    let matrix = a.as_faer::<f64>().ok_or_else(|| Error::Invalid("a must hold float64".into()))?;
    if x.is_empty() {
        return Ok(());
    }
    let mut refinement = Refinement::new(matrix, b, x)?;
    if let Some(scaled) = Scaled::unsuspected(a, false)? {
        let (rows, columns) = (scaled.scales.column(0), scaled.scales.column(1));
        if refinement.run(rows, columns, |sides, scratch| scaled.solve(sides, scratch))? {
            return check_range(x);
        }
    }
    // With this inverse `AX − I` is small, so refinement converges for any regular matrix.
    let mut inverse = memory::zeros(n * n)?;
    let scaled = Scaled::inverted_with_care(a.transposed(), &mut inverse);
    let scales = write_checked_inverse(a, scaled, &mut inverse)?;
    refinement.run(scales.column(1), scales.column(0), |sides, scratch| {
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
    let scaled = match Scaled::unsuspected(a.transposed(), true)? {
        Some(scaled) => Ok(scaled),
        None => Scaled::inverted_with_care(a.transposed(), out),
    };
    write_checked_inverse(a, scaled, out)?;
    check_range(out)
}

/// Writes the inverse of `a` and returns the scales of its transpose, whose elimination `scaled`
/// is. Growth can spoil that, or make it look singular, so full pivoting has the last word.
fn write_checked_inverse(a: Dense, scaled: Result<Scaled>, out: &mut [f64]) -> Result<Tile> {
    let can_grow = a.rows() > LITTLE_GROWTH;
    match scaled {
        Ok(mut scaled) => {
            scaled.write_inverse(true, out)?;
            let (rows, columns) = (scaled.scales.column(1), scaled.scales.column(0));
            if !can_grow || has_small_residual(a, out, rows, columns)? {
                return Ok(scaled.scales);
            }
        }
        Err(Error::Singular) if can_grow => {}
        Err(error) => return Err(blame(a, error)),
    }
    Scaled::invert_with_full_pivoting(a.transposed(), out).map_err(|error| blame(a, error))
}

/// Whether `a · inverse` leaves one scattered vector as it is, but for rounding.
fn has_small_residual(a: Dense, inverse: &[f64], rows: &[f64], columns: &[f64]) -> Result<bool> {
    let n = a.rows();
    let a = a.as_faer::<f64>().ok_or_else(|| Error::Invalid("a must hold float64".into()))?;
    let mut vectors = memory::zeros::<f64>(3 * n)?;
    let (side, rest) = vectors.split_at_mut(n);
    let (solution, image) = rest.split_at_mut(n);
    side.iter_mut().enumerate().for_each(|(i, own)| *own = scattered(i) / rows[i]);
    let column = |values| MatRef::from_row_major_slice(values, n, 1);
    matmul(MatRef::from_row_major_slice(inverse, n, n), column(side), solution)?;
    matmul(a, column(solution), image)?;
    let residual: f64 = (0..n).map(|i| ((image[i] - side[i]) * rows[i]).abs()).sum();
    let size: f64 = (0..n).map(|j| (solution[j] / columns[j]).abs()).sum();
    Ok(residual <= 4.0 * n as f64 * f64::EPSILON * size)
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
