//! Fitting, and the fitted model as an immutable Python object.

use crate::arrays::{
    Array, computed, filled, slice, state_from_dict, state_to_dict, tabulated, view,
};
use crate::errors::{run, to_python};
use crate::moments::Moments;
use crate::table::{Inputs, table};
use numpy::PyReadonlyArray1;
use plumbfit_core::fit::Sandwich;
use plumbfit_core::fit::{self as core, Spec};
use plumbfit_core::inference::influence::influence;
use plumbfit_core::inference::predict::{self, Interval};
use plumbfit_core::table::{Data, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyType};

#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct Fit(pub core::Fit);

type Coefficients<'py> = (Array<'py>, Bound<'py, PyAny>);
type PlainFit<'py> = (Fit, Array<'py>, Bound<'py, PyAny>, usize, bool);
type Reduced<'py> = (Bound<'py, PyType>, (Bound<'py, PyDict>, Option<Moments>));

/// `clusters` has each row's code for each way of clustering.
#[pyfunction]
#[pyo3(name = "fit")]
#[pyo3(signature = (x, y, weights, *, intercept, alphas, positive, cov_type, clusters))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
pub fn fit_rows(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    intercept: bool,
    alphas: Vec<f64>,
    positive: bool,
    cov_type: &str,
    clusters: Vec<PyReadonlyArray1<'_, i32>>,
) -> PyResult<Fit> {
    let clusters = clusters.iter().map(slice).collect::<PyResult<Vec<_>>>()?;
    let sandwich = match cov_type {
        "classical" => None,
        "HC0" => Some(Sandwich::Hc0),
        "HC1" => Some(Sandwich::Hc1),
        "HC2" => Some(Sandwich::Hc2),
        "HC3" => Some(Sandwich::Hc3),
        "cluster" => Some(Sandwich::Cluster(&clusters)),
        _ => return Err(PyValueError::new_err(format!("unknown covariance {cov_type:?}"))),
    };
    let spec = Spec { intercept, alphas: &alphas, positive, sandwich };
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    run(x.py(), inputs.size(), || core::fit(&data, &spec)).map(Fit)
}

/// The whole of an ordinary fit in one call: the fit, `coef_`, `intercept_`, the number of
/// features, and whether there is nothing to warn of. `None` for inputs that need the general path.
#[pyfunction]
pub fn fit_plain<'py>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    intercept: bool,
) -> PyResult<Option<PlainFit<'py>>> {
    let (Some((features, 2)), Some((targets, dimensions))) = (view(x), view(y)) else {
        return Ok(None);
    };
    let weights = match weights.map(view) {
        None => None,
        Some(Some((weights, 1))) => Some(Table::from(weights)),
        Some(_) => return Ok(None),
    };
    let (py, rows, p) = (x.py(), features.rows(), features.columns());
    if rows == 0 || p == 0 {
        return Ok(None);
    }
    let (x, y) = (Table::from(features), Table::from(targets));
    let data = Data::new(&x, &y, weights.as_ref()).map_err(to_python)?;
    let spec = Spec { intercept, ..Spec::default() };
    let model = Fit(run(py, rows.max(p) * data.width(), || core::fit(&data, &spec))?);
    let ((coef, intercept), clean) = (model.coefficients(py, dimensions == 1)?, model.0.is_clean());
    Ok(Some((model, coef, intercept, p, clean)))
}

impl Fit {
    /// The shape of one result for each of `count` rows or terms, with targets on the last axis.
    fn shape(&self, count: usize, flat: bool) -> Vec<usize> {
        if flat && self.0.targets() == 1 { vec![count] } else { vec![count, self.0.targets()] }
    }

    fn row_work(&self, rows: usize) -> usize {
        rows.max(self.0.features()).saturating_mul(self.0.features())
    }
}

#[pymethods]
impl Fit {
    #[new]
    fn from_state(state: &Bound<'_, PyDict>, moments: Option<&Moments>) -> PyResult<Self> {
        let moments = moments.map(|moments| moments.0.clone());
        core::Fit::from_state(&state_from_dict(state)?, moments).map(Self).map_err(to_python)
    }

    #[staticmethod]
    #[pyo3(signature = (state, moments, clusters=0))]
    fn from_version_1(
        state: &Bound<'_, PyDict>,
        moments: Option<&Moments>,
        clusters: u64,
    ) -> PyResult<Self> {
        let (state, moments) = (state_from_dict(state)?, moments.map(|moments| moments.0.clone()));
        core::Fit::from_version_1(state, moments, clusters).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn from_coefficients(slopes: Vec<f64>, intercepts: Vec<f64>) -> PyResult<Self> {
        core::Fit::from_coefficients(&slopes, &intercepts).map(Self).map_err(to_python)
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        state_to_dict(py, self.0.to_state().map_err(to_python)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        Ok((py.get_type::<Self>(), (self.state(py)?, self.moments())))
    }

    #[getter]
    fn moments(&self) -> Option<Moments> {
        self.0.moments.clone().map(Moments)
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.features()
    }

    #[getter]
    fn targets(&self) -> usize {
        self.0.targets()
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.0.sample.rows
    }

    #[getter]
    fn rank(&self) -> usize {
        self.0.rank.independent
    }

    #[getter]
    fn residual_freedom(&self) -> u64 {
        self.0.residual_freedom
    }

    #[getter]
    fn has_intercept(&self) -> bool {
        self.0.coefficients.has_intercept()
    }

    #[getter]
    fn has_covariance(&self) -> bool {
        self.0.covariance.is_some()
    }

    /// The degrees of freedom of t and F statistics.
    #[getter]
    fn test_freedom(&self) -> u64 {
        self.0.covariance.as_ref().map_or(self.0.residual_freedom, |own| own.test_freedom)
    }

    #[getter]
    fn solver(&self) -> &'static str {
        self.0.solver.name()
    }

    #[getter]
    fn precision(&self) -> &'static str {
        self.0.accuracy.precision.name()
    }

