//! Turns rows of [`Data`] into the tile `√w · [X − c, y − c, 1]` that the kernels work on.

use super::{Data, Rows, Tile};
use crate::Result;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, scaled};
use crate::numeric::simd::{MAX_LANES, Vector, lane_dot};
use pulp::Simd;

pub struct Reader<'a, T> {
    data: Data<'a>,
    units: &'a Units,
    /// The columns of `[X y]`, then the square roots of the weights.
    pub tile: Tile<T>,
    weights: Vec<f64>,
    /// For the rare columns that `f64` cannot hold, what each row lost. Centring adds it back.
    low_parts: Vec<(usize, Vec<f64>)>,
    /// The rows in the tile that have a weight other than 0.
    pub present: usize,
}

impl<'a, T: Real> Reader<'a, T> {
    pub fn new(data: &Data<'a>, units: &'a Units, rows: usize) -> Result<Self> {
        let rows = rows.min(data.rows.len());
        let tile = Tile::new(rows, data.width() + 1)?;
        let weights = vec![0.0; data.weights.map_or(0, |_| tile.padded_rows())];
        Ok(Self { data: *data, units, tile, weights, low_parts: Vec::new(), present: 0 })
    }

    /// A tile height for passes that do little with each value: short enough to stay in cache,
    /// and long enough to read columns in useful runs.
    pub fn streaming_rows(data: &Data) -> usize {
        let least = if data.x.is_row_major() { 32 } else { 64 };
        (4096 / (data.width() + 1)).next_multiple_of(32).clamp(least, 512)
    }

    /// The scaled weights of the tile's rows, and 0 for its padding.
    #[inline(always)]
    pub fn weights(&self) -> &[f64] {
        match self.data.weights {
            Some(_) => &self.weights[..self.tile.padded_rows()],
            None => self.tile.column(self.data.width()),
        }
    }

    /// Loads rows in the reader's units. Absent rows and padding become 0. A negative weight
    /// leaves NaN in the last column.
    pub fn read(&mut self, rows: Rows) {
        let data = self.data;
        let count = rows.len();
        self.tile.set_rows(count);
        self.tile.upcoming = data.x.upcoming(rows).unwrap_or_default();
        let pitch = self.tile.pitch();
        let padded = self.tile.padded_rows();
        let values = self.tile.values_mut();
        if padded > count {
            for column in values.chunks_exact_mut(pitch) {
                column[padded - MAX_LANES..padded].fill(0.0);
            }
        }
        data.x.load(rows, values, pitch);
        data.y.load(rows, &mut values[data.features() * pitch..], pitch);
        self.low_parts.clear();
        for (table, first) in [(data.x, 0), (data.y, data.features())] {
            table.low_parts(rows, &values[first * pitch..], pitch, |j, mut low| {
                let exponent = self.units.columns[first + j];
                low.iter_mut().for_each(|low| *low = scaled(*low, -exponent));
                self.low_parts.push((first + j, low))
            });
        }
        self.present = count;
        match data.weights {
            Some(weights) => {
                weights.load(rows, &mut self.weights, 0);
                self.weights[count..].fill(0.0);
                with_simd!(|_| self.take_roots());
            }
            None => self.tile.column_mut(data.width())[..count].fill(1.0),
        }
        for (j, &exponent) in self.units.columns[..data.width()].iter().enumerate() {
            if exponent != 0 {
                let scale = scaled(1.0, -exponent);
                self.tile.column_mut(j).iter_mut().for_each(|value| *value *= scale);
            }
        }
    }

