//! Gaussian basis functions, `exp(−(x − μ)² / 2s²)`.

use crate::numeric::Units;
use crate::runtime::threads;
use crate::table::{Data, Reader, Table, scan};
use crate::{Result, require};

/// `exp(x)` for `x <= 0`, within an ulp or two, in a form that the compiler vectorises.
#[inline(always)]
fn exp_negative(x: f64) -> f64 {
    // Adding 1.5·2⁵² rounds to an integer and leaves that integer in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    // ln 2 in two parts. The first ends in zeros, so its product with the integer is exact.
    const LN_2_HIGH: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0xffff_ffff);
    const LN_2_LOW: f64 = (std::f64::consts::LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
    const TAYLOR: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut n = 1;
        while n < 14 {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let x = if x < -800.0 { -800.0 } else { x };
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let r = (x - n * LN_2_HIGH) - n * LN_2_LOW;
    // Even and odd terms apart, for two short chains in place of one long one.
    let square = r * r;
    let mut even = TAYLOR[12];
    let mut odd = TAYLOR[13];
    for k in (1..6).rev() {
        (even, odd) = (even * square + TAYLOR[2 * k], odd * square + TAYLOR[2 * k + 1]);
    }
    let power = 1.0 + (r + square * (even + r * odd));
    // 2ⁿ in two factors, so that results below the normal range round as they should.
    power
        * f64::from_bits(shifted.to_bits().wrapping_add(1023 + 512) << 52)
        * f64::from_bits((1023 - 512) << 52)
}

/// Writes a row for each row of `x`, with `centers.len() / widths.len()` values for each feature.
pub fn gaussian(x: &Table, centers: &[f64], widths: &[f64], out: &mut [f64]) -> Result<()> {
    let p = x.columns();
    let outputs = centers.len();
    require!(p == widths.len(), "X has {p} features, but the basis has {}", widths.len());
    require!(
        outputs > 0 && outputs.is_multiple_of(p),
        "{outputs} centres do not suit {p} features"
    );
    let none = Table::new(x.rows());
    let units = Units::plain(p);
    let count = outputs / p;
    let data = Data::new(x, &none, None)?;
    let height = (4096 / outputs).clamp(8, 512) / 8 * 8;
    let cycles = 3 * out.len();
    let step = height * (65_536 / (height * outputs)).max(1);
    let tasks = data.rows.chunks(step).zip(out.chunks_mut(step * outputs));
    threads::for_each(
        tasks,
        cycles,
        || Reader::<f64>::new(&data, &units, height),
        |reader, (rows, out)| {
            for (rows, out) in rows.chunks(height).zip(out.chunks_mut(height * outputs)) {
                reader.read(rows);
                let mut finite = true;
                with_simd!(|_| {
                    for (j, centers) in centers.chunks_exact(count).enumerate() {
                        let values = reader.tile.column(j);
                        let scale = 1.0 / widths[j];
                        for (out, value) in out.chunks_exact_mut(outputs).zip(values) {
                            finite &= value.is_finite();
                            for (out, center) in out[j * count..].iter_mut().zip(centers) {
                                *out = (value - center) * scale;
                            }
                        }
                    }
                    for value in out.iter_mut() {
                        *value = exp_negative(-0.5 * *value * *value);
                    }
                });
                if !finite {
                    scan::units(&data)?;
                }
            }
            Ok(())
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        for step in 0..100_000 {
            let x = -0.0081 * f64::from(step);
            assert!(exp_negative(x).to_bits().abs_diff(x.exp().to_bits()) <= 2, "at {x}");
        }
        assert_eq!(exp_negative(f64::NEG_INFINITY), 0.0);
    }
}
