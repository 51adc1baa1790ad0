//! NumPy arrays as the core's views, and new arrays for its results.
//!
//! # The caller's duty
//!
//! Inputs are read in place, often with the GIL released. A view borrows the reference that keeps
//! its array alive, but NumPy has no lock on an array's memory. So, as with NumPy's own functions,
//! no other thread or signal handler may do either of these while a call runs:
//!
//! - Write to an input. That is a data race, and the results are unspecified. As a defence, the
//!   core checks every index that it takes from an input's values at the time of use.
//! - Free an input's memory, as `resize(refcheck=False)` or closing its memory map would.

use crate::errors::run;
use numpy::npyffi::{self, PY_ARRAY_API, npy_intp};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn, PyReadonlyArray1, PyUntypedArray};
use plumbfit_core::named_values::NamedValues;
use plumbfit_core::table::{Dense, Kind};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub type Array<'py, T = f64> = Bound<'py, PyArrayDyn<T>>;

/// A view of a plain real array of one or two dimensions, and that number. One dimension is a
/// column. Anything else, masked arrays and other subclasses included, gives `None`.
pub fn view<'a>(object: &'a Bound<'_, PyAny>) -> Option<(Dense<'a>, usize)> {
    // SAFETY: the object is alive and the GIL is held; the cast follows the check of its type.
    let array = unsafe {
        (npyffi::PyArray_CheckExact(object.py(), object.as_ptr()) != 0)
            .then(|| object.cast_unchecked::<PyUntypedArray>())?
    };
    let dtype = array.dtype();
    let kind = match (dtype.kind(), dtype.itemsize()) {
        (b'f', 8) => Kind::F64,
        (b'f', 4) => Kind::F32,
        (b'f', 2) => Kind::F16,
        (b'i', 8) => Kind::I64,
        (b'i', 4) => Kind::I32,
        (b'i', 2) => Kind::I16,
        (b'i', 1) => Kind::I8,
        (b'u', 8) => Kind::U64,
        (b'u', 4) => Kind::U32,
        (b'u', 2) => Kind::U16,
        (b'u', 1) => Kind::U8,
        (b'b', 1) => Kind::Bool,
        _ => return None,
    };
    let (shape, strides) = match (array.shape(), array.strides()) {
        (&[rows], &[down]) => ([rows, 1], [down, dtype.itemsize() as isize]),
        (&[rows, columns], &[down, across]) => ([rows, columns], [down, across]),
        _ => return None,
    };
    let swapped = dtype.is_native_byteorder() == Some(false);
    // SAFETY: NumPy keeps every element within the shape readable while the array is referenced,
    // which it is for `'a`. Leaving that memory alone meanwhile is the caller's duty (see above).
    let dense = unsafe {
        Dense::from_raw(
            (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast(),
            shape,
            strides,
            kind,
            swapped,
        )
    };
    Some((dense, array.ndim()))
}

pub fn require_view<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Dense<'a>> {
    let dense = view(object).map(|(dense, _)| dense);
    dense.ok_or_else(|| PyTypeError::new_err("expected a real array of one or two dimensions"))
}

/// The values of a contiguous, aligned array of one dimension, for as long as it is borrowed.
pub fn require_slice<'a, T: Element>(object: &'a Bound<'_, PyAny>) -> PyResult<&'a [T]> {
    let array = object.cast::<PyArray1<T>>()?;
    // SAFETY: the slice cannot outlive the reference that keeps the array alive, and this crate
    // takes no mutable view of an input. Other writers are the caller's duty (see above).
    Ok(unsafe { array.as_slice() }?)
}

/// A new C-ordered array of zeros.
///
/// A large one costs nothing to zero, since its pages come fresh from the system. NumPy is called
/// directly because rust-numpy's constructors panic in place of raising `MemoryError`.
fn zeros<'py, T: Element>(py: Python<'py>, shape: &[usize]) -> PyResult<Array<'py, T>> {
    let mut lengths: [npy_intp; 3] = [0; 3];
    let lengths = &mut lengths[..shape.len()];
    lengths.iter_mut().zip(shape).for_each(|(length, &size)| *length = size as npy_intp);
    let dtype = T::get_dtype(py).into_dtype_ptr();
    // SAFETY: `lengths` has as many entries as NumPy is told. `PyArray_Zeros` takes over `dtype`,
    // and returns a new reference to an array of `T`, or null with an exception set.
    unsafe {
        let dimensions = lengths.len() as i32;
        let array = PY_ARRAY_API.PyArray_Zeros(py, dimensions, lengths.as_mut_ptr(), dtype, 0);
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}

/// A new C-ordered array, which starts as zeros, after `fill` has written to it.
pub fn filled<'py, T: Element + bytemuck::Pod, R>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> PyResult<R>,
) -> PyResult<(Array<'py, T>, R)> {
    let array = zeros(py, shape)?;
    // SAFETY: the array is contiguous and aligned, and zero is a value of any `Pod` type. Nothing
    // else can reach it until it is returned, and the slice cannot escape from `fill`.
    let values = unsafe { std::slice::from_raw_parts_mut(array.data(), array.len()) };
    let result = fill(values)?;
    Ok((array, result))
}

/// A new array that the core fills, by work on about `size` values.
pub fn computed<'py>(
    py: Python<'py>,
    shape: &[usize],
    size: usize,
    work: impl FnOnce(&mut [f64]) -> plumbfit_core::Result<()> + Send,
) -> PyResult<Array<'py>> {
    Ok(filled(py, shape, |out| run(py, size, || work(out)))?.0)
}

/// A new array with `value(i)` at flat index `i`.
pub fn tabulated<'py>(
    py: Python<'py>,
    shape: &[usize],
    value: impl Fn(usize) -> f64,
) -> PyResult<Array<'py>> {
    let fill = |out: &mut [f64]| {
        out.iter_mut().enumerate().for_each(|(i, out)| *out = value(i));
        Ok(())
    };
    Ok(filled(py, shape, fill)?.0)
}

pub fn state_to_dict(py: Python<'_>, state: NamedValues) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    state
        .0
        .into_iter()
        .try_for_each(|(name, values)| dict.set_item(name, PyArray1::from_vec(py, values)))?;
    Ok(dict)
}

pub fn state_from_dict(dict: &Bound<'_, PyDict>) -> PyResult<NamedValues> {
    let as_array = dict.py().import("numpy")?.getattr("asarray")?;
    let field = |(name, values): (Bound<PyAny>, Bound<PyAny>)| {
        // joblib may hand back a memory map in place of the array that it was given.
        let values = as_array.call1((values,))?;
        let values = require_view(&values)?;
        Ok((
            name.extract()?,
            (0..values.rows() * values.columns().min(1)).map(|i| values.get(i, 0)).collect(),
        ))
    };
    Ok(NamedValues(dict.iter().map(field).collect::<PyResult<_>>()?))
}

pub fn slice<'a, T: Element>(array: &'a PyReadonlyArray1<'_, T>) -> PyResult<&'a [T]> {
    Ok(array.as_slice()?)
}
