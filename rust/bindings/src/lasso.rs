//! The lasso and the elastic net.

use crate::arrays::{Array, filled};
use crate::errors::{run, to_python};
use crate::fit::Fit;
use crate::moments::Moments;
use crate::selection::{GivenSplit, with_splits};
use crate::table::Inputs;
use numpy::PyArray1;
use plumbfit_core::solvers::lasso::{self as core, Alphas, Settings};
use pyo3::prelude::*;

/// The values for each ratio in turn, or the length of a grid and its least share of the largest.
#[derive(FromPyObject)]
pub enum GivenAlphas {
    Grid {
        #[pyo3(attribute)]
        size: usize,
        #[pyo3(attribute)]
        least_share: f64,
    },
    Values(Vec<f64>),
}

impl GivenAlphas {
    fn alphas(&self) -> Alphas<'_> {
        match *self {
            Self::Grid { size, least_share } => Alphas::Grid { count: size, least_share },
            Self::Values(ref values) => Alphas::Given(values),
        }
    }
}

/// Each list is by target, then by ratio, then by alpha.
#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct LassoPaths(core::Paths);

#[pymethods]
impl LassoPaths {
    #[getter]
    fn alphas<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.0.alphas)
    }

    /// The root mean squared errors of each split in turn.
    #[getter]
    fn test_errors<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.0.test_errors)
    }

    #[getter]
    fn duality_gaps<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.0.points.iter().map(|point| point.duality_gap))
    }

    #[getter]
    fn rounds(&self) -> Vec<usize> {
        self.0.points.iter().map(|point| point.rounds).collect()
    }

    /// The largest estimated error of the slopes, in any fold too, if it is beyond the promise.
    #[getter]
    fn excess_error(&self) -> Option<f64> {
        self.0.excess_error()
    }

    /// The slopes of some points in a row, by feature and point.
    fn slopes<'py>(&self, py: Python<'py>, first: usize, count: usize) -> PyResult<Array<'py>> {
        let fill = |out: &mut [f64]| {
            for (index, point) in self.0.points.iter().skip(first).take(count).enumerate() {
                point
                    .terms
                    .iter()
                    .for_each(|term| out[term.column * count + index] = term.slope.hi);
            }
            Ok(())
        };
        Ok(filled(py, &[self.0.features, count], fill)?.0)
    }

    fn fit(&self, index: usize) -> PyResult<Fit> {
        self.0.fit(index).map(Fit).map_err(to_python)
    }
}

#[pyfunction]
#[pyo3(signature = (x, y, weights, splits, *, alphas, intercept, positive, l1_ratios, folds_only))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
pub fn lasso_paths(
    x: &Bound<'_, PyAny>,
    y: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    splits: Vec<GivenSplit>,
    alphas: GivenAlphas,
    intercept: bool,
    positive: bool,
    l1_ratios: Vec<f64>,
    folds_only: bool,
) -> PyResult<LassoPaths> {
    let inputs = Inputs::new(x, y, weights)?;
    let data = inputs.data()?;
    let settings = Settings { intercept, positive, l1_ratios: &l1_ratios, folds_only };
    let size = match alphas.alphas() {
        Alphas::Given([_]) if splits.is_empty() => inputs.size(),
        _ => usize::MAX,
    };
    with_splits(&splits, |splits| {
        run(x.py(), size, || core::solve(&data, &settings, alphas.alphas(), splits)).map(LassoPaths)
    })
}

#[pyfunction]
#[pyo3(signature = (moments, *, alphas, intercept, positive, l1_ratios))]
pub fn lasso_paths_of_moments(
    py: Python<'_>,
    moments: &Moments,
    alphas: GivenAlphas,
    intercept: bool,
    positive: bool,
    l1_ratios: Vec<f64>,
) -> PyResult<LassoPaths> {
    let settings = Settings { intercept, positive, l1_ratios: &l1_ratios, folds_only: false };
    run(py, moments.size(), || core::solve_moments(&moments.0, &settings, alphas.alphas()))
        .map(LassoPaths)
}
