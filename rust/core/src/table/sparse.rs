//! A borrowed matrix in compressed sparse row form.

use super::{Dense, Rows};
use crate::{Result, require};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub enum Indices<'a> {
    Short(&'a [i32]),
    Long(&'a [i64]),
}

impl Indices<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Short(values) => values.len(),
            Self::Long(values) => values.len(),
        }
    }

    /// A negative index becomes a huge one, which no bounds check lets through.
    #[inline(always)]
    fn get(&self, at: usize) -> usize {
        match self {
            Self::Short(values) => values[at] as usize,
            Self::Long(values) => values[at] as usize,
        }
    }
}

#[inline(always)]
fn descents_and_largest<I: Copy + Into<i64>>(columns: &[I]) -> (usize, u64) {
    let mut descents = 0;
    let mut largest = columns.first().map_or(0, |&first| first.into() as u64);
    for (&before, &column) in columns.iter().zip(&columns[columns.len().min(1)..]) {
        descents += usize::from(column.into() <= before.into());
        largest = largest.max(column.into() as u64);
    }
    (descents, largest)
}

#[derive(Clone, Copy, Debug)]
pub struct Sparse<'a> {
    values: &'a [f64],
    indices: Indices<'a>,
    row_starts: Indices<'a>,
    /// The number of entries that were checked.
    entries: usize,
    pub(super) columns: usize,
    pub(super) rounding: f64,
}

impl<'a> Sparse<'a> {
    /// Checks that each row's columns are in range and increasing. `source` is the values as the
    /// user gave them, whose type tells how they were rounded.
    pub fn new(
        values: &'a [f64],
        source: Dense,
        indices: Indices<'a>,
        row_starts: Indices<'a>,
        columns: usize,
    ) -> Result<Self> {
        require!(row_starts.len() > 0, "the sparse matrix has no index pointer");
        let matrix = Self {
            values,
            indices,
            row_starts,
            entries: 0,
            columns,
            rounding: source.kind().rounding(),
        };
        let mut end = 0;
        let mut restarts = 0;
        for row in 0..matrix.rows() {
            let span = matrix.span(row);
            let sound =
                span.start == end && (end..=values.len().min(indices.len())).contains(&span.end);
            require!(sound, "the sparse matrix has a damaged index pointer at row {row}");
            restarts +=
                usize::from(end > 0 && span.end > end && indices.get(end) <= indices.get(end - 1));
            end = span.end;
        }
        // Columns may fail to increase only where a row starts.
        let (descents, largest) = with_simd!(|_| match indices {
            Indices::Short(columns) => descents_and_largest(&columns[..end]),
            Indices::Long(columns) => descents_and_largest(&columns[..end]),
        });
        require!(
            descents == restarts && (end == 0 || largest < columns as u64),
            "the sparse matrix has damaged indices"
        );
        Ok(Self { entries: end, ..matrix })
    }

    /// The number of stored values.
    pub fn entries(&self) -> usize {
        self.entries
    }

    pub fn rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        self.row_starts.get(row)..self.row_starts.get(row + 1)
    }

    /// The stored columns and values of a row, in order. Another thread may have changed the
    /// indices since they were checked, so they are held within range.
    #[inline(always)]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let span = self.span(row);
        let last = self.columns.saturating_sub(1);
        (span.start..span.end.min(self.entries))
            .map(move |at| (self.indices.get(at).min(last), self.values[at]))
    }

    pub(super) fn load(&self, rows: Rows, out: &mut [f64], pitch: usize) {
        (0..self.columns).for_each(|j| out[j * pitch..][..rows.len()].fill(0.0));
        for i in 0..rows.len() {
            self.row(rows.get(i)).for_each(|(j, value)| out[j * pitch + i] = value);
        }
    }
}
