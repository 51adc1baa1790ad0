//! The fitted model as an immutable Python object.

use crate::arrays::{
    Array, computed, filled, slice, state_from_dict, state_to_dict, tabulated, view,
};
use crate::errors::{run, to_python};
use crate::keywords::IntervalKind;
use crate::moments::Moments;
use crate::table::{Inputs, table};
use numpy::{PyArrayDyn, PyReadonlyArray1};
use plumbfit_core::fit as core;
use plumbfit_core::inference::influence::influence;
use plumbfit_core::inference::predict::{self, Interval};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyType};

#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct Fit(pub core::Fit);

type Reduced<'py> = (Bound<'py, PyType>, (Bound<'py, PyDict>, Option<Moments>));

/// An estimator's `coef_` and `intercept_`.
#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Coefficients {
    pub coef: Py<PyArrayDyn<f64>>,
    pub intercept: Py<PyAny>,
}

/// How well one target is fitted.
#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Statistics {
    r2: f64,
    within_r2: f64,
    f: f64,
    residual_sd: f64,
    log_likelihood: f64,
    /// Whether the residuals are 0 or only rounding.
    is_perfect: bool,
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Predictions {
    values: Py<PyArrayDyn<f64>>,
    all_finite: bool,
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Influence {
    /// For each row its leverage, then for each target its internally and externally studentised
    /// residual and Cook's distance.
    measures: Py<PyArrayDyn<f64>>,
    /// Whether the rows pass as those that were fitted. If not, the measures mean nothing.
    matches_fit: bool,
}

/// A `numpy.float64`, as scikit-learn's intercepts are.
fn numpy_scalar(py: Python<'_>, value: f64) -> PyResult<Bound<'_, PyAny>> {
    static FLOAT64: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    FLOAT64.import(py, "numpy", "float64")?.call1((value,))
}

impl Fit {
    fn replaced<'py>(
        this: &Bound<'py, Self>,
        other: fn(&core::Fit) -> plumbfit_core::Result<&core::Fit>,
    ) -> PyResult<Bound<'py, Self>> {
        let own = this.get();
        let size = if own.0.is_iterated() { usize::MAX } else { 0 };
        let fit = run(this.py(), size, || other(&own.0))?;
        if std::ptr::eq(fit, &own.0) {
            Ok(this.clone())
        } else {
            Bound::new(this.py(), Self(fit.clone()))
        }
    }

    pub fn row_work(&self, rows: usize) -> usize {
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
        let state = state_from_dict(state)?;
        let moments = moments.map(|moments| moments.0.clone());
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
        let fit = run(py, self.row_work(0), || self.0.for_saving())?;
        let state = state_to_dict(py, fit.to_state().map_err(to_python)?)?;
        Ok((py.get_type::<Self>(), (state, fit.moments.clone().map(Moments))))
    }

    /// A fit never changes, so a copy can be the fit itself.
    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }

    /// The fit with its covariance and moments, if iterating has put those off.
    fn completed<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Self>> {
        Self::replaced(this, core::Fit::completed)
    }

    fn for_saving<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Self>> {
        Self::replaced(this, core::Fit::for_saving)
    }

    fn compacted(&self) -> Self {
        Self(self.0.compacted())
    }

    #[getter]
    fn has_bound_as_rank(&self) -> bool {
        self.0.has_bound_as_rank()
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
    #[pyo3(signature = (*, flat))]
    pub fn coefficients(&self, py: Python<'_>, flat: bool) -> PyResult<Coefficients> {
        let model = &self.0.coefficients;
        let p = self.0.features();
        let targets = self.0.targets();
        let (coef, intercept) = if flat && targets == 1 {
            (tabulated(py, &[p], |j| model.slope(0, j))?, numpy_scalar(py, model.intercept(0))?)
        } else {
            let intercepts = tabulated(py, &[targets], |target| model.intercept(target))?;
            (tabulated(py, &[targets, p], |at| model.slope(at / p, at % p))?, intercepts.into_any())
        };
        Ok(Coefficients { coef: coef.unbind(), intercept: intercept.unbind() })
    }

    /// Whether these are still the values that `coefficients` gave.
    fn has_coefficients(&self, coef: &Bound<'_, PyAny>, intercept: &Bound<'_, PyAny>) -> bool {
        let model = &self.0.coefficients;
        let p = self.0.features();
        let targets = self.0.targets();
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

    /// One for each target.
    fn statistics(&self) -> Vec<Statistics> {
        let fit = &self.0;
        let statistics = |target| Statistics {
            r2: fit.r2(target),
            within_r2: fit.within_r2(target),
            f: fit.f_statistic(target),
            residual_sd: fit.residual_sd(target),
            log_likelihood: fit.log_likelihood(target),
            is_perfect: fit.is_perfect(target),
        };
        (0..fit.targets()).map(statistics).collect()
    }

    #[getter]
    fn spans_constant(&self) -> bool {
        self.0.rank.spans_constant
    }

    /// The number of parameters of its fixed effects.
    #[getter]
    fn absorbed_parameters(&self) -> u64 {
        self.0.reduction.as_ref().map_or(0, |own| own.absorbed_parameters)
    }

    #[getter]
    fn omits_dependent(&self) -> bool {
        self.0.rank.omits_dependent
    }

    #[getter]
    fn model_freedom(&self) -> usize {
        self.0.model_freedom()
    }

    /// `flat` leaves out the axis of targets if there is only one.
    #[pyo3(signature = (x, *, flat))]
    fn predict(&self, x: &Bound<'_, PyAny>, flat: bool) -> PyResult<Predictions> {
        let py = x.py();
        let x = table(x)?;
        let size = x.rows().saturating_mul(x.columns());
        let shape = [x.rows(), self.targets()];
        let shape = if flat && self.targets() == 1 { &shape[..1] } else { &shape };
        let (values, all_finite) =
            filled(py, shape, |out| run(py, size, || predict::predict(&self.0, &x, out)))?;
        Ok(Predictions { values: values.unbind(), all_finite })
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
        let flat = view(coef).is_some_and(|(_, dimensions)| dimensions == 1);
        let Predictions { values, all_finite } = self.predict(x, flat)?;
        Ok(all_finite.then_some(values.into_bound(x.py())))
    }

    /// Lower and upper limits by row and target. `weights` are those of new observations.
    #[pyo3(signature = (x, weights, *, kind, quantile))]
    fn intervals<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        weights: Option<PyReadonlyArray1<'py, f64>>,
        #[pyo3(from_py_with = IntervalKind::parse)] kind: IntervalKind,
        quantile: f64,
    ) -> PyResult<Array<'py>> {
        let py = x.py();
        let x = table(x)?;
        let interval = match kind {
            IntervalKind::Prediction => {
                Interval::Observation(weights.as_ref().map(slice).transpose()?)
            }
            IntervalKind::Confidence => Interval::Mean,
        };
        computed(py, &[x.rows(), self.targets(), 2], self.row_work(x.rows()), |out| {
            predict::intervals(&self.0, &x, interval, quantile, out)
        })
    }

    fn influence(
        &self,
        x: &Bound<'_, PyAny>,
        y: &Bound<'_, PyAny>,
        weights: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Influence> {
        let py = x.py();
        let inputs = Inputs::new(x, y, weights)?;
        let data = inputs.data()?;
        let shape = [inputs.x.rows(), 1 + 3 * self.targets()];
        let (measures, matches_fit) =
            filled(py, &shape, |out| run(py, inputs.size(), || influence(&self.0, &data, out)))?;
        Ok(Influence { measures: measures.unbind(), matches_fit })
    }
}
