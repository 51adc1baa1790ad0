//! Tables assembled in Python from the arrays behind a frame, and scans of them.

use crate::arrays::{Array, filled, require_view, slice};
use crate::errors::{run, to_python};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1};
use plumbfit_core::table::{self as core, Block, Data, Indices, Sparse, labels, scan};
use pyo3::prelude::*;
use std::borrow::Cow;

/// Columns borrowed from NumPy arrays, which it keeps alive.
#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct Table {
    /// Borrows from `_owners`. It is only ever lent out for as long as `self` is.
    table: core::Table<'static>,
    _owners: Vec<Py<PyAny>>,
}

/// # Safety
/// The slice must not be used after the array is released.
unsafe fn unbound_slice<T: Element>(array: &Bound<'_, PyAny>) -> PyResult<&'static [T]> {
    // SAFETY: the caller keeps the array alive, and the slice is only read.
    unsafe {
        let values = array.cast::<PyArray1<T>>()?.as_slice()?;
        Ok(std::slice::from_raw_parts(values.as_ptr(), values.len()))
    }
}

/// # Safety
/// The block must not be used after the arrays are released.
unsafe fn unbound_block(
    kind: &str,
    arrays: &[Bound<'_, PyAny>],
    count: usize,
) -> PyResult<Block<'static>> {
    // SAFETY: the caller keeps the arrays alive; only lifetimes change here.
    unsafe {
        let dense = |array| {
            Ok(std::mem::transmute::<core::Dense<'_>, core::Dense<'static>>(require_view(array)?))
        };
        let indices = |array| {
            unbound_slice(array)
                .map(Indices::Short)
                .or_else(|_| unbound_slice(array).map(Indices::Long))
        };
        match (kind, arrays) {
            ("dense", [array]) => Ok(Block::Dense(dense(array)?)),
            ("split", [high, low]) => Ok(Block::Split(dense(high)?, unbound_slice(low)?)),
            ("category", [codes]) => {
                Ok(Block::Category { codes: unbound_slice(codes)?, levels: count })
            }
            ("sparse", [values, source, columns, starts]) => {
                let matrix = Sparse::new(
                    unbound_slice(values)?,
                    dense(source)?,
                    indices(columns)?,
                    indices(starts)?,
                    count,
                );
                matrix.map(Block::Sparse).map_err(to_python)
            }
            _ => Block::pieces(arrays.iter().map(dense).collect::<PyResult<Vec<_>>>()?)
                .map_err(to_python),
        }
    }
}

#[pymethods]
impl Table {
    /// Each block is its kind, its arrays, and its number of levels or sparse columns.
    #[new]
    #[pyo3(signature = (rows, blocks, fill=None))]
    fn new(
        rows: usize,
        blocks: Vec<(String, Vec<Bound<'_, PyAny>>, usize)>,
        fill: Option<Vec<f64>>,
    ) -> PyResult<Self> {
        let (mut table, mut owners) = (core::Table::new(rows), Vec::new());
        for (kind, arrays, count) in blocks {
            // SAFETY: the arrays move into `_owners`, which lives as long as the table.
            table.push(unsafe { unbound_block(&kind, &arrays, count) }?).map_err(to_python)?;
            owners.extend(arrays.into_iter().map(Bound::unbind));
        }
        fill.map_or(Ok(()), |fill| table.set_fill(fill)).map_err(to_python)?;
        Ok(Self { table, _owners: owners })
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.table.rows(), self.table.columns())
    }
}

/// The table behind a [`Table`] or a plain array.
pub fn table<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, core::Table<'a>>> {
    match object.cast_exact::<Table>() {
        Ok(table) => Ok(Cow::Borrowed(&table.get().table)),
        Err(_) => Ok(Cow::Owned(require_view(object)?.into())),
    }
}

/// The tables of a call's `X`, `y` and weights.
pub struct Inputs<'a> {
    pub x: Cow<'a, core::Table<'a>>,
    pub y: Cow<'a, core::Table<'a>>,
    pub weights: Option<Cow<'a, core::Table<'a>>>,
}

impl<'a> Inputs<'a> {
    pub fn new(
        x: &'a Bound<'_, PyAny>,
        y: &'a Bound<'_, PyAny>,
        weights: Option<&'a Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        Ok(Self { x: table(x)?, y: table(y)?, weights: weights.map(table).transpose()? })
    }

    pub fn data(&self) -> PyResult<Data<'_>> {
        Data::new(&self.x, &self.y, self.weights.as_deref()).map_err(to_python)
    }

    /// The number of values read, or of products summed if that is far more.
    pub fn size(&self) -> usize {
        let width = self.x.columns() + self.y.columns();
        self.x.rows().max(self.x.columns()).saturating_mul(width)
    }
}

/// For each present row, 1 if it holds NaN plus 2 if it holds infinity; and each column's NaN count.
#[pyfunction]
pub fn flag_rows<'py>(
    x: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
) -> PyResult<(Array<'py, u8>, Vec<usize>)> {
    let (py, x, weights) = (x.py(), table(x)?, weights.map(table).transpose()?);
    filled(py, &[x.rows()], |flags| {
        flags.fill(0);
        run(py, x.rows() * x.columns(), || scan::flag_rows(&x, weights.as_deref(), flags))
    })
}

/// A row for each column, with its least and greatest value.
#[pyfunction]
pub fn column_ranges<'py>(x: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    let (py, x) = (x.py(), table(x)?);
    let ranges = run(py, x.rows() * x.columns(), || scan::ranges(&x))?;
    crate::arrays::tabulated(py, &[ranges.len(), 2], |at| ranges[at / 2][at % 2])
}

/// The values in one row.
#[pyfunction]
pub fn row_values(x: &Bound<'_, PyAny>, row: usize) -> PyResult<Vec<f64>> {
    let x = table(x)?;
    if row >= x.rows() {
        return Err(pyo3::exceptions::PyIndexError::new_err(format!("there is no row {row}")));
    }
    let mut values = vec![0.0; x.columns()];
    x.load(core::Rows::List(&[row]), &mut values, 1);
    Ok(values)
}

#[pyfunction]
pub fn observed_means(
    x: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
) -> PyResult<Vec<f64>> {
    let (py, x, weights) = (x.py(), table(x)?, weights.map(table).transpose()?);
    run(py, x.rows() * x.columns(), || scan::observed_means(&x, weights.as_deref()))
}

/// Each label's number in order of appearance, and the first row of each.
#[pyfunction]
pub fn number_labels<'py>(
    labels: PyReadonlyArray1<'py, u8>,
    size: usize,
) -> PyResult<(Array<'py, i32>, Bound<'py, PyArray1<usize>>)> {
    let (py, labels) = (labels.py(), slice(&labels)?);
    let rows = labels.len() / size.max(1);
    let (codes, first_rows) =
        filled(py, &[rows], |codes| run(py, rows, || labels::number(labels, size, codes)))?;
    Ok((codes, PyArray1::from_vec(py, first_rows)))
}
