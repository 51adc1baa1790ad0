//! The cross-products of a tile's columns, at either precision.
//!
//! Double-double sums use an offset: a sum that starts at σ ≥ 3·Σ|a·b| stays within a factor of
//! two of itself, so the part of each product that it takes in is an exact difference, and one
//! more fused multiply-add gives the part that it drops. That is six operations a product.

use crate::Result;
use crate::numeric::real::{Dd, Lanes, PerColumn, Real};
use crate::numeric::simd::{MAX_LANES, Vector, lane_dot};
use crate::runtime::threads;
use crate::table::{Lookahead, Tile};
use pulp::Simd;

/// Columns that stay in the second-level cache while all the others pass by.
const PANEL: usize = 132;
/// Panels start at a multiple of this, so that few blocks overhang them.
const BLOCK_MULTIPLE: usize = 12;

/// Where the products go.
pub trait Sink<T: Copy> {
    /// Takes the product of two columns, of which `i` was not listed after `j`.
    fn take(&mut self, i: usize, j: usize, product: T);

    /// Takes the products of several inner columns with several later columns.
    #[inline(always)]
    fn take_block<const A: usize, const B: usize>(
        &mut self,
        lefts: [usize; A],
        rights: [usize; B],
        products: [[T; B]; A],
    ) {
        for a in 0..A {
            for b in 0..B {
                self.take(lefts[a], rights[b], products[a][b]);
            }
        }
    }
}

/// The tile height that suits [`gram`]. Rounding grows with the length of each lane's sum.
pub fn tile_rows<T: Real>(columns: usize) -> usize {
    let lanes = lanes();
    match (T::IS_DOUBLE_DOUBLE, columns) {
        (true, _) => 32 * lanes,
        (false, 10..48) => 256,
        (false, _) => 64 * lanes.max(4),
    }
}

/// The lanes of the instruction set in use.
pub fn lanes() -> usize {
    with_simd!(|simd| lanes_of(simd))
}

#[inline(always)]
pub(super) fn lanes_of<S: Simd>(_: S) -> usize {
    Vector::<S>::LANES
}

/// A rough cost in processor cycles of reading one row and taking `pairs` products of it.
pub fn row_cycles<T: Real>(columns: usize, pairs: usize) -> usize {
    (columns + pairs / 12) * T::PARTS * T::PARTS
}

/// Hands over the product of every pair of columns.
pub fn gram<T: Real>(tile: &Tile<T>, sink: &mut impl Sink<T>) -> Result<()> {
    let columns: PerColumn<usize> = (0..tile.columns()).collect();
    bordered_gram(tile, &columns, columns.len(), sink)
}

/// Hands over the products of the first `inner` of `columns` with all of them, and
/// those of each remaining border column with itself and with the last. Other products of border
/// columns may come too.
pub fn bordered_gram<T: Real>(
    tile: &Tile<T>,
    columns: &[usize],
    inner: usize,
    sink: &mut impl Sink<T>,
) -> Result<()> {
    assert!(columns.iter().all(|&column| column < tile.columns()));
    let norms =
        if T::IS_DOUBLE_DOUBLE { with_simd!(|simd| lane_norms(simd, tile)) } else { Vec::new() };
    let panels = columns.len().div_ceil(PANEL).max(1);
    let panel_width = columns.len().div_ceil(panels).next_multiple_of(BLOCK_MULTIPLE).max(1);
    for start in (0..columns.len()).step_by(panel_width) {
        if start > 0 {
            threads::check()?;
        }
        let end = columns.len().min(start + panel_width);
        // Memory that is fetched sooner than the last panel would leave the cache before its use.
        let upcoming = if end == columns.len() { tile.upcoming } else { Lookahead::default() };
        let panel = Panel { tile, columns: &columns[..end], norms: &norms, inner, start, upcoming };
        with_simd!(|simd| {
            // The largest blocks of sums that the registers hold.
            match (T::IS_DOUBLE_DOUBLE, registers(simd) >= 32) {
                (false, true) if columns.len() > 40 => panel.run::<_, 5, 5>(simd, sink),
                (false, true) => panel.run::<_, 4, 4>(simd, sink),
                (false, false) if columns.len() > 15 => panel.run::<_, 4, 3>(simd, sink),
                (false, false) | (true, true) => panel.run::<_, 3, 3>(simd, sink),
                (true, false) => panel.run::<_, 2, 2>(simd, sink),
            }
        });
    }
    Ok(())
}

