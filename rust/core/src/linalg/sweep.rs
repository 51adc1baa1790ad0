//! Gauss-Jordan elimination on a symmetric system `[A B]`, where `A = XᵀX` and `B = XᵀY`.
//!
//! Eliminating column `k` leaves, above the diagonal, its regression on the columns before it, and
//! on the diagonal the sum of squares `dₖ` that this regression leaves. `B` ends as the solution.
//! With `U` the unit upper triangle of those coefficients negated, `A⁻¹ = U D⁻¹ Uᵀ`. The inverse
//! is kept in this form, because variances are then sums of squares and cannot cancel.
//!
//! A column whose `dₖ` is within the tolerance is dependent. It is passed over, and `dₖ` is 0.

use super::combine::combine;
use crate::Result;
use crate::numeric::real::{Dd, PerColumn, Real, add_multiple, dot, scattered};
use crate::numeric::thresholds::NEGLIGIBLE_PERTURBATION;
use crate::runtime::{memory, threads};
use crate::table::Tile;

/// Pivots eliminated before the rest of the matrix is updated with one product.
const PANEL: usize = 32;

/// What is known of one column of `[X Y]`, as sums of squares.
#[derive(Clone, Copy, Default)]
pub struct Column {
    /// The diagonal entry before elimination.
    pub size: f64,
    /// Entry `(i, j)` is taken to be off by about `√(noiseᵢ · noiseⱼ)`.
    pub noise: f64,
    /// What a remainder of this column may hold by the rounding of the arithmetic.
    pub tolerance: f64,
    /// A bound on the norm, not the square, of the error that the column had as an input.
    pub input_error: f64,
    /// The most of its remainder that may be put down to the errors of the inputs.
    pub most_input_squares: f64,
    /// The diagonal entry of `A⁻¹`, after elimination.
    pub inverse: f64,
}

/// A column that was passed over although its remainder is more than the arithmetic's rounding.
pub struct Skipped<T> {
    pub column: usize,
    /// The remainder's products with itself and with the later columns.
    pub products: Vec<T>,
}

pub struct Sweep<T> {
    pub size: usize,
    pub width: usize,
    /// `size` rows of `width` entries, used from the diagonal on, and then the diagonal of `YᵀY`,
    /// which ends as the residual sums of squares.
    pub matrix: Vec<T>,
    pub columns: Vec<Column>,
    pub rank: usize,
    pub skipped: Vec<Skipped<T>>,
    /// The size of the noise relative to `A` in the direction where that is largest.
    pub perturbation: f64,
}

impl<T: Real> Sweep<T> {
    pub fn new(size: usize, width: usize) -> Result<Self> {
        memory::check_matrix::<T>(size, width)?;
        let matrix = memory::zeros(size * width + width - size)?;
        let columns = vec![Column::default(); width];
        Ok(Self { size, width, matrix, columns, rank: 0, skipped: Vec::new(), perturbation: 0.0 })
    }

    #[inline(always)]
    pub fn get(&self, i: usize, j: usize) -> T {
        self.matrix[i * self.width + j]
    }

    /// The coefficients of the columns after `i` on column `i`, within `A`.
    #[inline(always)]
    fn row(&self, i: usize) -> &[T] {
        &self.matrix[i * self.width..][i + 1..self.size]
    }

    #[inline(always)]
    pub fn is_independent(&self, k: usize) -> bool {
        self.get(k, k).to_f64() != 0.0
    }

    #[inline(always)]
    pub fn residual_squares(&self, target: usize) -> T {
        self.matrix[self.size * self.width + target]
    }

    /// The most that the arithmetic, and that the errors of the inputs, can leave of column `k`
    /// after its regression on those before it. The inputs' errors may all have one sign.
    #[inline(always)]
    pub fn remainder_tolerances(&self, k: usize) -> (f64, f64) {
        let Column { mut tolerance, mut input_error, most_input_squares, .. } = self.columns[k];
        for i in 0..k {
            let coefficient = self.get(i, k).to_f64();
            tolerance += coefficient * self.columns[i].tolerance * coefficient;
            input_error += coefficient.abs() * self.columns[i].input_error;
        }
        (tolerance, most_input_squares.min(input_error * input_error))
    }

    /// What a skipped column would take from a target's residual sum of squares, at least.
    pub fn gain_from(&self, skipped: &Skipped<T>, target: usize) -> f64 {
        let Skipped { column, products } = skipped;
        let mut product = products[self.size + target - column];
        for j in column + 1..self.size {
            product = product.add_product(-products[j - column], self.get(j, self.size + target));
        }
        product.to_f64() / products[0].to_f64() * product.to_f64()
    }

