//! A private copy of a sparse matrix, for work that multiplies by it many times.

use super::labels::Grouping;
use super::{Block, Dense, Indices, Rows, Sparse, Table};
use crate::numeric::real::{Real, all_finite};
use crate::runtime::{memory, threads};
use crate::{Result, require};
use std::array::from_fn as lanes;
use std::ops::Range;

/// Rough processor cycles for each entry of a product in `f64`.
const ENTRY_CYCLES: usize = 3;
const RUN: usize = 4;
const TASK_ENTRIES: usize = 1 << 15;
const MOST_SCATTER_TASKS: usize = 16;

#[derive(Debug)]
pub(crate) struct SparseRows {
    starts: Vec<i64>,
    /// Each is below `columns`, which the products rely on.
    indices: Vec<i32>,
    values: Vec<f64>,
    columns: usize,
    rounding: f64,
}

#[inline(always)]
fn add_multiple<T: Real, const L: usize>(sums: &mut [T; L], values: &[T; L], factor: f64) {
    let (mut own, values) = (*sums, *values);
    for lane in 0..L {
        own[lane] = own[lane].add_multiple_of(values[lane], factor);
    }
    *sums = own;
}

#[inline(always)]
fn added<T: Real, const L: usize>(
    a: ([T; L], [f64; L]),
    b: ([T; L], [f64; L]),
) -> ([T; L], [f64; L]) {
    (lanes(|lane| a.0[lane] + b.0[lane]), lanes(|lane| a.1[lane] + b.1[lane]))
}

impl SparseRows {
    /// Copies some rows. `place` gives a column's number among those kept, in order, or `None`, and `fill`
    /// is empty or has what stands in for NaN in each old column.
    pub(super) fn new(
        matrix: &Sparse,
        rows: Rows,
        (columns, place): (usize, impl Fn(usize) -> Option<usize>),
        fill: &[f64],
    ) -> Result<Self> {
        require!(columns <= i32::MAX as usize, "a sparse matrix can have at most 2³¹ columns");
        let expected = if columns == matrix.columns { matrix.entries() } else { 0 };
        let mut starts = memory::with_capacity(rows.len() + 1)?;
        let mut indices = memory::with_capacity(expected)?;
        let mut values = memory::with_capacity(expected)?;
        starts.push(0);
        for i in 0..rows.len() {
            let entries = matrix.row(rows.get(i));
            memory::reserve(&mut indices, entries.len())?;
            memory::reserve(&mut values, entries.len())?;
            if columns == matrix.columns && fill.is_empty() {
                indices.extend(matrix.row(rows.get(i)).map(|(j, _)| j as i32));
                values.extend(entries.map(|(_, value)| value));
            } else {
                for (j, value) in entries {
                    if let Some(new) = place(j).filter(|&new| new < columns) {
                        indices.push(new as i32);
                        let gap = fill.get(j).filter(|_| value.is_nan());
                        values.push(gap.copied().unwrap_or(value));
                    }
                }
            }
            starts.push(values.len() as i64);
        }
        Ok(Self { starts, indices, values, columns, rounding: matrix.rounding })
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// The row, column and value of the first NaN or infinity.
    pub fn first_not_finite(&self) -> Option<(usize, usize, f64)> {
        if with_simd!(|_| all_finite(&self.values)) {
            return None;
        }
        let at = self.values.iter().position(|value| !value.is_finite())?;
        let row = self.starts.partition_point(|&start| start as usize <= at) - 1;
        Some((row, self.indices[at] as usize, self.values[at]))
    }

    pub fn block(&self) -> Result<Block<'_>> {
        let (indices, starts) = (Indices::Short(&self.indices), Indices::Long(&self.starts));
        let source = Dense::from_rows(&self.values, 1);
        let mut matrix = Sparse::new(&self.values, source, indices, starts, self.columns)?;
        matrix.rounding = self.rounding;
        Ok(Block::Sparse(matrix))
    }

    #[inline(always)]
    fn slices(&self, row: usize) -> (&[i32], &[f64]) {
        let span = self.starts[row] as usize..self.starts[row + 1] as usize;
        (&self.indices[span.clone()], &self.values[span])
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (indices, values) = self.slices(row);
        indices.iter().map(|&j| j as usize).zip(values.iter().copied())
    }

    /// Cuts the rows into this many runs with about equal numbers of entries.
    fn runs(&self, count: usize) -> Vec<Range<usize>> {
        let start = |run: usize| match run {
            _ if run == count => self.rows(),
            _ => self.starts.partition_point(|&at| (at as usize) < self.entries() / count * run),
        };
        (0..count).map(|run| start(run)..start(run + 1)).collect()
    }

    fn cycles<T: Real>(&self) -> usize {
        ENTRY_CYCLES * T::PARTS.pow(2) * self.entries()
    }

