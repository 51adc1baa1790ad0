//! X with a row for each feature, which is how the n×n form reads it.

use super::{Block, Data, Dense, Indices, Rows, Sparse, Table};
use crate::runtime::{memory, threads};
use crate::{Result, require};

/// The chosen rows of X as columns. A plain matrix is borrowed, and anything else is copied.
pub(crate) enum Transposed<'a> {
    Borrowed(Dense<'a>),
    /// The values of each feature in turn, and what `f64` took from each row's, if anything.
    Copied {
        values: Vec<f64>,
        low_parts: Vec<Vec<f64>>,
        columns: usize,
    },
    Sparse {
        values: Vec<f64>,
        indices: Vec<i64>,
        starts: Vec<i64>,
        columns: usize,
    },
}

impl<'a> Transposed<'a> {
    pub fn new(data: &Data<'a>) -> Result<Self> {
        let x = data.x;
        let rows = data.rows;
        match (x.blocks.as_slice(), rows) {
            ([Block::Dense(dense)], Rows::Span { start: 0, end })
                if end == x.rows && x.fill.is_empty() =>
            {
                Ok(Self::Borrowed(dense.transposed()))
            }
            ([Block::Sparse(matrix)], _) => Self::from_sparse(matrix, rows, &x.fill),
            _ => Self::copied(x, rows),
        }
    }

    fn copied(x: &Table, rows: Rows) -> Result<Self> {
        let count = rows.len();
        let mut values = memory::zeros(x.columns.saturating_mul(count))?;
        let mut done = 0;
        for part in rows.chunks(64) {
            x.load(part, &mut values[done..], count);
            done += part.len();
            threads::check()?;
        }
        let mut rounded = Vec::new();
        x.low_parts(rows, &values, count, |feature, low| rounded.push((feature, low)));
        let mut low_parts = Vec::new();
        for row in 0..if rounded.is_empty() { 0 } else { count } {
            let mut parts = memory::zeros(x.columns)?;
            rounded.iter().for_each(|(feature, low)| parts[*feature] = low[row]);
            low_parts.push(parts);
        }
        Ok(Self::Copied { values, low_parts, columns: count })
    }

    fn from_sparse(matrix: &Sparse, rows: Rows, fill: &[f64]) -> Result<Self> {
        let entries =
            || (0..rows.len()).flat_map(|i| matrix.row(rows.get(i)).map(move |(j, v)| (i, j, v)));
        // Counts go two places on, so that placing the entries leaves each feature's start behind.
        let mut starts = memory::zeros::<i64>(matrix.columns + 2)?;
        entries().for_each(|(_, feature, _)| starts[feature + 2] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let total = starts.pop().unwrap_or(0) as usize;
        let mut values = memory::zeros(total)?;
        let mut indices = memory::zeros(total)?;
        for (row, feature, value) in entries() {
            let at = starts[feature + 1] as usize;
            require!(at < total, "the sparse matrix changed while it was being read");
            starts[feature + 1] += 1;
            values[at] = fill.get(feature).copied().filter(|_| value.is_nan()).unwrap_or(value);
            indices[at] = row as i64;
        }
        Ok(Self::Sparse { values, indices, starts, columns: rows.len() })
    }

    pub fn table(&self) -> Result<Table<'_>> {
        match self {
            Self::Borrowed(dense) => Ok(Table::from(*dense)),
            Self::Copied { values, low_parts, columns } => {
                let matrix = Dense::from_rows(values, *columns);
                if low_parts.is_empty() {
                    return Ok(Table::from(matrix));
                }
                let mut table = Table::new(matrix.rows());
                for (column, low) in low_parts.iter().enumerate() {
                    table.push(Block::Split(matrix.column(column), low))?;
                }
                Ok(table)
            }
            Self::Sparse { values, indices, starts, columns } => {
                let indices = Indices::Long(indices);
                let starts = Indices::Long(starts);
                let matrix =
                    Sparse::new(values, Dense::from_rows(values, 1), indices, starts, *columns)?;
                let mut table = Table::new(matrix.rows());
                table.push(Block::Sparse(matrix))?;
                Ok(table)
            }
        }
    }
}
