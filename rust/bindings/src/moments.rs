//! The core's `Moments`, as an immutable Python object.

use crate::arrays::{Array, computed, slice, state_from_dict, state_to_dict};
use crate::errors::{run, to_python};
use crate::table::Inputs;
use numpy::PyReadonlyArray1;
use plumbfit_core::fit::summarize;
use plumbfit_core::moments as core;
use plumbfit_core::runtime::threads;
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

    /// `earlier` is the summary that these rows will join, if it is known.
    #[staticmethod]
    fn from_data(
        x: &Bound<'_, PyAny>,
        y: &Bound<'_, PyAny>,
        weights: Option<&Bound<'_, PyAny>>,
        earlier: Option<&Self>,
    ) -> PyResult<Self> {
        let inputs = Inputs::new(x, y, weights)?;
        let data = inputs.data()?;
        run(x.py(), inputs.size(), || summarize(&data, earlier.map(|own| &*own.0))).map(Self)
    }

    fn recoded(&self, py: Python<'_>, terms: Vec<(f64, Vec<(usize, f64)>)>) -> PyResult<Self> {
        run(py, self.size(), || Ok(Self(self.0.recoded(&terms, 0..self.0.targets())?.into())))
    }

    fn merged(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        run(py, self.size(), || Ok(Self(self.0.merged(&other.0)?.into())))
    }

    /// For each point of slopes and an intercept, a row of the MSE and then its gradient.
    fn loss<'py>(
        &self,
        py: Python<'py>,
        target: usize,
        points: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Array<'py>> {
        let points = slice(&points)?;
        let length = self.0.features() + 1;
        computed(py, &[points.len() / length, length + 1], points.len() * length, |out| {
            points.chunks_exact(length).zip(out.chunks_exact_mut(length + 1)).try_for_each(
                |(point, out)| {
                    out[0] = self.0.loss(target, point, &mut out[1..])?;
                    threads::check()
                },
            )
        })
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
