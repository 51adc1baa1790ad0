//! Leave-one-out errors without refitting: a row's residual divided by one minus its leverage.
//!
//! For ridge, whiten at a base penalty `α₀`. With `W` the whitening and `WWᵀ = Q·diag(m)·Qᵀ`, a
//! larger `α` shrinks rotated coordinate `c` by `1 / (1 + (α − α₀)·m_c)`, so one pass over the rows
//! serves every penalty. Whitening first keeps the eigenproblem free of the columns' units.

use super::Solution;
use super::fit::{Options, solve};
use super::projection::{Projection, at_row_precision};
use crate::linalg::combine::combine;
use crate::linalg::eigen;
use crate::linalg::matmul::matmul;
use crate::moments::Moments;
use crate::real::{Real, dot, scaled};
use crate::table::{Data, Tile};
use crate::{Result, memory, require, threads};
use faer::MatRef;

/// How far one base may shrink a coordinate. The eigenvalues' rounding is magnified this much.
const MAX_SHRINKAGE: f64 = 1e4;

/// Writes each row's error when it is left out of the fit, for each target. It is NaN where the
/// leverage is too close to 1 to give ten digits, and for absent rows.
pub fn residuals(solution: &Solution, data: &Data, out: &mut [f64]) -> Result<()> {
    require!(data.targets() > 0, "y has no columns");
    at_row_precision!(solution, residuals_at(solution, data, out))
}

fn residuals_at<T: Real>(solution: &Solution, data: &Data, out: &mut [f64]) -> Result<()> {
    let projection = Projection::<T>::new(solution, data, true)?;
    let (q, targets, least) =
        (projection.whitened, solution.targets(), (1e8 * solution.least_slack()).min(0.1));
    projection.map_rows(
        out,
        || Ok(()),
        |room, (), _, out| {
            room.find_leverages(q);
            let roots = room.reader.tile.column(data.width());
            for (i, out) in out.chunks_exact_mut(targets).enumerate() {
                let slack = if room.slack(i) > least { room.slack(i) } else { f64::NAN };
                for (target, out) in out.iter_mut().enumerate() {
                    *out = scaled(
                        room.tile.column(q + target)[i] / (roots[i] * slack),
                        solution.target_exponent(target),
                    );
                }
            }
        },
    )
}

/// The penalties that one base serves.
struct Path {
    rotation: Vec<f64>,
    /// For each penalty, what is left of each rotated coordinate.
    kept: Vec<f64>,
    /// For each target and penalty, each rotated coordinate's addition to the residual.
    lost: Vec<f64>,
    count: usize,
}

impl Path {
    fn new(base: &Solution, moments: &Moments, alphas: &[f64]) -> Result<Self> {
        let (p, rank, whitening) = (base.features, base.rank, base.whitening()?);
        let in_user_units = |at: usize| {
            scaled(whitening[at].hi, -base.units.columns[at % p] - base.units.weight / 2)
        };
        let root = memory::collect((0..rank * p).map(in_user_units))?;
        let (root, mut square) =
            (MatRef::from_row_major_slice(&root, rank, p), memory::zeros(rank * rank)?);
        matmul(root, root.transpose(), &mut square)?;
        let (values, rotation) = eigen::decompose(rank, square)?;
        let largest = values.last().copied().unwrap_or(0.0);
        let count = alphas
            .iter()
            .take_while(|&alpha| (alpha - alphas[0]) * largest <= MAX_SHRINKAGE)
            .count()
            .max(1);
        let growth = || {
            alphas[..count]
                .iter()
                .flat_map(|alpha| values.iter().map(move |m| (alpha - alphas[0]) * m.max(0.0)))
        };
        let mut lost = Vec::new();
        for target in 0..base.targets() {
            let slopes = base.slopes_of(target);
            let mut with_fitted = moments.times(slopes, base.has_intercept);
            for j in 0..p {
                let penalty = super::system::penalty(moments, alphas[0], j);
                with_fitted[j] = with_fitted[j].add_product(penalty.into(), slopes[j]);
            }
            let effects: Vec<f64> =
                whitening.chunks_exact(p).map(|row| dot(row, &with_fitted).hi).collect();
            let rotated: Vec<f64> =
                (0..rank).map(|c| dot(&rotation[c * rank..][..rank], &effects)).collect();
            lost.extend(
                growth()
                    .zip(rotated.iter().cycle())
                    .map(|(growth, effect)| effect * growth / (1.0 + growth)),
            );
        }
        Ok(Self {
            kept: growth().map(|growth| 1.0 / (1.0 + growth)).collect(),
            rotation,
            lost,
            count,
        })
    }
}

