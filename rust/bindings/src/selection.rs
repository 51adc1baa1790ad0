//! Cross-validation.

use crate::arrays::{Array, filled, slice};
use crate::errors::run;
use crate::fit::Fit;
use crate::table::Inputs;
use numpy::PyReadonlyArray1;
use plumbfit_core::selection::folds::{self, Split};
use plumbfit_core::selection::leave_one_out;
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

/// The mean squared errors by fold, alpha and target; the test rows' variances by fold and target;
/// and the first fit that deserves a warning. Training rows of `None` are those not tested.
#[pyfunction]
pub fn fold_errors(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    splits: Vec<(Option<GivenRows>, GivenRows)>,
    intercept: bool,
    alphas: Vec<f64>,
) -> PyResult<(Vec<f64>, Vec<f64>, Option<Fit>)> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let mut owned = Vec::new();
    for (train, test) in &splits {
        owned.push((train.as_ref().map(GivenRows::owned).transpose()?, test.owned()?));
    }
    let splits: Vec<Split> = owned
        .iter()
        .map(|(train, test)| Split {
            train: train.as_ref().map(OwnedRows::rows),
            test: test.rows(),
        })
        .collect();
    let size = inputs.size().saturating_mul(splits.len());
    let errors = run(x.py(), size, || folds::fold_errors(&data, &splits, intercept, &alphas))?;
    Ok((errors.mean_squares, errors.variances, errors.doubtful.map(Fit)))
}

/// The squared leave-one-out errors by row and target, the fit of all the rows, and whether
/// the errors keep their promise.
#[pyfunction]
pub fn leave_one_out_errors<'py>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    intercept: bool,
    alpha: f64,
) -> PyResult<(Array<'py>, Fit, bool)> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let (errors, (whole, is_accurate)) =
        filled(x.py(), &[inputs.x.rows(), inputs.y.columns()], |out| {
            run(x.py(), inputs.size(), || {
                leave_one_out::squared_errors(&data, intercept, alpha, out)
            })
        })?;
    Ok((errors, Fit(whole), is_accurate))
}

/// The weighted squared leave-one-out errors by row, target and ascending alpha (no rows unless
/// `keep`), their mean for each alpha, and whether they keep their promise.
#[pyfunction]
pub fn ridge_errors<'py>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
    intercept: bool,
    alphas: Vec<f64>,
    keep: bool,
) -> PyResult<(Array<'py>, Vec<f64>, bool)> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let shape = [if keep { inputs.x.rows() } else { 0 }, inputs.y.columns(), alphas.len()];
    let (errors, (means, is_accurate)) = filled(x.py(), &shape, |out| {
        run(x.py(), inputs.size(), || leave_one_out::ridge_errors(&data, intercept, &alphas, out))
    })?;
    Ok((errors, means, is_accurate))
}
