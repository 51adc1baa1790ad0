//! X in plain `f64`, for quick products of all its columns with a few vectors.

use super::{Data, Rows, SparseRows, Table, scan};
use crate::linalg::matmul::matmul;
use crate::runtime::{memory, threads};
use crate::{Error, Result};
use faer::MatRef;

/// The most vectors in one product.
pub const VECTORS: usize = 8;

enum Stored<'a> {
    Borrowed(MatRef<'a, f64>),
    /// Column after column.
    Copied(Vec<f64>),
    Sparse(SparseRows),
}

pub(crate) struct Operator<'a> {
    stored: Stored<'a>,
    /// The rows of the table that it holds: those that are present.
    pub rows: Vec<usize>,
    /// The largest magnitude in each column.
    pub magnitudes: Vec<f64>,
}

fn stored<'a>(x: &Table<'a>, rows: &[usize]) -> Result<Stored<'a>> {
    if let Some(matrix) = x.sparse_rows(Rows::List(rows))? {
        return Ok(Stored::Sparse(matrix));
    }
    let plain = x.as_dense().and_then(|dense| dense.as_faer::<f64>());
    let is_packed = |own: &MatRef<f64>| own.row_stride() == 1 || own.col_stride() == 1;
    if let Some(matrix) = plain.filter(is_packed).filter(|_| rows.len() == x.rows()) {
        return Ok(Stored::Borrowed(matrix));
    }
    if !x.is_dense() {
        memory::check_matrix::<f64>(rows.len(), x.columns())?;
    }
    let mut values = memory::zeros(x.columns().saturating_mul(rows.len()))?;
    for (index, part) in rows.chunks(256).enumerate() {
        x.load(Rows::List(part), &mut values[256 * index..], rows.len());
        threads::check()?;
    }
    Ok(Stored::Copied(values))
}

/// Takes the larger of two magnitudes, or NaN if either is.
#[inline(always)]
fn raise(most: &mut f64, value: f64) {
    *most = f64::from_bits((most.to_bits() as i64).max(value.abs().to_bits() as i64) as u64);
}

fn dense_magnitudes(matrix: MatRef<f64>, magnitudes: &mut [f64]) -> Result<()> {
    let step = matrix.ncols().div_ceil(8).max(512);
    let tasks = magnitudes.chunks_mut(step).enumerate();
    threads::for_each(
        tasks,
        matrix.nrows() * matrix.ncols(),
        || Ok(()),
        |(), (task, out)| {
            let part = matrix.subcols(task * step, out.len());
            with_simd!(|_| if let Some(part) = part.try_as_col_major() {
                for (j, out) in out.iter_mut().enumerate() {
                    *out = scan::largest(part.col(j).as_slice());
                }
            } else {
                let part = part.try_as_row_major().expect("one stride is 1");
                for i in 0..part.nrows() {
                    out.iter_mut()
                        .zip(part.row(i).as_slice())
                        .for_each(|(most, &value)| raise(most, value));
                }
            });
            Ok(())
        },
    )
}

impl<'a> Operator<'a> {
    /// `data` must have all its rows in use.
    pub fn new(data: &Data<'a>) -> Result<Self> {
        let rows = data.present_rows()?.map_or_else(|| memory::collect(0..data.x.rows()), Ok)?;
        let mut magnitudes = memory::zeros(data.features())?;
        let mut operator = Self { stored: stored(data.x, &rows)?, rows, magnitudes: Vec::new() };
        match operator.matrix(data.features()) {
            Ok(dense) => dense_magnitudes(dense, &mut magnitudes)?,
            Err(sparse) => {
                let entries = (0..sparse.rows()).flat_map(|row| sparse.row(row));
                entries.for_each(|(j, value)| raise(&mut magnitudes[j], value));
            }
        }
        if let Some(column) = magnitudes.iter().position(|own| !own.is_finite()) {
            let mut values = memory::zeros(operator.rows.len())?;
            let selected = super::Selected::new(data.x, &[column])?;
            selected.table()?.load(Rows::List(&operator.rows), &mut values, 0);
            let at = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
            let row = operator.rows[at];
            return Err(Error::NotFinite { argument: "X", row, column, value: values[at] });
        }
        operator.magnitudes = magnitudes;
        Ok(operator)
    }

    fn matrix(&self, columns: usize) -> std::result::Result<MatRef<'_, f64>, &SparseRows> {
        match &self.stored {
            Stored::Borrowed(matrix) => Ok(*matrix),
            Stored::Copied(values) => {
                Ok(MatRef::from_column_major_slice(values, self.rows.len(), columns))
            }
            Stored::Sparse(matrix) => Err(matrix),
        }
    }

    /// Writes the products of each of some vectors with all the columns. The vectors are
    /// interleaved, with a value for each of [`Self::rows`].
    pub fn products(&self, vectors: &[f64], out: &mut [f64]) -> Result<()> {
        let columns = self.magnitudes.len();
        let count = vectors.len() / self.rows.len();
        match self.matrix(columns) {
            Ok(dense) => {
                matmul(MatRef::from_column_major_slice(vectors, count, self.rows.len()), dense, out)
            }
            Err(sparse) if count == 1 => {
                sparse.transposed_times::<f64, 1>(vectors.as_chunks().0, out.as_chunks_mut().0)
            }
            Err(sparse) => {
                let padded =
                    |own: &[f64]| std::array::from_fn(|lane| *own.get(lane).unwrap_or(&0.0));
                let lanes = memory::collect(vectors.chunks_exact(count).map(padded))?;
                let mut products = memory::zeros::<[f64; VECTORS]>(columns)?;
                sparse.transposed_times(&lanes, &mut products)?;
                for (lane, out) in out.chunks_exact_mut(columns).enumerate() {
                    out.iter_mut().zip(&products).for_each(|(out, own)| *out = own[lane]);
                }
                Ok(())
            }
        }
    }
}
