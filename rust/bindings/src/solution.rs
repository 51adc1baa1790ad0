//! Fitting, and the fitted model as an immutable Python object.

use crate::arrays::{
    Array, computed, filled, slice, state_from_dict, state_to_dict, tabulated, view,
};
use crate::errors::{run, to_python};
use crate::moments::Moments;
use crate::table::{Inputs, table};
use numpy::PyReadonlyArray1;
use plumbfit_core::models::fit::{self as fitting, Options};
use plumbfit_core::models::predict::{self, Interval};
use plumbfit_core::models::robust::{Sandwich, with_sandwich};
use plumbfit_core::models::{self, leave_one_out, wide};
use plumbfit_core::table::{Data, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyType};
use std::sync::Arc;

#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct Solution {
    pub solution: models::Solution,
    pub moments: Option<Arc<plumbfit_core::moments::Moments>>,
}

type Coefficients<'py> = (Array<'py>, Bound<'py, PyAny>);
type PlainFit<'py> = (Solution, Array<'py>, Bound<'py, PyAny>, usize, bool);
type Reduced<'py> = (Bound<'py, PyType>, (Bound<'py, PyDict>, Option<Moments>));

fn fitted(py: Python<'_>, data: &Data, size: usize, options: Options) -> PyResult<Solution> {
    let (solution, moments) = run(py, size, || fitting::fit(data, options))?;
    Ok(Solution { solution, moments: Some(moments.into()) })
}

#[pyfunction]
pub fn is_wide(rows: usize, features: usize) -> bool {
    wide::suits(rows, features)
}

#[pyfunction]
pub fn fit(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    intercept: bool,
    alpha: f64,
    positive: bool,
) -> PyResult<Solution> {
    let inputs = Inputs::new(x, y, weights)?;
    fitted(x.py(), &inputs.data()?, inputs.size(), Options { intercept, alpha, positive })
}

/// The whole of an ordinary fit in one call: the solution, `coef_`, `intercept_`, the number of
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
    if rows == 0 || p == 0 || wide::suits(rows, p) {
        return Ok(None);
    }
    let (x, y) = (Table::from(features), Table::from(targets));
    let data = Data::new(&x, &y, weights.as_ref()).map_err(to_python)?;
    let model =
        fitted(py, &data, rows * data.width(), Options { intercept, ..Options::default() })?;
    let ((coef, intercept), clean) =
        (model.coefficients(py, dimensions == 1)?, model.solution.is_clean());
    Ok(Some((model, coef, intercept, p, clean)))
}

#[pyfunction]
pub fn fit_wide(
    transposed: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    intercept: bool,
    alpha: f64,
    moments: Option<&Moments>,
) -> PyResult<Solution> {
    let (inputs, options) =
        (Inputs::new(transposed, y, weights)?, Options { intercept, alpha, positive: false });
    let solution = run(y.py(), inputs.size(), || {
        wide::fit(&inputs.x, &inputs.y, inputs.weights.as_deref(), options)
    })?;
    Ok(Solution { solution, moments: moments.map(|moments| moments.0.clone()) })
}

impl Solution {
    /// The shape of one result for each of `count` rows or terms, with targets on the last axis.
    fn shape(&self, count: usize, flat: bool) -> Vec<usize> {
        if flat && self.solution.targets() == 1 {
            vec![count]
        } else {
            vec![count, self.solution.targets()]
        }
    }

    fn row_work(&self, rows: usize) -> usize {
        rows.max(self.solution.features()).saturating_mul(self.solution.features())
    }
}

#[pymethods]
impl Solution {
    #[new]
    fn from_state(state: &Bound<'_, PyDict>, moments: Option<&Moments>) -> PyResult<Self> {
        let solution = models::Solution::from_state(&state_from_dict(state)?).map_err(to_python)?;
        if moments.is_some_and(|m| {
            (m.0.features(), m.0.targets()) != (solution.features(), solution.targets())
        }) {
            return Err(PyValueError::new_err(
                "the moments and the solution differ in their columns",
            ));
        }
        Ok(Self { solution, moments: moments.map(|moments| moments.0.clone()) })
    }

    #[staticmethod]
    fn from_coefficients(slopes: Vec<f64>, intercepts: Vec<f64>) -> PyResult<Self> {
        Ok(Self {
            solution: models::Solution::from_coefficients(&slopes, &intercepts)
                .map_err(to_python)?,
            moments: None,
        })
    }

    /// This model with some targets taken from another fit of the same data.
    fn with_targets_of(&self, other: &Self, targets: Vec<usize>) -> PyResult<Self> {
        let solution =
            self.solution.with_targets_of(&other.solution, &targets).map_err(to_python)?;
        Ok(Self { solution, moments: self.moments.clone() })
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        state_to_dict(py, self.solution.to_state())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        Ok((py.get_type::<Self>(), (self.state(py)?, self.moments())))
    }