    /// Eliminates the columns of `A` in order, taking at most `max_rank` as independent.
    pub fn run(&mut self, max_rank: usize) -> Result<()> {
        self.rank = 0;
        self.skipped.clear();
        let mut start = 0;
        while start + 2 * PANEL < self.size {
            let end = start + PANEL;
            let rank = self.rank;
            with_simd!(|_| self.eliminate(start, end, end, max_rank));
            if self.rank > rank {
                self.update_rest(start, end)?;
            }
            threads::check()?;
            start = end;
        }
        with_simd!(|_| {
            self.eliminate(start, self.size, self.width, max_rank);
            self.invert_diagonal();
        });
        self.perturbation = self.noise_trace();
        // The trace overstates the worst direction by up to `size`; look closer if that matters.
        if self.size > 8 && self.perturbation > NEGLIGIBLE_PERTURBATION && self.perturbation < 1.0 {
            self.perturbation = self.perturbation.min(2.0 * self.largest_noise_ratio());
        }
        Ok(())
    }

    /// Eliminates pivots `start..end` from the rows before `end`. Rows above a pivot are updated
    /// only up to column `reach`.
    #[inline(always)]
    fn eliminate(&mut self, start: usize, end: usize, reach: usize, max_rank: usize) {
        let size = self.size;
        let width = self.width;
        for k in start..end {
            let pivot = self.get(k, k);
            let (from_arithmetic, from_inputs) = self.remainder_tolerances(k);
            let is_real = self.rank < max_rank && pivot.to_f64() > from_arithmetic;
            let independent = is_real && pivot.to_f64() > from_arithmetic + from_inputs;
            let (above, rest) = self.matrix.split_at_mut(k * width);
            let (row, below) = rest.split_at_mut(width);
            if !independent {
                if is_real {
                    self.skipped.push(Skipped { column: k, products: row[k..].to_vec() });
                }
                row[k..].fill(T::ZERO);
                continue;
            }
            self.rank += 1;
            let reciprocal = T::from(1.0) / pivot;
            let (below, squares) = below.split_at_mut((size - k - 1) * width);
            for i in k + 1..end {
                let target = &mut below[(i - k - 1) * width..][i..width];
                add_multiple(target, -(row[i] * reciprocal), &row[i..]);
            }
            for (square, &value) in squares.iter_mut().zip(&row[size..]) {
                *square = square.add_product(-(value * reciprocal), value);
            }
            for value in &mut row[k + 1..] {
                *value = *value * reciprocal;
            }
            for i in 0..k {
                let target = &mut above[i * width..][k..reach];
                let factor = -target[0];
                add_multiple(&mut target[1..], factor, &row[k + 1..reach]);
            }
        }
    }

