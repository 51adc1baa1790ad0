//! Ways to build or use [`crate::moments::Moments`].

pub mod basis;
pub mod descent;
pub mod fit;
pub mod groups;
pub mod leave_one_out;
pub mod metrics;
mod positive;
pub mod predict;
mod projection;
pub mod record;
pub mod robust;
pub mod rolling;
mod solution;
mod solution_state;
mod statistics;
mod system;
pub mod wide;

pub use solution::Solution;
