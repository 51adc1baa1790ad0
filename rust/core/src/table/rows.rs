//! Which rows of a table to read.

use std::ops::Range;

/// A choice of rows.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    /// From `start` up to `end`. It is empty unless `start` is the less.
    Span { start: usize, end: usize },
    /// In any order. A row that is listed twice counts twice.
    List(&'a [usize]),
}

impl<'a> Rows<'a> {
    pub fn first(count: usize) -> Self {
        Self::Span { start: 0, end: count }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::Span { start, end } => end.saturating_sub(*start),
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
    pub(super) fn end(&self) -> usize {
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
        (0..self.len().div_ceil(size))
            .map(move |index| self.slice(index * size..self.len().min((index + 1) * size)))
    }

    /// The rows at these places.
    pub(crate) fn slice(self, places: Range<usize>) -> Self {
        assert!(places.end <= self.len());
        match self {
            Self::Span { start, .. } => {
                Self::Span { start: start + places.start, end: start + places.end }
            }
            Self::List(rows) => Self::List(&rows[places]),
        }
    }
}