    #[inline(always)]
    fn take_roots(&mut self) {
        let width = self.data.width();
        let scale = scaled(1.0, -self.units.weight);
        let (hi, lo) = self.tile.parts_mut(width);
        let weights = &mut self.weights[..hi.len()];
        let mut present = 0;
        for i in 0..hi.len() {
            present += usize::from(weights[i] != 0.0);
            weights[i] *= scale;
            let root = Dd::from(weights[i]).sqrt();
            hi[i] = root.hi;
            if T::IS_DOUBLE_DOUBLE {
                lo[i] = root.lo;
            }
        }
        self.present = present;
        if present < self.tile.rows() {
            for j in 0..width {
                for (value, &weight) in self.tile.column_mut(j).iter_mut().zip(&*weights) {
                    *value = if weight == 0.0 { 0.0 } else { *value };
                }
            }
            for (_, low) in &mut self.low_parts {
                for (value, &weight) in low.iter_mut().zip(&*weights) {
                    *value = if weight == 0.0 { 0.0 } else { *value };
                }
            }
        }
    }

    /// The sum of the logarithms of the weights other than 0, as the user gave them.
    pub fn log_weight(&self) -> f64 {
        if self.data.weights.is_none() {
            return 0.0;
        }
        // Adding exponents and multiplying fractions needs one logarithm a tile, not one a row.
        const FRACTION: u64 = (1 << 52) - 1;
        let mut exponents = [0_i64; MAX_LANES];
        let mut products = [1.0; MAX_LANES];
        with_simd!(|_| for weights in self.weights().chunks_exact(MAX_LANES) {
            for lane in 0..MAX_LANES {
                let bits = if weights[lane] == 0.0 { 1.0 } else { weights[lane] }.to_bits();
                exponents[lane] += (bits >> 52) as i64 - 1023;
                products[lane] *= f64::from_bits(bits & FRACTION | 1.0_f64.to_bits());
            }
        });
        let exponent =
            exponents.iter().sum::<i64>() + self.present as i64 * i64::from(self.units.weight);
        exponent as f64 * std::f64::consts::LN_2 + products.iter().product::<f64>().ln()
    }

    /// Subtracts each column's own weighted mean, which it writes to `means`, and weighs the rows.
    pub fn center_on_means(&mut self, means: &mut [f64]) {
        with_simd!(|simd| {
            let root = self.tile.column(self.data.width());
            let share = 1.0 / lane_dot(simd, root, root).sum();
            for (j, mean) in means.iter_mut().enumerate() {
                *mean = lane_dot(simd, self.tile.column(j), self.weights()).sum() * share;
            }
        });
        self.center(means);
    }

    /// Subtracts `shift` and weighs the rows. In double-double the subtraction is exact.
    pub fn center(&mut self, shift: &[f64]) {
        with_simd!(|simd| center::<_, T>(simd, &mut self.tile, shift));
        for (j, low) in &self.low_parts {
            with_simd!(|_| for (i, &low) in low.iter().enumerate() {
                let root = self.tile.get(i, self.data.width());
                self.tile.set(i, *j, self.tile.get(i, *j).add_product(T::from(low), root));
            });
        }
    }

    /// Puts back what `f64` took from the values, in a double-double tile that is not centred.
    pub fn restore_low_parts(&mut self) {
        for j in 0..self.data.width() {
            self.tile.parts_mut(j).1.fill(0.0);
        }
        for (j, low) in &self.low_parts {
            self.tile.parts_mut(*j).1.iter_mut().zip(low).for_each(|(own, low)| *own = *low);
        }
    }

    /// Sets the last column to 1 in every row, so that [`Self::center`] does not weigh the rows.
    pub fn forget_roots(&mut self) {
        let (hi, lo) = self.tile.parts_mut(self.data.width());
        hi.fill(1.0);
        lo.fill(0.0);
    }

    /// Each column that `f64` cannot hold, with what each row lost, in the reader's units.
    pub fn low_parts(&self) -> &[(usize, Vec<f64>)] {
        &self.low_parts
    }

    /// Copies a row as it was read, in full precision.
    #[inline(always)]
    pub fn copy_row(&self, i: usize, row: &mut [Dd]) {
        row.iter_mut().zip(self.tile.row(i)).for_each(|(own, value)| *own = value.to_dd());
        self.low_parts.iter().for_each(|(j, low)| row[*j].lo = low[i]);
    }
}

