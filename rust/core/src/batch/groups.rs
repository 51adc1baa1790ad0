//! A separate fit for each group of rows.

use super::predictor;
use super::record::{Layout, Record, Status};
use crate::fit::{Sandwich, Spec, Timeline, check_shape, fit};
use crate::numeric::Units;
use crate::runtime::shared::Shared;
use crate::runtime::{memory, threads};
use crate::table::labels::Grouping;
use crate::table::{Data, Dense, Reader, Rows, Table};
use crate::{Error, Result, require};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Groups that one task fits.
const BATCH: usize = 16;
/// A group of about this many processor cycles or more has the threads to itself.
const LARGE: usize = 20_000_000;
/// Fewer values than this stay in the cache, in any order.
const CACHED_VALUES: usize = 1 << 17;

pub struct Groups<'a> {
    /// Each row's group. A row with a negative code is left out, and all others must be finite and
    /// have a weight above 0.
    pub codes: &'a [i32],
    /// For each group, whether one of the rows left out was infinite.
    pub is_infinite: &'a [bool],
    /// For each group, the lag of a Newey-West covariance in place of the spec's; or nothing.
    pub lags: &'a [i64],
}

/// `[X y]` row after row and group after group, if that is worth a copy and loses no digit. A fit
/// reads its rows twice, and interleaved rows would each time bring the other groups' with them.
fn gathered(data: &Data, grouping: &Grouping) -> Result<Option<Vec<f64>>> {
    const TASK_ROWS: usize = 1 << 14;
    let order = grouping.all_rows();
    let width = data.width();
    if !data.x.is_dense() || order.len() * width < CACHED_VALUES || order.is_sorted() {
        return Ok(None);
    }
    let mut places = memory::repeated(usize::MAX, data.rows.len())?;
    order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
    let mut values = memory::zeros(order.len() * width)?;
    let out = Shared::new(&mut values);
    let plain = Units::plain(width);
    let unweighted = Data { weights: None, ..*data };
    let height = Reader::<f64>::streaming_rows(data);
    let has_low_parts = AtomicBool::new(false);
    let scratch = || Reader::<f64>::new(&unweighted, &plain, height);
    threads::for_each(data.rows.chunks(TASK_ROWS), usize::MAX, scratch, |reader, rows| {
        for rows in rows.chunks(height) {
            reader.read(rows);
            has_low_parts.fetch_or(!reader.low_parts().is_empty(), Relaxed);
            for i in (0..rows.len()).filter(|&i| places[rows.get(i)] != usize::MAX) {
                let out = out.part(places[rows.get(i)] * width, width);
                reader.tile.row(i).take(width).enumerate().for_each(|(j, value)| out.set(j, value));
            }
        }
        Ok(())
    })?;
    Ok((!has_low_parts.into_inner()).then_some(values))
}

/// Writes a `Record` and a [`predictor`] for each group.
pub fn fit_groups(
    data: &Data,
    groups: &Groups,
    spec: &Spec,
    records: &mut [f64],
    predictors: &mut [f64],
) -> Result<()> {
    let rows = data.rows.len();
    let (p, targets) = (data.features(), data.targets());
    let count = groups.is_infinite.len();
    check_shape(rows, p, targets)?;
    require!(
        groups.codes.len() == rows,
        "X has {rows} rows, but groups has {}",
        groups.codes.len()
    );
    require!(groups.lags.is_empty() || groups.lags.len() == count, "each group needs its lag");
    spec.objectives(targets)?;
    let grouping = Grouping::new(groups.codes, count)?;
    let copy = gathered(data, &grouping)?;
    let rounding = data.rounding();
    let copied_table = |columns: std::ops::Range<usize>| {
        let values = Dense::from_rows(copy.as_deref()?, data.width());
        let mut table = Table::from(values.columns_in(columns.clone()));
        table.set_rounding(rounding[columns].to_vec());
        Some(table)
    };
    let copied_tables = copied_table(0..p).zip(copied_table(p..data.width()));
    let weights = match copy {
        Some(_) if data.weights.is_some() => {
            data.select(Rows::List(grouping.all_rows()))?.all_weights()?
        }
        _ => Vec::new(),
    };
    let weights = Table::from(Dense::from_rows(&weights, 1));
    let data_of = |group: usize| match &copied_tables {
        Some((x, y)) => {
            let places = grouping.places(group);
            let rows = Rows::Span { start: places.start, end: places.end };
            Data { x, y, weights: data.weights.map(|_| &weights), rows }
        }
        None => Data { rows: Rows::List(grouping.rows(group)), ..*data },
    };

    let layout = Layout { features: p, targets, is_window: false };
    let records = Shared::new(records);
    let length = predictor::length(p, targets);
    let row_cycles = 8 * data.width() + p * p / 16;
    let fit_those = |large: bool, first: usize, predictors: &mut [f64]| {
        predictors.chunks_exact_mut(length).zip(first..).try_for_each(|(predictor, group)| {
            let data = data_of(group);
            if (data.rows.len() * row_cycles >= LARGE) != large {
                return Ok(());
            }
            let timeline = |&max_lag: &i64| Timeline { rows: data.rows, periods: None, max_lag };
            let newey_west = groups.lags.get(group).map(timeline).map(Sandwich::NeweyWest);
            let spec = Spec { sandwich: newey_west.or(spec.sandwich), ..*spec };
            let record = Record::new(layout, records, group);
            predictor.fill(f64::NAN);
            let failure = match groups.is_infinite[group] {
                true => Some(Status::Infinite),
                false => fit_group(&data, &spec, record, predictor)?,
            };
            for (status, target) in failure.into_iter().cycle().zip(0..targets) {
                record.set_failure(target, data.rows.len() as u64, status);
            }
            Ok(())
        })
    };
    let cycles = rows * row_cycles + count * layout.length() * 500;
    let batch = (count / 16).clamp(1, BATCH);
    let tasks = predictors.chunks_mut(batch * length).enumerate();
    threads::for_each(
        tasks,
        cycles,
        || Ok(()),
        |(), (index, own)| fit_those(false, index * batch, own),
    )?;
    fit_those(true, 0, predictors)
}

/// Returns the status if it has written nothing.
fn fit_group(
    data: &Data,
    spec: &Spec,
    record: Record,
    predictor: &mut [f64],
) -> Result<Option<Status>> {
    let alpha = spec.alphas[0];
    if data.rows.len() <= usize::from(spec.intercept && alpha == 0.0) {
        return Ok(Some(Status::TooFewRows));
    }
    match fit(data, spec) {
        Ok(fit) => {
            let fit = if alpha == 0.0 { fit.completed()? } else { &fit };
            if record.set_fit(0, fit, alpha)? {
                predictor::write_fit(predictor, fit)?;
            }
            Ok(None)
        }
        Err(Error::SlopeOutOfRange { .. } | Error::InterceptOutOfRange) => {
            Ok(Some(Status::OutOfRange))
        }
        Err(error) => Err(error),
    }
}
