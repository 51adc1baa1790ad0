//! The ways to a [`crate::fit::Fit`]. [`crate::fit::fit`] chooses among them.

pub(crate) mod anchoring;
mod dependence;
pub mod descent;
pub(crate) mod dual;
pub(crate) mod equations;
pub(crate) mod estimate;
pub mod instruments;
pub(crate) mod iterative;
pub mod lasso;
pub(crate) mod normal;
mod perfect;
pub(crate) mod positive;
mod refinement;
pub(crate) mod solution;
mod tolerances;
