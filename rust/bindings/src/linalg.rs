//! `solve`, `inv` and `matmul` of plain float arrays. Each gives `None` for other operands, which
//! the caller converts.

use crate::arrays::{Array, computed, filled, view};
use crate::errors::run;
use numpy::Element;
use plumbfit_core::linalg::{self, matmul::Float};
use plumbfit_core::table::Dense;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn float_view<'a>(object: &'a Bound<'_, PyAny>) -> Option<(Dense<'a>, usize)> {
    view(object).filter(|(dense, _)| dense.as_faer::<f64>().is_some())
}

#[pyfunction]
pub fn solve_plain<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (Some((matrix, 2)), Some((sides, dimensions))) = (float_view(a), float_view(b)) else {
        return Ok(None);
    };
    let shape = &[sides.columns(), sides.rows()][2 - dimensions..];
    let size = matrix.rows().saturating_mul(matrix.rows() + sides.columns());
    let x = computed(a.py(), shape, size, |x| linalg::solve::solve(matrix, sides, x))?.into_any();
    Ok(Some(if dimensions == 2 { x.getattr(pyo3::intern!(a.py(), "T"))? } else { x }))
}

#[pyfunction]
pub fn inv_plain<'py>(a: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py>>> {
    let Some((matrix, 2)) = float_view(a) else { return Ok(None) };
    let n = matrix.rows().min(matrix.columns());
    computed(a.py(), &[n, n], n * n, |out| linalg::solve::invert(matrix, out)).map(Some)
}

/// The product, if both operands hold `F`. An empty shape gives a scalar.
fn product<'py, F: Float + Element>(
    py: Python<'py>,
    a: Dense,
    b: Dense,
    shape: &[usize],
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (Some(left), Some(right)) = (a.as_faer::<F>(), b.as_faer::<F>()) else { return Ok(None) };
    let size = (a.rows() * b.columns()).saturating_mul(a.columns()) / 16;
    let (array, ()) =
        filled(py, shape, |out| run(py, size, || linalg::matmul::matmul(left, right, out)))?;
    let array = array.into_any();
    Ok(Some(if shape.is_empty() { array.get_item(())? } else { array }))
}

#[pyfunction]
pub fn matmul_plain<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (Some((left, a_dimensions)), Some((right, b_dimensions))) = (view(a), view(b)) else {
        return Ok(None);
    };
    let left = if a_dimensions == 1 { left.transposed() } else { left };
    if left.columns() != right.rows() {
        let message = format!("a has {} columns, but b has {} rows", left.columns(), right.rows());
        return Err(PyValueError::new_err(message));
    }
    let shape = &[left.rows(), right.columns()][2 - a_dimensions..b_dimensions];
    match product::<f64>(a.py(), left, right, shape)? {
        None => product::<f32>(a.py(), left, right, shape),
        found => Ok(found),
    }
}
