//! The row of results that a group or a window gets.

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

/// The slopes and intercept, their standard errors, R², the number of rows and the status.
pub fn length(features: usize) -> usize {
    2 * (features + 1) + 3
}

/// Fills a record. `estimate` gives the value and standard error of each slope, then the intercept.
#[inline(always)]
pub(super) fn write(
    record: &mut [f64],
    rows: u64,
    status: Status,
    r2: f64,
    estimate: impl Fn(usize) -> (f64, f64),
) {
    let terms = (record.len() - 3) / 2;
    let mut finite = true;
    for j in 0..terms {
        (record[j], record[terms + j]) = estimate(j);
        finite &= record[j].is_finite();
    }
    record[2 * terms..].copy_from_slice(&[r2, rows as f64, status as u8 as f64]);
    if !finite {
        write_failure(record, rows, Status::OutOfRange);
    }
}

/// Replaces the standard errors of a record that has been written.
pub(super) fn write_errors(record: &mut [f64], standard_error: impl Fn(usize) -> f64) {
    let terms = (record.len() - 3) / 2;
    if record[0].is_finite() {
        (0..terms).for_each(|j| record[terms + j] = standard_error(j));
    }
}

pub(super) fn write_failure(record: &mut [f64], rows: u64, status: Status) {
    let (estimates, tail) = record.split_at_mut(record.len() - 2);
    estimates.fill(f64::NAN);
    tail.copy_from_slice(&[rows as f64, status as u8 as f64]);
}
