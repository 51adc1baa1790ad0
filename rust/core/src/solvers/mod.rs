//! The ways to a [`crate::fit::Fit`]. [`crate::fit::fit`] chooses among them.

mod dependence;
pub mod descent;
pub(crate) mod dual;
pub(crate) mod estimate;
pub(crate) mod normal;
pub(crate) mod positive;
mod refinement;
pub(crate) mod solution;
pub(crate) mod system;