    /// One row's product with a vector in each lane.
    #[inline(always)]
    pub fn row_times<T: Real, const L: usize>(&self, row: usize, v: &[[T; L]]) -> [T; L] {
        assert!(v.len() == self.columns);
        let (indices, values) = self.slices(row);
        // SAFETY: each index is a column, and `v` has one entry for each.
        let entry = |j: i32| unsafe { v.get_unchecked(j as usize) };
        // Several sums keep each addition from waiting for the one before it.
        let mut sums = [[T::ZERO; L]; RUN];
        let (index_runs, other_indices) = indices.as_chunks::<RUN>();
        let (value_runs, other_values) = values.as_chunks::<RUN>();
        for (indices, values) in index_runs.iter().zip(value_runs) {
            for k in 0..RUN {
                add_multiple(&mut sums[k], entry(indices[k]), values[k]);
            }
        }
        let mut sum = [T::ZERO; L];
        for lane in 0..L {
            sum[lane] = (sums[0][lane] + sums[1][lane]) + (sums[2][lane] + sums[3][lane]);
        }
        for (&j, &value) in other_indices.iter().zip(other_values) {
            add_multiple(&mut sum, entry(j), value);
        }
        sum
    }

    /// Writes `X·v`, for a vector in each lane.
    pub fn times<T: Real, const L: usize>(&self, v: &[[T; L]], out: &mut [[T; L]]) -> Result<()> {
        assert!(out.len() == self.rows());
        let mut rest = out;
        let tasks = self.runs(self.entries() / TASK_ENTRIES + 1).into_iter().map(|rows| {
            let own = rest.split_off_mut(..rows.len()).expect("the runs are the rows");
            (rows, own)
        });
        let multiply = |(): &mut (), (rows, out): (Range<usize>, &mut [[T; L]])| {
            with_simd!(|_| for (row, out) in rows.zip(out) {
                *out = self.row_times(row, v);
            });
            Ok(())
        };
        threads::for_each(tasks, self.cycles::<T>(), || Ok(()), multiply)
    }

    /// Writes `Xᵀ·u`, for a vector in each lane.
    pub fn transposed_times<T: Real, const L: usize>(
        &self,
        u: &[[T; L]],
        out: &mut [[T; L]],
    ) -> Result<()> {
        self.sum_rows(
            #[inline(always)]
            |row| (u[row], [0.0; L]),
            out,
        )
        .map(drop)
    }

    /// Writes the sum of the rows, each times a factor for each lane. `factors` gives those, and any
    /// other numbers to add up. Returns the totals of both. A factor that is computed from its own row
    /// finds that in the cache.
    pub fn sum_rows<T: Real, const L: usize>(
        &self,
        factors: impl Fn(usize) -> ([T; L], [f64; L]) + Sync,
        out: &mut [[T; L]],
    ) -> Result<([T; L], [f64; L])> {
        assert!(out.len() == self.columns);
        let nothing = ([T::ZERO; L], [0.0; L]);
        let mut totals = nothing;
        // Each task has sums of its own for every column, which its entries must outweigh.
        let worthwhile = self.entries() / (8 * self.columns + 4 * TASK_ENTRIES);
        let least = if threads::worth_splitting(self.cycles::<T>()) { 2 } else { 1 };
        let tasks = 1 << worthwhile.clamp(least, MOST_SCATTER_TASKS).ilog2();
        out.fill([T::ZERO; L]);
        threads::fold_in_order(
            self.runs(tasks).into_iter(),
            self.cycles::<T>(),
            || Ok((memory::zeros::<[T; L]>(self.columns)?, nothing)),
            |(sums, part), rows| {
                *part = with_simd!(|_| {
                    let mut part = nothing;
                    for row in rows {
                        let own = factors(row);
                        part = added(part, own);
                        for (j, value) in self.row(row) {
                            // SAFETY: `j` is a column, and `sums` has one entry for each.
                            let sum = unsafe { sums.get_unchecked_mut(j) };
                            add_multiple(sum, &own.0, value);
                        }
                    }
                    part
                });
                Ok(())
            },
            |(sums, part)| {
                totals = added(totals, *part);
                let pairs = out.as_flattened_mut().iter_mut().zip(sums.as_flattened_mut());
                with_simd!(|_| for (out, sum) in pairs {
                    *out = *out + std::mem::replace(sum, T::ZERO);
                });
                Ok(())
            },
        )?;
        Ok(totals)
    }
}

impl Table<'_> {
    /// The number of stored values, if the table is one sparse matrix, with or without gaps to fill.
    pub(crate) fn sparse_entries(&self) -> Option<usize> {
        match self.blocks.as_slice() {
            [Block::Sparse(matrix)] if self.row_shifts.is_empty() => Some(matrix.entries()),
            _ => None,
        }
    }

    pub(crate) fn is_sparse(&self) -> bool {
        self.sparse_entries().is_some()
    }

    /// Sorts rows of a sparse table by their numbers of entries, up to where a loop over those is
    /// long. The processor can then foresee where each such loop ends.
    pub(crate) fn sorted_by_length(&self, rows: Rows) -> Result<Vec<usize>> {
        const LONG: usize = 32;
        let length = |i: usize| match self.blocks.as_slice() {
            [Block::Sparse(matrix)] => matrix.row(rows.get(i)).len().min(LONG) as i32,
            _ => 0,
        };
        let grouping = Grouping::new(&memory::collect((0..rows.len()).map(length))?, LONG + 1)?;
        memory::collect(grouping.all_rows().iter().map(|&i| rows.get(i)))
    }

    /// A copy of some rows, if the table [`Self::is_sparse`].
    pub(crate) fn sparse_rows(&self, rows: Rows) -> Result<Option<SparseRows>> {
        match self.blocks.as_slice() {
            [Block::Sparse(matrix)] if self.is_sparse() => {
                SparseRows::new(matrix, rows, (self.columns, Some), &self.fill).map(Some)
            }
            _ => Ok(None),
        }
    }
}