impl Reader<'_, f64> {
    /// As [`Self::center`]. It also adds each column's weighted sum to `sums`, and then the total
    /// weight, and lists the columns that are not all zeros.
    pub fn center_and_sum(&mut self, shift: &[f64], sums: &mut [f64], nonzero: &mut Vec<usize>) {
        let width = self.data.width();
        let is_weighted = self.data.weights.is_some() || self.tile.rows() < self.tile.padded_rows();
        let is_shifted = !self.low_parts.is_empty();
        if is_shifted {
            self.center(shift);
        }
        let pitch = self.tile.pitch();
        let rows = self.tile.padded_rows();
        let (columns, roots) = self.tile.values_mut().split_at_mut(width * pitch);
        let roots = &roots[..rows];
        nonzero.clear();
        with_simd!(|simd| {
            for (j, column) in columns.chunks_exact_mut(pitch).enumerate() {
                let column = &mut column[..rows];
                let sum = if is_shifted || (shift[j] == 0.0 && !is_weighted) {
                    lane_dot(simd, column, roots).sum()
                } else if is_weighted {
                    shift_and_sum::<_, true>(simd, column, shift[j], roots)
                } else {
                    shift_and_sum::<_, false>(simd, column, shift[j], roots)
                };
                sums[j] += sum;
                if sum != 0.0
                    || column.iter().fold(0, |bits, value| bits | value.to_bits()) << 1 != 0
                {
                    nonzero.push(j);
                }
            }
            sums[width] += lane_dot(simd, roots, roots).sum();
        });
    }
}

/// Subtracts `shift` from a column, multiplies it by the roots, and returns its weighted sum.
#[inline(always)]
fn shift_and_sum<S: Simd, const WEIGHTED: bool>(
    simd: S,
    column: &mut [f64],
    shift: f64,
    roots: &[f64],
) -> f64 {
    let lanes = Vector::<S>::LANES;
    let shift = Vector::splat(simd, shift);
    // The sums take turns, so that no addition waits for the one before it.
    let mut sums = [Vector::splat(simd, 0.0); 4];
    let roots = &roots[..column.len()];
    let mut at = 0;
    while at + lanes <= column.len() {
        let mut value = Vector::load(simd, column, at) - shift;
        let root = Vector::load(simd, roots, at);
        if WEIGHTED {
            value = value * root;
        }
        value.store(column, at);
        let sum = if WEIGHTED { value.mul_add(root, sums[0]) } else { value + sums[0] };
        sums = [sums[1], sums[2], sums[3], sum];
        at += lanes;
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum()
}

#[inline(always)]
fn center<S: Simd, T: Real>(simd: S, tile: &mut Tile<T>, shift: &[f64]) {
    let pitch = tile.pitch();
    let rows = tile.padded_rows();
    let last = tile.columns() - 1;
    let (columns, root) = tile.values_mut().split_at_mut(last * pitch);
    let root = root.as_ptr();
    let low = pitch / 2;
    for (column, &shift) in columns.chunks_exact_mut(pitch).zip(shift) {
        let column = column.as_mut_ptr();
        let shift = Vector::splat(simd, -shift);
        let mut i = 0;
        while i < rows {
            // SAFETY: each part of a column holds the padded rows, which are whole vectors.
            unsafe {
                let value = Vector::read(simd, column.add(i));
                let hi = Vector::read(simd, root.add(i));
                if T::IS_DOUBLE_DOUBLE {
                    let root = Dd { hi, lo: Vector::read(simd, root.add(low + i)) };
                    let product = Dd::sum(value, shift).loose_mul(root);
                    product.hi.write(column.add(i));
                    product.lo.write(column.add(low + i));
                } else {
                    ((value + shift) * hi).write(column.add(i));
                }
            }
            i += Vector::<S>::LANES;
        }
    }
}