    /// Applies pivots `start..end` to the columns from `end` on.
    fn update_rest(&mut self, start: usize, end: usize) -> Result<()> {
        const RUN: usize = 256;
        let size = self.size;
        let width = self.width;
        let pivots: [T; PANEL] = std::array::from_fn(|k| self.get(start + k, start + k));
        let mut runs = Vec::new();
        for first in (end..width).step_by(RUN) {
            let mut tile = Tile::<T>::new(RUN.min(width - first), PANEL)?;
            for k in 0..PANEL {
                (0..tile.rows()).for_each(|j| tile.set(j, k, self.get(start + k, first + j)));
            }
            runs.push((first, tile));
        }
        let tasks = self.matrix[..size * width].chunks_mut(PANEL * width).enumerate();
        let cycles = (size + end) * (width - end) * T::PARTS.pow(3);
        let scratch = || Ok((Tile::<T>::new(RUN, PANEL)?, vec![T::ZERO; PANEL * PANEL]));
        threads::for_each(tasks, cycles, scratch, |(change, weights), (index, rows)| {
            let top = index * PANEL;
            for (c, row) in rows.chunks_exact(width).enumerate() {
                with_simd!(|_| for k in 0..PANEL {
                    weights[c * PANEL + k] = match (top + c).checked_sub(end) {
                        Some(j) => runs[j / RUN].1.get(j % RUN, k) * pivots[k],
                        None if top + c < start + k => row[start + k],
                        None => T::ZERO,
                    };
                });
            }
            for (first, run) in runs.iter().filter(|(first, run)| first + run.rows() > top) {
                combine(run, weights, change);
                for (c, row) in rows.chunks_exact_mut(width).enumerate() {
                    let skip = (top + c).saturating_sub(*first).min(run.rows());
                    let (row, (hi, lo)) = (&mut row[*first..][skip..run.rows()], change.parts(c));
                    let (hi, lo) = (
                        &hi[skip..run.rows()],
                        if T::IS_DOUBLE_DOUBLE { &lo[skip..run.rows()] } else { lo },
                    );
                    with_simd!(|_| for j in 0..row.len() {
                        let lo = if T::IS_DOUBLE_DOUBLE { lo[j] } else { 0.0 };
                        row[j] = row[j] - T::from_dd(Dd { hi: hi[j], lo });
                    });
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn invert_diagonal(&mut self) {
        let mut reciprocals = PerColumn::from_elem(0.0, self.size);
        for (k, reciprocal) in reciprocals.iter_mut().enumerate() {
            *reciprocal = if self.is_independent(k) { 1.0 / self.get(k, k).to_f64() } else { 0.0 };
        }
        for i in 0..self.size {
            let ((values, rest), (factors, last)) =
                (self.row(i).as_chunks::<4>(), reciprocals[i + 1..].as_chunks::<4>());
            let mut sums = [reciprocals[i], 0.0, 0.0, 0.0];
            for (values, factors) in values.iter().zip(factors) {
                for lane in 0..4 {
                    sums[lane] += values[lane].to_f64() * factors[lane] * values[lane].to_f64();
                }
            }
            for (value, factor) in rest.iter().zip(last) {
                sums[0] += value.to_f64() * factor * value.to_f64();
            }
            self.columns[i].inverse = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        }
    }

    /// The trace of `diag(noise) · A⁻¹`.
    #[inline(always)]
    pub fn noise_trace(&self) -> f64 {
        self.columns[..self.size].iter().map(|column| column.noise * column.inverse).sum()
    }

    /// The largest eigenvalue of `diag(noise) · A⁻¹`, roughly, by power iteration.
    fn largest_noise_ratio(&self) -> f64 {
        let columns = &self.columns[..self.size];
        let mut vector: Vec<f64> = columns
            .iter()
            .enumerate()
            .map(|(j, c)| (c.noise * c.inverse).sqrt() * scattered(j))
            .collect();
        let norm = |vector: &[f64]| dot(vector, vector).sqrt();
        let mut ratio = norm(&vector);
        for _ in 0..4 {
            let mut image: Vec<T> = vector
                .iter()
                .zip(columns)
                .map(|(v, c)| T::from(v / ratio * c.noise.sqrt()))
                .collect();
            self.solve(&mut image);
            vector = image.iter().zip(columns).map(|(v, c)| v.to_f64() * c.noise.sqrt()).collect();
            ratio = norm(&vector);
        }
        ratio
    }

    /// Replaces `v` by `Uᵀv`: what is left of each entry after the regression on those before it.
    #[inline(always)]
    pub fn remainders(&self, v: &mut [T]) {
        for i in (0..self.size).rev() {
            let factor = -v[i];
            add_multiple(&mut v[i + 1..], factor, self.row(i));
        }
    }

    /// `vᵀA⁻¹v`, which overwrites `v`.
    #[inline(always)]
    pub fn inverse_form(&self, v: &mut [T]) -> f64 {
        self.remainders(v);
        let mut sum = 0.0;
        for k in 0..self.size {
            if self.is_independent(k) {
                sum += v[k].to_f64() / self.get(k, k).to_f64() * v[k].to_f64();
            }
        }
        sum
    }

    /// Replaces `v` by `A⁻¹v`, with 0 for the dependent columns.
    pub fn solve(&self, v: &mut [T]) {
        self.solve_leading(v, self.size);
    }

    /// As [`Self::solve`], to and from double-double.
    pub fn solved(&self, side: &[Dd]) -> Vec<Dd> {
        let mut values: Vec<T> = side.iter().map(|&value| T::from_dd(value)).collect();
        self.solve(&mut values);
        values.iter().map(|value| value.to_dd()).collect()
    }

    /// As [`Self::solve`], for the system of the first `count` columns alone. The rest get 0.
    pub fn solve_leading(&self, v: &mut [T], count: usize) {
        with_simd!(|_| {
            self.remainders(v);
            for k in 0..self.size {
                let is_used = k < count && self.is_independent(k);
                v[k] = if is_used { v[k] / self.get(k, k) } else { T::ZERO };
            }
            for i in 0..count {
                v[i] = v[i] - dot(self.row(i), &v[i + 1..]);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `A[i][j] = min(i, j) + 1` has determinant 1 and a tridiagonal inverse of small integers.
    fn solves_exactly<T: Real>(size: usize) {
        let mut sweep = Sweep::<T>::new(size, size + 1).unwrap();
        for i in 0..size {
            (i..size).for_each(|j| sweep.matrix[i * (size + 1) + j] = T::from(i as f64 + 1.0));
            let sum: usize = (0..size).map(|j| (i.min(j) + 1) * j).sum();
            sweep.matrix[i * (size + 1) + size] = T::from(sum as f64);
        }
        sweep.run(size).unwrap();
        for i in 0..size {
            assert_eq!(sweep.get(i, size).to_f64(), i as f64);
            assert_eq!(sweep.columns[i].inverse, if i + 1 == size { 1.0 } else { 2.0 });
        }
    }

    #[test]
    fn blocked_and_unblocked_sizes_solve_exactly() {
        for size in [1, 5, 64, 65, 131, 300] {
            solves_exactly::<f64>(size);
            solves_exactly::<Dd>(size);
        }
    }
}
