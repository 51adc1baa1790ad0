//! Descent, basis functions, and metrics.

use crate::arrays::{Array, computed, slice, tabulated};
use crate::errors::run;
use crate::fit::Fit;
use crate::moments::Moments;
use crate::table::{Inputs, table};
use numpy::{PyArray1, PyReadonlyArray1};
use plumbfit_core::basis;
use plumbfit_core::metrics::{self, Metric};
use plumbfit_core::solvers::descent;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

type Descent<'py> = (Fit, usize, bool, Array<'py>, Bound<'py, PyArray1<f64>>);

/// The fit, the steps taken, whether it converged, the last gradient and the flat path.
#[pyfunction]
pub fn descend<'py>(
    moments: &Bound<'py, Moments>,
    start: Vec<f64>,
    intercept: bool,
    learning_rate: Option<f64>,
    tolerance: Option<f64>,
    max_steps: usize,
    record_path: bool,
) -> PyResult<Descent<'py>> {
    let (py, moments) = (moments.py(), &moments.get().0);
    let settings =
        descent::Settings { intercept, learning_rate, tolerance, max_steps, record_path };
    let result = run(py, usize::MAX, || descent::descend(moments, &start, &settings))?;
    let gradient = tabulated(py, &[result.gradient.len()], |j| result.gradient[j])?;
    Ok((
        Fit(result.fit),
        result.steps,
        result.converged,
        gradient,
        PyArray1::from_vec(py, result.path),
    ))
}

#[pyfunction]
pub fn gaussian_basis<'py>(
    x: &Bound<'py, PyAny>,
    centers: PyReadonlyArray1<'py, f64>,
    widths: PyReadonlyArray1<'py, f64>,
) -> PyResult<Array<'py>> {
    let (py, x, centers, widths) = (x.py(), table(x)?, slice(&centers)?, slice(&widths)?);
    let size = x.rows().saturating_mul(centers.len());
    computed(py, &[x.rows(), centers.len()], size, |out| basis::gaussian(&x, centers, widths, out))
}

/// The metric for each target, and for R² each target's standard deviation.
#[pyfunction]
pub fn score(
    metric: &str,
    truth: &Bound<'_, PyAny>,
    predicted: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
) -> PyResult<(Vec<f64>, Vec<f64>)> {
    let metric = match metric {
        "mae" => Metric::MeanAbsolute,
        "mse" => Metric::MeanSquared,
        "rmse" => Metric::RootMeanSquared,
        "r2" => Metric::R2,
        _ => return Err(PyValueError::new_err(format!("unknown metric {metric:?}"))),
    };
    let inputs = Inputs::new(predicted, truth, weights)?;
    run(truth.py(), inputs.size(), || {
        metrics::score(metric, &inputs.y, &inputs.x, inputs.weights.as_ref())
    })
}
