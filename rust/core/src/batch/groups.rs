//! A separate fit for each group of rows.

use super::record::{self, Record, Records, Status};
use crate::fit::{Spec, check_shape, fit};
use crate::runtime::threads;
use crate::table::labels::Grouping;
use crate::table::{Data, Rows};
use crate::{Error, Result, require};

/// Groups that one task fits.
const BATCH: usize = 16;
/// A group of about this many processor cycles or more has the threads to itself.
const LARGE: usize = 20_000_000;

/// Writes a [`record`] for each group. `codes` gives each row's group; rows with a negative code
/// are left out, and all others must be finite and have a weight above 0.
pub fn fit_groups(data: &Data, codes: &[i32], intercept: bool, out: &mut Records) -> Result<()> {
    let rows = data.rows.len();
    let p = data.features();
    check_shape(rows, p, data.targets())?;
    require!(codes.len() == rows, "X has {rows} rows, but groups has {}", codes.len());
    let grouping = Grouping::new(codes, out.count())?;
    let spec = Spec { intercept, ..Spec::default() };
    let row_cycles = 8 * data.width() + p * p / 16;
    let fit_those = |large: bool, first: usize, records: &mut Records| {
        records.each().zip(first..).try_for_each(|(record, group)| {
            let rows = grouping.rows(group);
            if (rows.len() * row_cycles >= LARGE) != large {
                return Ok(());
            }
            fit_group(&Data { rows: Rows::List(rows), ..*data }, &spec, record)
        })
    };
    let cycles = rows * row_cycles + out.count() * record::length(p) * 500;
    let batch = (out.count() / 16).clamp(1, BATCH);
    let tasks = out.chunks(batch).enumerate();
    threads::for_each(
        tasks,
        cycles,
        || Ok(()),
        |(), (index, mut records)| fit_those(false, index * batch, &mut records),
    )?;
    fit_those(true, 0, out)
}

fn fit_group(data: &Data, spec: &Spec, record: Record) -> Result<()> {
    let rows = data.rows.len() as u64;
    let p = data.features();
    if rows < p as u64 + u64::from(spec.intercept) {
        record::write_failure(record, rows, Status::TooFewRows);
        return Ok(());
    }
    match fit(data, spec) {
        Ok(fit) if fit.rank.independent < p => {
            record::write_failure(record, rows, Status::Dependent)
        }
        Ok(fit) => {
            let status = if fit.is_accurate()? { Status::Ok } else { Status::Inaccurate };
            let model = &fit.coefficients;
            record::write(record, rows, status, fit.r2(0), |j| {
                let value = if j < p { model.slope(0, j) } else { model.intercept(0) };
                (value, fit.standard_error(0, j))
            });
        }
        Err(Error::SlopeOutOfRange { .. } | Error::InterceptOutOfRange) => {
            record::write_failure(record, rows, Status::OutOfRange)
        }
        Err(error) => return Err(error),
    }
    Ok(())
}
