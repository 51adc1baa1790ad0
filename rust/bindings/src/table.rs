//! Tables assembled in Python from the arrays behind a frame, and scans of them.

use crate::arrays::{Array, filled, require_slice, require_view, slice};
use crate::errors::{run, to_python};
use crate::keywords::BlockKind;
use numpy::{PyArray1, PyArrayDyn, PyReadonlyArray1};
use plumbfit_core::table::{self as core, Block, Data, Indices, Sparse, labels, scan};
use pyo3::prelude::*;

/// The arrays behind a [`Block`].
enum BlockArrays {
    Dense(Py<PyAny>),
    Pieces(Vec<Py<PyAny>>),
    Split {
        high: Py<PyAny>,
        low: Py<PyAny>,
    },
    Category {
        codes: Py<PyAny>,
        levels: usize,
    },
    Slopes {
        codes: Py<PyAny>,
        levels: usize,
        values: Py<PyAny>,
    },
    Sparse {
        values: Py<PyAny>,
        source: Py<PyAny>,
        indices: Py<PyAny>,
        row_starts: Py<PyAny>,
        columns: usize,
    },
}

impl BlockArrays {
    /// Reads a block's kind, its arrays, and its number of levels or sparse columns.
    fn parse(block: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (kind, arrays, count): (Bound<PyAny>, Bound<PyAny>, usize) = block.extract()?;
        Ok(match BlockKind::parse(&kind)? {
            BlockKind::Dense => {
                let [array] = arrays.extract()?;
                Self::Dense(array)
            }
            BlockKind::Pieces => Self::Pieces(arrays.extract()?),
            BlockKind::Split => {
                let [high, low] = arrays.extract()?;
                Self::Split { high, low }
            }
            BlockKind::Category => {
                let [codes] = arrays.extract()?;
                Self::Category { codes, levels: count }
            }
            BlockKind::Slopes => {
                let [codes, values] = arrays.extract()?;
                Self::Slopes { codes, levels: count, values }
            }
            BlockKind::Sparse => {
                let [values, source, indices, row_starts] = arrays.extract()?;
                Self::Sparse { values, source, indices, row_starts, columns: count }
            }
        })
    }

    fn block<'a>(&'a self, py: Python<'a>) -> PyResult<Block<'a>> {
        let dense = |array: &'a Py<PyAny>| require_view(array.bind(py));
        let integers = |array: &'a Py<PyAny>| {
            let narrow = require_slice(array.bind(py)).map(Indices::Short);
            narrow.or_else(|_| require_slice(array.bind(py)).map(Indices::Long))
        };
        match self {
            Self::Dense(array) => Ok(Block::Dense(dense(array)?)),
            Self::Pieces(pieces) => {
                let pieces = pieces.iter().map(dense).collect::<PyResult<Vec<_>>>()?;
                Block::pieces(pieces).map_err(to_python)
            }
            Self::Split { high, low } => {
                Ok(Block::Split(dense(high)?, require_slice(low.bind(py))?))
            }
            Self::Category { codes, levels } => {
                Ok(Block::Category { codes: require_slice(codes.bind(py))?, levels: *levels })
            }
            Self::Slopes { codes, levels, values } => Ok(Block::Slopes {
                codes: require_slice(codes.bind(py))?,
                levels: *levels,
                values: require_slice(values.bind(py))?,
            }),
            Self::Sparse { values, source, indices, row_starts, columns } => {
                let values = require_slice(values.bind(py))?;
                Sparse::new(
                    values,
                    dense(source)?,
                    integers(indices)?,
                    integers(row_starts)?,
                    *columns,
                )
                .map(Block::Sparse)
                .map_err(to_python)
            }
        }
    }

    fn columns(&self, py: Python<'_>) -> PyResult<usize> {
        match self {
            // Making the block would check every index.
            Self::Sparse { columns, .. } => Ok(*columns),
            _ => Ok(self.block(py)?.shape().1),
        }
    }
}

/// Blocks of columns side by side, in the NumPy arrays that hold them.
///
/// It keeps no pointer into an array. Each call borrows and checks them afresh, so whatever
/// happens to them between calls is safe.
#[pyclass(module = "plumbfit._plumbfit", frozen)]
pub struct Table {
    #[pyo3(get)]
    shape: (usize, usize),
    blocks: Vec<BlockArrays>,
    fill: Option<Vec<f64>>,
}

