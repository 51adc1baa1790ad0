//! How much each training row sways a fit.

use super::deletion::delete_each;
use super::projection::{DecisiveRows, Projection};
use crate::fit::Fit;
use crate::fit::ladder::{climb, must_climb};
use crate::numeric::real::{Real, add_multiple};
use crate::numeric::simd::lane_dot;
use crate::numeric::thresholds::{NOISE_MARGIN, SAME_ROWS_TOLERANCE};
use crate::table::Data;
use crate::{Result, require};
use std::sync::{Mutex, PoisonError};

/// Writes for each training row its leverage, then for each target its internally and externally
/// studentised residual and Cook's distance. Absent rows and rows of leverage 1 get NaN for those.
///
/// Returns whether the rows, leverages and squared residuals add up as those of the fit do, which
/// hardly any other data's would.
pub fn influence(fit: &Fit, data: &Data, out: &mut [f64]) -> Result<bool> {
    require!(data.targets() > 0, "y has no columns");
    climb!(fit.row_precision(), |T| {
        let precise = fit.at_precision::<T>(data)?;
        if agree(fit, &precise) { influence_at::<T>(&precise, data, out) } else { Ok(Some(false)) }
    })
}

/// Whether two fits have the same rows, as far as their sums can tell.
fn agree(fit: &Fit, other: &Fit) -> bool {
    let is_near = |a: f64, b: f64| (a - b).abs() <= SAME_ROWS_TOLERANCE * a.abs();
    let variances = fit.bread().into_iter().zip(other.bread());
    let mut variances = variances.flat_map(|(a, b)| a.variances.iter().zip(&b.variances));
    (fit.sample.rows, fit.rank.independent) == (other.sample.rows, other.rank.independent)
        && variances.all(|(&a, &b)| is_near(a, b))
        && (0..fit.targets()).all(|target| is_residual(fit, target, other.squares[target].residual))
}

pub(super) fn is_residual(fit: &Fit, target: usize, squares: f64) -> bool {
    let own = fit.squares[target];
    let tolerance = SAME_ROWS_TOLERANCE.max(NOISE_MARGIN * fit.accuracy.variance_error);
    (squares - own.residual).abs() <= tolerance * (own.residual + tolerance * own.explained.abs())
}

fn influence_at<T: Real>(fit: &Fit, data: &Data, out: &mut [f64]) -> Result<Option<bool>> {
    let projection = Projection::<T>::new(fit, data, true)?;
    let q = projection.whitened;
    let targets = fit.targets();
    let freedom = fit.residual_freedom as f64;
    let others = if freedom > 1.0 { freedom - 1.0 } else { f64::NAN };
    let decisive = DecisiveRows::new::<T>(fit)?;
    let totals = Mutex::new(vec![0.0; 2 + targets]);
    let scratch = || Ok(vec![[0.0; 4]; projection.height]);
    projection.map_rows(out, scratch, |room, measures, rows, out| {
        room.find_leverages(q);
        decisive.find(room, rows);
        let count = rows.len();
        let weights = &room.reader.weights()[..count];
        let leverages = &room.leverages[..count];
        for target in 0..targets {
            let residuals = &room.tile.column(q + target)[..count];
            let precision = 1.0 / fit.testable_variance(target);
            let mut is_dominated = false;
            with_simd!(|_| for (i, measures) in measures[..count].iter_mut().enumerate() {
                let leverage = leverages[i].to_f64();
                let slack = (T::from(1.0) - leverages[i]).to_f64();
                let inverse = if weights[i] != 0.0 { 1.0 / slack } else { f64::NAN };
                let t = residuals[i] * (inverse * precision).sqrt();
                let external = t * (others / (freedom - t * t)).sqrt();
                is_dominated |= 2.0 * t * t > freedom;
                *measures = [leverage, t, external, t * t * leverage * inverse * (1.0 / q as f64)];
            });
            // The other rows' residuals are better summed anew than left over from this one's.
            for i in 0..if is_dominated && freedom > 1.0 { count } else { 0 } {
                if 2.0 * measures[i][1].powi(2) > freedom {
                    decisive.add(rows.get(i));
                }
            }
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
    let tolerance = SAME_ROWS_TOLERANCE.max(NOISE_MARGIN * fit.bread()?.perturbation);
    let is_same = totals[0] == fit.sample.rows as f64
        && (totals[1] - q as f64).abs() <= tolerance * q as f64
        && (0..targets).all(|target| is_residual(fit, target, totals[2 + target]));
    if !is_same {
        return Ok(Some(false));
    }
    if must_climb::<T>(decisive.are_ordinary()) {
        return Ok(None);
    }
    if freedom == 0.0 {
        return Ok(Some(true));
    }
    for deleted in delete_each(fit, data, 0.0, decisive.into_rows())? {
        let out = &mut out[deleted.row * (1 + 3 * targets)..][..1 + 3 * targets];
        let leverage = out[0].min(1.0);
        let root_slack = if deleted.root_slack > 0.0 { deleted.root_slack } else { f64::NAN };
        for (target, out) in out[1..].chunks_exact_mut(3).enumerate() {
            let error = deleted.root_weight * deleted.errors[target];
            let standardized = error / fit.testable_variance(target).sqrt();
            let t = standardized * root_slack;
            let external = error * root_slack * others.sqrt() / deleted.residual_norms[target];
            let cook = standardized * leverage / q as f64 * standardized;
            let measures = if t.is_nan() { [f64::NAN; 3] } else { [t, external, cook] };
            out.copy_from_slice(&measures);
        }
    }
    Ok(Some(true))
}
