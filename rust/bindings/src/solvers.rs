//! The ways to make a [`Fit`]: from rows, from their moments, or by gradient descent.

use crate::arrays::{require_slice, view};
use crate::errors::{run, to_python};
use crate::fit::{Coefficients, Fit};
use crate::keywords::CovType;
use crate::moments::Moments;
use crate::table::Inputs;
use numpy::{PyArray1, PyArrayDyn};
use plumbfit_core::fit::{self as core, Sandwich, Spec, Timeline};
use plumbfit_core::solvers::descent;
use plumbfit_core::table::{Data, Rows, Table};
use pyo3::prelude::*;

/// The kind of covariance, with the arrays that it needs.
#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct CovarianceSpec {
    kind: CovType,
    /// Each row's code for each way of clustering.
    clusters: Vec<Py<PyAny>>,
    /// The fields of a [`Timeline`].
    order: Option<Py<PyAny>>,
    periods: Option<Py<PyAny>>,
    max_lag: i64,
}

#[pymethods]
impl CovarianceSpec {
    #[new]
    #[pyo3(signature = (kind, *, clusters, order, periods, max_lag))]
    fn new(
        #[pyo3(from_py_with = CovType::parse)] kind: CovType,
        clusters: Vec<Py<PyAny>>,
        order: Option<Py<PyAny>>,
        periods: Option<Py<PyAny>>,
        max_lag: i64,
    ) -> Self {
        Self { kind, clusters, order, periods, max_lag }
    }
}

impl CovarianceSpec {
    /// Calls `work` with the sandwich for a table of so many rows, if it has one.
    pub fn with_sandwich<R>(
        &self,
        py: Python<'_>,
        rows: usize,
        work: impl FnOnce(Option<Sandwich>) -> PyResult<R>,
    ) -> PyResult<R> {
        let clusters = self.clusters.iter().map(|codes| require_slice(codes.bind(py)));
        let clusters = clusters.collect::<PyResult<Vec<_>>>()?;
        let order = self.order.as_ref().map(|order| require_slice(order.bind(py))).transpose()?;
        let timeline = Timeline {
            rows: order.map_or(Rows::first(rows), Rows::List),
            periods: self.periods.as_ref().map(|own| require_slice(own.bind(py))).transpose()?,
            max_lag: self.max_lag,
        };
        work(self.kind.sandwich(&clusters, timeline))
    }
}

#[pyfunction]
#[pyo3(name = "fit")]
#[pyo3(signature = (x, y, weights, covariance, *, intercept, alphas, positive, omits_dependent))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
pub fn fit_rows(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    covariance: &CovarianceSpec,
    intercept: bool,
    alphas: Vec<f64>,
    positive: bool,
    omits_dependent: bool,
) -> PyResult<Fit> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    covariance.with_sandwich(x.py(), inputs.x.rows(), |sandwich| {
        let spec = Spec { intercept, alphas: &alphas, positive, omits_dependent, sandwich };
        run(x.py(), inputs.size(), || core::fit(&data, &spec)).map(Fit)
    })
}

/// A fit, with all that an estimator stores beside it.
#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct PlainFit {
    fit: Py<Fit>,
    coef: Py<PyArrayDyn<f64>>,
    intercept: Py<PyAny>,
    features: usize,
    /// Whether there is nothing to warn of.
    is_clean: bool,
}

/// The whole of an ordinary fit in one call. `None` for inputs that need the general path.
///
/// A ridge fit is one given `alpha`. The options may be positional, because matching keywords would
/// show in the time of a small fit.
#[pyfunction]
pub fn fit_plain(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    intercept: bool,
    alpha: Option<f64>,
) -> PyResult<Option<PlainFit>> {
    let py = x.py();
    let (Some((x, 2)), Some((y, y_dimensions))) = (view(x), view(y)) else {
        return Ok(None);
    };
    let weights = match weights.map(view) {
        None => None,
        Some(Some((weights, 1))) => Some(Table::from(weights)),
        Some(_) => return Ok(None),
    };
    let rows = x.rows();
    let features = x.columns();
    if rows == 0 || features == 0 || alpha.is_some() && y_dimensions == 2 && y.columns() == 1 {
        return Ok(None);
    }
    let (x, y) = (Table::from(x), Table::from(y));
    let data = Data::new(&x, &y, weights.as_ref()).map_err(to_python)?;
    let spec = Spec { intercept, alphas: &[alpha.unwrap_or(0.0)], ..Spec::default() };
    let fit = Fit(run(py, rows.max(features) * data.width(), || core::fit(&data, &spec))?);
    let Coefficients { coef, intercept } = fit.coefficients(py, y_dimensions == 1)?;
    let is_clean = fit.0.is_clean();
    Ok(Some(PlainFit { fit: Py::new(py, fit)?, coef, intercept, features, is_clean }))
}

#[pyfunction]
#[pyo3(signature = (moments, *, intercept, alphas, positive))]
pub fn fit_moments(
    py: Python<'_>,
    moments: &Moments,
    intercept: bool,
    alphas: Vec<f64>,
    positive: bool,
) -> PyResult<Fit> {
    let spec = Spec { intercept, alphas: &alphas, positive, ..Spec::default() };
    run(py, moments.size(), || core::fit_moments(&moments.0, &spec)).map(Fit)
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Descent {
    fit: Py<Fit>,
    steps: usize,
    converged: bool,
    /// The last gradient taken: the slopes' and then the intercept's.
    gradient: Py<PyArray1<f64>>,
    /// The start and the point after each step, end to end, if they were recorded.
    path: Py<PyArray1<f64>>,
}

#[pyfunction]
#[pyo3(signature = (moments, start, *, intercept, learning_rate, tolerance, max_steps, record_path))]
pub fn descend(
    moments: &Bound<'_, Moments>,
    start: Vec<f64>,
    intercept: bool,
    learning_rate: Option<f64>,
    tolerance: Option<f64>,
    max_steps: usize,
    record_path: bool,
) -> PyResult<Descent> {
    let py = moments.py();
    let moments = &moments.get().0;
    let settings =
        descent::Settings { intercept, learning_rate, tolerance, max_steps, record_path };
    let result = run(py, usize::MAX, || descent::descend(moments, &start, &settings))?;
    Ok(Descent {
        fit: Py::new(py, Fit(result.fit))?,
        steps: result.steps,
        converged: result.converged,
        gradient: PyArray1::from_vec(py, result.gradient).unbind(),
        path: PyArray1::from_vec(py, result.path).unbind(),
    })
}