    #[getter]
    fn moments(&self) -> Option<Moments> {
        self.moments.clone().map(Moments)
    }

    #[getter]
    fn features(&self) -> usize {
        self.solution.features()
    }

    #[getter]
    fn targets(&self) -> usize {
        self.solution.targets()
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.solution.rows()
    }

    #[getter]
    fn rank(&self) -> usize {
        self.solution.rank()
    }

    #[getter]
    fn residual_freedom(&self) -> u64 {
        self.solution.residual_freedom()
    }

    #[getter]
    fn has_intercept(&self) -> bool {
        self.solution.has_intercept()
    }

    #[getter]
    fn has_inference(&self) -> bool {
        self.solution.has_inference()
    }

    #[getter]
    fn identified(&self) -> Vec<bool> {
        self.solution.identified().to_vec()
    }

    #[getter]
    fn error(&self) -> f64 {
        self.solution.error()
    }

    fn is_accurate(&self, py: Python<'_>) -> PyResult<bool> {
        run(py, self.row_work(0), || self.solution.is_accurate(self.moments.as_deref()))
    }

    fn condition(&self, py: Python<'_>) -> PyResult<f64> {
        let Some(moments) = &self.moments else { return Ok(f64::INFINITY) };
        run(py, self.row_work(0), || self.solution.condition(moments))
    }

    /// `coef_` and `intercept_`, without the axis of targets if `flat`.
    fn coefficients<'py>(&self, py: Python<'py>, flat: bool) -> PyResult<Coefficients<'py>> {
        let (model, p, targets) =
            (&self.solution, self.solution.features(), self.solution.targets());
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
        let (model, p, targets) =
            (&self.solution, self.solution.features(), self.solution.targets());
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
        let terms = self.solution.features() + 1;
        tabulated(py, &[self.solution.targets(), terms], |at| {
            self.solution.standard_error(at / terms, at % terms)
        })
    }

    /// For each target: R², the F statistic, the residual SD and the log-likelihood. `centered`
    /// compares the fit with the mean even if the constant is among the features.
    fn statistics(&self, centered: bool) -> Vec<(f64, f64, f64, f64)> {
        let (model, moments) = (&self.solution, self.moments.as_deref().filter(|_| centered));
        let statistics = |t| {
            let (r2, f) = model.comparison(t, moments);
            (r2, f, model.residual_sd(t), model.log_likelihood(t))
        };
        (0..model.targets()).map(statistics).collect()
    }

    /// The predictions, and whether all are finite.
    fn predict<'py>(&self, x: &Bound<'py, PyAny>, flat: bool) -> PyResult<(Array<'py>, bool)> {
        let (py, x) = (x.py(), table(x)?);
        let size = x.rows().saturating_mul(x.columns());
        filled(py, &self.shape(x.rows(), flat), |out| {
            run(py, size, || predict::predict(&self.solution, &x, out))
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
            predict::intervals(&self.solution, &x, kind, quantile, out)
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
        filled(x.py(), &shape, |out| {
            run(x.py(), inputs.size(), || predict::influence(&self.solution, &data, out))
        })
    }

    fn leave_one_out<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        y: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Array<'py>> {
        let inputs = Inputs::new(x, y, weights)?;
        let (data, shape) = (inputs.data()?, [inputs.x.rows(), self.targets()]);
        computed(x.py(), &shape, inputs.size(), |out| {
            leave_one_out::residuals(&self.solution, &data, out)
        })
    }

    /// This fit with a sandwich covariance, from the data that it was fitted to.
    fn with_sandwich(
        &self,
        x: &Bound<'_, PyAny>,
        y: &Bound<'_, PyAny>,
        weights: Option<&Bound<'_, PyAny>>,
        kind: &str,
        clusters: Option<(PyReadonlyArray1<'_, i32>, usize)>,
    ) -> PyResult<Self> {
        let sandwich = match (kind, &clusters) {
            ("HC0", _) => Sandwich::Hc0,
            ("HC1", _) => Sandwich::Hc1,
            ("HC2", _) => Sandwich::Hc2,
            ("HC3", _) => Sandwich::Hc3,
            ("cluster", Some((codes, count))) => {
                Sandwich::Cluster { codes: slice(codes)?, count: *count }
            }
            _ => {
                return Err(PyValueError::new_err(format!(
                    "cannot compute the covariance {kind:?}"
                )));
            }
        };
        let moments = self
            .moments
            .as_ref()
            .ok_or_else(|| PyValueError::new_err("this model has no covariance"))?;
        let inputs = Inputs::new(x, y, weights)?;
        let data = inputs.data()?;
        let solution =
            run(x.py(), inputs.size(), || with_sandwich(&self.solution, moments, &data, sandwich))?;
        Ok(Self { solution, moments: self.moments.clone() })
    }
}
