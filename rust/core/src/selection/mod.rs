//! Errors on rows that a fit has not seen.

pub mod folds;
pub mod leave_one_out;
pub mod moving_means;
mod ridge_path;
pub(crate) mod summaries;
