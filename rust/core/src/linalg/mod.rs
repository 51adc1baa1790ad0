//! Dense kernels that know nothing of statistics.

pub(crate) mod combine;
pub(crate) mod eigen;
mod gauss_jordan;
pub(crate) mod gram;
pub mod matmul;
pub(crate) mod null_space;
pub mod solve;
pub(crate) mod sweep;
