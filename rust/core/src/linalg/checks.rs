//! What `solve` and `inv` require of their operands and results.

use crate::numeric::real::all_finite;
use crate::table::Dense;
use crate::{Error, Result, require};

pub(super) fn check_finite(argument: &'static str, matrix: Dense) -> Result<()> {
    for row in 0..matrix.rows() {
        if let Some(column) = (0..matrix.columns()).find(|&j| !matrix.get(row, j).is_finite()) {
            return Err(Error::NotFinite { argument, row, column, value: matrix.get(row, column) });
        }
    }
    Ok(())
}

pub(super) fn check_range(result: &[f64]) -> Result<()> {
    require!(with_simd!(|_| all_finite(result)), "the result is too large for float64");
    Ok(())
}
