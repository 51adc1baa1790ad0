//! Cross-validation.

use crate::arrays::{Array, computed, filled, slice};
use crate::errors::run;
use crate::fit::Fit;
use crate::table::{Inputs, table};
use numpy::{PyArrayDyn, PyReadonlyArray1};
use plumbfit_core::selection::folds::{self, Split};
use plumbfit_core::selection::{leave_one_out, moving_means};
use plumbfit_core::table::Rows;
use pyo3::prelude::*;

/// Rows as a start and an end, or as a list.
#[derive(FromPyObject)]
pub enum GivenRows<'py> {
    Span(usize, usize),
    List(PyReadonlyArray1<'py, usize>),
}

/// A copy, so that no other thread can change the rows after they have been checked.
enum OwnedRows {
    Span(usize, usize),
    List(Vec<usize>),
}

impl GivenRows<'_> {
    fn owned(&self) -> PyResult<OwnedRows> {
        Ok(match self {
            Self::Span(start, end) => OwnedRows::Span(*start.min(end), *end),
            Self::List(rows) => OwnedRows::List(slice(rows)?.to_vec()),
        })
    }
}

impl OwnedRows {
    fn rows(&self) -> Rows<'_> {
        match self {
            &Self::Span(start, end) => Rows::Span { start, end },
            Self::List(rows) => Rows::List(rows),
        }
    }
}

/// The training rows and the test rows. `None` trains on all that are not tested.
pub type GivenSplit<'py> = (Option<GivenRows<'py>>, GivenRows<'py>);

pub fn with_splits<R>(
    given: &[GivenSplit],
    work: impl FnOnce(&[Split]) -> PyResult<R>,
) -> PyResult<R> {
    let mut owned = Vec::new();
    for (train, test) in given {
        owned.push((train.as_ref().map(GivenRows::owned).transpose()?, test.owned()?));
    }
    let splits = owned.iter().map(|(train, test)| Split {
        train: train.as_ref().map(OwnedRows::rows),
        test: test.rows(),
    });
    work(&splits.collect::<Vec<_>>())
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct FoldErrors {
    /// By fold, alpha and target.
    mean_squares: Vec<f64>,
    /// Of the test rows, by fold and target.
    variances: Vec<f64>,
    /// The first fit that deserves a warning.
    fit_to_warn_of: Option<Py<Fit>>,
}

#[pyfunction]
#[pyo3(signature = (x, y, weights, *, splits, intercept, alphas))]
pub fn fold_errors(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    splits: Vec<GivenSplit>,
    intercept: bool,
    alphas: Vec<f64>,
) -> PyResult<FoldErrors> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let size = inputs.size().saturating_mul(splits.len());
    let errors = with_splits(&splits, |splits| {
        run(x.py(), size, || folds::fold_errors(&data, splits, intercept, &alphas))
    })?;
    let fit_to_warn_of = errors.fit_to_warn_of.map(|fit| Py::new(x.py(), Fit(fit))).transpose()?;
    Ok(FoldErrors {
        mean_squares: errors.mean_squares,
        variances: errors.variances,
        fit_to_warn_of,
    })
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct LeaveOneOutErrors {
    /// By row and target.
    squares: Py<PyArrayDyn<f64>>,
    /// The fit of all the rows.
    fit: Py<Fit>,
    /// Whether the errors have the promised digits.
    is_accurate: bool,
}

#[pyfunction]
#[pyo3(signature = (x, y, weights, *, intercept, alpha))]
pub fn leave_one_out_errors(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    intercept: bool,
    alpha: f64,
) -> PyResult<LeaveOneOutErrors> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let (squares, (whole, is_accurate)) =
        filled(x.py(), &[inputs.x.rows(), inputs.y.columns()], |out| {
            run(x.py(), inputs.size(), || {
                leave_one_out::squared_errors(&data, intercept, alpha, out)
            })
        })?;
    Ok(LeaveOneOutErrors {
        squares: squares.unbind(),
        fit: Py::new(x.py(), Fit(whole))?,
        is_accurate,
    })
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct RidgeErrors {
    /// Times the root of the weight, by row, target and alpha. It has no rows unless they were to
    /// be kept.
    errors: Py<PyArrayDyn<f64>>,
    /// By alpha and target.
    mean_squares: Vec<f64>,
    /// Whether the errors have the promised digits.
    is_accurate: bool,
}

/// The leave-one-out errors for each of the ascending `alphas`.
#[pyfunction]
#[pyo3(signature = (x, y, weights, *, intercept, alphas, keep_rows))]
pub fn ridge_errors(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    intercept: bool,
    alphas: Vec<f64>,
    keep_rows: bool,
) -> PyResult<RidgeErrors> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let shape = [if keep_rows { inputs.x.rows() } else { 0 }, inputs.y.columns(), alphas.len()];
    let (errors, (mean_squares, is_accurate)) = filled(x.py(), &shape, |out| {
        run(x.py(), inputs.size(), || leave_one_out::ridge_errors(&data, intercept, &alphas, out))
    })?;
    Ok(RidgeErrors { errors: errors.unbind(), mean_squares, is_accurate })
}

/// The squared leave-one-out errors by row, alpha and target where gaps are filled with means, with
/// NaN for the rows that need a refit. `x` has the terms without gaps, and `gappy` is a table with
/// the numbers of its columns that have some.
#[pyfunction]
#[pyo3(signature = (x, y, weights, *, gappy, intercept, alphas))]
pub fn errors_with_moving_means<'py>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    gappy: (Bound<'py, PyAny>, Vec<usize>),
    intercept: bool,
    alphas: Vec<f64>,
) -> PyResult<Array<'py>> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let unfilled = table(&gappy.0)?;
    let columns = &gappy.1;
    let shape = [inputs.x.rows(), alphas.len(), inputs.y.columns()];
    let size = inputs.size().saturating_mul(alphas.len() * columns.len().pow(2));
    computed(x.py(), &shape, size, |out| {
        moving_means::squared_errors(&data, &unfilled, columns, intercept, &alphas, out)
    })
}
