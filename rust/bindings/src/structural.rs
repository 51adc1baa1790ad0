//! Fits with fixed effects or instruments.

use crate::arrays::{Array, filled, slice};
use crate::errors::run;
use crate::fit::Fit;
use crate::solvers::CovarianceSpec;
use crate::table::Inputs;
use numpy::{PyArray1, PyReadonlyArray1};
use plumbfit_core::effects;
use plumbfit_core::fit::{self as core, Spec, Structure};
use plumbfit_core::solvers::instruments::{self, Instruments};
use pyo3::prelude::*;

/// 1 for each row that is still present once the singletons are dropped, and otherwise 0.
#[pyfunction]
pub fn drop_singletons<'py>(
    codes: Vec<PyReadonlyArray1<'py, i32>>,
    is_present: PyReadonlyArray1<'py, u8>,
) -> PyResult<Array<'py, u8>> {
    let py = is_present.py();
    let codes = codes.iter().map(slice).collect::<PyResult<Vec<_>>>()?;
    let is_present = slice(&is_present)?;
    let (flags, _) = filled(py, &[is_present.len()], |flags| {
        flags.copy_from_slice(is_present);
        run(py, flags.len(), || effects::drop_singletons(&codes, flags))
    })?;
    Ok(flags)
}

/// For two effects, the connected set that each of their levels is in.
#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Components {
    pair: [usize; 2],
    labels: Vec<Py<PyArray1<i32>>>,
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Effects {
    /// By target and effect, a value for each level.
    values: Vec<Vec<Py<PyArray1<f64>>>>,
    /// By effect, each level's share of the weight.
    shares: Vec<Py<PyArray1<f64>>>,
    /// For the pairs of effects whose levels are not all connected.
    components: Vec<Py<Components>>,
    is_absorbed: Vec<bool>,
}

fn arrays<T: numpy::Element>(
    py: Python<'_>,
    lists: impl IntoIterator<Item = Vec<T>>,
) -> Vec<Py<PyArray1<T>>> {
    lists.into_iter().map(|list| PyArray1::from_vec(py, list).unbind()).collect()
}

impl Effects {
    fn new(py: Python<'_>, found: core::Effects) -> PyResult<Py<Self>> {
        let components = |own: effects::Components| {
            Py::new(py, Components { pair: own.pair, labels: arrays(py, own.labels) })
        };
        let effects = Self {
            values: found.values.into_iter().map(|own| arrays(py, own)).collect(),
            shares: arrays(py, found.shares),
            components: found.components.into_iter().map(components).collect::<PyResult<_>>()?,
            is_absorbed: found.is_absorbed,
        };
        Py::new(py, effects)
    }
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
#[derive(Clone)]
pub struct Test {
    f: f64,
    df_num: usize,
    df_den: u64,
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Stages {
    first: Py<Fit>,
    strength: Vec<Test>,
    overidentification: Test,
    endogeneity: Test,
}

impl Stages {
    fn new(py: Python<'_>, found: instruments::Stages) -> PyResult<Py<Self>> {
        let test = |own: instruments::Test| Test {
            f: own.result.f,
            df_num: own.result.freedom,
            df_den: own.test_freedom,
        };
        let stages = Self {
            first: Py::new(py, Fit(found.first))?,
            strength: found.strength.into_iter().map(test).collect(),
            overidentification: test(found.overidentification),
            endogeneity: test(found.endogeneity),
        };
        Py::new(py, stages)
    }
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct StructuralFit {
    fit: Py<Fit>,
    effects: Option<Py<Effects>>,
    stages: Option<Py<Stages>>,
}

/// The last columns of `x` are the `endogenous` ones, and then the `excluded` instruments.
#[pyfunction]
#[pyo3(signature = (x, y, weights, covariance, *, intercept, effects, endogenous, excluded))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
pub fn fit_structural(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    covariance: &CovarianceSpec,
    intercept: bool,
    effects: Vec<PyReadonlyArray1<'_, i32>>,
    endogenous: usize,
    excluded: usize,
) -> PyResult<StructuralFit> {
    let py = x.py();
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let effects = effects.iter().map(slice).collect::<PyResult<Vec<_>>>()?;
    let instruments = (endogenous + excluded > 0).then_some(Instruments { endogenous, excluded });
    let structure = Structure { effects: &effects, instruments };
    let found = covariance.with_sandwich(py, inputs.x.rows(), |sandwich| {
        let spec = Spec { intercept, sandwich, ..Spec::default() };
        run(py, 8 * inputs.size(), || core::fit_structural(&data, &spec, &structure))
    })?;
    Ok(StructuralFit {
        fit: Py::new(py, Fit(found.fit))?,
        effects: found.effects.map(|own| Effects::new(py, own)).transpose()?,
        stages: found.stages.map(|own| Stages::new(py, own)).transpose()?,
    })
}
