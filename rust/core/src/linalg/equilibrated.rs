//! Elimination of a matrix scaled by powers of two, and a test of singularity that no scaling of
//! rows or columns can change.

use super::gauss_jordan::Elimination;
use crate::numeric::simd::Vector;
use crate::numeric::thresholds::{SINGULAR_CONDITION, SUSPECT_PIVOT};
use crate::runtime::{memory, threads};
use crate::table::{Dense, Rows, Tile};
use crate::{Error, Result};
use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;
use pulp::Simd;

/// The power of two that brings a magnitude into `[1, 2)`, as far as normal numbers reach.
#[inline(always)]
pub fn unit_scale(magnitude: f64) -> f64 {
    f64::from_bits((2046 - (magnitude.to_bits() >> 52).clamp(1, 2045)) << 52)
}

/// An elimination of `diag(rows) · A · diag(columns)`.
pub struct Scaled {
    elimination: Elimination,
    /// The two columns are the row scales and the column scales, all powers of two.
    pub scales: Tile,
}

impl Scaled {
    fn new(a: Dense, columns_first: bool, invert: bool) -> Result<Self> {
        let mut scaled = Self::not_yet_eliminated(a, columns_first)?;
        scaled.elimination.run(invert)?;
        Ok(scaled)
    }

    fn not_yet_eliminated(a: Dense, columns_first: bool) -> Result<Self> {
        let n = a.rows();
        let mut elimination = Elimination::new(n)?;
        let mut scales = Tile::new(n, 2)?;
        let tile = elimination.tile();
        let pitch = tile.pitch();
        // Strips of rows keep the writes of a transposing copy within the cache.
        for rows in Rows::first(n).chunks(if a.is_row_major() { 64 } else { 1024 }) {
            if rows.get(0) > 0 {
                threads::check()?;
            }
            a.load(rows, &mut tile.values_mut()[rows.get(0)..], pitch);
        }
        if !with_simd!(|simd| equilibrate(simd, tile, &mut scales, columns_first)) {
            return Err(Error::Singular);
        }
        Ok(Self { elimination, scales })
    }

    /// An elimination with no small pivot, if there is one.
    pub fn unsuspected(a: Dense, invert: bool) -> Result<Option<Self>> {
        match Self::new(a, false, invert) {
            Err(Error::Singular) => Ok(None),
            other => {
                Ok(Some(other?).filter(|scaled| scaled.elimination.smallest_pivot > SUSPECT_PIVOT))
            }
        }
    }

    /// Inverts `a`, unless it is singular in a sense that no scaling of rows or columns alters.
    pub fn inverted_with_care(a: Dense, scratch: &mut [f64]) -> Result<Self> {
        // Scaling rows first undoes any scaling of rows, and columns first any of columns.
        for columns_first in [false, true] {
            let mut scaled = match Self::new(a, columns_first, true) {
                Err(Error::Singular) => continue,
                other => other?,
            };
            scaled.write_inverse(false, scratch)?;
            if scaled.condition(a, scratch)? < SINGULAR_CONDITION {
                return Ok(scaled);
            }
        }
        Err(Error::Singular)
    }

    /// Writes the inverse as [`Self::write_inverse`] would, and returns the scales. Partial pivoting
    /// lets the entries of a few matrices grow without bound; full pivoting does not.
    pub fn invert_with_full_pivoting(a: Dense, out: &mut [f64]) -> Result<Tile> {
        let n = a.rows();
        let mut scaled = Self::not_yet_eliminated(a, false)?;
        memory::probe(4 * n * n * size_of::<f64>())?;
        let tile = &*scaled.elimination.tile();
        let matrix = Mat::from_fn(n, n, |i, j| tile.column(j)[i]);
        let inverse = threads::abandonable(move || matrix.full_piv_lu().inverse())?;
        out.iter_mut().enumerate().for_each(|(at, out)| *out = inverse[(at % n, at / n)]);
        let is_regular = scaled.condition(a, out)? < SINGULAR_CONDITION;
        if !is_regular {
            return Err(Error::Singular);
        }
        let (rows, columns) = (scaled.scales.column(0), scaled.scales.column(1));
        out.iter_mut()
            .enumerate()
            .for_each(|(at, out)| *out = *out * columns[at % n] * rows[at / n]);
        Ok(scaled.scales)
    }

