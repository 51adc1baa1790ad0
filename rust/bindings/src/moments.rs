//! The core's `Moments`, as an immutable Python object.

use crate::arrays::{Array, computed, slice, state_from_dict, state_to_dict};
use crate::errors::{run, to_python};
use crate::solution::Solution;
use crate::table::Inputs;
use numpy::PyReadonlyArray1;
use plumbfit_core::models::fit::{Options, solve};
use plumbfit_core::table::Rows;
use plumbfit_core::{moments as core, threads};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use std::sync::Arc;

#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct Moments(pub Arc<core::Moments>);

impl Moments {
    pub fn size(&self) -> usize {
        self.0.features() * (self.0.features() + self.0.targets())
    }
}

#[pymethods]
impl Moments {
    #[new]
    fn from_state(state: &Bound<'_, PyDict>) -> PyResult<Self> {
        Ok(Self(core::Moments::from_state(&state_from_dict(state)?).map_err(to_python)?.into()))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        state_to_dict(py, self.0.to_state().map_err(to_python)?)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyDict>,))> {
        Ok((py.get_type::<Self>(), (self.state(py)?,)))
    }

    /// Summarises all the rows, those from `span[0]` to `span[1]`, or those in `rows`.
    #[staticmethod]
    #[pyo3(signature = (x, y, weights, span=None, rows=None))]
    fn from_data(
        x: &Bound<'_, PyAny>,
        y: &Bound<'_, PyAny>,
        weights: Option<&Bound<'_, PyAny>>,
        span: Option<(usize, usize)>,
        rows: Option<PyReadonlyArray1<'_, usize>>,
    ) -> PyResult<Self> {
        let inputs = Inputs::new(x, y, weights)?;
        let data = inputs.data()?;
        // A copy, so that no other thread can change the rows after they have been checked.
        let list = rows.map(|rows| slice(&rows).map(<[usize]>::to_vec)).transpose()?;
        let span = span.map(|(start, end)| Rows::Span { start: start.min(end), end });
        let rows = list.as_deref().map(Rows::List).or(span).unwrap_or(data.rows);
        run(x.py(), inputs.size(), || core::Moments::from_data(&data.select(rows)?))
            .map(|moments| Self(moments.into()))
    }

    fn recoded(&self, py: Python<'_>, terms: Vec<(f64, Vec<(usize, f64)>)>) -> PyResult<Self> {
        run(py, self.size(), || Ok(Self(self.0.recoded(&terms, 0..self.0.targets())?.into())))
    }

    fn merged(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        run(py, self.size(), || {
            let mut merged = self.0.converted()?;
            merged.merge(&other.0)?;
            Ok(Self(merged.into()))
        })
    }

    fn solve(
        &self,
        py: Python<'_>,
        intercept: bool,
        alpha: f64,
        positive: bool,
    ) -> PyResult<Solution> {
        let solution =
            run(py, self.size(), || solve(&self.0, Options { intercept, alpha, positive }))?;
        Ok(Solution { solution, moments: Some(self.0.clone()) })
    }

    /// For each point of slopes and an intercept, a row of the MSE and then its gradient.
    fn loss<'py>(
        &self,
        py: Python<'py>,
        target: usize,
        points: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Array<'py>> {
        let (points, length) = (slice(&points)?, self.0.features() + 1);
        computed(py, &[points.len() / length, length + 1], points.len() * length, |out| {
            points.chunks_exact(length).zip(out.chunks_exact_mut(length + 1)).try_for_each(
                |(point, out)| {
                    out[0] = self.0.loss(target, point, &mut out[1..])?;
                    threads::check()
                },
            )
        })
    }

    /// Each target's mean squared error under a fitted model.
    fn errors_of(&self, py: Python<'_>, model: &Solution) -> PyResult<Vec<f64>> {
        run(py, self.size(), || model.solution.mean_squared_errors(&self.0))
    }

    #[getter]
    fn shape(&self) -> (u64, usize, usize) {
        (self.0.rows(), self.0.features(), self.0.targets())
    }

    #[getter]
    fn weight(&self) -> f64 {
        self.0.total_weight()
    }

    #[getter]
    fn means(&self) -> Vec<f64> {
        self.0.means()
    }

    #[getter]
    fn deviations(&self) -> Vec<f64> {
        self.0.deviations()
    }
}
