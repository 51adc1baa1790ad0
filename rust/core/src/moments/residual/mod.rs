//! The residuals of some regressions, and their products with the features, which refinement needs.

mod inferred;
mod measured;
pub mod plain;

pub use inferred::infer;
pub use measured::measure;

use crate::numeric::real::Dd;

/// A column of `[X y]` as `constant + X·slopes`, but for residuals. At `f64` precision the slopes
/// must have no low parts.
#[derive(Clone, Copy)]
pub struct Regression<'a> {
    pub column: usize,
    pub slopes: &'a [Dd],
    pub constant: Dd,
}

/// What is known of a regression's residuals `r`, about their mean or else about 0.
pub struct Residuals {
    /// `Xᵀr`.
    pub with_features: Vec<Dd>,
    pub squares: Dd,
    /// The mean of the column, as these residuals and the summary's other means imply it.
    pub column_mean: Dd,
    /// The error of each entry of `Xᵀr`, relative to its feature's norm.
    pub product_error: f64,
    /// The norm of the error of `r` itself.
    pub residual_error: f64,
    pub squares_error: f64,
}
