//! The working buffer of every kernel.

use crate::Result;
use crate::numeric::real::{Dd, Real};
use crate::numeric::simd::{MAX_LANES, prefetch};
use crate::runtime::memory;
use std::marker::PhantomData;
use std::ops::Range;

/// The memory that the next load is likely to read. Kernels ask for a little of it at each step,
/// which hides the wait for it behind their work.
#[derive(Clone, Copy, Default)]
pub struct Lookahead {
    next: usize,
    end: usize,
}

impl Lookahead {
    const LINE: usize = 64;

    pub(super) fn new(addresses: Range<usize>) -> Self {
        Self { next: addresses.start, end: addresses.end }
    }

    /// The cache lines that are left.
    pub fn lines(&self) -> usize {
        self.end.saturating_sub(self.next).div_ceil(Self::LINE)
    }

    /// Hands over the next few lines.
    #[inline(always)]
    pub fn take(&mut self, lines: usize) -> Self {
        let start = self.next;
        self.next = self.end.min(start + lines * Self::LINE);
        Self { next: start, end: self.next }
    }

    #[inline(always)]
    pub fn fetch_line(&mut self) {
        if self.next < self.end {
            prefetch(std::ptr::without_provenance(self.next));
            self.next += Self::LINE;
        }
    }
}

/// Columns of `T`, each contiguous, aligned to a cache line and padded to whole vectors, so that
/// kernels run down the rows and no lane is wasted however few columns there are.
///
/// A double-double column is its high parts followed, one stride later, by its low parts.
pub struct Tile<T = f64> {
    storage: Vec<f64>,
    start: usize,
    stride: usize,
    columns: usize,
    rows: usize,
    pub upcoming: Lookahead,
    precision: PhantomData<T>,
}

impl<T: Real> Tile<T> {
    pub fn new(rows: usize, columns: usize) -> Result<Self> {
        // An odd number of cache lines keeps the columns from competing for one cache set.
        let stride = (rows.div_ceil(MAX_LANES) | 1) * MAX_LANES;
        let length = (stride * T::PARTS).saturating_mul(columns).saturating_add(MAX_LANES);
        let storage = memory::zeros::<f64>(length)?;
        let start = storage.as_ptr().addr().wrapping_neg() % 64 / size_of::<f64>();
        let upcoming = Lookahead::default();
        Ok(Self { storage, start, stride, columns, rows, upcoming, precision: PhantomData })
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn padded_rows(&self) -> usize {
        self.rows.next_multiple_of(MAX_LANES)
    }

    /// The distance from one column to the next.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.stride * T::PARTS
    }

    /// Uses only the first `rows` rows from now on.
    #[inline(always)]
    pub fn set_rows(&mut self, rows: usize) {
        assert!(rows <= self.stride);
        self.rows = rows;
    }

    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        &self.storage[self.start..][..self.columns * self.pitch()]
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f64] {
        let length = self.columns * self.pitch();
        &mut self.storage[self.start..][..length]
    }

    /// The high parts of a column, padding included.
    #[inline(always)]
    pub fn column(&self, j: usize) -> &[f64] {
        &self.storage[self.start + j * self.pitch()..][..self.padded_rows()]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        let at = self.start + j * self.pitch();
        let rows = self.padded_rows();
        &mut self.storage[at..][..rows]
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> T {
        let at = self.start + column * self.pitch() + row;
        let lo = if T::IS_DOUBLE_DOUBLE { self.storage[at + self.stride] } else { 0.0 };
        T::from_dd(Dd { hi: self.storage[at], lo })
    }

    /// One row's value in each column.
    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = T> {
        self.values().chunks_exact(self.pitch()).map(move |column| {
            T::from_dd(Dd {
                hi: column[row],
                lo: if T::IS_DOUBLE_DOUBLE { column[self.stride + row] } else { 0.0 },
            })
        })
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, column: usize, value: T) {
        let at = self.start + column * self.pitch() + row;
        self.storage[at] = value.to_f64();
        if T::IS_DOUBLE_DOUBLE {
            self.storage[at + self.stride] = value.to_dd().lo;
        }
    }

    /// The high and low parts of a column. The low parts are empty in an `f64` tile.
    #[inline(always)]
    pub fn parts(&self, j: usize) -> (&[f64], &[f64]) {
        let (hi, lo) = self.values()[j * self.pitch()..][..self.pitch()].split_at(self.stride);
        (
            &hi[..self.padded_rows()],
            if T::IS_DOUBLE_DOUBLE { &lo[..self.padded_rows()] } else { lo },
        )
    }

    #[inline(always)]
    pub fn parts_mut(&mut self, j: usize) -> (&mut [f64], &mut [f64]) {
        let pitch = self.pitch();
        let stride = self.stride;
        let rows = self.padded_rows();
        let (hi, lo) = self.values_mut()[j * pitch..][..pitch].split_at_mut(stride);
        (&mut hi[..rows], if T::IS_DOUBLE_DOUBLE { &mut lo[..rows] } else { lo })
    }
}
