//! Running the core without the GIL, and turning its errors into exceptions.

use plumbfit_core::Error;
use plumbfit_core::runtime::threads;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use std::cell::Cell;

pyo3::import_exception!(plumbfit.exceptions, SingularMatrixError);
pyo3::import_exception!(plumbfit.exceptions, MemoryLimitError);
pyo3::import_exception!(plumbfit.exceptions, NotFiniteError);

/// Work on fewer values than this is over before another thread could use the GIL.
const BRIEF: usize = 4096;

thread_local! {
    /// What a signal handler raised, kept until the core has unwound.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs Python's signal handlers, and reports whether one raised.
pub fn interrupted() -> bool {
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    raised.map(|error| RAISED.set(Some(error))).is_some()
}

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    RAISED.take().unwrap_or_else(|| match error {
        Error::Invalid(_) | Error::SlopeOutOfRange { .. } | Error::InterceptOutOfRange => {
            PyValueError::new_err(message)
        }
        Error::NotFinite { argument, row, column, value } => {
            NotFiniteError::new_err((message, argument, row, column, value.is_infinite()))
        }
        Error::Singular => SingularMatrixError::new_err(message),
        Error::OverLimit { .. } => MemoryLimitError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    })
}

/// Runs work on about `size` values, releasing the GIL unless it is brief.
pub fn run<R: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce() -> plumbfit_core::Result<R> + Send,
) -> PyResult<R> {
    let result = if size < BRIEF { work() } else { py.detach(|| threads::interruptible(work)) };
    result.map_err(to_python)
}
