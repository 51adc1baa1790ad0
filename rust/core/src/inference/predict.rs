//! Answers for each row: predictions and intervals.

use super::projection::Projection;
use crate::fit::Fit;
use crate::fit::ladder::climb;
use crate::linalg::combine::combine;
use crate::numeric::real::{Dd, Real, all_finite, scaled};
use crate::numeric::thresholds::BROKEN_DEPENDENCY_MARGIN;
use crate::runtime::{memory, threads};
use crate::table::{Data, Sparse, Table, Tile};
use crate::{Result, require};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Writes a prediction for each row and target. Returns whether all of them are finite.
pub fn predict(fit: &Fit, x: &Table, out: &mut [f64]) -> Result<bool> {
    if let Some(matrix) = x.as_sparse().filter(|_| x.columns() == fit.features()) {
        return predict_sparse(fit, matrix, out);
    }
    let none = Table::new(x.rows());
    let targets = fit.targets();
    let finite = AtomicBool::new(true);
    let projection = Projection::<f64>::new(fit, &Data::new(x, &none, None)?, false)?;
    projection.map_rows(
        out,
        || Ok(()),
        |room, (), _, out| {
            with_simd!(|_| {
                for target in 0..targets {
                    let values = room.tile.column(target);
                    let unit = scaled(1.0, fit.coefficients.target_exponent(target));
                    if targets == 1 {
                        out.iter_mut().zip(values).for_each(|(out, value)| *out = value * unit);
                    } else {
                        out.chunks_exact_mut(targets)
                            .zip(values)
                            .for_each(|(out, value)| out[target] = value * unit);
                    }
                }
                if !all_finite(out) {
                    finite.store(false, Relaxed);
                }
            });
        },
    )?;
    Ok(finite.into_inner())
}

/// Centring would fill the zeros in, so this starts from the intercept, and sums in double-double
/// if that would cancel.
fn predict_sparse(fit: &Fit, matrix: &Sparse, out: &mut [f64]) -> Result<bool> {
    let cancels = (0..fit.targets()).any(|target| {
        let terms = fit
            .coefficients
            .slopes_of(target)
            .iter()
            .zip(&fit.coefficients.center)
            .map(|(slope, center)| (slope.hi * center.hi).abs());
        let spread = (fit.squares[target].total() / fit.sample.weight.hi).sqrt();
        terms.fold(0.0, f64::max)
            > 16.0 * fit.coefficients.center[fit.features() + target].hi.abs().max(spread)
    });
    if cancels {
        sparse_sums::<Dd>(fit, matrix, out)
    } else {
        sparse_sums::<f64>(fit, matrix, out)
    }?;
    Ok(all_finite(out))
}

fn sparse_sums<T: Real>(fit: &Fit, matrix: &Sparse, out: &mut [f64]) -> Result<()> {
    const TASK_ROWS: usize = 4096;
    let p = fit.features();
    let targets = fit.targets();
    let unscaled = |(at, slope): (usize, &Dd)| {
        T::from_dd(slope.scaled(
            fit.coefficients.target_exponent(at / p) - fit.coefficients.units.columns[at % p],
        ))
    };
    let slopes = memory::collect(fit.coefficients.slopes.iter().enumerate().map(unscaled))?;
    let intercepts: Vec<T> =
        (0..targets).map(|target| T::from_dd(fit.coefficients.precise_intercept(target))).collect();
    let tasks = out.chunks_mut(TASK_ROWS * targets).enumerate();
    let cycles = 4 * matrix.entries() * targets;
    threads::for_each(
        tasks,
        cycles,
        || Ok(()),
        |(), (task, out)| {
            with_simd!(
                |_| for (out, row) in out.chunks_exact_mut(targets).zip(task * TASK_ROWS..) {
                    for (target, out) in out.iter_mut().enumerate() {
                        let mut sum = intercepts[target];
                        let slopes = &slopes[target * p..][..p];
                        for (j, value) in matrix.row(row) {
                            sum = sum.add_product(slopes[j], T::from(value));
                        }
                        *out = sum.to_f64();
                    }
                }
            );
            Ok(())
        },
    )
}

/// What an interval is for.
#[derive(Clone, Copy)]
pub enum Interval<'a> {
    /// The mean of `y` at the row.
    Mean,
    /// A new value of `y`, with a precision weight for each row if they are not all 1.
    Observation(Option<&'a [f64]>),
}

