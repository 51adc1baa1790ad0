//! Dense kernels that know nothing of statistics.

mod checks;
pub(crate) mod combine;
pub(crate) mod compensated;
pub(crate) mod conjugate;
pub(crate) mod eigen;
mod equilibrated;
mod gauss_jordan;
pub(crate) mod gram;
pub(crate) mod growing_factor;
pub mod matmul;
pub(crate) mod null_space;
mod refinement;
pub mod solve;
pub(crate) mod sweep;
