//! Eigenvalues and eigenvectors of symmetric matrices, from faer.

use super::matmul::prepare_faer;
use crate::runtime::{memory, threads};
use crate::{Error, Result};
use faer::{MatRef, Side};

/// From this size on a decomposition, which cannot be stopped, outlasts a user's patience.
const SLOW: usize = 800;

/// Runs a decomposition of the matrix whose lower triangle is stored column after column.
fn checked<R: Send + 'static>(
    size: usize,
    matrix: Vec<f64>,
    decompose: fn(MatRef<f64>) -> Option<R>,
) -> Result<R> {
    let work = move || {
        prepare_faer(size.pow(3))?;
        memory::probe(8 * size * size * size_of::<f64>())?;
        decompose(MatRef::from_column_major_slice(&matrix, size, size))
            .ok_or_else(|| Error::Invalid("an eigenvalue computation did not converge".into()))
    };
    if size < SLOW { work() } else { threads::abandonable(work)? }
}

/// The largest eigenvalue of the symmetric matrix with these entries for `i <= j`.
pub fn largest(size: usize, entry: impl Fn(usize, usize) -> f64) -> Result<f64> {
    let mut matrix = memory::zeros(size * size)?;
    for i in 0..size {
        (i..size).for_each(|j| matrix[i * size + j] = entry(i, j));
        threads::check()?;
    }
    checked(size, matrix, |matrix| {
        Some(matrix.self_adjoint_eigenvalues(Side::Lower).ok()?.pop().unwrap_or(0.0))
    })
}

/// The eigenvalues in ascending order, and the eigenvectors one after another.
pub fn decompose(size: usize, matrix: Vec<f64>) -> Result<(Vec<f64>, Vec<f64>)> {
    checked(size, matrix, |matrix| {
        let eigen = matrix.self_adjoint_eigen(Side::Lower).ok()?;
        let vectors = eigen.U().col_iter().flat_map(|column| column.iter().copied()).collect();
        Some((eigen.S().column_vector().iter().copied().collect(), vectors))
    })
}
