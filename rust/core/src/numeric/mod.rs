//! Numbers: the two precisions, vectors of them, units, and the thresholds that judge them.

#[macro_use]
pub mod simd;

pub mod real;
pub mod thresholds;
mod units;

pub use units::Units;
