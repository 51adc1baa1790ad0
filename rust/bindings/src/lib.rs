//! The extension module `plumbfit._plumbfit`: arrays in, typed errors out, and no arithmetic.
//!
//! Results with several parts are frozen classes with named fields, and options are keyword-only.
//! [`arrays`] holds all the `unsafe`, and states what a caller must not do to an input.

mod arrays;
mod basis;
mod batch;
mod errors;
mod fit;
mod inference;
mod keywords;
mod lasso;
mod linalg;
mod metrics;
mod moments;
mod selection;
mod solvers;
mod structural;
mod table;

use plumbfit_core::numeric::simd;
use plumbfit_core::runtime::{memory, threads};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyfunction]
fn thread_count() -> usize {
    threads::count()
}

#[pyfunction]
fn set_thread_count(count: usize) {
    threads::set_count(count);
}

/// Limits the calls that this thread makes, and returns the limit before.
#[pyfunction]
fn replace_thread_limit(count: usize) -> usize {
    threads::replace_limit(count)
}

#[pyfunction]
fn replace_memory_limit(bytes: usize) -> usize {
    memory::replace_limit(bytes)
}

/// Refuses a float64 matrix of this shape if it would pass the memory limit.
#[pyfunction]
fn check_matrix(rows: usize, columns: usize) -> PyResult<()> {
    memory::check_matrix::<f64>(rows, columns).map_err(errors::to_python)
}

#[pyfunction]
fn simd_level() -> &'static str {
    simd::level()
}

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    simd::levels()
}

fn read_environment() -> PyResult<()> {
    if let Ok(level) = std::env::var("PLUMBFIT_SIMD") {
        simd::set_level(&level).map_err(errors::to_python)?;
    }
    if let Ok(text) = std::env::var("PLUMBFIT_MEMORY_LIMIT") {
        let bytes =
            text.trim().parse::<f64>().ok().filter(|&bytes| bytes > 0.0).ok_or_else(|| {
                PyValueError::new_err(format!(
                    "PLUMBFIT_MEMORY_LIMIT must be a number of bytes, not {text:?}"
                ))
            })?;
        memory::replace_limit(bytes as usize);
    }
    Ok(())
}

#[pymodule]
mod _plumbfit {
    #[pymodule_export]
    use super::{
        basis::gaussian_basis,
        batch::{GroupFits, fit_groups, fit_rolling, predict_groups},
        check_matrix,
        fit::{Coefficients, Fit, Influence, Predictions, Statistics},
        inference::{
            Contrast, Diagnostics, FTest, contrast, covariance, diagnose, partial_feature,
            test_leaving_out, test_restrictions,
        },
        lasso::{LassoPaths, lasso_paths, lasso_paths_of_moments},
        linalg::{inv, matmul, set_fallbacks, solve},
        metrics::{Scores, score},
        moments::Moments,
        replace_memory_limit, replace_thread_limit,
        selection::{
            FoldErrors, LeaveOneOutErrors, RidgeErrors, errors_with_moving_means, fold_errors,
            leave_one_out_errors, ridge_errors,
        },
        set_thread_count, simd_level, simd_levels,
        solvers::{CovarianceSpec, Descent, PlainFit, descend, fit_moments, fit_plain, fit_rows},
        structural::{
            Components, Effects, Stages, StructuralFit, Test, drop_singletons, fit_structural,
        },
        table::{
            RowFlags, Table, check_weights, column_ranges, flag_rows, number_integers,
            number_labels, observed_means, row_values, shared_exponent,
        },
        thread_count,
    };
    use pyo3::prelude::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        plumbfit_core::runtime::threads::set_interrupt_hook(super::errors::interrupted);
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("STATUS_NAMES", plumbfit_core::batch::record::STATUS_NAMES)?;
        // Pickles of format version 1 call this name to rebuild their fit.
        module.add("Solution", module.getattr("Fit")?.getattr("from_version_1")?)?;
        super::read_environment()
    }
}
