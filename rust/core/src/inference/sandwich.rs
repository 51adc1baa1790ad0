//! Covariances that allow for uneven noise, and for noise that clusters or nearby periods share.

use super::covariance::{Covariance, Robust};
use super::meat::{Meat, Residuals};
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Fit, Sandwich};
use crate::linalg::matmul::matmul;
use crate::linalg::sweep::Sweep;
use crate::numeric::real::{Dd, Real, add_multiple, dot};
use crate::numeric::thresholds::{
    DERIVED_PROMISE, FLOAT_VARIANCE_SHARE, LARGE_SANDWICH, NOISE_MARGIN, PRECISE_VARIANCE_SHARE,
};
use crate::runtime::{memory, threads};
use crate::table::{Data, labels};
use crate::{Result, require};
use faer::MatRef;

/// Each further way of clustering doubles the passes over the rows.
const MOST_WAYS: usize = 6;

/// The fit with a sandwich covariance. `data` must be what it was fitted to. The correction for
/// clusters leaves out `nested` of the parameters.
pub(crate) fn with_covariance(
    fit: &Fit,
    data: &Data,
    sandwich: Sandwich,
    nested: u64,
) -> Result<Fit> {
    let mut clusters = None;
    if let Sandwich::Cluster(ways) = sandwich {
        clusters = Some(fewest_clusters(ways, data.x.rows())?);
    }
    let start = fit.row_precision();
    climb!(start, |T| {
        let fit = fit.at_precision::<T>(data)?;
        let test_freedom = clusters.map_or(fit.residual_freedom, |count| count as u64 - 1);
        let bread = fit.bread()?.clone();
        robust::<T>(&fit, data, sandwich, test_freedom, nested).map(|robust| {
            let covariance = Covariance { bread, robust: Some(robust?), test_freedom };
            Some(Fit { covariance: Some(covariance), ..fit.into_owned() })
        })
    })
}

fn fewest_clusters(ways: &[&[i32]], rows: usize) -> Result<usize> {
    let count = ways.len();
    require!(
        (1..=MOST_WAYS).contains(&count),
        "clusters has {count} columns, but must have from 1 to {MOST_WAYS}"
    );
    let mut fewest = usize::MAX;
    for codes in ways {
        require!(codes.len() == rows, "X has {rows} rows, but clusters has {}", codes.len());
        fewest = fewest.min(labels::count_used(codes)?);
    }
    require!(fewest >= 2, "clustered errors need at least 2 clusters, but there is {fewest}");
    Ok(fewest)
}

/// Adds each way's meat, takes away that of the cells which two ways share, and so on.
fn add_ways<'a, T: Real>(
    meat: &mut Meat<'a, T>,
    part: &mut Meat<'a, T>,
    (fit, data): (&Fit, &Data),
    ways: &[&[i32]],
    (within, sign): (Option<&[i32]>, f64),
) -> Result<()> {
    for (way, &codes) in ways.iter().enumerate() {
        let cells = within.map(|outer| labels::intersect(outer, codes)).transpose()?;
        let codes = cells.as_deref().unwrap_or(codes);
        let count = labels::count_used(codes)? as f64;
        part.add_clusters(fit, data, codes)?;
        meat.take_from(part, sign * count / (count - 1.0));
        add_ways(meat, part, (fit, data), &ways[way + 1..], (Some(codes), -sign))?;
    }
    Ok(())
}

