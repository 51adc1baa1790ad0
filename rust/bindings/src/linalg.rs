//! `solve`, `inv` and `matmul`. They are exported as they are, since a Python wrapper would cost
//! as much as a small problem. Operands that are not plain floats go to `plumbfit._operands`.

use crate::arrays::{Array, computed, filled, view};
use crate::errors::run;
use numpy::Element;
use plumbfit_core::linalg::{self, matmul::Float};
use plumbfit_core::table::Dense;
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn convert_and_retry<'py>(
    py: Python<'py>,
    name: &str,
    operands: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("plumbfit._operands")?.call_method1(name, operands)
}

fn float_view<'a>(object: &'a Bound<'_, PyAny>) -> Option<(Dense<'a>, usize)> {
    view(object).filter(|(dense, _)| dense.as_faer::<f64>().is_some())
}

/// Solve `a @ x = b` by Gauss-Jordan elimination with partial pivoting.
///
/// `a` has shape (n, n), and `b` and the result (n,) or (n, k). Raises `SingularMatrixError`
/// if `a` is singular to working precision, however its rows and columns are scaled.
#[pyfunction]
pub fn solve<'py>(a: &Bound<'py, PyAny>, b: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (Some((matrix, 2)), Some((sides, dimensions))) = (float_view(a), float_view(b)) else {
        return convert_and_retry(a.py(), "solve", (a, b));
    };
    let shape = &[sides.columns(), sides.rows()][2 - dimensions..];
    let size = matrix.rows().saturating_mul(matrix.rows() + sides.columns());
    let x = computed(a.py(), shape, size, |x| linalg::solve::solve(matrix, sides, x))?.into_any();
    if dimensions == 2 { x.getattr(pyo3::intern!(a.py(), "T")) } else { Ok(x) }
}

/// Invert the square matrix `a` by Gauss-Jordan elimination with partial pivoting.
///
/// Raises `SingularMatrixError` as `solve` does.
#[pyfunction]
pub fn inv<'py>(a: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let Some((matrix, 2)) = float_view(a) else {
        return convert_and_retry(a.py(), "inv", (a,));
    };
    let n = matrix.rows().min(matrix.columns());
    Ok(computed(a.py(), &[n, n], n * n, |out| linalg::solve::invert(matrix, out))?.into_any())
}

fn product<'py, F: Float + Element>(
    py: Python<'py>,
    a: Dense,
    b: Dense,
    shape: &[usize],
) -> Option<PyResult<Array<'py, F>>> {
    let (left, right) = (a.as_faer::<F>()?, b.as_faer::<F>()?);
    let size = (a.rows() * b.columns()).saturating_mul(a.columns()) / 16;
    Some(
        filled(py, shape, |out| run(py, size, || linalg::matmul::matmul(left, right, out)))
            .map(|(array, ())| array),
    )
}

/// The matrix product of two real arrays of one or two dimensions, with any strides.
#[pyfunction]
pub fn matmul<'py>(a: &Bound<'py, PyAny>, b: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = a.py();
    if let (Some((left, a_dimensions)), Some((right, b_dimensions))) = (view(a), view(b)) {
        let left = if a_dimensions == 1 { left.transposed() } else { left };
        if left.columns() != right.rows() {
            let message =
                format!("a has {} columns, but b has {} rows", left.columns(), right.rows());
            return Err(PyValueError::new_err(message));
        }
        let shape = &[left.rows(), right.columns()][2 - a_dimensions..b_dimensions];
        let result =
            product::<f64>(py, left, right, shape).map(|result| result.map(Bound::into_any));
        if let Some(result) =
            result.or_else(|| Some(product::<f32>(py, left, right, shape)?.map(Bound::into_any)))
        {
            return if shape.is_empty() { result?.get_item(()) } else { result };
        }
    }
    convert_and_retry(py, "matmul", (a, b))
}
