//! A fit for each group or window. `plumbfit_core::batch::record` gives the layout of the results.

use crate::arrays::{Array, computed, filled, require_slice};
use crate::errors::run;
use crate::solvers::CovarianceSpec;
use crate::table::{Inputs, table};
use numpy::PyArrayDyn;
use plumbfit_core::batch::groups::{self, Groups};
use plumbfit_core::batch::predictor;
use plumbfit_core::batch::record::Layout;
use plumbfit_core::batch::windows::{self, Windows};
use plumbfit_core::fit::Spec;
use plumbfit_core::numeric::real::Dd;
use pyo3::prelude::*;

/// A row of each for each group.
#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct GroupFits {
    records: Py<PyArrayDyn<f64>>,
    predictors: Py<PyArrayDyn<f64>>,
}

/// Flags as a copy, since not every byte is a valid `bool`.
fn flags(bytes: &Bound<'_, PyAny>) -> PyResult<Vec<bool>> {
    Ok(require_slice::<u8>(bytes)?.iter().map(|&byte| byte != 0).collect())
}

/// `codes` gives each row's group, or a negative number to leave it out. `is_infinite` has a byte for
/// each group, and `lags` is empty or has each one's lag for Newey-West errors.
#[pyfunction]
#[pyo3(signature = (x, y, weights, covariance, *, codes, is_infinite, lags, intercept, alpha))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
pub fn fit_groups(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    covariance: &CovarianceSpec,
    codes: &Bound<'_, PyAny>,
    is_infinite: &Bound<'_, PyAny>,
    lags: Vec<i64>,
    intercept: bool,
    alpha: f64,
) -> PyResult<GroupFits> {
    let py = x.py();
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let groups =
        Groups { codes: require_slice(codes)?, is_infinite: &flags(is_infinite)?, lags: &lags };
    let (features, targets) = (data.features(), data.targets());
    let count = groups.is_infinite.len();
    let length = Layout { features, targets, is_window: false }.length();
    let (records, predictors) = covariance.with_sandwich(py, inputs.x.rows(), |sandwich| {
        let spec = Spec { intercept, alphas: &[alpha], sandwich, ..Spec::default() };
        filled(py, &[count, length], |records| {
            computed(
                py,
                &[count, predictor::length(features, targets)],
                inputs.size(),
                |predictors| groups::fit_groups(&data, &groups, &spec, records, predictors),
            )
        })
    })?;
    Ok(GroupFits { records: records.unbind(), predictors: predictors.unbind() })
}

/// For each row its fitted values, and then its residuals if `y` has columns.
#[pyfunction]
#[pyo3(signature = (x, y, weights, *, codes, predictors, targets))]
pub fn predict_groups<'py>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    codes: &Bound<'py, PyAny>,
    predictors: &Bound<'py, PyAny>,
    targets: usize,
) -> PyResult<Array<'py>> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let (codes, predictors) = (require_slice(codes)?, require_slice(predictors)?);
    computed(x.py(), &[inputs.x.rows(), targets + data.targets()], inputs.size(), |out| {
        predictor::predict_groups(&data, codes, (predictors, targets), out)
    })
}

/// The fields of [`Windows`], from an object that has them as attributes.
#[derive(FromPyObject)]
pub struct GivenWindows<'py> {
    /// Its high and low parts.
    length: Option<(f64, f64)>,
    half_life: Option<f64>,
    time: Option<Bound<'py, PyAny>>,
    is_calendar: bool,
    least_span: usize,
    least_rows: u64,
}

/// A record for each row. `groups` is each row's code and the number of groups.
#[pyfunction]
#[pyo3(signature = (x, y, weights, windows, *, groups, is_infinite, intercept, alpha))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
pub fn fit_rolling<'py>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    windows: GivenWindows<'py>,
    groups: Option<(Bound<'py, PyAny>, usize)>,
    is_infinite: &Bound<'py, PyAny>,
    intercept: bool,
    alpha: f64,
) -> PyResult<Array<'py>> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let time = windows.time.as_ref().map(table).transpose()?;
    let groups =
        groups.as_ref().map(|(codes, count)| require_slice(codes).map(|own| (own, *count)));
    let groups = groups.transpose()?;
    let windows = Windows {
        length: windows.length.map(|(hi, lo)| Dd { hi, lo }),
        half_life: windows.half_life,
        time: time.as_ref(),
        is_calendar: windows.is_calendar,
        least_span: windows.least_span,
        least_rows: windows.least_rows,
        is_infinite: &flags(is_infinite)?,
        intercept,
        alpha,
    };
    let layout = Layout { features: data.features(), targets: data.targets(), is_window: true };
    let (records, ()) = filled(x.py(), &[inputs.x.rows(), layout.length()], |records| {
        run(x.py(), inputs.size(), || windows::fit_rolling(&data, groups, &windows, records))
    })?;
    Ok(records)
}
