//! A penalty, and the minimiser at it.

use crate::numeric::real::Dd;

/// The objective is `‖r‖²/(2·Σw) + l1·‖β‖₁ + l2·‖β‖²/2`, with weighted residuals `r`.
#[derive(Clone, Copy)]
pub struct Penalty {
    pub l1: Dd,
    pub l2: Dd,
}

impl Penalty {
    pub fn new(alpha: f64, l1_ratio: f64) -> Self {
        Self { l1: Dd::product(alpha, l1_ratio), l2: Dd::from(alpha) * Dd::sum(1.0, -l1_ratio) }
    }
}

/// A feature whose slope is not 0, in the user's units.
#[derive(Clone, Copy)]
pub struct Term {
    pub column: usize,
    pub slope: Dd,
    /// 0 without an intercept.
    pub mean: Dd,
}

/// The minimiser for one target and one penalty.
#[derive(Clone)]
pub struct Point {
    pub terms: Vec<Term>,
    /// The next four are in units of 2 to this power.
    pub(crate) exponent: i32,
    pub(crate) target_mean: Dd,
    /// The mean squares of the target and of the residuals.
    pub(crate) variance: f64,
    pub(crate) residual_variance: f64,
    /// The root mean square of the error of fitted values that are computed in `f64`.
    pub(crate) fit_error: f64,
    pub duality_gap: f64,
    /// The estimated relative error of the standardised slopes.
    pub error: f64,
    pub(crate) is_double_double: bool,
    /// How often the optimality conditions were checked.
    pub rounds: usize,
}
