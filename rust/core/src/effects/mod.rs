//! Fixed effects: taking a coefficient for every level of some categories out of each column.
//!
//! With `D` the dummies of all levels, least squares on `[X D]` has the slopes and residuals of
//! least squares on what `D` leaves of `X` and `y`. To find that:
//!
//! 1. The effect with the most levels is eliminated exactly, by its groups' means. That leaves a
//!    system `S` for the other effects' levels: see `system`.
//! 2. Conjugate gradients solve it. If they are slow, `S` is formed, and then factored: see
//!    `conjugate`.
//! 3. The solution is subtracted from the rows without rounding, and what is left is measured.
//!    Steps 2 and 3 repeat until a bound on the error is met: see `absorb`.

mod absorb;
mod conjugate;
mod factor;
mod graph;
mod levels;
mod leverage;
mod system;
mod within;

pub(crate) use absorb::absorb;
pub(crate) use graph::Graph;
pub use graph::{Components, drop_singletons};
pub(crate) use levels::Levels;
pub(crate) use leverage::Leverage;

/// Columns are taken this many at a time, one in each lane of a vector.
const LANES: usize = 4;

type Lanes<T = f64> = [T; LANES];

#[inline(always)]
fn lanes<T>(value: impl FnMut(usize) -> T) -> Lanes<T> {
    std::array::from_fn(value)
}

/// Adds `factor` times `values` to `sums`.
#[inline(always)]
fn add_times(sums: &mut Lanes, factor: f64, values: Lanes) {
    *sums = lanes(|lane| sums[lane] + factor * values[lane]);
}