#[pymethods]
impl Table {
    /// `fill` is what to read in place of NaN in each column.
    #[new]
    #[pyo3(signature = (rows, blocks, fill=None))]
    fn new(
        py: Python<'_>,
        rows: usize,
        blocks: Vec<Bound<'_, PyAny>>,
        fill: Option<Vec<f64>>,
    ) -> PyResult<Self> {
        let blocks = blocks.iter().map(BlockArrays::parse).collect::<PyResult<Vec<_>>>()?;
        let columns = blocks.iter().map(|block| block.columns(py)).sum::<PyResult<_>>()?;
        Ok(Self { shape: (rows, columns), blocks, fill })
    }
}

/// The core's view of a [`Table`] or a plain array.
pub fn table<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<core::Table<'a>> {
    let Ok(owner) = object.cast_exact::<Table>().map(Bound::get) else {
        return Ok(require_view(object)?.into());
    };
    let mut table = core::Table::new(owner.shape.0);
    for arrays in &owner.blocks {
        table.push(arrays.block(object.py())?).map_err(to_python)?;
    }
    if let Some(fill) = &owner.fill {
        table.set_fill(fill.clone()).map_err(to_python)?;
    }
    Ok(table)
}

/// The tables of a call's `X`, `y` and weights.
pub struct Inputs<'a> {
    pub x: core::Table<'a>,
    pub y: core::Table<'a>,
    pub weights: Option<core::Table<'a>>,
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
        Data::new(&self.x, &self.y, self.weights.as_ref()).map_err(to_python)
    }

    /// The number of values read, or of products summed if that is far more.
    pub fn size(&self) -> usize {
        let width = self.x.columns() + self.y.columns();
        self.x.rows().max(self.x.columns()).saturating_mul(width)
    }
}

#[pyclass(module = "plumbfit._plumbfit", frozen, get_all)]
pub struct RowFlags {
    /// For each present row, 1 if it holds NaN plus 2 if it holds infinity.
    flags: Py<PyArrayDyn<u8>>,
    /// The number of NaN in each column.
    missing_counts: Vec<usize>,
}

#[pyfunction]
pub fn flag_rows(x: &Bound<'_, PyAny>, weights: Option<&Bound<'_, PyAny>>) -> PyResult<RowFlags> {
    let py = x.py();
    let x = table(x)?;
    let weights = weights.map(table).transpose()?;
    let (flags, missing_counts) = filled(py, &[x.rows()], |flags| {
        run(py, x.rows() * x.columns(), || scan::flag_rows(&x, weights.as_ref(), flags))
    })?;
    Ok(RowFlags { flags: flags.unbind(), missing_counts })
}

/// Refuses a weight that is negative or not finite.
#[pyfunction]
pub fn check_weights(weights: &Bound<'_, PyAny>) -> PyResult<()> {
    let py = weights.py();
    let weights = table(weights)?;
    run(py, weights.rows(), || scan::check_weights(&weights))
}

/// The power of two by which to divide all the columns, so that their squares are within range.
#[pyfunction]
pub fn shared_exponent(x: &Bound<'_, PyAny>, weights: Option<&Bound<'_, PyAny>>) -> PyResult<i32> {
    let py = x.py();
    let x = table(x)?;
    let weights = weights.map(table).transpose()?;
    run(py, x.rows() * x.columns(), || scan::shared_exponent(&x, weights.as_ref()))
}

/// A row for each column, with its least and greatest value.
#[pyfunction]
pub fn column_ranges<'py>(x: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    let py = x.py();
    let x = table(x)?;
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
    let py = x.py();
    let x = table(x)?;
    let weights = weights.map(table).transpose()?;
    run(py, x.rows() * x.columns(), || scan::observed_means(&x, weights.as_ref()))
}

type Numbered<'py, T> = (Array<'py, i32>, Bound<'py, PyArray1<T>>);

/// Each integer's rank among the distinct ones, and those; or `None` if they are far apart.
#[pyfunction]
pub fn number_integers<'py>(
    labels: PyReadonlyArray1<'py, i64>,
) -> PyResult<Option<Numbered<'py, i64>>> {
    let py = labels.py();
    let labels = slice(&labels)?;
    let (codes, distinct) = filled(py, &[labels.len()], |codes| {
        run(py, labels.len(), || labels::number_integers(labels, codes))
    })?;
    Ok(distinct.map(|distinct| (codes, PyArray1::from_vec(py, distinct))))
}

/// Each label's number in order of appearance, and the first row of each.
#[pyfunction]
pub fn number_labels<'py>(
    labels: PyReadonlyArray1<'py, u8>,
    size: usize,
) -> PyResult<Numbered<'py, usize>> {
    let py = labels.py();
    let labels = slice(&labels)?;
    let rows = labels.len() / size.max(1);
    let (codes, first_rows) =
        filled(py, &[rows], |codes| run(py, rows, || labels::number(labels, size, codes)))?;
    Ok((codes, PyArray1::from_vec(py, first_rows)))
}
