//! Sandwich covariances. In whitened coordinates the bread is the identity, so only the meat,
//! the cross-products of each row's or cluster's scores, has to be summed.

use super::projection::{Projection, at_row_precision};
use super::solution::{Robust, Solution};
use crate::linalg::gram::{Sink, gram};
use crate::linalg::matmul::matmul;
use crate::linalg::sweep::Sweep;
use crate::moments::Moments;
use crate::real::{Dd, Real, dot};
use crate::table::{Data, Rows, Tile};
use crate::{Result, memory, require, threads};
use faer::MatRef;

#[derive(Clone, Copy)]
pub enum Sandwich<'a> {
    Hc0,
    Hc1,
    Hc2,
    Hc3,
    /// Each row's cluster, and the number of clusters that have a present row.
    Cluster {
        codes: &'a [i32],
        count: usize,
    },
}

/// A symmetric matrix being summed, row after row.
struct Symmetric<'a> {
    size: usize,
    values: &'a mut [f64],
}

impl Sink<f64> for Symmetric<'_> {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: f64) {
        self.values[i * self.size + j] += product;
    }
}

fn row_meat<T: Real>(solution: &Solution, data: &Data, sandwich: Sandwich) -> Result<Vec<f64>> {
    let projection = Projection::<T>::new(solution, data, true)?;
    let (q, height, least) = (projection.whitened, projection.height, solution.least_slack());
    let mut meat = memory::zeros::<f64>(solution.targets() * q * q)?;
    let length = meat.len();
    threads::fold_in_order(
        data.rows.chunks(projection.task_rows().max(1024)),
        projection.cycles(),
        || Ok((memory::zeros::<f64>(length)?, projection.room()?, Tile::<f64>::new(height, q)?)),
        |(part, room, scores), rows| {
            part.fill(0.0);
            let mut factors = Vec::new();
            for rows in rows.chunks(height) {
                threads::check()?;
                projection.apply(room, rows);
                scores.set_rows(rows.len());
                let corrected = matches!(sandwich, Sandwich::Hc2 | Sandwich::Hc3);
                room.find_leverages(if corrected { q } else { 0 });
                for (target, values) in part.chunks_exact_mut(q * q).enumerate() {
                    let pooled = solution.residual_variance(target).sqrt();
                    factors.clear();
                    factors.extend_from_slice(room.tile.column(q + target));
                    with_simd!(|_| {
                        for (i, factor) in factors.iter_mut().enumerate() {
                            // A row of leverage 1 has no residual to show its variance, so it
                            // gets the pooled one.
                            let slack = room.slack(i);
                            let divisor =
                                if let Sandwich::Hc2 = sandwich { slack.sqrt() } else { slack };
                            *factor = if slack > least { *factor / divisor } else { pooled };
                        }
                        for c in 0..q {
                            for ((score, value), factor) in scores
                                .column_mut(c)
                                .iter_mut()
                                .zip(room.tile.column(c))
                                .zip(&factors)
                            {
                                *score = value * factor;
                            }
                        }
                    });
                    gram(scores, &mut Symmetric { size: q, values })?;
                }
            }
            Ok(())
        },
        |(part, ..)| {
            meat.iter_mut().zip(&*part).for_each(|(total, part)| *total += part);
            Ok(())
        },
    )?;
    for values in meat.chunks_exact_mut(q * q) {
        (0..q).for_each(|i| (0..i).for_each(|j| values[i * q + j] = values[j * q + i]));
    }
    Ok(meat)
}