fn robust<T: Real>(
    fit: &Fit,
    data: &Data,
    sandwich: Sandwich,
    test_freedom: u64,
    nested: u64,
) -> Result<Option<Robust>> {
    let p = fit.features();
    let q = fit.parameters();
    let targets = fit.targets();
    let mut robust = Robust {
        meat: memory::zeros(targets * q * q)?,
        variances: vec![f64::NAN; targets * (p + 1)],
        f_statistics: vec![f64::NAN; targets],
        noise: vec![f64::INFINITY; targets],
    };
    if q == 0 || fit.residual_freedom == 0 {
        return Ok(Some(robust));
    }
    let whitening = fit.bread()?.whitening()?;
    let loadings = fit.loadings::<T>(&whitening)?;
    let mut meat = Meat::new(fit, &loadings)?;
    let mut part = Meat::new(fit, &loadings)?;
    let rows = fit.sample.rows as f64;
    let freedom = fit.residual_freedom as f64;
    let mut add_rows = |residuals| part.add_rows(fit, data, residuals);
    let (is_precise, correction) = match sandwich {
        Sandwich::Hc0 => (add_rows(Residuals::OverSlack(0))?, 1.0),
        Sandwich::Hc1 => (add_rows(Residuals::OverSlack(0))?, rows / freedom),
        Sandwich::Hc2 => (add_rows(Residuals::OverSlack(1))?, 1.0),
        Sandwich::Hc3 => (add_rows(Residuals::OverSlack(2))?, 1.0),
        Sandwich::Given(residuals) => (add_rows(Residuals::Given(residuals))?, 1.0),
        Sandwich::Cluster(ways) => {
            add_ways(&mut part, &mut meat, (fit, data), ways, (None, 1.0))?;
            (true, (rows - 1.0) / (freedom + nested as f64))
        }
        Sandwich::NeweyWest(timeline) => {
            part.add_windows(fit, data, &timeline)?;
            (true, rows / freedom / (timeline.max_lag as f64 + 1.0))
        }
    };
    if !is_precise {
        return Ok(None);
    }
    meat.take_from(&mut part, correction);
    drop(part);

    let leverage_error = fit.bread()?.leverage_error::<T>();
    for (target, products) in meat.products.chunks_exact_mut(q * q).enumerate() {
        if fit.is_perfect(target) {
            continue;
        }
        (0..q).for_each(|i| (0..i).for_each(|j| products[i * q + j] = products[j * q + i]));
        let stored = robust.meat[target * q * q..].iter_mut().zip(&*products);
        stored.for_each(|(stored, product)| *stored = product.to_dd());
        // Variances are judged for a coefficient whose classical variance would be 1.
        let diagonal = products.iter().step_by(q + 1).map(|product| product.to_f64().abs());
        let largest = diagonal.fold(fit.residual_variance(target), f64::max);
        let least = if T::IS_DOUBLE_DOUBLE {
            NOISE_MARGIN * NOISE_MARGIN * rounding_variance(fit, target, largest)?
        } else {
            largest * FLOAT_VARIANCE_SHARE.max((leverage_error / (2.0 * DERIVED_PROMISE)).powi(2))
        };
        let variances = &mut robust.variances[target * (p + 1)..][..p + 1];
        if T::IS_DOUBLE_DOUBLE {
            variances.copy_from_slice(&meat.variances[target * (p + 1)..][..p + 1]);
        } else {
            let loadings = bytemuck::cast_slice(&loadings);
            let products = bytemuck::cast_slice(products);
            quadratic_forms(loadings, products, variances)?;
        }
        for (variance, classical) in variances.iter_mut().zip(&fit.bread()?.variances) {
            if *classical > 0.0 && *variance <= least * classical {
                if must_climb::<T>(false) {
                    return Ok(None);
                }
                *variance = f64::NAN;
            }
        }
        robust.noise[target] = least.max(PRECISE_VARIANCE_SHARE * largest);
        // The scores of G clusters add up to 0, so they span at most G − 1 directions.
        let is_clustered = matches!(sandwich, Sandwich::Cluster(_));
        let is_singular = is_clustered && q as u64 > test_freedom;
        // An interval may ask for any direction. Where some have no variance for want of clusters,
        // a large table gives up on the few rows that lie along them.
        let is_large = rows * (q * q) as f64 > LARGE_SANDWICH;
        let is_exempt = T::IS_DOUBLE_DOUBLE || is_singular && is_large;
        if must_climb::<T>(is_exempt || exceeds(products, q, least)?) {
            return Ok(None);
        }
        if fit.model_freedom() > 0 && (!is_clustered || fit.rank.independent as u64 <= test_freedom)
        {
            let f = wald(fit, target, &whitening, products, least)?;
            if must_climb::<T>(f.is_some()) {
                return Ok(None);
            }
            robust.f_statistics[target] = f.unwrap_or(f64::NAN);
        }
    }
    Ok(Some(robust))
}

