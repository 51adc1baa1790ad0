//! Errors of predictions, for each target.

use crate::moments::Moments;
use crate::real::scaled;
use crate::simd::Vector;
use crate::table::{Data, Reader, Table, Units, scan};
use crate::{Error, Result, require, threads};
use pulp::Simd;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    MeanAbsolute,
    MeanSquared,
    RootMeanSquared,
    R2,
}

/// The weighted sum of the absolute or squared differences.
#[inline(always)]
fn error_sum<S: Simd>(simd: S, a: &[f64], b: &[f64], weights: &[f64], squared: bool) -> f64 {
    let (lanes, mut sum) = (Vector::<S>::LANES, Vector::splat(simd, 0.0));
    for ((a, b), weights) in
        a.chunks_exact(lanes).zip(b.chunks_exact(lanes)).zip(weights.chunks_exact(lanes))
    {
        let error = Vector::load(simd, a, 0) - Vector::load(simd, b, 0);
        sum = sum
            + if squared { error * error } else { error.abs() } * Vector::load(simd, weights, 0);
    }
    sum.sum()
}

/// Each target's sum of errors, and then the total weight.
fn sums(data: &Data, units: &Units, squared: bool) -> Result<Vec<f64>> {
    let (targets, height) = (data.targets(), Reader::<f64>::streaming_rows(data));
    let mut totals = vec![0.0; targets + 1];
    threads::fold_in_order(
        data.rows.chunks(64 * height),
        data.rows.len() * data.width(),
        || Ok((vec![0.0; targets + 1], Reader::<f64>::new(data, units, height)?)),
        |(part, reader), rows| {
            part.fill(0.0);
            for rows in rows.chunks(height) {
                reader.read(rows);
                let (tile, weights, roots) =
                    (&reader.tile, reader.weights(), reader.tile.column(2 * targets));
                with_simd!(|simd| {
                    for t in 0..targets {
                        part[t] += error_sum(
                            simd,
                            tile.column(t),
                            tile.column(targets + t),
                            weights,
                            squared,
                        );
                    }
                    part[targets] += crate::simd::lane_dot(simd, roots, roots).sum();
                });
            }
            Ok(())
        },
        |(part, _)| {
            totals.iter_mut().zip(&*part).for_each(|(total, part)| *total += part);
            Ok(())
        },
    )?;
    Ok(totals)
}

/// The metric for each target. For R² it also returns the targets' standard deviations.
pub fn score(
    metric: Metric,
    truth: &Table,
    predicted: &Table,
    weights: Option<&Table>,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (rows, targets) = (truth.rows(), truth.columns());
    require!(
        predicted.rows() == rows,
        "y_true has {rows} rows, but y_pred has {}",
        predicted.rows()
    );
    require!(
        predicted.columns() == targets,
        "y_true has {targets} columns, but y_pred has {}",
        predicted.columns()
    );
    require!(rows > 0 && targets > 0, "y_true is empty");
    let given = weights.map_or(rows, Table::rows);
    require!(given == rows, "y_true has {rows} rows, but sample_weight has {given}");
    let (data, squared) = (Data::new(predicted, truth, weights)?, metric != Metric::MeanAbsolute);
    let mut units = Units::plain(2 * targets);
    let mut totals = sums(&data, &units, squared)?;
    if !totals.iter().all(|total| (1e-100..1e100).contains(total)) {
        let scanned = scan::units(&data).map_err(|error| match error {
            Error::NotFinite { argument, row, column, value } => Error::NotFinite {
                argument: if argument == "X" { "y_pred" } else { "y_true" },
                row,
                column,
                value,
            },
            other => other,
        })?;
        if scanned.weight != 0 {
            units.weight = scanned.weight;
            totals = sums(&data, &units, squared)?;
        }
        for t in (0..targets).filter(|&t| !(1e-100..1e100).contains(&totals[t])) {
            let (a, b) = (scanned.columns[t], scanned.columns[targets + t]);
            // Tiny errors beside an exponent of 0 mean that its column holds only zeros.
            let shared = if totals[t] < 1.0 && a * b == 0 { (a + b).min(0) } else { a.max(b) };
            (units.columns[t], units.columns[targets + t]) = (shared, shared);
        }
        if !units.is_plain() {
            totals = sums(&data, &units, squared)?;
        }
    }
    require!(totals[targets] > 0.0, "every sample_weight is zero");
    let means = totals[..targets].iter().map(|total| total / totals[targets]).zip(units.columns);
    let values = means.map(|(mean, exponent)| match metric {
        Metric::MeanAbsolute => scaled(mean, exponent),
        Metric::MeanSquared => scaled(mean, 2 * exponent),
        Metric::RootMeanSquared | Metric::R2 => scaled(mean.sqrt(), exponent),
    });
    if metric != Metric::R2 {
        return Ok((values.collect(), Vec::new()));
    }
    let deviations = standard_deviations(&Data { x: &Table::new(rows), ..data })?;
    // For a constant target, scikit-learn's rule: 1 if the prediction is perfect, else 0.
    let r2 = |(error, &deviation): (f64, &f64)| {
        if deviation == 0.0 { f64::from(error == 0.0) } else { 1.0 - (error / deviation).powi(2) }
    };
    Ok((values.zip(&deviations).map(r2).collect(), deviations))
}

fn standard_deviations(data: &Data) -> Result<Vec<f64>> {
    let moments = Moments::summed_in::<f64>(data)?;
    let deviation = |t: usize| {
        let deviation = (moments.product(t, t, true).hi / moments.weight.hi).sqrt();
        // The rounding of a constant's mean leaves far less than one changed last digit does.
        if deviation > 1e-21 * moments.mean[t].hi.abs() {
            scaled(deviation, moments.units.columns[t])
        } else {
            0.0
        }
    };
    Ok((0..moments.width).map(deviation).collect())
}
