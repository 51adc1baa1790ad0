//! What to fit ([`Spec`]), what comes back ([`Fit`]), and the one way between them ([`fit`]).

mod coefficients;
mod entry;
pub(crate) mod ladder;
mod result;
mod spec;
mod state;
mod structural;
mod version1;

pub use crate::solvers::anchoring::summarize;
pub use coefficients::Coefficients;
pub use entry::{fit, fit_moments};
pub(crate) use entry::{fit_directly, may_retry_as_tall, suits_dual_form};
pub use ladder::Precision;
pub use result::{Accuracy, Fit, Rank, Reduction, Sample, Solver, Squares};
pub(crate) use spec::{Objective, check_present, check_shape};
pub use spec::{Sandwich, Spec, Timeline};
pub use structural::{Effects, StructuralFit, Structure, fit_structural};
