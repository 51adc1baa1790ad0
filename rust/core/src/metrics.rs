//! Errors of predictions, for each target.

use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::scaled;
use crate::numeric::simd::{Vector, lane_dot};
use crate::numeric::thresholds::{CONSTANT_TARGET_SHARE, SAFE_RANGE};
use crate::runtime::threads;
use crate::table::{Data, Reader, Rows, Table, scan};
use crate::{Error, Result, require};
use pulp::Simd;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    MeanAbsolute,
    MeanSquared,
    RootMeanSquared,
    R2,
}

/// Weighted sums over the rows for one target.
#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    /// Of the absolute or squared errors.
    error: f64,
    /// For R², of the truth less its first value, and of the square of that.
    offset: f64,
    offset_squared: f64,
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.weight += other.weight;
        self.error += other.error;
        self.offset += other.offset;
        self.offset_squared += other.offset_squared;
    }

    #[inline(always)]
    fn of_tile<S: Simd>(
        simd: S,
        metric: Metric,
        [truth, predicted, weights, roots]: [&[f64]; 4],
        first: f64,
    ) -> Self {
        let lanes = Vector::<S>::LANES;
        let first = Vector::splat(simd, first);
        let [mut errors, mut offsets, mut squares] = [Vector::splat(simd, 0.0); 3];
        let columns = truth.chunks_exact(lanes).zip(predicted.chunks_exact(lanes));
        for ((truth, predicted), weights) in columns.zip(weights.chunks_exact(lanes)) {
            let truth = Vector::load(simd, truth, 0);
            let weight = Vector::load(simd, weights, 0);
            let error = truth - Vector::load(simd, predicted, 0);
            errors = errors
                + weight * if metric == Metric::MeanAbsolute { error.abs() } else { error * error };
            if metric == Metric::R2 {
                let weighted = (truth - first) * weight;
                (offsets, squares) = (offsets + weighted, squares + weighted * (truth - first));
            }
        }
        // The roots are NaN for a negative weight, where the weights' own sum would not tell.
        let weight = lane_dot(simd, roots, roots).sum();
        Self { weight, error: errors.sum(), offset: offsets.sum(), offset_squared: squares.sum() }
    }

    fn is_in_range(&self) -> bool {
        [self.weight, self.error].iter().all(|sum| SAFE_RANGE.contains(sum))
    }

    /// The truth's standard deviation, unless taking it from these sums would cancel.
    fn deviation(&self) -> Option<f64> {
        let squares = self.offset_squared - self.offset / self.weight * self.offset;
        (SAFE_RANGE.contains(&squares) && squares > self.offset_squared / 32.0)
            .then(|| (squares / self.weight).sqrt())
    }
}

fn sums(data: &Data, units: &Units, metric: Metric) -> Result<Vec<Sums>> {
    let targets = data.targets();
    let height = Reader::<f64>::streaming_rows(data);
    let mut totals = vec![Sums::default(); targets];
    let mut firsts = vec![0.0; targets];
    data.y.load(Rows::first(1), &mut firsts, 1);
    threads::fold_in_order(
        data.rows.chunks(64 * height),
        data.rows.len() * data.width(),
        || Ok((vec![Sums::default(); targets], Reader::<f64>::new(data, units, height)?)),
        |(part, reader), rows| {
            part.fill(Sums::default());
            for rows in rows.chunks(height) {
                reader.read(rows);
                let tile = &reader.tile;
                let weights = reader.weights();
                with_simd!(|simd| for t in 0..targets {
                    let columns = [
                        tile.column(targets + t),
                        tile.column(t),
                        weights,
                        tile.column(2 * targets),
                    ];
                    part[t].add(Sums::of_tile(
                        simd,
                        metric,
                        columns,
                        scaled(firsts[t], -units.columns[t]),
                    ));
                });
            }
            Ok(())
        },
        |(part, _)| {
            totals.iter_mut().zip(&*part).for_each(|(total, &part)| total.add(part));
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
    let rows = truth.rows();
    let targets = truth.columns();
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
    let data = Data::new(predicted, truth, weights)?;
    let mut units = Units::plain(2 * targets);
    let mut totals = sums(&data, &units, metric)?;
    if !totals.iter().all(Sums::is_in_range) {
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
            totals = sums(&data, &units, metric)?;
        }
        for t in (0..targets).filter(|&t| !totals[t].is_in_range()) {
            let (a, b) = (scanned.columns[t], scanned.columns[targets + t]);
            // Tiny errors beside an exponent of 0 mean that its column holds only zeros.
            let shared =
                if totals[t].error < 1.0 && a * b == 0 { (a + b).min(0) } else { a.max(b) };
            (units.columns[t], units.columns[targets + t]) = (shared, shared);
        }
        if !units.is_plain() {
            totals = sums(&data, &units, metric)?;
        }
    }
    require!(totals[0].weight > 0.0, "every sample_weight is zero");
    let means =
        totals.iter().map(|sums| sums.error / sums.weight).zip(units.columns.iter().copied());
    let values = means.map(|(mean, exponent)| match metric {
        Metric::MeanAbsolute => scaled(mean, exponent),
        Metric::MeanSquared => scaled(mean, 2 * exponent),
        Metric::RootMeanSquared | Metric::R2 => scaled(mean.sqrt(), exponent),
    });
    if metric != Metric::R2 {
        return Ok((values.collect(), Vec::new()));
    }
    let quick = totals
        .iter()
        .zip(&units.columns)
        .map(|(sums, &exponent)| Some(scaled(sums.deviation()?, exponent)));
    let deviations = match quick.collect() {
        Some(deviations) => deviations,
        None => standard_deviations(&Data { x: &Table::new(rows), ..data })?,
    };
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
        if deviation > CONSTANT_TARGET_SHARE * moments.mean[t].hi.abs() {
            scaled(deviation, moments.units.columns[t])
        } else {
            0.0
        }
    };
    Ok((0..moments.width).map(deviation).collect())
}
