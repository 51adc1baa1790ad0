//! The factor `Uᵀ·D·U` of a positive definite matrix that gains and loses rows and columns.
//!
//! `U` is a unit upper triangle. Either change costs O(k²) for a matrix of size k, and is as stable
//! as factoring afresh.

use crate::Result;
use crate::numeric::real::{Real, add_multiple, dot};
use crate::runtime::memory;

/// New columns are reduced this many at a time, so that the factor is read once for all of them.
pub const BLOCK: usize = 8;

pub struct GrowingFactor<T> {
    /// Row `i` starts at `i * pitch`, and is used to the right of the diagonal.
    upper: Vec<T>,
    pitch: usize,
    pivots: Vec<T>,
    /// How many columns have been taken out since it was empty. Each adds some rounding.
    pub removals: usize,
}

impl<T: Real> GrowingFactor<T> {
    pub fn new() -> Self {
        Self { upper: Vec::new(), pitch: 0, pivots: Vec::new(), removals: 0 }
    }

    pub fn clear(&mut self) {
        self.pivots.clear();
        self.removals = 0;
    }

    #[inline(always)]
    fn row(&self, i: usize) -> &[T] {
        &self.upper[i * self.pitch..][i + 1..self.pivots.len()]
    }

    /// Replaces `v` by `U⁻ᵀv`.
    #[inline(always)]
    pub fn reduce(&self, v: &mut [T]) {
        for i in 0..self.pivots.len() {
            let factor = -v[i];
            add_multiple(&mut v[i + 1..], factor, self.row(i));
        }
    }

    /// As [`Self::reduce`], for a vector in each lane.
    #[inline(always)]
    pub fn reduce_block(&self, v: &mut [[T; BLOCK]]) {
        const ROWS: usize = 4;
        let size = self.pivots.len();
        let subtract = |values: &mut [T; BLOCK], factor: T, source: &[T; BLOCK]| {
            for lane in 0..BLOCK {
                values[lane] = values[lane].add_product(-factor, source[lane]);
            }
        };
        for start in (0..size).step_by(ROWS) {
            let end = size.min(start + ROWS);
            for i in start..end {
                let source = v[i];
                for (values, &factor) in v[i + 1..end].iter_mut().zip(self.row(i)) {
                    subtract(values, factor, &source);
                }
            }
            if end < size {
                let sources: [[T; BLOCK]; ROWS] = std::array::from_fn(|i| v[start + i]);
                let rows: [&[T]; ROWS] =
                    std::array::from_fn(|i| &self.upper[(start + i) * self.pitch..][end..size]);
                for (j, values) in v[end..size].iter_mut().enumerate() {
                    let mut own = *values;
                    for i in 0..ROWS {
                        subtract(&mut own, rows[i][j], &sources[i]);
                    }
                    *values = own;
                }
            }
        }
    }

    /// From a new column that has been reduced, writes its entries of `U`, and returns what the
    /// earlier columns leave of its `diagonal` entry.
    #[inline(always)]
    pub fn remainder(&self, reduced: &[T], diagonal: T, entries: &mut Vec<T>) -> T {
        entries.clear();
        entries.extend(reduced.iter().zip(&self.pivots).map(|(&value, &pivot)| value / pivot));
        diagonal - dot(entries, reduced)
    }

    /// Replaces `v` by `U⁻¹v`. A new column's entries become its regression on the others.
    #[inline(always)]
    pub fn substitute(&self, v: &mut [T]) {
        for i in (0..self.pivots.len()).rev() {
            v[i] = v[i] - dot(self.row(i), &v[i + 1..]);
        }
    }

    /// Multiplies `v` by the inverse of the matrix.
    pub fn solve(&self, v: &mut [T]) {
        with_simd!(|_| {
            self.reduce(v);
            v.iter_mut().zip(&self.pivots).for_each(|(value, &pivot)| *value = *value / pivot);
            self.substitute(v);
        });
    }

    /// Adds a last column, as [`Self::remainder`] found it.
    pub fn push(&mut self, entries: &[T], remainder: T) -> Result<()> {
        let size = self.pivots.len();
        if size == self.pitch {
            // An odd number of cache lines keeps a column's entries out of one cache set.
            let pitch = ((2 * size / 8) | 1) * 8 + 16;
            let mut upper = memory::zeros(pitch * pitch)?;
            for i in 0..size {
                upper[i * pitch..][i + 1..size].copy_from_slice(self.row(i));
            }
            (self.upper, self.pitch) = (upper, pitch);
        }
        entries
            .iter()
            .enumerate()
            .for_each(|(i, &entry)| self.upper[i * self.pitch + size] = entry);
        self.pivots.push(remainder);
        Ok(())
    }

    /// Takes out a row and its column. The rows after it take in its row by rotations that need no
    /// square root (Gentleman, 1973).
    pub fn remove(&mut self, gone: usize) {
        let size = self.pivots.len();
        let pitch = self.pitch;
        let mut spike = self.row(gone).to_vec();
        let mut weight = self.pivots[gone];
        for i in 0..gone {
            self.upper[i * pitch..][..size].copy_within(gone + 1.., gone);
        }
        with_simd!(|_| for i in gone + 1..size {
            let (&mut lead, spike) = spike[i - gone - 1..].split_first_mut().expect("i < size");
            let pivot = self.pivots[i].add_product(weight * lead, lead);
            let kept = self.pivots[i] / pivot;
            let taken = weight * lead / pivot;
            weight = weight * kept;
            self.pivots[i - 1] = pivot;
            let (above, below) = self.upper.split_at_mut(i * pitch);
            let moved = above[(i - 1) * pitch + i..].iter_mut().zip(&below[i + 1..size]);
            for ((new, &old), spike) in moved.zip(spike) {
                *new = (kept * old).add_product(taken, *spike);
                *spike = spike.add_product(-lead, old);
            }
        });
        self.pivots.pop();
        self.removals += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(i: usize, j: usize) -> f64 {
        i.min(j) as f64 + 1.0
    }

    #[test]
    fn it_solves_after_columns_come_and_go() {
        let mut factor = GrowingFactor::<f64>::new();
        let mut entries = Vec::new();
        for j in 0..61 {
            let mut block: Vec<_> = (0..j).map(|i| [entry(i, j); BLOCK]).collect();
            factor.reduce_block(&mut block);
            let reduced: Vec<f64> = block.iter().map(|lanes| lanes[j % BLOCK]).collect();
            let remainder = factor.remainder(&reduced, entry(j, j), &mut entries);
            factor.push(&entries, remainder).unwrap();
        }
        let mut kept = Vec::from_iter(0..61);
        for place in [60, 0, 17, 17, 40] {
            factor.remove(place);
            kept.remove(place);
        }
        let times_own_number = |&i: &usize| kept.iter().map(|&j| entry(i, j) * j as f64).sum();
        let mut values: Vec<f64> = kept.iter().map(times_own_number).collect();
        factor.solve(&mut values);
        assert!(values.iter().zip(&kept).all(|(value, &j)| (value - j as f64).abs() < 1e-9));
    }
}
