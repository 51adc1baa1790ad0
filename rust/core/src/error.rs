//! Everything that can go wrong in the core.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// A shape or value that the operation cannot take. The text names the cause, and is only for
    /// people: a cause that code must recognise gets a variant of its own.
    Invalid(String),
    /// The first NaN or infinity in an argument.
    NotFinite { argument: &'static str, row: usize, column: usize, value: f64 },
    /// The slope of this column overflows `f64`, or underflows where it matters.
    SlopeOutOfRange { column: usize },
    /// The intercept overflows `f64`.
    InterceptOutOfRange,
    /// The matrix is within rounding of a singular one, however it is scaled.
    Singular,
    /// A working matrix would pass [`crate::runtime::memory::limit`].
    OverLimit { rows: usize, columns: usize, bytes: f64, limit: usize },
    /// The operating system refused an allocation.
    OutOfMemory { bytes: usize },
    /// The hook given to [`crate::runtime::threads::set_interrupt_hook`] asked to stop.
    Interrupted,
}

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}

fn size(bytes: f64) -> String {
    let mebibytes = bytes / f64::from(1 << 20);
    if mebibytes < 1024.0 {
        format!("{mebibytes:.1} MiB")
    } else {
        format!("{:.1} GiB", mebibytes / 1024.0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(message) => f.write_str(message),
            Self::NotFinite { argument, row, column, value } => {
                let what = if value.is_nan() { "NaN" } else { "infinity" };
                write!(f, "{argument} contains {what} at row {row}, column {column}")
            }
            Self::SlopeOutOfRange { column } => write!(
                f,
                "the coefficient of column {column} is beyond the range of float64; rescale that \
                 column or y"
            ),
            Self::InterceptOutOfRange => {
                f.write_str("the intercept is beyond the range of float64; rescale y")
            }
            Self::Singular => f.write_str("the matrix is singular to working precision"),
            Self::OverLimit { rows, columns, bytes, limit } => write!(
                f,
                "this problem needs a {rows} x {columns} working matrix of {}, over the memory \
                 limit of {}; set PLUMBFIT_MEMORY_LIMIT (in bytes) to allow it",
                size(*bytes),
                size(*limit as f64),
            ),
            Self::OutOfMemory { bytes } => {
                write!(f, "out of memory: could not allocate {}", size(*bytes as f64))
            }
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Error {}