#[inline(always)]
pub(super) fn registers<S: Simd>(_: S) -> usize {
    S::REGISTER_COUNT
}

/// For each column, its norm in each lane and then its whole norm, all times √3. A product of two
/// of these is an offset large enough for the sum of the two columns' products.
#[inline(always)]
fn lane_norms<S: Simd, T: Real>(simd: S, tile: &Tile<T>) -> Vec<[f64; MAX_LANES + 1]> {
    let mut norms = vec![[0.0; MAX_LANES + 1]; tile.columns()];
    for (j, norms) in norms.iter_mut().enumerate() {
        let squares = lane_dot(simd, tile.column(j), tile.column(j)) * Vector::splat(simd, 3.01);
        squares.sqrt().store(norms, 0);
        norms[MAX_LANES] = squares.sum().sqrt();
    }
    norms
}

/// The columns from position `start` on, to be multiplied with themselves and all before them.
struct Panel<'a, T> {
    tile: &'a Tile<T>,
    columns: &'a [usize],
    norms: &'a [[f64; MAX_LANES + 1]],
    inner: usize,
    start: usize,
    upcoming: Lookahead,
}

impl<T: Real> Panel<'_, T> {
    /// Works in blocks of `A` by `B` columns.
    #[inline(always)]
    fn run<S: Simd, const A: usize, const B: usize>(&self, simd: S, sink: &mut impl Sink<T>) {
        let Self { tile, columns, norms, inner, start, mut upcoming } = *self;
        let end = columns.len();
        let blocks = (end - start) * (start + end).min(2 * inner + 2 * A) / (2 * A * B);
        let lines_per_block = upcoming.lines().div_ceil(blocks.max(1));
        for left in (0..end).step_by(A) {
            // A block that overhangs repeats the last column, and those sums are dropped.
            let lefts: [usize; A] = std::array::from_fn(|a| columns[(left + a).min(end - 1)]);
            for right in (left.max(start)..end).step_by(B) {
                if left >= inner && right >= left + A && right + B < end {
                    continue;
                }
                let rights: [usize; B] = std::array::from_fn(|b| columns[(right + b).min(end - 1)]);
                let ahead = upcoming.take(lines_per_block);
                let sums = if left == right {
                    block::<S, T, A, B, true>(simd, tile, norms, lefts, rights, ahead)
                } else {
                    block::<S, T, A, B, false>(simd, tile, norms, lefts, rights, ahead)
                };
                if left + A <= inner.min(right) && right + B <= end {
                    sink.take_block(lefts, rights, sums);
                    continue;
                }
                for a in 0..A {
                    for b in 0..B {
                        if left + a <= right + b && right + b < end {
                            sink.take(lefts[a], rights[b], sums[a][b]);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn block<S: Simd, T: Real, const A: usize, const B: usize, const DIAGONAL: bool>(
    simd: S,
    tile: &Tile<T>,
    norms: &[[f64; MAX_LANES + 1]],
    lefts: [usize; A],
    rights: [usize; B],
    mut lookahead: Lookahead,
) -> [[T; B]; A] {
    let pitch = tile.pitch();
    let values = tile.values().as_ptr();
    let zero = Vector::splat(simd, 0.0);
    let mut sums = [[Dd { hi: zero, lo: zero }; B]; A];
    if T::IS_DOUBLE_DOUBLE {
        for a in 0..A {
            for b in 0..B {
                sums[a][b].hi = lane_offset(simd, &norms[lefts[a]], &norms[rights[b]]);
            }
        }
    }
    let mut i = 0;
    while i < tile.padded_rows() {
        lookahead.fetch_line();
        let mut ys = [Dd { hi: zero, lo: zero }; B];
        for b in 0..B {
            // SAFETY: the columns are in the tile, and hold the padded rows in whole vectors.
            ys[b] = unsafe { read::<S, T>(simd, values.add(rights[b] * pitch + i), pitch) };
        }
        for a in 0..A {
            // SAFETY: as above.
            let x = unsafe { read::<S, T>(simd, values.add(lefts[a] * pitch + i), pitch) };
            for b in 0..B {
                let y = ys[b];
                let sum = &mut sums[a][b];
                if DIAGONAL && b < a {
                    continue;
                } else if T::IS_DOUBLE_DOUBLE {
                    let grown = x.hi.fma(y.hi, sum.hi);
                    let dropped = x.hi.fma(y.hi, sum.hi - grown);
                    *sum = Dd { hi: grown, lo: sum.lo + x.hi.fma(y.lo, x.lo.fma(y.hi, dropped)) };
                } else {
                    sum.hi = x.hi.mul_add(y.hi, sum.hi);
                }
            }
        }
        i += Vector::<S>::LANES;
    }
    let mut totals = [[T::ZERO; B]; A];
    for a in 0..A {
        for b in 0..B {
            let Dd { hi, lo } = sums[a][b];
            if DIAGONAL && b < a {
                continue;
            } else if T::IS_DOUBLE_DOUBLE {
                // Rounding the lanes to one grid makes their sum exact.
                let (x, y) = (&norms[lefts[a]], &norms[rights[b]]);
                let hi = hi - lane_offset(simd, x, y);
                let offset = Vector::splat(simd, x[MAX_LANES] * y[MAX_LANES]);
                let coarse = (hi + offset) - offset;
                totals[a][b] = T::from_dd(Dd::sum(coarse.sum(), (lo + (hi - coarse)).sum()));
            } else {
                totals[a][b] = T::from(hi.sum());
            }
        }
    }
    totals
}

#[inline(always)]
fn lane_offset<S: Simd>(simd: S, x: &[f64], y: &[f64]) -> Vector<S> {
    Vector::load(simd, x, 0) * Vector::load(simd, y, 0)
}

/// One vector of a tile's column. The low parts of an `f64` column are zero.
///
/// # Safety
/// `at` must point at a whole vector of high parts in a tile of `T` with this pitch.
#[inline(always)]
pub(super) unsafe fn read<S: Simd, T: Real>(
    simd: S,
    at: *const f64,
    pitch: usize,
) -> Dd<Vector<S>> {
    // SAFETY: the caller's promise; low parts lie half a pitch after the high ones.
    unsafe {
        let lo = if T::IS_DOUBLE_DOUBLE {
            Vector::read(simd, at.add(pitch / 2))
        } else {
            Vector::splat(simd, 0.0)
        };
        Dd { hi: Vector::read(simd, at), lo }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sink<Dd> for Vec<(usize, usize, Dd)> {
        fn take(&mut self, i: usize, j: usize, product: Dd) {
            self.push((i, j, product));
        }
    }

    #[test]
    fn double_double_products_match_integer_arithmetic() {
        let value = |i: usize, j: usize| {
            ((i * 7919 + j * 104_729 + 1) as i128).pow(3) % (1 << 44) - (1 << 43)
        };
        let mut tile = Tile::<Dd>::new(29, 7).unwrap();
        (0..29 * 7)
            .for_each(|at| tile.set(at % 29, at / 29, Dd::from(value(at % 29, at / 29) as f64)));
        let mut products = Vec::new();
        gram(&tile, &mut products).unwrap();
        assert_eq!(products.len(), 7 * 8 / 2);
        for (i, j, product) in products {
            let exact: i128 = (0..29).map(|row| value(row, i) * value(row, j)).sum();
            assert_eq!(product.hi as i128 + product.lo as i128, exact);
        }
    }
}
