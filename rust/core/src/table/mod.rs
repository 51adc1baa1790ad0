//! Inputs, borrowed in whatever form they come and read a tile of rows at a time.

mod block;
mod dense;
pub mod labels;
pub(crate) mod levels;
mod reader;
pub mod scan;
mod sparse;
mod tile;
mod transposed;

pub use block::Block;
pub use dense::{Dense, Kind};
pub use reader::Reader;
pub use sparse::{Indices, Sparse};
pub use tile::{Lookahead, Tile};
pub(crate) use transposed::Transposed;

use crate::numeric::real::add_multiple;
use crate::runtime::memory;
use crate::{Result, require};

/// A choice of rows.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    Span { start: usize, end: usize },
    List(&'a [usize]),
}

impl<'a> Rows<'a> {
    pub fn first(count: usize) -> Self {
        Self::Span { start: 0, end: count }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::Span { start, end } => end - start,
            Self::List(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> usize {
        match self {
            Self::Span { start, .. } => start + at,
            Self::List(rows) => rows[at],
        }
    }

    /// One past the last row of the table that this reaches.
    fn end(&self) -> usize {
        match self {
            Self::Span { end, .. } => *end,
            Self::List(rows) => {
                with_simd!(|_| rows.iter().fold(0, |end, row| row.saturating_add(1).max(end)))
            }
        }
    }

    /// At most `count` of the rows, spread evenly but with no period that the data could share.
    pub(crate) fn sample(&self, count: usize) -> impl Iterator<Item = usize> {
        const GOLDEN_RATIO: u32 = 0x9e37_79b9;
        let count = count.min(self.len());
        let step = self.len() / count.max(1);
        (0..count).map(move |k| {
            let fraction = u128::from((k as u32 + 1).wrapping_mul(GOLDEN_RATIO));
            self.get(k * step + ((fraction * step as u128) >> 32) as usize)
        })
    }

    /// Consecutive pieces of at most `size` rows.
    pub fn chunks(
        self,
        size: usize,
    ) -> impl ExactSizeIterator<Item = Rows<'a>> + DoubleEndedIterator + Send {
        (0..self.len().div_ceil(size)).map(move |index| {
            let (from, to) = (index * size, self.len().min((index + 1) * size));
            match self {
                Self::Span { start, .. } => Self::Span { start: start + from, end: start + to },
                Self::List(rows) => Self::List(&rows[from..to]),
            }
        })
    }
}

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
}

impl<'a> From<Dense<'a>> for Table<'a> {
    fn from(dense: Dense<'a>) -> Self {
        let blocks = vec![Block::Dense(dense)];
        Self {
            rows: dense.rows(),
            columns: dense.columns(),
            blocks,
            fill: Vec::new(),
            row_shifts: &[],
        }
    }
}

impl<'a> Table<'a> {
    /// A table with no columns yet.
    pub fn new(rows: usize) -> Self {
        Self { rows, columns: 0, blocks: Vec::new(), fill: Vec::new(), row_shifts: &[] }
    }

    pub fn push(&mut self, block: Block<'a>) -> Result<()> {
        let (rows, columns) = block.shape();
        require!(rows == self.rows, "a column has {rows} rows, but the table has {}", self.rows);
        self.columns += columns;
        self.blocks.extend((columns > 0).then_some(block));
        Ok(())
    }

    pub fn set_fill(&mut self, fill: Vec<f64>) -> Result<()> {
        let (given, columns) = (fill.len(), self.columns);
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
        !self.blocks.iter().any(|block| matches!(block, Block::Category { .. } | Block::Sparse(_)))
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

/// Features, targets and weights of equal length, and the rows of them in use.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub x: &'a Table<'a>,
    pub y: &'a Table<'a>,
    /// Precision weights. A row of weight 0 is absent, whatever it holds.
    pub weights: Option<&'a Table<'a>>,
    pub rows: Rows<'a>,
}

impl<'a> Data<'a> {
    pub fn new(x: &'a Table<'a>, y: &'a Table<'a>, weights: Option<&'a Table<'a>>) -> Result<Self> {
        let n = x.rows;
        require!(y.rows == n, "X has {n} rows, but y has {}", y.rows);
        if let Some(weights) = weights {
            require!(weights.rows == n, "X has {n} rows, but sample_weight has {}", weights.rows);
            require!(weights.columns == 1, "sample_weight must be one-dimensional");
        }
        Ok(Self { x, y, weights, rows: Rows::first(n) })
    }

    /// The same data with only these rows in use.
    pub fn select(&self, rows: Rows<'a>) -> Result<Self> {
        let (end, n) = (rows.end(), self.x.rows);
        require!(end <= n, "row {} was asked for, but X has {n} rows", end - 1);
        Ok(Self { rows, ..*self })
    }

    /// The weight of each row in use.
    pub(crate) fn all_weights(&self) -> Result<Vec<f64>> {
        let mut weights = memory::collect(std::iter::repeat_n(1.0, self.rows.len()))?;
        self.weights.iter().for_each(|given| given.load(self.rows, &mut weights, 0));
        Ok(weights)
    }

    /// The rows in use whose weight is not 0, unless that is all of them.
    pub(crate) fn present_rows(&self) -> Result<Option<Vec<usize>>> {
        let weights = if self.weights.is_some() { self.all_weights()? } else { Vec::new() };
        if !weights.contains(&0.0) {
            return Ok(None);
        }
        let mut rows = memory::with_capacity(weights.len())?;
        rows.extend((0..weights.len()).filter(|&i| weights[i] != 0.0).map(|i| self.rows.get(i)));
        Ok(Some(rows))
    }

    pub fn features(&self) -> usize {
        self.x.columns
    }

    pub fn targets(&self) -> usize {
        self.y.columns
    }

    /// The relative rounding of the type of each column of `[X y]`.
    pub(crate) fn rounding(&self) -> Vec<f64> {
        let mut rounding = Vec::with_capacity(self.width());
        for block in self.x.blocks.iter().chain(&self.y.blocks) {
            rounding.resize(rounding.len() + block.shape().1, block.rounding());
        }
        rounding
    }

    /// The columns of `[X y]`.
    pub fn width(&self) -> usize {
        self.features() + self.targets()
    }
}
