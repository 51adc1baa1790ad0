//! The limits that decide which solver runs, at what precision, and when it warns.

/// The promised relative error of the standardised coefficients.
pub const PROMISE: f64 = 1e-12;
/// The promised relative error of standard errors and all else that is derived from a fit.
pub const DERIVED_PROMISE: f64 = 1e-8;
/// The promise for a stream that continues a fit, whose summary may have been summed in `f64`.
pub const CONTINUED_PROMISE: f64 = 1e-8;
/// The condition number up to which the promise holds.
pub const PROMISED_CONDITION: f64 = 1e9;
/// An error estimate up to this is put down to caution while the condition number is within that.
pub const NEAR_MISS: f64 = 100.0 * PROMISE;

/// The largest relative error of the inverse that `f64` may leave. Refinement mends coefficients
/// but not standard errors, which err by half of this. It means κ of about 5,000.
pub const FLOAT_PERTURBATION: f64 = DERIVED_PROMISE;
/// The same for ridge, which has no standard errors and only needs refinement to converge quickly.
pub const RIDGE_FLOAT_PERTURBATION: f64 = 1e-6;
/// A remainder must be this many times the arithmetic's noise to count as real.
pub const NOISE_MARGIN: f64 = 30.0;
/// Residuals whose squares are below this share of the target's are those of an exact fit. That
/// is a millionth of the target's last digit.
pub const NEGLIGIBLE_SQUARES: f64 = 1e-44;
/// Residuals whose squares are below this share are within a few last digits of the target's
/// spread. A double-double summary cannot measure them, and calls the fit perfect.
pub const UNRESOLVED_SQUARES: f64 = 1e-29;
/// Residuals are put down to the target's rounding only below this share of its squares.
pub const PERFECT_SHARE: f64 = 1e-8;
/// They are put down to the rounding of offsets that cancel in the target only below this share.
pub const CANCELLED_SHARE: f64 = 1e-24;
/// Each pass gains six digits or more, so a goal that this many do not reach is out of reach.
pub const MAX_REFINEMENTS: usize = 3;

/// Up to this many values a second pass costs little, so every coefficient gets all its digits.
pub const SMALL_TABLE: usize = 1 << 15;
/// Up to this many features a summary is eliminated in double-double at once, which costs less
/// than refining.
pub const FEW_FEATURES: usize = 48;
/// Up to this many features the p×p form is quick whatever the number of rows.
pub const ALWAYS_TALL_FEATURES: usize = 64;
/// A fit in the n×n form keeps its p×p summary too, for later rows, while it is this cheap.
pub const MOST_FEATURES_KEPT: usize = 256;
/// Up to this width, a table whose units defeat the n×n form takes the p×p form after all.
pub const MOST_FEATURES_RETRIED: usize = 3000;

/// Past this sum of variance inflation factors, whitening a row in `f64` loses too many digits.
pub const FLOAT_ROW_INFLATION: f64 = 1e6;
/// Below this share of the target's squares, a residual taken in `f64` has too few digits.
pub const FLOAT_ROW_RESIDUAL: f64 = 1e-6;
/// One minus a leverage is taken by subtraction in `f64` only while it is at least this.
pub const FLOAT_SLACK: f64 = 0.01;
/// Below this, even in double-double, the rounding of offsets and outliers can show in it.
pub const PRECISE_SLACK: f64 = 1e-6;
/// A sandwich variance below this share of the largest has cancelled too much for `f64`.
pub const FLOAT_VARIANCE_SHARE: f64 = 1e-6;
/// The same for double-double.
pub const PRECISE_VARIANCE_SHARE: f64 = 1e-23;
/// A residual is quiet below this share of the target's spread, and `f64` leaves it few digits.
pub const QUIET_RESIDUAL: f64 = 1e-4;
/// More quiet residuals than this share of the rows are no accident.
pub const MOST_QUIET_ROWS: f64 = 0.05;

/// A computed column may be off by this many roundings of each value that went into it.
pub const INPUT_ROUNDINGS: f64 = 4.0;
/// A remainder is put down to rounding only below this share of the column's own squares, so an
/// offset alone never makes a column dependent.
pub const MOST_ROUNDING_SHARE: f64 = 1e-4;
/// A remainder explains a target beyond chance if its likelihood ratio statistic passes this.
/// Chance alone does so less than once in a million times.
pub const BEYOND_CHANCE: f64 = 30.0;