/// Sums the weighted squared leave-one-out errors of ridge fits over rows and targets, for each
/// of the ascending `alphas`. Unless `errors` is empty it gets each row, target and alpha's own.
pub fn ridge_errors(
    data: &Data,
    moments: &Moments,
    intercept: bool,
    alphas: &[f64],
    errors: &mut [f64],
) -> Result<Vec<f64>> {
    let mut sums = Vec::new();
    while sums.len() < alphas.len() {
        let (done, mut moments) = (sums.len(), moments.converted()?);
        let base = solve(&moments, Options { intercept, alpha: alphas[done], positive: false })?;
        moments.rescale(&base.units);
        let path = Path::new(&base, &moments, &alphas[done..])?;
        sums.extend(at_row_precision!(
            base,
            path_errors(&base, data, &path, (done, alphas.len()), errors)
        )?);
    }
    Ok(sums)
}

fn path_errors<T: Real>(
    base: &Solution,
    data: &Data,
    path: &Path,
    (first, alphas): (usize, usize),
    errors: &mut [f64],
) -> Result<Vec<f64>> {
    let projection = Projection::<T>::new(base, data, true)?;
    let (rank, q, height, targets, count) =
        (base.rank, projection.whitened, projection.height, base.targets(), path.count);
    let (step, per_row) = (projection.task_rows(), targets * alphas);
    let mut shares = errors.chunks_mut(step * per_row);
    let tasks = data.rows.chunks(step).map(move |rows| (rows, shares.next().unwrap_or_default()));
    let tile = |columns| Tile::<f64>::new(height, columns);
    let mut sums = vec![0.0; count];
    threads::fold_in_order(
        tasks,
        projection.cycles().saturating_mul(2),
        || {
            Ok((
                vec![0.0; count],
                projection.room()?,
                [tile(rank)?, tile(rank)?, tile(count)?, tile(targets * count)?],
            ))
        },
        |(part, room, [whitened, rotated, slacks, changes]), (rows, errors)| {
            part.fill(0.0);
            for (index, rows) in rows.chunks(height).enumerate() {
                projection.apply(room, rows);
                room.copy_into(whitened);
                combine(whitened, &path.rotation, rotated);
                combine(rotated, &path.lost, changes);
                with_simd!(|_| rotated.values_mut().iter_mut().for_each(|value| *value *= *value));
                combine(rotated, &path.kept, slacks);
                for a in 0..count {
                    // The column after the whitened features is the intercept's, if there is one.
                    let (slacks, ones, share) =
                        (slacks.column_mut(a), room.tile.column(rank), (q - rank) as f64);
                    with_simd!(|_| slacks
                        .iter_mut()
                        .zip(ones)
                        .for_each(|(h, one)| *h = 1.0 - *h - share * one * one));
                    for target in 0..targets {
                        let (squares, residuals) =
                            (changes.column_mut(target * count + a), room.tile.column(q + target));
                        let unit =
                            scaled(1.0, base.target_exponent(target) + base.units.weight / 2);
                        part[a] += with_simd!(|_| {
                            for ((square, residual), slack) in
                                squares.iter_mut().zip(residuals).zip(&*slacks)
                            {
                                *square = (*square + residual) / slack * unit;
                            }
                            dot(squares, squares)
                        });
                        let own =
                            errors.chunks_exact_mut(per_row).skip(index * height).take(rows.len());
                        own.zip(&*squares).for_each(|(row, error)| {
                            row[target * alphas + first + a] = error * error
                        });
                    }
                }
            }
            Ok(())
        },
        |(part, ..)| {
            sums.iter_mut().zip(&*part).for_each(|(sum, part)| *sum += part);
            Ok(())
        },
    )?;
    Ok(sums)
}
