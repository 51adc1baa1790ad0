//! Errors of predictions.

use crate::errors::run;
use crate::keywords;
use crate::table::Inputs;
use plumbfit_core::metrics::{self, Metric};
use pyo3::prelude::*;

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Scores {
    /// The metric for each target.
    values: Vec<f64>,
    /// For R², each target's standard deviation.
    deviations: Vec<f64>,
}

#[pyfunction]
#[pyo3(signature = (truth, predicted, weights, *, metric))]
pub fn score(
    truth: &Bound<'_, PyAny>,
    predicted: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    #[pyo3(from_py_with = keywords::metric)] metric: Metric,
) -> PyResult<Scores> {
    let inputs = Inputs::new(predicted, truth, weights)?;
    let (values, deviations) = run(truth.py(), inputs.size(), || {
        metrics::score(metric, &inputs.y, &inputs.x, inputs.weights.as_ref())
    })?;
    Ok(Scores { values, deviations })
}
