//! Careful passes over the values. They run only when the fast path has met something unusual.

use super::{Data, Reader, Rows, Table};
use crate::numeric::Units;
use crate::numeric::real::{Dd, scaled};
use crate::runtime::threads;
use crate::{Error, Result, require};

/// The largest magnitude in a column, or NaN if it holds NaN.
#[inline(always)]
pub(super) fn largest(values: &[f64]) -> f64 {
    f64::from_bits(values.iter().fold(0, |most, value| most.max(value.abs().to_bits())))
}

/// Calls `visit` on each tile in turn, as read in plain units.
pub(crate) fn each_tile(
    data: &Data,
    mut visit: impl FnMut(Rows, &Reader<f64>) -> Result<()>,
) -> Result<()> {
    let plain = Units::plain(data.width());
    let height = Reader::<f64>::streaming_rows(data);
    let mut reader = Reader::new(data, &plain, height)?;
    data.rows.chunks(height).try_for_each(|rows| {
        reader.read(rows);
        visit(rows, &reader)?;
        threads::check()
    })
}

/// Chooses units for the data, or reports a bad weight or a value that is not finite.
pub fn units(data: &Data) -> Result<Units> {
    let mut most = vec![0.0_f64; data.width()];
    let mut heaviest = 0.0_f64;
    each_tile(data, |rows, reader| {
        for (i, &weight) in reader.weights()[..rows.len()].iter().enumerate() {
            let what = match weight {
                f64::INFINITY | f64::NEG_INFINITY => "infinity",
                ..0.0 => "a negative value",
                _ => "NaN",
            };
            let sound = (0.0..f64::INFINITY).contains(&weight);
            require!(sound, "sample_weight contains {what} at row {}: {weight}", rows.get(i));
            heaviest = heaviest.max(weight);
        }
        for (j, most) in most.iter_mut().enumerate() {
            let values = reader.tile.column(j);
            let magnitude = with_simd!(|_| largest(values));
            if !magnitude.is_finite() {
                let i = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
                let (argument, column) =
                    j.checked_sub(data.features()).map_or(("X", j), |t| ("y", t));
                return Err(Error::NotFinite {
                    argument,
                    row: rows.get(i),
                    column,
                    value: values[i],
                });
            }
            *most = most.max(magnitude);
        }
        Ok(())
    })?;
    let columns = most.into_iter().map(Units::exponent_for).collect();
    Ok(Units { columns, weight: Units::exponent_for(heaviest) })
}

/// Reports the first weight that is negative or not finite.
pub fn check_weights(weights: &Table) -> Result<()> {
    let no_columns = Table::new(weights.rows());
    units(&Data::new(&no_columns, &no_columns, Some(weights))?).map(drop)
}

/// One exponent for all the columns, as [`Units`] would choose it for their present rows. It is 0
/// if a value is not finite, which is left for the fit to report.
pub fn shared_exponent(table: &Table, weights: Option<&Table>) -> Result<i32> {
    let mut most = 0.0_f64;
    each_tile(&Data::new(table, &Table::new(table.rows()), weights)?, |_, reader| {
        for j in 0..table.columns() {
            most = with_simd!(|_| largest(&[most, largest(reader.tile.column(j))]));
        }
        Ok(())
    })?;
    Ok(if most.is_finite() { Units::exponent_for(most) } else { 0 })
}

/// The relative rounding of each column: that of its type, or 0 if it holds only whole numbers,
/// small enough for the type to hold their neighbours too.
pub(crate) fn rounding(data: &Data) -> Result<Vec<f64>> {
    let mut rounding = data.rounding();
    let mut whole: Vec<usize> = (0..rounding.len()).filter(|&j| rounding[j] > 0.0).collect();
    let plain = Units::plain(data.width());
    let height = Reader::<f64>::streaming_rows(data);
    let mut reader = Reader::<f64>::new(data, &plain, height)?;
    for rows in data.rows.chunks(height) {
        if whole.is_empty() {
            break;
        }
        reader.read(rows);
        whole.retain(|&j| {
            let values = reader.tile.column(j);
            let limit = 2.0 / rounding[j];
            let is_whole = |value: f64| (value == value.trunc()) & (value.abs() <= limit);
            with_simd!(|_| values.iter().fold(true, |all, &value| all & is_whole(value)))
        });
        threads::check()?;
    }
    whole.iter().for_each(|&j| rounding[j] = 0.0);
    Ok(rounding)
}

