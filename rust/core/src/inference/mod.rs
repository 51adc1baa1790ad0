//! What follows from a fit: its covariance, statistics and tests, and answers for each row.

pub mod combinations;
pub mod covariance;
pub(crate) mod deletion;
pub mod diagnostics;
pub mod hypothesis;
pub mod influence;
mod meat;
mod newey_west;
pub mod predict;
pub(crate) mod projection;
pub(crate) mod recipe;
pub(crate) mod sandwich;
mod statistics;
