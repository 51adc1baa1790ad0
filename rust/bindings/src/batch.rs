//! A fit for each group or window.

use crate::arrays::{filled, slice};
use crate::errors::run;
use crate::table::Inputs;
use numpy::{PyArrayDyn, PyReadonlyArray1};
use plumbfit_core::batch::record::{self, Records};
use plumbfit_core::batch::{groups, rolling};
use plumbfit_core::table::Data;
use pyo3::prelude::*;

/// A row of results for each group or window.
#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct BatchFits {
    /// The slopes and intercept, their standard errors, and R².
    estimates: Py<PyArrayDyn<f64>>,
    /// The number of rows used.
    rows: Py<PyArrayDyn<i64>>,
    /// Positions in `STATUS_NAMES`.
    statuses: Py<PyArrayDyn<u8>>,
}

fn fit_batch(
    py: Python<'_>,
    inputs: &Inputs,
    count: usize,
    fit_all: impl FnOnce(&Data, &mut Records) -> plumbfit_core::Result<()> + Send,
) -> PyResult<BatchFits> {
    let data = inputs.data()?;
    let features = data.features();
    let (estimates, (rows, (statuses, ()))) =
        filled(py, &[count, record::length(features)], |estimates| {
            filled(py, &[count], |rows| {
                filled(py, &[count], |statuses| {
                    run(py, inputs.size(), || {
                        fit_all(&data, &mut Records::new(features, estimates, rows, statuses)?)
                    })
                })
            })
        })?;
    Ok(BatchFits {
        estimates: estimates.unbind(),
        rows: rows.unbind(),
        statuses: statuses.unbind(),
    })
}

/// `codes` gives each row's group, below `count`. A negative code leaves the row out.
#[pyfunction]
#[pyo3(signature = (x, y, weights, *, codes, count, intercept))]
pub fn fit_groups(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    codes: PyReadonlyArray1<'_, i32>,
    count: usize,
    intercept: bool,
) -> PyResult<BatchFits> {
    let inputs = Inputs::new(x, y, weights)?;
    let codes = slice(&codes)?;
    fit_batch(x.py(), &inputs, count, |data, out| groups::fit_groups(data, codes, intercept, out))
}

#[pyfunction]
#[pyo3(signature = (x, y, weights, *, length, least_span, least_rows, intercept))]
pub fn fit_rolling(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    length: usize,
    least_span: usize,
    least_rows: u64,
    intercept: bool,
) -> PyResult<BatchFits> {
    let inputs = Inputs::new(x, y, weights)?;
    let windows = rolling::Windows { length, least_span, least_rows, intercept };
    fit_batch(x.py(), &inputs, inputs.x.rows(), |data, out| {
        rolling::fit_rolling(data, windows, out)
    })
}
