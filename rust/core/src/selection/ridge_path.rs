//! Leave-one-out errors of many ridge penalties in one pass over the rows.
//!
//! Whiten at a base penalty `α₀`. With `W` the whitening and `WWᵀ = Q·diag(m)·Qᵀ`, a larger `α`
//! shrinks rotated coordinate `c` by `1 / (1 + (α − α₀)·m_c)`. What that takes from the fit is added
//! to the base's residuals and to one minus its leverages, so nothing cancels. Whitening first keeps
//! the eigenproblem free of the columns' units.

use crate::Result;
use crate::fit::Fit;
use crate::inference::projection::{DecisiveRows, Projection};
use crate::linalg::combine::combine;
use crate::linalg::eigen;
use crate::linalg::matmul::times_transpose;
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::numeric::thresholds::{DERIVED_PROMISE, MAX_SHRINKAGE};
use crate::runtime::{memory, threads};
use crate::table::{Data, Tile};

/// The penalties that one base serves.
struct Path {
    rotation: Vec<f64>,
    /// For each penalty, the share that each rotated coordinate loses.
    shrinkage: Vec<f64>,
    /// For each target and penalty, each rotated coordinate's addition to the residual.
    lost: Vec<f64>,
    count: usize,
    /// The error that the eigenvalues' rounding gives a leverage.
    leverage_error: f64,
}

impl Path {
    fn new(base: &Fit, alphas: &[f64]) -> Result<Self> {
        let p = base.features();
        let rank = base.rank.independent;
        let units = &base.coefficients.units;
        let whitening = base.bread()?.whitening()?;
        let exponent = |j: usize| -units.columns[j] - units.weight / 2;
        let in_user_units = |at: usize| scaled(whitening[at].hi, exponent(at % p));
        let root = memory::collect((0..rank * p).map(in_user_units))?;
        let (values, rotation) = eigen::decompose(rank, times_transpose(&root, p)?)?;
        let largest = values.last().copied().unwrap_or(0.0);
        let count = alphas
            .iter()
            .take_while(|&alpha| (alpha - alphas[0]) * largest <= MAX_SHRINKAGE)
            .count()
            .max(1);
        let increases = || alphas[..count].iter().map(|alpha| alpha - alphas[0]);
        let mut lost = Vec::new();
        for target in 0..base.targets() {
            // Each slope's pull towards 0, for each unit of penalty.
            let slopes = base.coefficients.slopes_of(target).iter().enumerate();
            let pulls: Vec<Dd> = slopes.map(|(j, slope)| slope.scaled(2 * exponent(j))).collect();
            let whitened: Vec<f64> =
                whitening.chunks_exact(p).map(|row| with_simd!(|_| dot(row, &pulls).hi)).collect();
            let rotated: Vec<f64> =
                (0..rank).map(|c| dot(&rotation[c * rank..][..rank], &whitened)).collect();
            for increase in increases() {
                let pairs = rotated.iter().zip(&values);
                lost.extend(pairs.map(|(pull, m)| pull * increase / (1.0 + increase * m.max(0.0))));
            }
        }
        let growths = increases().flat_map(|own| values.iter().map(move |m| own * m.max(0.0)));
        Ok(Self {
            shrinkage: growths.map(|growth| growth / (1.0 + growth)).collect(),
            leverage_error: f64::EPSILON * largest * (alphas[count - 1] - alphas[0]),
            rotation,
            lost,
            count,
        })
    }
}

/// Sums each target's weighted squared leave-one-out errors, for `alphas[first]`, which is the
/// base's, and as many of the next as it serves. Unless `errors` is empty it gets each row, target and
/// alpha's error times the root of its weight. Gives `None` if some leverage is too near 1.
pub fn errors<T: Real>(
    base: &Fit,
    data: &Data,
    alphas: &[f64],
    first: usize,
    errors: &mut [f64],
) -> Result<Option<Vec<Vec<f64>>>> {
    let path = Path::new(base, &alphas[first..])?;
    let alphas = alphas.len();
    let mut decisive = DecisiveRows::new::<T>(base)?;
    decisive.least_slack = decisive.least_slack.max(path.leverage_error / DERIVED_PROMISE);
    let model = &base.coefficients;
    let projection = Projection::<T>::new(base, data, true)?;
    let rank = base.rank.independent;
    let q = projection.whitened;
    let height = projection.height;
    let targets = base.targets();
    let count = path.count;
    let step = projection.task_rows();
    let per_row = targets * alphas;
    let mut shares = errors.chunks_mut(step * per_row);
    let tasks = data.rows.chunks(step).map(move |rows| (rows, shares.next().unwrap_or_default()));
    let tile = |columns| Tile::<f64>::new(height, columns);
    let mut sums = vec![0.0; count * targets];
    threads::fold_in_order(
        tasks,
        projection.cycles().saturating_mul(2),
        || {
            Ok((
                vec![0.0; count * targets],
                projection.room()?,
                [tile(rank)?, tile(rank)?, tile(count)?, tile(targets * count)?],
            ))
        },
        |(part, room, [whitened, rotated, slacks, changes]), (rows, errors)| {
            part.fill(0.0);
            for (index, rows) in rows.chunks(height).enumerate() {
                projection.apply(room, rows);
                room.find_leverages(q);
                decisive.find(room, rows);
                room.copy_into(whitened);
                combine(whitened, &path.rotation, rotated);
                combine(rotated, &path.lost, changes);
                with_simd!(|_| rotated.values_mut().iter_mut().for_each(|value| *value *= *value));
                combine(rotated, &path.shrinkage, slacks);
                for a in 0..count {
                    let slacks = slacks.column_mut(a);
                    with_simd!(
                        |_| for (slack, &leverage) in slacks.iter_mut().zip(&room.leverages) {
                            *slack += (T::from(1.0) - leverage).to_f64();
                        }
                    );
                    for target in 0..targets {
                        let own_errors = changes.column_mut(target * count + a);
                        let residuals = room.tile.column(q + target);
                        let unit =
                            scaled(1.0, model.target_exponent(target) + model.units.weight / 2);
                        part[a * targets + target] += with_simd!(|_| {
                            for ((error, residual), slack) in
                                own_errors.iter_mut().zip(residuals).zip(&*slacks)
                            {
                                *error = (*error + residual) / slack * unit;
                            }
                            dot(own_errors, own_errors)
                        });
                        let own =
                            errors.chunks_exact_mut(per_row).skip(index * height).take(rows.len());
                        own.zip(&*own_errors)
                            .for_each(|(row, error)| row[target * alphas + first + a] = *error);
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
    Ok(decisive.are_ordinary().then(|| sums.chunks(targets).map(<[f64]>::to_vec).collect()))
}
