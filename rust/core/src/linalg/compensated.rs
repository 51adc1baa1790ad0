//! Residuals and their products with a tile's columns, to about twice the digits of `f64`.
//!
//! On an `f64` tile each sum starts at an offset that is several times the sum of its terms'
//! magnitudes. It then stays within a factor of two of itself, so the part of a product that it
//! takes in is an exact difference, and a second fused multiply-add gives the part that it drops.
//! That is four operations a product, few enough to keep up with memory. On a double-double tile
//! the sums are ordinary double-double ones, and their offsets are 0.

use super::gram::read;
use crate::numeric::real::{Dd, Lanes, Real};
use crate::numeric::simd::{MAX_LANES, Vector};
use crate::table::{Lookahead, Tile};
use pulp::Simd;

/// A sum in progress, kept apart for each vector lane.
pub type LaneSums = Dd<[f64; MAX_LANES]>;

/// A column of a tile, and its coefficient in each of `C` combinations.
pub type Term<const C: usize> = (usize, [Dd; C]);

#[inline(always)]
fn add_product<L: Lanes, T: Real>(sum: Dd<L>, a: Dd<L>, b: Dd<L>) -> Dd<L> {
    if T::IS_DOUBLE_DOUBLE {
        return sum.loose_add(a.loose_mul(b));
    }
    let grown = a.hi.fma(b.hi, sum.hi);
    Dd { hi: grown, lo: sum.lo + a.hi.fma(b.hi, sum.hi - grown) }
}

/// Sets `C` columns of `out`, from `first` on, to combinations of the columns of `source`. The
/// offset of row `i` in combination `c` is `offsets[c] * row_scales[i]`.
pub fn combine<T: Real, const C: usize>(
    source: &Tile<T>,
    terms: &[Term<C>],
    (offsets, row_scales): ([f64; C], &[f64]),
    (out, first): (&mut Tile<Dd>, usize),
    lookahead: &mut Lookahead,
) {
    assert!(terms.iter().all(|(column, _)| *column < source.columns()));
    out.set_rows(source.rows());
    let mut job = Combining { source, terms, offsets, row_scales, out, first };
    let mut ahead = *lookahead;
    with_simd!(|simd| {
        let mut row = 0;
        while row < source.padded_rows() {
            // Four sums at once hide the latency of each.
            row += match (source.padded_rows() - row) / super::gram::lanes_of(simd) {
                4.. if C == 1 && !T::IS_DOUBLE_DOUBLE => job.strip::<_, 4>(simd, row, &mut ahead),
                2.. if C == 1 || !T::IS_DOUBLE_DOUBLE => job.strip::<_, 2>(simd, row, &mut ahead),
                _ => job.strip::<_, 1>(simd, row, &mut ahead),
            };
        }
    });
    *lookahead = ahead;
}

struct Combining<'a, T, const C: usize> {
    source: &'a Tile<T>,
    terms: &'a [Term<C>],
    offsets: [f64; C],
    row_scales: &'a [f64],
    out: &'a mut Tile<Dd>,
    first: usize,
}

impl<T: Real, const C: usize> Combining<'_, T, C> {
    /// Fills `V` vectors of rows from `row` on, and returns how many rows that is.
    #[inline(always)]
    fn strip<S: Simd, const V: usize>(
        &mut self,
        simd: S,
        row: usize,
        lookahead: &mut Lookahead,
    ) -> usize {
        let lanes = Vector::<S>::LANES;
        let pitch = self.source.pitch();
        assert!(row + V * lanes <= self.source.padded_rows());
        let zero = Vector::splat(simd, 0.0);
        let mut offsets = [[zero; V]; C];
        let mut sums = [[Dd { hi: zero, lo: zero }; V]; C];
        for c in 0..C {
            for v in 0..V {
                let scales = Vector::load(simd, self.row_scales, row + v * lanes);
                offsets[c][v] = scales * Vector::splat(simd, self.offsets[c]);
                sums[c][v].hi = offsets[c][v];
            }
        }
        let start = self.source.values()[row..].as_ptr();
        let mut ahead = *lookahead;
        for (column, coefficients) in self.terms {
            ahead.fetch_line();
            for v in 0..V {
                // SAFETY: `combine` checked the columns, and the rows are checked above.
                let value =
                    unsafe { read::<S, T>(simd, start.add(column * pitch + v * lanes), pitch) };
                for c in 0..C {
                    let Dd { hi, lo } = coefficients[c];
                    let factor = Dd { hi: Vector::splat(simd, hi), lo: Vector::splat(simd, lo) };
                    sums[c][v] = add_product::<_, T>(sums[c][v], value, factor);
                }
            }
        }
        *lookahead = ahead;
        for c in 0..C {
            let (high, low) = self.out.parts_mut(self.first + c);
            for v in 0..V {
                let sum = Dd::sum(sums[c][v].hi - offsets[c][v], sums[c][v].lo);
                sum.hi.store(high, row + v * lanes);
                sum.lo.store(low, row + v * lanes);
            }
        }
        V * lanes
    }
}

