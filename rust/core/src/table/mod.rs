//! Inputs, borrowed in whatever form they come and read a tile of rows at a time.

mod block;
mod data;
mod dense;
pub mod labels;
pub(crate) mod levels;
pub(crate) mod operator;
mod reader;
mod rows;
pub mod scan;
mod selected;
mod sparse;
mod sparse_rows;
#[cfg(test)]
mod tests;
mod tile;
mod transposed;

pub use block::Block;
pub use data::Data;
pub use dense::{Dense, Float, Kind};
pub use reader::Reader;
pub use rows::Rows;
pub(crate) use selected::Selected;
pub use sparse::{Indices, Sparse};
pub(crate) use sparse_rows::SparseRows;
pub use tile::{Lookahead, Tile};
pub(crate) use transposed::Transposed;

use crate::numeric::real::add_multiple;
use crate::{Result, require};
use std::ops::Range;

/// Blocks of columns side by side.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    rows: usize,
    columns: usize,
    blocks: Vec<Block<'a>>,
    /// What to read in place of NaN in each column. Empty when NaN stays NaN.
    fill: Vec<f64>,
    /// What to subtract from each row. Empty for nothing.
    row_shifts: &'a [f64],
    /// The relative error of each computed column. Empty when each has that of its type.
    rounding: Vec<f64>,
}

impl<'a> From<Dense<'a>> for Table<'a> {
    fn from(dense: Dense<'a>) -> Self {
        let blocks = vec![Block::Dense(dense)];
        Self { columns: dense.columns(), blocks, ..Self::new(dense.rows()) }
    }
}

impl<'a> Table<'a> {
    /// A table with no columns yet.
    pub fn new(rows: usize) -> Self {
        Self {
            rows,
            columns: 0,
            blocks: Vec::new(),
            fill: Vec::new(),
            row_shifts: &[],
            rounding: Vec::new(),
        }
    }

    pub fn push(&mut self, block: Block<'a>) -> Result<()> {
        let (rows, columns) = block.shape();
        require!(rows == self.rows, "a column has {rows} rows, but the table has {}", self.rows);
        self.columns += columns;
        self.blocks.extend((columns > 0).then_some(block));
        Ok(())
    }

    /// Adds some of another table's columns. Only a dense block can be taken in part.
    pub(crate) fn append(&mut self, other: &Self, columns: Range<usize>) -> Result<()> {
        if !other.fill.is_empty() {
            self.fill.resize(self.columns, f64::NAN);
            self.fill.extend(&other.fill[columns.clone()]);
        }
        let mut first = 0;
        for block in &other.blocks {
            let width = block.shape().1;
            let start = columns.start.max(first) - first;
            let end = columns.end.saturating_sub(first).min(width);
            match block {
                _ if start >= end => {}
                Block::Dense(dense) => self.push(Block::Dense(dense.columns_in(start..end)))?,
                _ => {
                    require!(end - start == width, "a category's terms cannot be parted");
                    self.push(block.clone())?;
                }
            }
            first += width;
        }
        Ok(())
    }

    pub(crate) fn set_rounding(&mut self, rounding: Vec<f64>) {
        assert!(rounding.len() == self.columns);
        self.rounding = rounding;
    }

    pub fn set_fill(&mut self, fill: Vec<f64>) -> Result<()> {
        let given = fill.len();
        let columns = self.columns;
        require!(given == columns, "there are {given} fill values for {columns} columns");
        self.fill = fill;
        Ok(())
    }

    /// The same table less a number for each row, rounded to `f64`.
    pub(crate) fn less<'b>(&self, row_shifts: &'b [f64]) -> Table<'b>
    where
        'a: 'b,
    {
        assert!(row_shifts.is_empty() || row_shifts.len() == self.rows);
        Table { row_shifts, ..self.clone() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The table as one sparse matrix, if that is all it is.
    pub fn as_sparse(&self) -> Option<&Sparse<'a>> {
        match (self.blocks.as_slice(), self.fill.is_empty() && self.row_shifts.is_empty()) {
            ([Block::Sparse(sparse)], true) => Some(sparse),
            _ => None,
        }
    }

    /// The table as one dense matrix, if that is all it is.
    pub(crate) fn as_dense(&self) -> Option<Dense<'a>> {
        match (self.blocks.as_slice(), self.fill.is_empty() && self.row_shifts.is_empty()) {
            ([Block::Dense(dense)], true) => Some(*dense),
            _ => None,
        }
    }

    fn upcoming(&self, rows: Rows) -> Option<Lookahead> {
        if let [Block::Dense(dense)] = self.blocks.as_slice() { dense.upcoming(rows) } else { None }
    }

    /// Whether every value is stored, so that reading tiles wastes nothing.
    pub fn is_dense(&self) -> bool {
        !self.blocks.iter().any(|block| {
            matches!(block, Block::Category { .. } | Block::Slopes { .. } | Block::Sparse(_))
        })
    }

    pub fn is_row_major(&self) -> bool {
        matches!(self.blocks.as_slice(), [Block::Dense(dense)] if dense.is_row_major())
    }

    /// The relative rounding of the coarsest type among the columns.
    pub(crate) fn coarsest_rounding(&self) -> f64 {
        self.blocks.iter().map(Block::rounding).fold(0.0, f64::max)
    }

    /// Each column whose `loaded` rows, as [`Self::load`] left them, may have lost digits, with what
    /// they lost. Those are 64-bit integers beyond 2⁵³, and times finer than a second.
    fn low_parts(
        &self,
        rows: Rows,
        loaded: &[f64],
        pitch: usize,
        mut found: impl FnMut(usize, Vec<f64>),
    ) {
        let mut first = 0;
        for block in &self.blocks {
            let columns = block.shape().1;
            for j in 0..if block.exceeds_f64(|| f64::INFINITY) { columns } else { 0 } {
                let values = &loaded[(first + j) * pitch..][..rows.len()];
                if block.exceeds_f64(|| with_simd!(|_| scan::largest(values))) {
                    found(
                        first + j,
                        (0..rows.len()).map(|i| block.low_part(rows.get(i), j)).collect(),
                    );
                }
            }
            first += columns;
        }
    }

    /// Copies the chosen rows so that column `j` starts at `out[j * pitch]`.
    pub fn load(&self, rows: Rows, out: &mut [f64], pitch: usize) {
        let mut column = 0;
        for block in &self.blocks {
            block.load(rows, &mut out[column * pitch..], pitch);
            column += block.shape().1;
        }
        for (j, &fill) in self.fill.iter().enumerate() {
            for value in &mut out[j * pitch..][..rows.len()] {
                *value = if value.is_nan() { fill } else { *value };
            }
        }
        with_simd!(|_| for j in 0..if self.row_shifts.is_empty() { 0 } else { self.columns } {
            let values = &mut out[j * pitch..][..rows.len()];
            match rows {
                Rows::Span { start, end } => {
                    add_multiple(values, -1.0, &self.row_shifts[start..end])
                }
                Rows::List(rows) => {
                    values
                        .iter_mut()
                        .zip(rows)
                        .for_each(|(value, &row)| *value -= self.row_shifts[row]);
                }
            }
        });
    }
}