/// Each column's least and greatest value. A column that holds NaN gets NaN at one end.
pub fn ranges(table: &Table) -> Result<Vec<[f64; 2]>> {
    // This map of the bits keeps their order as integers, and is its own inverse.
    let ordered = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let mut ranges = vec![[i64::MAX, i64::MIN]; table.columns()];
    each_tile(&Data::new(table, &Table::new(table.rows()), None)?, |rows, reader| {
        with_simd!(|_| for (j, range) in ranges.iter_mut().enumerate() {
            let [mut least, mut greatest] = *range;
            for value in &reader.tile.column(j)[..rows.len()] {
                let key = ordered(value.to_bits() as i64);
                (least, greatest) = (least.min(key), greatest.max(key));
            }
            *range = [least, greatest];
        });
        Ok(())
    })?;
    Ok(ranges.iter().map(|range| range.map(|key| f64::from_bits(ordered(key) as u64))).collect())
}

/// A row's flag when it holds NaN.
pub const MISSING: u8 = 1;
/// A row's flag when it holds an infinity.
pub const INFINITE: u8 = 2;

/// Sets each present row's flags, and returns how many NaN each column has.
pub fn flag_rows(table: &Table, weights: Option<&Table>, flags: &mut [u8]) -> Result<Vec<usize>> {
    const TASK_ROWS: usize = 1 << 14;
    let no_columns = Table::new(table.rows());
    let data = Data::new(table, &no_columns, weights)?;
    let mut totals = vec![0; table.columns()];
    threads::fold_in_order(
        data.rows.chunks(TASK_ROWS).zip(flags.chunks_mut(TASK_ROWS)),
        table.rows().saturating_mul(table.columns()),
        || Ok(vec![0; table.columns()]),
        |counts, (task, flags)| {
            each_tile(&Data { rows: task, ..data }, |rows, reader| {
                let flags = &mut flags[rows.get(0) - task.get(0)..][..rows.len()];
                for (j, count) in counts.iter_mut().enumerate() {
                    let values = reader.tile.column(j);
                    if !with_simd!(|_| largest(values)).is_finite() {
                        for (flag, value) in flags.iter_mut().zip(values) {
                            *count += usize::from(value.is_nan());
                            *flag |= u8::from(value.is_nan()) * MISSING;
                            *flag |= u8::from(value.is_infinite()) * INFINITE;
                        }
                    }
                }
                Ok(())
            })
        },
        |counts| {
            totals.iter_mut().zip(counts).for_each(|(total, own)| *total += std::mem::take(own));
            Ok(())
        },
    )?;
    Ok(totals)
}

/// Each column's weighted mean over its finite values. A column with none gets NaN.
pub fn observed_means(table: &Table, weights: Option<&Table>) -> Result<Vec<f64>> {
    let mut means = vec![(Dd::from(0.0), Dd::from(0.0)); table.columns()];
    each_tile(&Data::new(table, &Table::new(table.rows()), weights)?, |_, reader| {
        let exponent = Units::exponent_for(largest(reader.weights()));
        let weights: Vec<f64> = reader.weights().iter().map(|&w| scaled(w, -exponent)).collect();
        for (j, (mean, total)) in means.iter_mut().enumerate() {
            let mut sums = [Dd::from(0.0); 8];
            let mut shares = [Dd::from(0.0); 8];
            let blocks = reader.tile.column(j).chunks_exact(8).zip(weights.chunks_exact(8));
            with_simd!(|_| for (values, weights) in blocks {
                for i in 0..8 {
                    let (value, weight) =
                        if values[i].is_finite() { (values[i], weights[i]) } else { (0.0, 0.0) };
                    sums[i] = sums[i].loose_add(Dd::product(value, weight));
                    shares[i] = shares[i].loose_add(Dd::from(weight));
                }
            });
            let [sum, share] =
                [sums, shares].map(|parts| parts.into_iter().fold(Dd::from(0.0), |a, b| a + b));
            if share.hi > 0.0 {
                *total = *total + share.scaled(exponent);
                *mean = *mean + (sum / share - *mean) * (share.scaled(exponent) / *total);
            }
        }
        Ok(())
    })?;
    Ok(means.iter().map(|(mean, total)| if total.hi > 0.0 { mean.hi } else { f64::NAN }).collect())
}