    #[getter]
    fn continues_fit(&self) -> bool {
        self.0.accuracy.continues_fit()
    }

    #[getter]
    fn hides_residuals(&self) -> bool {
        self.0.hides_residuals()
    }

    #[getter]
    fn promised_error(&self) -> f64 {
        self.0.accuracy.promised_error
    }

    #[getter]
    fn identified(&self) -> Vec<bool> {
        self.0.rank.identified.clone()
    }

    #[getter]
    fn error(&self) -> f64 {
        self.0.accuracy.error
    }

    fn is_accurate(&self, py: Python<'_>) -> PyResult<bool> {
        run(py, self.row_work(0), || self.0.is_accurate())
    }

    fn condition(&self, py: Python<'_>) -> PyResult<f64> {
        run(py, self.row_work(0), || self.0.condition())
    }

    /// `coef_` and `intercept_`, without the axis of targets if `flat`.
    fn coefficients<'py>(&self, py: Python<'py>, flat: bool) -> PyResult<Coefficients<'py>> {
        let (model, p, targets) = (&self.0.coefficients, self.0.features(), self.0.targets());
        if flat && targets == 1 {
            return Ok((
                tabulated(py, &[p], |j| model.slope(0, j))?,
                PyFloat::new(py, model.intercept(0)).into_any(),
            ));
        }
        let slopes = tabulated(py, &[targets, p], |at| model.slope(at / p, at % p))?;
        Ok((slopes, tabulated(py, &[targets], |target| model.intercept(target))?.into_any()))
    }

    /// Whether these are still the values that `coefficients` gave.
    fn has_coefficients(&self, coef: &Bound<'_, PyAny>, intercept: &Bound<'_, PyAny>) -> bool {
        let (model, p, targets) = (&self.0.coefficients, self.0.features(), self.0.targets());
        let Some((slopes, dimensions)) = view(coef) else { return false };
        let slopes = if dimensions == 1 { slopes.transposed() } else { slopes };
        let intercept_of = |target| match view(intercept) {
            Some((values, 1)) if values.rows() == targets => Some(values.get(target, 0)),
            _ => intercept.cast::<PyFloat>().ok().map(PyFloatMethods::value),
        };
        (slopes.rows(), slopes.columns()) == (targets, p)
            && (0..targets).all(|t| {
                intercept_of(t) == Some(model.intercept(t))
                    && (0..p).all(|j| slopes.get(t, j) == model.slope(t, j))
            })
    }

    /// A row for each target: the standard errors of the slopes and then the intercept.
    fn standard_errors<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        let terms = self.0.features() + 1;
        tabulated(py, &[self.0.targets(), terms], |at| {
            self.0.standard_error(at / terms, at % terms)
        })
    }

    /// For each target: R², the F statistic, the residual SD, the log-likelihood, and whether the
    /// fit is perfect.
    fn statistics(&self) -> Vec<(f64, f64, f64, f64, bool)> {
        let fit = &self.0;
        let statistics = |t| {
            (
                fit.r2(t),
                fit.f_statistic(t),
                fit.residual_sd(t),
                fit.log_likelihood(t),
                fit.is_perfect(t),
            )
        };
        (0..fit.targets()).map(statistics).collect()
    }

    #[getter]
    fn spans_constant(&self) -> bool {
        self.0.rank.spans_constant
    }

    #[getter]
    fn model_freedom(&self) -> usize {
        self.0.model_freedom()
    }

    /// The predictions, and whether all are finite.
    fn predict<'py>(&self, x: &Bound<'py, PyAny>, flat: bool) -> PyResult<(Array<'py>, bool)> {
        let (py, x) = (x.py(), table(x)?);
        let size = x.rows().saturating_mul(x.columns());
        filled(py, &self.shape(x.rows(), flat), |out| {
            run(py, size, || predict::predict(&self.0, &x, out))
        })
    }

    /// The whole of an ordinary prediction in one call. `None` for inputs that need the general path.
    fn predict_plain<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        coef: &Bound<'py, PyAny>,
        intercept: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Array<'py>>> {
        let suits = view(x).is_some_and(|(x, dimensions)| {
            dimensions == 2 && x.rows() > 0 && x.columns() == self.features()
        });
        if !suits || !self.has_coefficients(coef, intercept) {
            return Ok(None);
        }
        let (predictions, finite) =
            self.predict(x, view(coef).is_some_and(|(_, dimensions)| dimensions == 1))?;
        Ok(finite.then_some(predictions))
    }

    fn intervals<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        quantile: f64,
        observation: bool,
        weights: Option<PyReadonlyArray1<'py, f64>>,
    ) -> PyResult<Array<'py>> {
        let (py, x, weights) = (x.py(), table(x)?, weights.as_ref().map(slice).transpose()?);
        let kind = if observation { Interval::Observation(weights) } else { Interval::Mean };
        computed(py, &[x.rows(), self.targets(), 2], self.row_work(x.rows()), |out| {
            predict::intervals(&self.0, &x, kind, quantile, out)
        })
    }

    fn influence<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        y: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Array<'py>, bool)> {
        let inputs = Inputs::new(x, y, weights)?;
        let (data, shape) = (inputs.data()?, [inputs.x.rows(), 1 + 3 * self.targets()]);
        filled(x.py(), &shape, |out| run(x.py(), inputs.size(), || influence(&self.0, &data, out)))
    }
}
