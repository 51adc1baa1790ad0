//! How a fit gets its covariance when fixed effects were taken out of its data first.

use super::sandwich;
use crate::Result;
use crate::effects::Leverage;
use crate::fit::{Fit, Precision, Sandwich};
use crate::table::Data;
use std::cell::Cell;

#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    pub sandwich: Option<Sandwich<'a>>,
    /// The effects' parameters, and those of them that a clustered covariance does not count.
    pub absorbed_parameters: u64,
    pub nested_parameters: u64,
    /// For HC2 and HC3.
    pub leverage: Option<&'a Leverage<'a>>,
    /// The highest precision that the rows of any fit have needed so far.
    pub row_precision: &'a Cell<Precision>,
}

impl<'a> Recipe<'a> {
    pub fn with_sandwich(&self, sandwich: Option<Sandwich<'a>>) -> Self {
        Self { sandwich, ..*self }
    }

    /// The fit of `data` with the effects counted in its degrees of freedom, and with its sandwich.
    pub fn apply(&self, mut fit: Fit, data: &Data) -> Result<Fit> {
        fit.set_residual_freedom(fit.residual_freedom.saturating_sub(self.absorbed_parameters));
        let mut precision = Precision::Float;
        fit = match (self.sandwich, self.leverage) {
            (Some(kind @ (Sandwich::Hc2 | Sandwich::Hc3)), Some(leverage)) => {
                let power = if matches!(kind, Sandwich::Hc2) { 1 } else { 2 };
                let residuals;
                (residuals, precision) = leverage.adjusted_residuals(&fit, data, power)?;
                fit = sandwich::with_covariance(&fit, data, Sandwich::Given(&residuals), 0)?;
                fit.accuracy.variance_error = fit.accuracy.variance_error.max(leverage.error);
                fit
            }
            (Some(kind), _) => sandwich::with_covariance(&fit, data, kind, self.nested_parameters)?,
            (None, _) => fit,
        };
        self.row_precision.set(self.row_precision.get().max(precision).max(fit.row_precision()));
        Ok(fit)
    }
}
