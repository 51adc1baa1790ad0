//! Answers for each row: predictions, intervals and influence.

use super::Solution;
use super::projection::{Projection, at_row_precision};
use crate::linalg::combine::combine;
use crate::real::{Dd, Real, add_multiple, all_finite, scaled};
use crate::simd::lane_dot;
use crate::table::{Data, Sparse, Table, Tile};
use crate::{Result, memory, require, threads};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Writes a prediction for each row and target. Returns whether all of them are finite.
pub fn predict(solution: &Solution, x: &Table, out: &mut [f64]) -> Result<bool> {
    if let Some(matrix) = x.as_sparse().filter(|_| x.columns() == solution.features) {
        return predict_sparse(solution, matrix, out);
    }
    let (none, targets, finite) = (Table::new(x.rows()), solution.targets(), AtomicBool::new(true));
    let projection = Projection::<f64>::new(solution, &Data::new(x, &none, None)?, false)?;
    projection.map_rows(
        out,
        || Ok(()),
        |room, (), _, out| {
            with_simd!(|_| {
                for target in 0..targets {
                    let (values, unit) =
                        (room.tile.column(target), scaled(1.0, solution.target_exponent(target)));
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
fn predict_sparse(solution: &Solution, matrix: &Sparse, out: &mut [f64]) -> Result<bool> {
    let cancels = (0..solution.targets()).any(|target| {
        let terms = solution
            .slopes_of(target)
            .iter()
            .zip(&solution.center)
            .map(|(slope, center)| (slope.hi * center.hi).abs());
        let spread = (solution.squares[target].iter().sum::<f64>() / solution.weight.hi).sqrt();
        terms.fold(0.0, f64::max)
            > 16.0 * solution.center[solution.features + target].hi.abs().max(spread)
    });
    if cancels {
        sparse_sums::<Dd>(solution, matrix, out)
    } else {
        sparse_sums::<f64>(solution, matrix, out)
    }?;
    Ok(all_finite(out))
}

fn sparse_sums<T: Real>(solution: &Solution, matrix: &Sparse, out: &mut [f64]) -> Result<()> {
    const TASK_ROWS: usize = 4096;
    let (p, targets) = (solution.features, solution.targets());
    let unscaled = |(at, slope): (usize, &Dd)| {
        T::from_dd(slope.scaled(solution.target_exponent(at / p) - solution.units.columns[at % p]))
    };
    let slopes = memory::collect(solution.slopes.iter().enumerate().map(unscaled))?;
    let intercepts: Vec<T> =
        (0..targets).map(|target| T::from_dd(solution.wide_intercept(target))).collect();
    let (tasks, cycles) =
        (out.chunks_mut(TASK_ROWS * targets).enumerate(), 4 * matrix.entries() * targets);
    threads::for_each(
        tasks,
        cycles,
        || Ok(()),
        |(), (task, out)| {
            with_simd!(
                |_| for (out, row) in out.chunks_exact_mut(targets).zip(task * TASK_ROWS..) {
                    for (target, out) in out.iter_mut().enumerate() {
                        let (mut sum, slopes) = (intercepts[target], &slopes[target * p..][..p]);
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
    solution: &Solution,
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
    at_row_precision!(solution, intervals_at(solution, x, kind, quantile, out))
}

fn intervals_at<T: Real>(
    solution: &Solution,
    x: &Table,
    kind: Interval,
    quantile: f64,
    out: &mut [f64],
) -> Result<()> {
    let (none, targets) = (Table::new(x.rows()), solution.targets());
    let projection = Projection::<T>::new(solution, &Data::new(x, &none, None)?, true)?;
    let (q, height) = (projection.whitened, projection.height);
    let robust_columns = solution.robust.as_ref().map_or(0, |_| q);
    let scratch = || {
        Ok((
            Tile::new(height, robust_columns)?,
            Tile::new(height, robust_columns)?,
            vec![0.0; height],
        ))
    };
    projection.map_rows(out, scratch, |room, (whitened, image, variances), rows, out| {
        room.copy_into(whitened);
        room.find_leverages(q);
        for target in 0..targets {
            let noise = solution.residual_variance(target);
            if let Some(robust) = &solution.robust {
                combine(whitened, &robust.meat[target * q * q..][..q * q], image);
                variances.fill(0.0);
                with_simd!(|_| for c in 0..q {
                    for ((variance, a), b) in
                        variances.iter_mut().zip(whitened.column(c)).zip(image.column(c))
                    {
                        *variance += a * b;
                    }
                });
            } else {
                variances
                    .iter_mut()
                    .zip(&room.leverages)
                    .for_each(|(variance, h)| *variance = noise * h.to_f64());
            }
            let noise = scaled(noise, solution.units.weight);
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
                .for_each(|variance| *variance = quantile * variance.abs().sqrt()));
            let (centers, unit) =
                (room.tile.column(q + target), scaled(1.0, solution.target_exponent(target)));
            for ((out, center), half) in
                out.chunks_exact_mut(2 * targets).zip(centers).zip(&*variances)
            {
                (out[2 * target], out[2 * target + 1]) =
                    ((center - half) * unit, (center + half) * unit);
            }
        }
        // The data says nothing about a row that breaks a dependency by more than rounding.
        for (d, tolerance) in
            solution.factor.iter().flat_map(|factor| &factor.tolerances).enumerate()
        {
            let rows = out
                .chunks_exact_mut(2 * targets)
                .zip(room.tile.column(q + targets + d))
                .zip(&room.leverages);
            for ((out, remainder), leverage) in rows {
                if remainder * remainder
                    > 1e4 * tolerance * (leverage.to_f64() + 1.0 / solution.weight.hi)
                {
                    out.fill(f64::NAN);
                }
            }
        }
    })
}

/// Writes for each training row its leverage, then for each target its internally and externally
/// studentised residual and Cook's distance. Absent rows and rows of leverage 1 get NaN for those.
///
/// Returns whether the rows, leverages and squared residuals add up as those of the fit do, which
/// hardly any other data's would.
pub fn influence(solution: &Solution, data: &Data, out: &mut [f64]) -> Result<bool> {
    require!(data.targets() > 0, "y has no columns");
    at_row_precision!(solution, influence_at(solution, data, out))
}

fn influence_at<T: Real>(solution: &Solution, data: &Data, out: &mut [f64]) -> Result<bool> {
    let projection = Projection::<T>::new(solution, data, true)?;
    let (q, targets, least) = (projection.whitened, solution.targets(), solution.least_slack());
    let freedom = solution.residual_freedom() as f64;
    let others = if freedom > 1.0 { freedom - 1.0 } else { f64::NAN };
    let totals = Mutex::new(vec![0.0; 2 + targets]);
    let scratch = || Ok(vec![[0.0; 4]; projection.height]);
    projection.map_rows(out, scratch, |room, measures, rows, out| {
        room.find_leverages(q);
        let count = rows.len();
        let (weights, leverages) = (&room.reader.weights()[..count], &room.leverages[..count]);
        for target in 0..targets {
            let (residuals, variance) =
                (&room.tile.column(q + target)[..count], solution.residual_variance(target));
            with_simd!(|_| for (i, measures) in measures[..count].iter_mut().enumerate() {
                let (leverage, slack) =
                    (leverages[i].to_f64(), (T::from(1.0) - leverages[i]).to_f64());
                let inverse =
                    if (slack > least) & (weights[i] != 0.0) { 1.0 / slack } else { f64::NAN };
                let t = residuals[i] * (inverse * (1.0 / variance)).sqrt();
                let external = t * (others / (freedom - t * t).abs()).sqrt();
                *measures = [leverage, t, external, t * t * leverage * inverse * (1.0 / q as f64)];
            });
            for (out, [leverage, rest @ ..]) in
                out.chunks_exact_mut(1 + 3 * targets).zip(&*measures)
            {
                out[0] = *leverage;
                out[1 + 3 * target..][..3].copy_from_slice(rest);
            }
        }
        let squares = |c: usize| {
            with_simd!(|simd| lane_dot(simd, room.tile.column(c), room.tile.column(c)).sum())
        };
        let mut sums = vec![room.reader.present as f64, leverages.iter().map(|h| h.to_f64()).sum()];
        sums.extend((q..q + targets).map(squares));
        totals.lock().iter_mut().for_each(|totals| add_multiple(totals, 1.0, &sums));
    })?;
    let totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
    let fits = |(sum, [residual, explained]): (&f64, &[f64; 2])| {
        (sum - residual).abs() <= 1e-6 * residual + 1e-12 * explained
    };
    Ok(totals[0] == solution.rows as f64
        && (totals[1] - q as f64).abs() <= 1e-6 * q as f64
        && totals[2..].iter().zip(&solution.squares).all(fits))
}
