//! Tests, contrasts and diagnostics of a [`Fit`]. Terms go slopes first, then the intercept.

use crate::arrays::{Array, computed, filled, slice};
use crate::errors::run;
use crate::fit::Fit;
use crate::keywords;
use crate::table::{Inputs, table};
use numpy::{PyArrayDyn, PyReadonlyArray1};
use plumbfit_core::inference::combinations::Combinations;
use plumbfit_core::inference::diagnostics;
use plumbfit_core::inference::hypothesis::{self, Omitted};
use plumbfit_core::table::Rows;
use pyo3::prelude::*;

#[pyfunction]
pub fn covariance<'py>(py: Python<'py>, fit: &Fit, target: usize) -> PyResult<Array<'py>> {
    let terms = fit.0.features() + 1;
    computed(py, &[terms, terms], terms * fit.row_work(0), |out| {
        Combinations::new(&fit.0, target)?.covariance(out)
    })
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Contrast {
    estimate: f64,
    standard_error: f64,
}

/// `None` if the data does not determine the combination.
#[pyfunction]
pub fn contrast(
    py: Python<'_>,
    fit: &Fit,
    target: usize,
    factors: Vec<f64>,
) -> PyResult<Option<Contrast>> {
    let found = run(py, fit.row_work(0), || Combinations::new(&fit.0, target)?.contrast(&factors))?;
    Ok(found.map(|own| Contrast { estimate: own.estimate, standard_error: own.standard_error }))
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct FTest {
    /// What the restrictions add to the residual sum of squares.
    squares: f64,
    freedom: usize,
    f: f64,
}

impl From<hypothesis::FTest> for FTest {
    fn from(hypothesis::FTest { squares, freedom, f }: hypothesis::FTest) -> Self {
        Self { squares, freedom, f }
    }
}

/// `matrix` holds the restrictions' rows end to end. `None` if the data does not determine one.
#[pyfunction]
#[pyo3(signature = (fit, target, matrix, values, *, omitted))]
pub fn test_restrictions(
    fit: &Fit,
    target: usize,
    matrix: PyReadonlyArray1<'_, f64>,
    values: Vec<f64>,
    #[pyo3(from_py_with = keywords::omitted)] omitted: Omitted,
) -> PyResult<Option<FTest>> {
    let factors = slice(&matrix)?;
    let found = run(matrix.py(), values.len() * fit.row_work(0), || {
        Combinations::new(&fit.0, target)?.test_restrictions(factors, &values, omitted)
    })?;
    Ok(found.map(FTest::from))
}

/// Each sequence lists groups of features, which are left out and tested one after another.
#[pyfunction]
pub fn test_leaving_out(
    py: Python<'_>,
    fit: &Fit,
    target: usize,
    sequences: Vec<Vec<Vec<usize>>>,
) -> PyResult<Vec<Vec<FTest>>> {
    run(py, fit.0.features() * fit.row_work(0), || {
        let combinations = Combinations::new(&fit.0, target)?;
        let test = |groups: &Vec<Vec<usize>>| {
            Ok(combinations.test_leaving_out(groups)?.into_iter().map(FTest::from).collect())
        };
        sequences.iter().map(test).collect()
    })
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct Diagnostics {
    /// By row and target.
    residuals: Py<PyArrayDyn<f64>>,
    variance_inflation: Vec<f64>,
    breusch_pagan: Vec<f64>,
    breusch_pagan_freedom: usize,
    durbin_watson: Vec<f64>,
}

/// `order` lists the rows in time. `None` if they are not those that were fitted.
#[pyfunction]
pub fn diagnose(
    fit: &Fit,
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    order: Option<PyReadonlyArray1<'_, usize>>,
) -> PyResult<Option<Diagnostics>> {
    let py = x.py();
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let order = order.as_ref().map(slice).transpose()?.map_or(data.rows, Rows::List);
    let (residuals, (checks, variance_inflation)) =
        filled(py, &[inputs.x.rows(), fit.0.targets()], |out| {
            run(py, inputs.size(), || {
                diagnostics::residuals(&fit.0, &data, out)?;
                let checks = diagnostics::check_residuals(&fit.0, &data, out, order)?;
                Ok((checks, diagnostics::variance_inflation(&fit.0)?))
            })
        })?;
    Ok(checks.map(|checks| Diagnostics {
        residuals: residuals.unbind(),
        variance_inflation,
        breusch_pagan: checks.iter().map(|own| own.breusch_pagan).collect(),
        breusch_pagan_freedom: checks[0].breusch_pagan_freedom,
        durbin_watson: checks.iter().map(|own| own.durbin_watson).collect(),
    }))
}

/// What is left of one feature in each row, after its regression on all the others.
#[pyfunction]
pub fn partial_feature<'py>(
    fit: &Fit,
    x: &Bound<'py, PyAny>,
    feature: usize,
) -> PyResult<Array<'py>> {
    let py = x.py();
    let x = table(x)?;
    computed(py, &[x.rows()], fit.row_work(x.rows()), |out| {
        diagnostics::partial_feature(&fit.0, feature, &x, out)
    })
}
