//! What follows from a fit: its covariance and statistics, and answers for each row.

pub mod covariance;
pub(crate) mod deletion;
pub mod influence;
mod meat;
pub mod predict;
pub(crate) mod projection;
pub(crate) mod sandwich;
mod statistics;
