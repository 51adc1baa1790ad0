//! Checking against the rows that a fit which looks perfect is so.
//!
//! Sums can only bound the rounding of all the rows together, and one huge value makes that bound
//! large enough to hide the other rows' noise.

use crate::Result;
use crate::fit::Fit;
use crate::numeric::real::{Dd, Real, dot};
use crate::numeric::thresholds::INPUT_ROUNDINGS;
use crate::table::{Data, Reader, Rows};

const SAMPLE_ROWS: usize = 64;

/// Withdraws the allowance for rounding from each target whose typical residual is beyond it.
pub fn confirm_perfect_fits(fit: &mut Fit, data: &Data) -> Result<()> {
    let is_claimed = |fit: &Fit, target: usize| {
        fit.covariance.is_some() && fit.is_perfect(target) && fit.squares[target].residual > 0.0
    };
    if !(0..fit.targets()).any(|target| is_claimed(fit, target)) {
        return Ok(());
    }
    let units = fit.coefficients.units.clone();
    let sample: Vec<usize> = data.rows.sample(SAMPLE_ROWS).collect();
    let mut reader = Reader::<f64>::new(data, &units, SAMPLE_ROWS)?;
    reader.read(Rows::List(&sample));
    let rounding = data.rounding();
    for target in 0..fit.targets() {
        let noisy = (0..sample.len()).filter(|&i| is_noisy(fit, &reader, i, target, &rounding));
        if is_claimed(fit, target) && 2 * noisy.count() > reader.present {
            fit.squares[target].rounding = 0.0;
        }
    }
    Ok(())
}

/// Whether the residual in row `i` of the reader's tile is more than rounding could leave.
fn is_noisy(fit: &Fit, reader: &Reader<f64>, i: usize, target: usize, rounding: &[f64]) -> bool {
    let model = &fit.coefficients;
    let slopes = model.slopes_of(target);
    let column = fit.features() + target;
    let mut row = vec![Dd::ZERO; rounding.len()];
    reader.copy_row(i, &mut row);
    let term =
        |(j, slope): (usize, &Dd)| rounding[j].max(rounding[column]) * (slope.hi * row[j].hi).abs();
    let own =
        rounding[column] * row[column].hi.abs() + slopes.iter().enumerate().map(term).sum::<f64>();
    // The other rows' rounding reaches this one through the coefficients.
    let leverage = fit.parameters() as f64 / fit.sample.rows as f64;
    let from_others = (fit.residual_variance(target) * leverage).sqrt();
    row.iter_mut().zip(&model.center).for_each(|(value, &center)| *value = *value - center);
    let residual = (row[column] - dot(slopes, &row)).hi.abs();
    (residual - INPUT_ROUNDINGS * own) * reader.weights()[i].sqrt() > from_others
}
