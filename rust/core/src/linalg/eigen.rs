//! Eigenvalues and eigenvectors of symmetric matrices, from faer.

use super::matmul::prepare_faer;
use crate::{Error, Result, memory};
use faer::{Mat, MatRef, Side};

fn checked<R>(size: usize, decompose: impl FnOnce() -> Option<R>) -> Result<R> {
    prepare_faer(size.pow(3))?;
    memory::probe(8 * size * size * size_of::<f64>())?;
    decompose().ok_or_else(|| Error::Invalid("an eigenvalue computation did not converge".into()))
}

/// The largest eigenvalue of the symmetric matrix with these entries for `i <= j`.
pub fn largest(size: usize, entry: impl Fn(usize, usize) -> f64) -> Result<f64> {
    checked(size, || {
        let matrix = Mat::from_fn(size, size, |i, j| if i >= j { entry(j, i) } else { 0.0 });
        let values = matrix.self_adjoint_eigenvalues(Side::Lower).ok()?;
        Some(values.last().copied().unwrap_or(0.0))
    })
}

/// The eigenvalues in ascending order, and the eigenvectors one after another.
pub fn decompose(size: usize, matrix: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
    checked(size, || {
        let eigen = MatRef::from_column_major_slice(matrix, size, size)
            .self_adjoint_eigen(Side::Lower)
            .ok()?;
        let vectors = eigen.U().col_iter().flat_map(|column| column.iter().copied()).collect();
        Some((eigen.S().column_vector().iter().copied().collect(), vectors))
    })
}
