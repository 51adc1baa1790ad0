//! The row of results that a group or a window gets.

use crate::{Result, require};
use std::ops::Range;

/// Why a record holds what it does. Unless it is `Ok` or `Inaccurate`, the estimates are NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    TooFewRows,
    Dependent,
    /// Beyond the promised condition number, with fewer than the promised digits.
    Inaccurate,
    /// A coefficient is beyond the range of `f64`.
    OutOfRange,
}

/// The names of the statuses, in the order of their numbers.
pub const STATUS_NAMES: [&str; 5] =
    ["ok", "too_few_rows", "dependent", "inaccurate", "out_of_range"];

/// The number of estimates: the slopes and intercept, their standard errors, and R².
pub fn length(features: usize) -> usize {
    2 * (features + 1) + 1
}

/// Where the results of one group or window go.
pub(super) struct Record<'a> {
    estimates: &'a mut [f64],
    rows: &'a mut i64,
    status: &'a mut u8,
}

/// Where the results of consecutive groups or windows go.
pub struct Records<'a> {
    length: usize,
    estimates: &'a mut [f64],
    rows: &'a mut [i64],
    statuses: &'a mut [u8],
}

impl<'a> Records<'a> {
    /// Each record has [`length`] estimates, a count of the rows used, and a [`Status`]'s number.
    pub fn new(
        features: usize,
        estimates: &'a mut [f64],
        rows: &'a mut [i64],
        statuses: &'a mut [u8],
    ) -> Result<Self> {
        let length = length(features);
        let agree = estimates.len() == rows.len() * length && statuses.len() == rows.len();
        require!(agree, "the outputs have room for different numbers of records");
        Ok(Self { length, estimates, rows, statuses })
    }

    pub(super) fn count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn slice(&mut self, range: Range<usize>) -> Records<'_> {
        Records {
            length: self.length,
            estimates: &mut self.estimates[range.start * self.length..range.end * self.length],
            rows: &mut self.rows[range.clone()],
            statuses: &mut self.statuses[range],
        }
    }

    /// Consecutive pieces of at most `size` records.
    pub(super) fn chunks(
        &mut self,
        size: usize,
    ) -> impl ExactSizeIterator<Item = Records<'_>> + Send {
        let length = self.length;
        let estimates = self.estimates.chunks_mut(size * length);
        let pieces = estimates.zip(self.rows.chunks_mut(size)).zip(self.statuses.chunks_mut(size));
        pieces.map(move |((estimates, rows), statuses)| Records {
            length,
            estimates,
            rows,
            statuses,
        })
    }

    pub(super) fn each(&mut self) -> impl Iterator<Item = Record<'_>> {
        let estimates = self.estimates.chunks_exact_mut(self.length);
        let parts = estimates.zip(self.rows.iter_mut()).zip(self.statuses.iter_mut());
        parts.map(|((estimates, rows), status)| Record { estimates, rows, status })
    }
}

/// Fills a record. `estimate` gives the value and standard error of each slope, then the intercept.
#[inline(always)]
pub(super) fn write(
    record: Record,
    rows: u64,
    status: Status,
    r2: f64,
    estimate: impl Fn(usize) -> (f64, f64),
) {
    let terms = record.estimates.len() / 2;
    let mut finite = true;
    for j in 0..terms {
        (record.estimates[j], record.estimates[terms + j]) = estimate(j);
        finite &= record.estimates[j].is_finite();
    }
    if !finite {
        return write_failure(record, rows, Status::OutOfRange);
    }
    record.estimates[2 * terms] = r2;
    *record.rows = rows as i64;
    *record.status = status as u8;
}

/// Replaces the standard errors of a record that has been written.
pub(super) fn write_errors(record: Record, standard_error: impl Fn(usize) -> f64) {
    let terms = record.estimates.len() / 2;
    if record.estimates[0].is_finite() {
        (0..terms).for_each(|j| record.estimates[terms + j] = standard_error(j));
    }
}

pub(super) fn write_failure(record: Record, rows: u64, status: Status) {
    record.estimates.fill(f64::NAN);
    *record.rows = rows as i64;
    *record.status = status as u8;
}
