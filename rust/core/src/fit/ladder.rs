//! The ladder of precisions: `f64`, `f64` refined against exact residuals, and double-double.
//!
//! Work is written once, generic over the precision, and gives up with `None` where its own error
//! estimate says that `f64` will not do. [`climb!`] is the only place that then tries again.
//! Refinement is part of an attempt: see `solvers::refinement`.

use crate::numeric::real::Real;

/// A rung of the ladder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Float,
    Refined,
    DoubleDouble,
}

impl Precision {
    pub const ALL: [Self; 3] = [Self::Float, Self::Refined, Self::DoubleDouble];

    pub(crate) fn of<T: Real>(is_refined: bool) -> Self {
        match (T::IS_DOUBLE_DOUBLE, is_refined) {
            (true, _) => Self::DoubleDouble,
            (false, true) => Self::Refined,
            (false, false) => Self::Float,
        }
    }

    pub fn name(self) -> &'static str {
        ["float64", "refined", "double-double"][self as usize]
    }
}

/// Whether an attempt at precision `T` should give up. At the top there is nowhere to go.
#[inline(always)]
pub(crate) fn must_climb<T: Real>(is_accurate: bool) -> bool {
    !T::IS_DOUBLE_DOUBLE && !is_accurate
}

/// Evaluates an attempt with `T` as `f64`, unless the start is above that, and then as
/// double-double if it gave `Ok(None)`. An attempt may give that only after [`must_climb`].
macro_rules! climb {
    ($start:expr, |$T:ident| $attempt:expr) => {{
        let in_float: $crate::Result<_> = if $start < $crate::fit::Precision::DoubleDouble {
            type $T = f64;
            $crate::numeric::simd::once(|| $attempt)()
        } else {
            Ok(None)
        };
        match in_float {
            Ok(Some(answer)) => Ok(answer),
            Ok(None) => {
                type $T = $crate::numeric::real::Dd;
                let in_double_double: $crate::Result<_> =
                    $crate::numeric::simd::once(|| $attempt)();
                in_double_double.map(|answer| answer.expect("double-double is the last rung"))
            }
            Err(error) => Err(error),
        }
    }};
}
pub(crate) use climb;