/// Writes a lower and an upper limit for each row and target, `quantile` standard errors from the
/// prediction.
pub fn intervals(
    fit: &Fit,
    x: &Table,
    kind: Interval,
    quantile: f64,
    out: &mut [f64],
) -> Result<()> {
    if let Interval::Observation(Some(weights)) = kind {
        require!(
            weights.len() == x.rows(),
            "X has {} rows, but sample_weight has {}",
            x.rows(),
            weights.len()
        );
    }
    climb!(fit.row_precision(), |T| intervals_at::<T>(fit, x, kind, quantile, out).map(Some))
}

fn intervals_at<T: Real>(
    fit: &Fit,
    x: &Table,
    kind: Interval,
    quantile: f64,
    out: &mut [f64],
) -> Result<()> {
    let none = Table::new(x.rows());
    let targets = fit.targets();
    let projection = Projection::<T>::new(fit, &Data::new(x, &none, None)?, true)?;
    let q = projection.whitened;
    let height = projection.height;
    let robust = fit.robust();
    let meat = robust.map_or(&[][..], |robust| &robust.meat);
    let meat = memory::collect(meat.iter().map(|&entry| T::from_dd(entry)))?;
    let robust_columns = robust.map_or(0, |_| q);
    let tolerances = &fit.bread()?.tolerances;
    let scratch = || {
        Ok((
            Tile::<T>::new(height, robust_columns)?,
            Tile::<T>::new(height, robust_columns)?,
            vec![0.0; height],
            vec![T::ZERO; height],
        ))
    };
    projection.map_rows(out, scratch, |room, (whitened, image, variances, forms), rows, out| {
        room.copy_into(whitened);
        room.find_leverages(q);
        for target in 0..targets {
            let noise = fit.residual_variance(target);
            if let Some(robust) = robust {
                combine(whitened, &meat[target * q * q..][..q * q], image);
                forms.fill(T::ZERO);
                with_simd!(|_| for c in 0..q {
                    let ((high, low), (image_high, image_low)) =
                        (whitened.parts(c), image.parts(c));
                    let at = |high: &[f64], low: &[f64], i: usize| {
                        T::from_dd(Dd {
                            hi: high[i],
                            lo: if T::IS_DOUBLE_DOUBLE { low[i] } else { 0.0 },
                        })
                    };
                    for i in 0..forms.len().min(high.len()).min(image_high.len()) {
                        forms[i] =
                            forms[i].add_product(at(high, low, i), at(image_high, image_low, i));
                    }
                });
                for ((variance, form), h) in variances.iter_mut().zip(&*forms).zip(&room.leverages)
                {
                    let noise = robust.noise[target] * h.to_f64();
                    *variance = match kind {
                        _ if form.to_f64() >= noise => form.to_f64(),
                        // A new row's own noise outweighs a variance that is only rounding.
                        Interval::Observation(_)
                            if form.to_f64() >= -noise && noise.is_finite() =>
                        {
                            form.to_f64().max(0.0)
                        }
                        _ => f64::NAN,
                    };
                }
            } else {
                variances
                    .iter_mut()
                    .zip(&room.leverages)
                    .for_each(|(variance, h)| *variance = noise * h.to_f64());
            }
            let noise = scaled(noise, fit.coefficients.units.weight);
            for (i, variance) in variances[..rows.len()].iter_mut().enumerate() {
                *variance += match kind {
                    Interval::Mean => 0.0,
                    Interval::Observation(weights) => {
                        weights.map_or(noise, |weights| noise / weights[rows.get(i)])
                    }
                };
            }
            with_simd!(|_| variances
                .iter_mut()
                .for_each(|variance| *variance = quantile * variance.sqrt()));
            let centers = room.tile.column(q + target);
            let unit = scaled(1.0, fit.coefficients.target_exponent(target));
            for ((out, center), half) in
                out.chunks_exact_mut(2 * targets).zip(centers).zip(&*variances)
            {
                (out[2 * target], out[2 * target + 1]) =
                    ((center - half) * unit, (center + half) * unit);
            }
        }
        // The data says nothing about a row that breaks a dependency by more than rounding.
        for (d, tolerance) in tolerances.iter().enumerate() {
            let rows = out
                .chunks_exact_mut(2 * targets)
                .zip(room.tile.column(q + targets + d))
                .zip(&room.leverages);
            for ((out, remainder), leverage) in rows {
                if remainder * remainder
                    > BROKEN_DEPENDENCY_MARGIN
                        * tolerance
                        * (leverage.to_f64() + 1.0 / fit.sample.weight.hi)
                {
                    out.fill(f64::NAN);
                }
            }
        }
    })
}