    /// Writes the inverse, a column after another, of `A` itself or else of the scaled matrix.
    pub fn write_inverse(&mut self, unscale: bool, out: &mut [f64]) -> Result<()> {
        let pivot_rows = std::mem::take(&mut self.elimination.pivot_rows);
        let n = pivot_rows.len();
        let tile = &*self.elimination.tile();
        let (rows, columns) = (self.scales.column(0), self.scales.column(1));
        let mut source = vec![0; n];
        pivot_rows.iter().enumerate().for_each(|(j, &row)| source[row] = j);
        threads::for_each(
            out.chunks_mut(64 * n).enumerate(),
            2 * n * n,
            || Ok(()),
            |(), (task, out)| {
                for (out, row) in out.chunks_exact_mut(n).zip(64 * task..) {
                    let values = tile.column(source[row]);
                    for ((out, &at), &column) in out.iter_mut().zip(&pivot_rows).zip(columns) {
                        *out = if unscale { values[at] * column * rows[row] } else { values[at] };
                    }
                }
                Ok(())
            },
        )?;
        self.elimination.pivot_rows = pivot_rows;
        Ok(())
    }

    /// The spectral radius of `|A⁻¹|·|A|`, which is the condition number under the best scaling.
    /// `inverse` is that of the scaled matrix.
    fn condition(&self, a: Dense, inverse: &[f64]) -> Result<f64> {
        let n = a.rows();
        let rows = self.scales.column(0);
        let columns = self.scales.column(1);
        let mut vector = vec![1.0; n];
        let mut growth = 0.0;
        for _ in 0..4 {
            let mut image = vec![0.0; n];
            for i in 0..n {
                let sum: f64 =
                    (0..n).map(|j| (a.get(i, j) * rows[i] * columns[j]).abs() * vector[j]).sum();
                image
                    .iter_mut()
                    .zip(&inverse[i * n..])
                    .for_each(|(image, value)| *image += value.abs() * sum);
                threads::check()?;
            }
            growth = image.iter().sum::<f64>() / vector.iter().sum::<f64>();
            vector = image.iter().map(|value| value / growth).collect();
        }
        Ok(growth)
    }

    /// Replaces each column of `sides` by its solution.
    pub fn solve(&self, sides: &mut Tile, scratch: &mut [f64]) -> Result<()> {
        let (rows, columns) = (self.scales.column(0), self.scales.column(1));
        for c in 0..sides.columns() {
            sides.column_mut(c).iter_mut().zip(rows).for_each(|(value, scale)| *value *= scale);
        }
        self.elimination.apply_to(sides)?;
        for c in 0..sides.columns() {
            let values = sides.column_mut(c);
            let scratch = &mut scratch[..self.elimination.pivot_rows.len()];
            scratch.copy_from_slice(&values[..scratch.len()]);
            for ((value, &row), scale) in
                values.iter_mut().zip(&self.elimination.pivot_rows).zip(columns)
            {
                *value = scratch[row] * scale;
            }
        }
        Ok(())
    }
}

/// Scales the leading square of the tile so that each row and column has a largest entry near 1.
/// Returns whether every entry is finite.
#[inline(always)]
fn equilibrate<S: Simd>(simd: S, tile: &mut Tile, scales: &mut Tile, columns_first: bool) -> bool {
    let n = tile.rows();
    let lanes = Vector::<S>::LANES;
    let padded = tile.padded_rows();
    let pitch = scales.pitch();
    let (rows, columns) = scales.values_mut().split_at_mut(pitch);
    let rows = &mut rows[..padded];
    let zero = Vector::splat(simd, 0.0);
    let mut poison = zero;
    for j in 0..n {
        columns[j] = 1.0;
        if columns_first {
            columns[j] =
                unit_scale(tile.column(j).iter().fold(0.0, |most, value| value.abs().max(most)));
        }
        let scale = Vector::splat(simd, columns[j]);
        for (values, most) in tile.column(j).chunks_exact(lanes).zip(rows.chunks_exact_mut(lanes)) {
            (Vector::load(simd, values, 0) * scale)
                .abs()
                .max(Vector::load(simd, most, 0))
                .store(most, 0);
        }
    }
    for most in rows.iter_mut() {
        *most = unit_scale(*most);
    }
    for j in 0..n {
        let first = Vector::splat(simd, columns[j]);
        let mut most = zero;
        let mut sum = zero;
        for (values, rows) in
            tile.column_mut(j).chunks_exact_mut(lanes).zip(rows.chunks_exact(lanes))
        {
            let scaled = Vector::load(simd, values, 0) * first * Vector::load(simd, rows, 0);
            scaled.store(values, 0);
            (most, sum) = (most.max(scaled.abs()), sum + scaled);
        }
        poison = poison + sum;
        // A column within a few bits of the others is left alone, which is the usual case.
        if most.largest() < 0.0625 {
            let scale = unit_scale(most.largest());
            columns[j] *= scale;
            for value in tile.column_mut(j) {
                *value *= scale;
            }
        }
    }
    poison.sum().is_finite()
}
