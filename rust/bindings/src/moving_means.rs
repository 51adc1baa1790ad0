//! Leave-one-out errors where gaps are filled with means.

use crate::arrays::{Array, computed};
use crate::table::{Inputs, table};
use plumbfit_core::selection::moving_means;
use pyo3::prelude::*;

/// The squared errors by row, alpha and target, with NaN for the rows that need a refit. `x` has
/// the terms without gaps, and `gappy` is a table with the numbers of its columns that have some.
#[pyfunction]
pub fn errors_with_moving_means<'py>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    gappy: (Bound<'py, PyAny>, Vec<usize>),
    intercept: bool,
    alphas: Vec<f64>,
) -> PyResult<Array<'py>> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let (unfilled, columns) = (table(&gappy.0)?, &gappy.1);
    let shape = [inputs.x.rows(), alphas.len(), inputs.y.columns()];
    let size = inputs.size().saturating_mul(alphas.len() * columns.len().pow(2));
    computed(x.py(), &shape, size, |out| {
        moving_means::squared_errors(&data, &unfilled, columns, intercept, &alphas, out)
    })
}