/// What double-double arithmetic could leave of a variance that is 0, beside the `largest`: from
/// the bread, from the slopes, and from the sums.
fn rounding_variance(fit: &Fit, target: usize, largest: f64) -> Result<f64> {
    let moments = fit.summary()?;
    let model = &fit.coefficients;
    let column = fit.features() + target;
    let terms = model.slopes_of(target).iter().enumerate();
    let terms =
        terms.map(|(j, slope)| slope.hi * moments.squares(j, model.has_intercept) * slope.hi);
    let squares = moments.squares(column, model.has_intercept) + terms.sum::<f64>();
    let perturbation = fit.bread()?.perturbation;
    let roundoff = 8.0 * Dd::ROUNDOFF;
    let offsets = model
        .slopes_of(target)
        .iter()
        .zip(&model.center)
        .map(|(slope, center)| (slope.hi * center.hi).abs());
    let offsets =
        moments.weight.hi * (model.center[column].hi.abs() + offsets.sum::<f64>()).powi(2);
    Ok(perturbation * (perturbation * largest + roundoff * squares)
        + roundoff * roundoff * (fit.sample.rows as f64 * largest + offsets))
}

/// Writes `vᵀ·matrix·v` for each row `v` of `vectors`.
fn quadratic_forms(vectors: &[f64], matrix: &[f64], out: &mut [f64]) -> Result<()> {
    let size = vectors.len() / out.len();
    let mut images = memory::zeros::<f64>(vectors.len())?;
    let matrix = MatRef::from_row_major_slice(matrix, size, size);
    matmul(MatRef::from_row_major_slice(vectors, out.len(), size), matrix, &mut images)?;
    let pairs = vectors.chunks_exact(size).zip(images.chunks_exact(size));
    out.iter_mut().zip(pairs).for_each(|(out, (vector, image))| *out = dot(vector, image));
    threads::check()
}

/// Whether every eigenvalue of a symmetric matrix is above `least`.
fn exceeds<T: Real>(matrix: &[T], size: usize, least: f64) -> Result<bool> {
    let mut sweep = Sweep::<T>::new(size, size)?;
    sweep.matrix.copy_from_slice(matrix);
    sweep.matrix.iter_mut().step_by(size + 1).for_each(|own| *own = *own - T::from(least));
    sweep.run(size)?;
    Ok(sweep.rank == size)
}

/// `θᵀM⁻¹θ / rank` for the whitened slopes `θ`, unless their covariance `M` is singular at this
/// precision. A variance of `noise` or less is only rounding.
fn wald<T: Real>(
    fit: &Fit,
    target: usize,
    whitening: &[Dd],
    meat: &[T],
    noise: f64,
) -> Result<Option<f64>> {
    let rank = fit.rank.independent;
    let q = fit.parameters();
    let mut sweep = Sweep::<T>::new(rank, rank)?;
    for i in 0..rank {
        sweep.matrix[i * rank..][..rank].copy_from_slice(&meat[i * q..][..rank]);
        let column = &mut sweep.columns[i];
        column.noise = 8.0 * T::ROUNDOFF * meat[i * q + i].to_f64().abs();
        column.tolerance = NOISE_MARGIN * column.noise + noise;
    }
    sweep.run(rank)?;
    if sweep.rank < rank || sweep.perturbation > DERIVED_PROMISE {
        return Ok(None);
    }
    let whitened = |vector: &[Dd]| -> Vec<T> {
        let coordinate = |row| T::from_dd(with_simd!(|_| dot(row, vector)));
        whitening.chunks_exact(fit.features()).map(coordinate).collect()
    };
    let moments = fit.summary()?;
    let mut effects = whitened(&moments.with_target(target, fit.rank.spans_constant));
    if fit.rank.spans_constant && !fit.coefficients.has_intercept {
        // The constant among the features is not tested, so the effects are free to move along it.
        let constant = whitened(&moments.mean);
        let mut image = constant.clone();
        sweep.solve(&mut image);
        let along = dot(&image, &effects) / dot(&image, &constant);
        add_multiple(&mut effects, -along, &constant);
    }
    Ok(Some(sweep.inverse_form(&mut effects) / fit.model_freedom() as f64))
}
