//! `solve`, `inv` and `matmul`. They are exported as they are, since a Python wrapper would add
//! a tenth to a small problem. Operands that are not plain floats go to the [`Fallbacks`].

use crate::arrays::{Array, computed, filled, view};
use crate::errors::run;
use numpy::Element;
use plumbfit_core::linalg::{self, matmul::Float};
use plumbfit_core::table::Dense;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use std::sync::OnceLock;

/// What each function calls with operands that it cannot read as they are.
struct Fallbacks {
    solve: Py<PyAny>,
    inv: Py<PyAny>,
    matmul: Py<PyAny>,
}

static FALLBACKS: OnceLock<Fallbacks> = OnceLock::new();

/// Supplies the functions that convert operands and try again. Only the first call counts.
#[pyfunction]
#[pyo3(signature = (*, solve, inv, matmul))]
pub fn set_fallbacks(solve: Py<PyAny>, inv: Py<PyAny>, matmul: Py<PyAny>) {
    FALLBACKS.get_or_init(|| Fallbacks { solve, inv, matmul });
}

fn fallbacks() -> PyResult<&'static Fallbacks> {
    FALLBACKS.get().ok_or_else(|| PyTypeError::new_err("expected plain arrays of floats"))
}

fn float_view<'a>(object: &'a Bound<'_, PyAny>) -> Option<(Dense<'a>, usize)> {
    view(object).filter(|(dense, _)| dense.as_faer::<f64>().is_some())
}

/// Solve `a @ x = b` by Gauss-Jordan elimination with pivoting.
///
/// Parameters
/// ----------
/// a : array_like of shape (n, n)
/// b : array_like of shape (n,) or (n, k)
///
/// Returns
/// -------
/// x : ndarray with the shape of `b`
///     float32 if both operands are, and otherwise float64.
///
/// Raises
/// ------
/// SingularMatrixError
///     If `a` is singular to working precision, however its rows and columns are scaled.
///
/// Examples
/// --------
/// >>> from plumbfit import solve
/// >>> solve([[2, 1], [1, 3]], [5, 10])
/// array([1., 3.])
#[pyfunction]
pub fn solve<'py>(a: &Bound<'py, PyAny>, b: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (Some((matrix, 2)), Some((sides, dimensions))) = (float_view(a), float_view(b)) else {
        return fallbacks()?.solve.bind(a.py()).call1((a, b));
    };
    let shape = &[sides.columns(), sides.rows()][2 - dimensions..];
    let size = matrix.rows().saturating_mul(matrix.rows() + sides.columns());
    let x = computed(a.py(), shape, size, |x| linalg::solve::solve(matrix, sides, x))?.into_any();
    if dimensions == 2 { x.getattr(pyo3::intern!(a.py(), "T")) } else { Ok(x) }
}

/// Invert a square matrix by Gauss-Jordan elimination with pivoting.
///
/// Parameters
/// ----------
/// a : array_like of shape (n, n)
///
/// Returns
/// -------
/// inverse : ndarray of shape (n, n)
///     float32 if `a` is, and otherwise float64.
///
/// Raises
/// ------
/// SingularMatrixError
///     If `a` is singular to working precision, however its rows and columns are scaled.
///
/// Examples
/// --------
/// >>> from plumbfit import inv
/// >>> inv([[2, 1], [1, 1]])
/// array([[ 1., -1.],
///        [-1.,  2.]])
#[pyfunction]
pub fn inv<'py>(a: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let Some((matrix, 2)) = float_view(a) else {
        return fallbacks()?.inv.bind(a.py()).call1((a,));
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

/// Multiply two real matrices or vectors, with any strides.
///
/// Parameters
/// ----------
/// a : array_like of shape (m, k) or (k,)
/// b : array_like of shape (k, n) or (k,)
///
/// Returns
/// -------
/// product : ndarray of shape (m, n), (m,) or (n,), or a scalar
///     Its shape and dtype are those of `a @ b`.
///
/// Examples
/// --------
/// >>> from plumbfit import matmul
/// >>> matmul([[1.0, 2.0], [3.0, 4.0]], [1.0, 1.0])
/// array([3., 7.])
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
    fallbacks()?.matmul.bind(py).call1((a, b))
}
