//! Linear combinations of a tile's columns, at either precision.
//!
//! This one product serves predictions, residuals, leverages and the blocked eliminations.

use super::gram::{read, registers};
use crate::numeric::real::{Dd, Real};
use crate::numeric::simd::{MAX_LANES, Vector};
use crate::table::Tile;
use pulp::Simd;

/// Sets column `c` of `out` to the sum over `j` of `weights[c * terms + j]` times column `j` of
/// `source`, for as many of the leading columns of `source` as the weights have terms.
pub fn combine<T: Real>(source: &Tile<T>, weights: &[T], out: &mut Tile<T>) {
    combine_triangle(source, weights, &[], out);
}

/// As [`combine`], where output `c` has weights other than 0 only on the first `reaches[c]` terms
/// and on the last. Outputs past the end of `reaches` use every term.
pub fn combine_triangle<T: Real>(
    source: &Tile<T>,
    weights: &[T],
    reaches: &[usize],
    out: &mut Tile<T>,
) {
    out.set_rows(source.rows());
    let terms = weights.len() / out.columns().max(1);
    let shape = Shape {
        rows: source.padded_rows(),
        terms,
        reaches,
        pitches: [source.pitch(), out.pitch()],
    };
    let source = &source.values()[..terms * source.pitch()];
    with_simd!(|simd| product::<_, T, false>(simd, shape, source, weights, out.values_mut()));
}

/// As [`combine`], but adds to `out`. Both hold whole columns of tiles with this pitch.
pub fn add_combinations<T: Real>(
    rows: usize,
    pitch: usize,
    source: &[f64],
    weights: &[T],
    out: &mut [f64],
) {
    let shape = Shape { rows, terms: source.len() / pitch, reaches: &[], pitches: [pitch; 2] };
    with_simd!(|simd| product::<_, T, true>(simd, shape, source, weights, out));
}

#[derive(Clone, Copy)]
struct Shape<'a> {
    rows: usize,
    terms: usize,
    reaches: &'a [usize],
    /// Of the source and of the output.
    pitches: [usize; 2],
}

#[inline(always)]
fn product<S: Simd, T: Real, const ADD: bool>(
    simd: S,
    shape: Shape,
    source: &[f64],
    weights: &[T],
    out: &mut [f64],
) {
    let Shape { rows, terms, pitches, .. } = shape;
    let outputs = out.len() / pitches[1];
    assert!(rows % MAX_LANES == 0 && rows * T::PARTS <= pitches[0].min(pitches[1]));
    assert!(terms * pitches[0] <= source.len() && outputs * terms <= weights.len());
    let lanes = Vector::<S>::LANES;
    let weights = weights.as_ptr();
    let tall = !T::IS_DOUBLE_DOUBLE && registers(simd) >= 32;
    let mut i = 0;
    while i < rows {
        // SAFETY: each strip lies within `rows`, and the assertions cover the columns and weights.
        i += lanes
            * unsafe {
                let source = source.as_ptr().add(i);
                let out = out.as_mut_ptr().add(i);
                match (rows - i) / lanes {
                    1 => strip::<S, T, ADD, 1>(simd, shape, source, weights, out, outputs),
                    3 | 5 | 6 if tall => {
                        strip::<S, T, ADD, 3>(simd, shape, source, weights, out, outputs)
                    }
                    4.. if tall => {
                        strip::<S, T, ADD, 4>(simd, shape, source, weights, out, outputs)
                    }
                    _ => strip::<S, T, ADD, 2>(simd, shape, source, weights, out, outputs),
                }
            };
    }
}

/// Fills `V` vectors of rows in every output, and returns `V`.
///
/// # Safety
/// Those rows must exist in `shape.terms` source columns and `outputs` output columns, and there
/// must be a weight for each pair.
#[inline(always)]
unsafe fn strip<S: Simd, T: Real, const ADD: bool, const V: usize>(
    simd: S,
    shape: Shape,
    source: *const f64,
    weights: *const T,
    out: *mut f64,
    outputs: usize,
) -> usize {
    let roomy = !T::IS_DOUBLE_DOUBLE || registers(simd) >= 32;
    let mut c = 0;
    while c < outputs {
        let shape = Shape { reaches: shape.reaches.get(c..).unwrap_or_default(), ..shape };
        // SAFETY: each block lies within the outputs.
        c += unsafe {
            let weights = weights.add(c * shape.terms);
            let out = out.add(c * shape.pitches[1]);
            match outputs - c {
                1 => block::<S, T, ADD, V, 1>(simd, shape, source, weights, out),
                4.. if roomy => block::<S, T, ADD, V, 4>(simd, shape, source, weights, out),
                _ => block::<S, T, ADD, V, 2>(simd, shape, source, weights, out),
            }
        };
    }
    V
}

/// Fills `V` vectors of rows in `C` outputs, and returns `C`.
///
/// # Safety
/// As for [`strip`], with `C` outputs.
#[inline(always)]
unsafe fn block<S: Simd, T: Real, const ADD: bool, const V: usize, const C: usize>(
    simd: S,
    Shape { terms, reaches, pitches: [source_pitch, out_pitch], .. }: Shape,
    source: *const f64,
    weights: *const T,
    out: *mut f64,
) -> usize {
    let lanes = Vector::<S>::LANES;
    let zero = Vector::splat(simd, 0.0);
    let mut sums = [[Dd { hi: zero, lo: zero }; V]; C];
    let reach = reaches.first_chunk::<C>().and_then(|reaches| reaches.iter().max());
    let count = reach.filter(|_| !ADD).map_or(terms, |reach| terms.min(reach + 1));
    // SAFETY: the caller's promise covers every `j`, `v` and `c` below.
    unsafe {
        for n in 0..count {
            let j = if ADD || n + 1 < count { n } else { terms - 1 };
            let mut values = [Dd { hi: zero, lo: zero }; V];
            for v in 0..V {
                values[v] =
                    read::<S, T>(simd, source.add(j * source_pitch + v * lanes), source_pitch);
            }
            for c in 0..C {
                let Dd { hi, lo } = (*weights.add(c * terms + j)).to_dd();
                let weight = Dd { hi: Vector::splat(simd, hi), lo: Vector::splat(simd, lo) };
                for v in 0..V {
                    let sum = &mut sums[c][v];
                    if T::IS_DOUBLE_DOUBLE {
                        *sum = sum.loose_add(values[v].loose_mul(weight));
                    } else {
                        sum.hi = values[v].hi.mul_add(weight.hi, sum.hi);
                    }
                }
            }
        }
        for c in 0..C {
            for v in 0..V {
                let at = out.add(c * out_pitch + v * lanes);
                let mut sum = sums[c][v];
                if ADD {
                    sum = sum.loose_add(read::<S, T>(simd, at, out_pitch));
                }
                if T::IS_DOUBLE_DOUBLE {
                    // After cancellation the low part can be the larger, so this is a full sum.
                    sum = Dd::sum(sum.hi, sum.lo);
                    sum.lo.write(at.add(out_pitch / 2));
                }
                sum.hi.write(at);
            }
        }
    }
    C
}