/// Adds the products of `columns` of `source` with `chosen` columns of `factors`. Each column of
/// `factors` has a row of `sums`, with an entry for each of `columns`, whose number is a multiple
/// of four.
pub fn add_products<T: Real>(
    source: &Tile<T>,
    columns: &[usize],
    factors: &Tile<Dd>,
    chosen: &[usize],
    sums: &mut [LaneSums],
    lookahead: &mut Lookahead,
) {
    assert!(columns.iter().all(|&column| column < source.columns()));
    assert!(chosen.iter().all(|&column| column < factors.columns()));
    assert!(factors.padded_rows() == source.padded_rows() && columns.len().is_multiple_of(4));
    let mut job = Multiplying { source, columns, factors, sums, lookahead };
    with_simd!(|simd| {
        let (pairs, rest) =
            if T::IS_DOUBLE_DOUBLE { (&[][..], chosen) } else { chosen.as_chunks::<2>() };
        for at in (0..columns.len()).step_by(4) {
            for &pair in pairs {
                job.block::<_, 2, 2>(simd, at, pair);
                job.block::<_, 2, 2>(simd, at + 2, pair);
            }
            for &factor in rest {
                if T::IS_DOUBLE_DOUBLE {
                    job.block::<_, 2, 1>(simd, at, [factor]);
                    job.block::<_, 2, 1>(simd, at + 2, [factor]);
                } else {
                    job.block::<_, 4, 1>(simd, at, [factor]);
                }
            }
        }
    });
}

struct Multiplying<'a, T> {
    source: &'a Tile<T>,
    columns: &'a [usize],
    factors: &'a Tile<Dd>,
    sums: &'a mut [LaneSums],
    lookahead: &'a mut Lookahead,
}

impl<T: Real> Multiplying<'_, T> {
    /// Multiplies `A` of the columns, from position `at` on, with `C` factors.
    #[inline(always)]
    fn block<S: Simd, const A: usize, const C: usize>(
        &mut self,
        simd: S,
        at: usize,
        chosen: [usize; C],
    ) {
        let pitch = self.source.pitch();
        let factor_pitch = self.factors.pitch();
        let source = self.source.values().as_ptr();
        let factors = self.factors.values().as_ptr();
        let zero = Dd { hi: Vector::splat(simd, 0.0), lo: Vector::splat(simd, 0.0) };
        let mut starts = [source; A];
        let mut sums = [[zero; A]; C];
        for a in 0..A {
            starts[a] = source.wrapping_add(self.columns[at + a] * pitch);
            for c in 0..C {
                let Dd { hi, lo } = &self.sums[chosen[c] * self.columns.len() + at + a];
                sums[c][a] = Dd { hi: Vector::load(simd, hi, 0), lo: Vector::load(simd, lo, 0) };
            }
        }
        let mut ahead = *self.lookahead;
        let mut row = 0;
        while row < self.source.padded_rows() {
            ahead.fetch_line();
            for c in 0..C {
                // SAFETY: `add_products` checked the columns, and that both tiles have these rows.
                unsafe {
                    let factor = factors.add(chosen[c] * factor_pitch + row);
                    let factor = read::<S, T>(simd, factor, factor_pitch);
                    for a in 0..A {
                        let value = read::<S, T>(simd, starts[a].add(row), pitch);
                        sums[c][a] = add_product::<_, T>(sums[c][a], value, factor);
                    }
                }
            }
            row += Vector::<S>::LANES;
        }
        *self.lookahead = ahead;
        for a in 0..A {
            for c in 0..C {
                let sum = sums[c][a];
                let sum = if T::IS_DOUBLE_DOUBLE { Dd::sum(sum.hi, sum.lo) } else { sum };
                let kept = &mut self.sums[chosen[c] * self.columns.len() + at + a];
                sum.hi.store(&mut kept.hi, 0);
                sum.lo.store(&mut kept.lo, 0);
            }
        }
    }
}

/// Sums that have taken in nothing yet.
pub fn start_sums(offset: f64) -> LaneSums {
    Dd { hi: [offset; MAX_LANES], lo: [0.0; MAX_LANES] }
}

/// What the sums have taken in, over all lanes.
#[inline(always)]
pub fn finish_sums(sums: &LaneSums, offset: f64, lanes: usize) -> Dd {
    let mut total = Dd::ZERO;
    for lane in 0..lanes {
        total = total.loose_add(Dd { hi: sums.hi[lane] - offset, lo: sums.lo[lane] });
    }
    Dd::sum(total.hi, total.lo)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(row: usize, column: usize) -> i128 {
        ((row * 7919 + column * 104_729 + 1) as i128).pow(3) % (1 << 40) - (1 << 39)
    }

    fn whole(number: Dd) -> i128 {
        number.hi as i128 + number.lo as i128
    }

    fn matches_integer_arithmetic<T: Real>(offset: f64) {
        let (rows, columns) = (61, [0, 1, 2, 3]);
        let mut tile = Tile::<T>::new(rows, 4).unwrap();
        let mut factors = Tile::<Dd>::new(rows, 3).unwrap();
        for i in 0..rows {
            (0..4).for_each(|j| tile.set(i, j, T::from(value(i, j) as f64)));
            (0..3).for_each(|c| factors.set(i, c, Dd::from(value(i, 9 + c) as f64)));
        }
        let mut sums = [start_sums(offset); 12];
        let mut lookahead = Lookahead::default();
        add_products(&tile, &columns, &factors, &[0, 1, 2], &mut sums, &mut lookahead);
        for (at, sums) in sums.iter().enumerate() {
            let exact: i128 = (0..rows).map(|i| value(i, at % 4) * value(i, 9 + at / 4)).sum();
            assert_eq!(whole(finish_sums(sums, offset, MAX_LANES)), exact);
        }
        let terms = columns.map(|j| (j, [77, 78].map(|c| Dd::from(value(c, j) as f64))));
        combine(&tile, &terms, ([offset; 2], &[1.0; 64]), (&mut factors, 1), &mut lookahead);
        for i in 0..rows {
            let exact: i128 = (0..4).map(|j| value(i, j) * value(78, j)).sum();
            assert_eq!(whole(factors.get(i, 2)), exact);
        }
    }

    #[test]
    fn sums_of_80_bit_products_are_exact_at_both_precisions() {
        matches_integer_arithmetic::<f64>(1.5 * 2.0_f64.powi(87));
        matches_integer_arithmetic::<Dd>(0.0);
    }
}
