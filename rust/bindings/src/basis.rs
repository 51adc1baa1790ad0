//! Basis functions.

use crate::arrays::{Array, computed, slice};
use crate::table::table;
use numpy::PyReadonlyArray1;
use plumbfit_core::basis;
use pyo3::prelude::*;

#[pyfunction]
pub fn gaussian_basis<'py>(
    x: &Bound<'py, PyAny>,
    centers: PyReadonlyArray1<'py, f64>,
    widths: PyReadonlyArray1<'py, f64>,
) -> PyResult<Array<'py>> {
    let py = x.py();
    let x = table(x)?;
    let centers = slice(&centers)?;
    let widths = slice(&widths)?;
    let size = x.rows().saturating_mul(centers.len());
    computed(py, &[x.rows(), centers.len()], size, |out| basis::gaussian(&x, centers, widths, out))
}