fn cluster_meat<T: Real>(
    solution: &Solution,
    data: &Data,
    codes: &[i32],
    count: usize,
) -> Result<Vec<f64>> {
    require!(
        codes.len() == data.x.rows(),
        "X has {} rows, but clusters has {}",
        data.x.rows(),
        codes.len()
    );
    require!(count >= 2, "clustered errors need at least 2 clusters, but there is {count}");
    let projection = Projection::<T>::new(solution, data, true)?;
    let (q, targets) = (projection.whitened, solution.targets());
    let clusters = codes.iter().max().map_or(0, |&last| last.max(0) as usize + 1);
    memory::check_matrix::<f64>(clusters, targets * q)?;
    let mut sums = memory::zeros::<f64>(targets * clusters * q)?;
    threads::fold_in_order(
        data.rows.chunks(projection.height),
        projection.cycles(),
        || Ok((projection.room()?, Rows::first(0))),
        |(room, own_rows), rows| {
            *own_rows = rows;
            projection.apply(room, rows);
            Ok(())
        },
        |(room, rows)| {
            let (values, pitch) = (room.tile.values(), room.tile.pitch());
            for target in 0..targets {
                for (i, residual) in room.tile.column(q + target)[..rows.len()].iter().enumerate() {
                    let Ok(cluster) = usize::try_from(codes[rows.get(i)]) else { continue };
                    let sums = &mut sums[(target * clusters + cluster) * q..][..q];
                    sums.iter_mut()
                        .zip(values.chunks_exact(pitch))
                        .for_each(|(sum, column)| *sum += residual * column[i]);
                }
            }
            Ok(())
        },
    )?;
    let mut meat = memory::zeros(targets * q * q)?;
    for (sums, meat) in sums.chunks_exact(clusters * q).zip(meat.chunks_exact_mut(q * q)) {
        let sums = MatRef::from_row_major_slice(sums, clusters, q);
        matmul(sums.transpose(), sums, meat)?;
    }
    Ok(meat)
}

/// `θᵀM⁻¹θ / rank` for the whitened slopes `θ`. NaN if their covariance `M` is singular.
fn wald(effects: &mut [f64], meat: &[f64], q: usize) -> Result<f64> {
    let rank = effects.len();
    let mut sweep = Sweep::<f64>::new(rank, rank)?;
    for i in 0..rank {
        sweep.matrix[i * rank..][..rank].copy_from_slice(&meat[i * q..][..rank]);
        sweep.columns[i].tolerance = 1e-13 * meat[i * q + i];
    }
    sweep.run(rank)?;
    Ok(if sweep.rank < rank { f64::NAN } else { sweep.inverse_form(effects) / rank as f64 })
}

/// The solution with a sandwich covariance. `data` and `moments` must be those it was fitted to.
pub fn with_sandwich(
    solution: &Solution,
    moments: &Moments,
    data: &Data,
    sandwich: Sandwich,
) -> Result<Solution> {
    let (p, rank, q) = (solution.features, solution.rank, solution.parameters());
    if q == 0 {
        return Ok(solution.clone());
    }
    let (rows, freedom) = (solution.rows as f64, solution.residual_freedom() as f64);
    let (mut meat, correction) = match sandwich {
        Sandwich::Cluster { codes, count } => {
            let correction = count as f64 / (count as f64 - 1.0) * (rows - 1.0) / freedom;
            (at_row_precision!(solution, cluster_meat(solution, data, codes, count))?, correction)
        }
        _ => {
            let correction = if let Sandwich::Hc1 = sandwich { rows / freedom } else { 1.0 };
            (at_row_precision!(solution, row_meat(solution, data, sandwich))?, correction)
        }
    };
    meat.iter_mut().for_each(|value| *value *= if freedom > 0.0 { correction } else { f64::NAN });
    // Each slope, and then the intercept, as a combination of the whitened coefficients.
    let (whitening, mut loadings) = (solution.whitening()?, memory::zeros::<f64>((p + 1) * q)?);
    for (c, row) in whitening.chunks_exact(p).enumerate() {
        (0..p).for_each(|j| loadings[j * q + c] = row[j].hi);
        loadings[p * q + c] = -dot(row, &solution.center).hi;
    }
    loadings[p * q + rank..].fill((Dd::from(1.0) / solution.weight.sqrt()).hi);
    let mut image = memory::zeros::<f64>(loadings.len())?;
    let (mut variances, mut f_statistics) = (Vec::new(), Vec::new());
    for (target, meat) in meat.chunks_exact(q * q).enumerate() {
        matmul(
            MatRef::from_row_major_slice(&loadings, p + 1, q),
            MatRef::from_row_major_slice(meat, q, q),
            &mut image,
        )?;
        variances.extend(
            loadings.chunks_exact(q).zip(image.chunks_exact(q)).map(|(a, b)| dot(a, b).abs()),
        );
        let with_target = moments.with_target(target, solution.has_intercept);
        let mut effects: Vec<f64> =
            whitening.chunks_exact(p).map(|row| dot(row, &with_target).hi).collect();
        f_statistics.push(wald(&mut effects, meat, q)?);
    }
    Ok(Solution { robust: Some(Robust { meat, variances, f_statistics }), ..solution.clone() })
}
