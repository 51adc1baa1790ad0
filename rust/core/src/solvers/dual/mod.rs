//! More columns than rows, through the n×n form: `β = Xᵀa` where `(XXᵀ + αI)·a = y`.
//!
//! `XXᵀ` is the summary of the transposed table, and is centred afterwards. Centring makes the
//! roots of the weights a null vector, so a multiple of their outer product is added. That changes
//! no solution, since the centred `y` has no part along them.

mod kernel;
mod large_columns;
mod leave_one_out;
mod problem;
mod slopes;

pub use leave_one_out::ridge_errors;
pub use slopes::fit;
