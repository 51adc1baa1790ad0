//! Fits without one row, for the few rows that sway a fit too much for the usual shortcuts.
//!
//! The shortcuts subtract: a leverage from 1, or a row's share from the residual sum of squares.
//! Where that would cancel, the other rows are fitted and the row is predicted from them.

use crate::Result;
use crate::fit::{Fit, Objective};
use crate::moments::{Moments, each_complement};
use crate::numeric::real::{Dd, dot, scaled};
use crate::runtime::memory;
use crate::solvers::normal::{fit_rows, fit_summary};
use crate::table::{Data, Rows};

/// What the other rows say of one row, in the units of the whole fit.
pub struct Deleted {
    pub row: usize,
    pub root_weight: f64,
    /// The square root of one minus the leverage. It is 0 if the row alone decides a coefficient.
    pub root_slack: f64,
    /// For each target, the row's value less its prediction.
    pub errors: Vec<f64>,
    /// For each target, the root of the other rows' residual sum of squares.
    pub residual_norms: Vec<f64>,
}

/// `rows` must be present in `data`, which `fit` was fitted to with the penalty `alpha`.
pub fn delete_each(
    fit: &Fit,
    data: &Data,
    alpha: f64,
    mut rows: Vec<usize>,
) -> Result<Vec<Deleted>> {
    let mut deleted = Vec::with_capacity(rows.len());
    if rows.is_empty() {
        return Ok(deleted);
    }
    rows.sort_unstable();
    let summarize = |rows: &[usize]| Moments::from_data(&data.select(Rows::List(rows))?);
    let mut others = memory::collect((0..data.rows.len()).map(|i| data.rows.get(i)))?;
    others.retain(|row| rows.binary_search(row).is_err());
    let objectives = [Objective::new(fit.coefficients.has_intercept, alpha, fit.targets())];
    each_complement(
        summarize(&others)?,
        0..rows.len(),
        &|moments, run| moments.merge(&summarize(&rows[run])?),
        &mut |k, moments| {
            let mut without =
                (moments.rows > 0).then(|| fit_summary(&moments, &objectives)).transpose()?;
            if without.as_ref().is_some_and(|own| alpha == 0.0 && hides_residuals(own)) {
                let mut rest = memory::with_capacity(data.rows.len())?;
                rest.extend(others.iter().chain(&rows));
                rest.swap_remove(others.len() + k);
                without = Some(fit_rows(&data.select(Rows::List(&rest))?, &objectives)?);
            }
            deleted.push(compare(fit, without.as_ref(), rows[k], &summarize(&rows[k..=k])?)?);
            Ok(())
        },
    )?;
    Ok(deleted)
}

/// Whether a fit of a summary has residuals that only the rows could measure.
fn hides_residuals(fit: &Fit) -> bool {
    let is_perfect = (0..fit.targets()).any(|target| fit.is_perfect(target));
    fit.residual_freedom > 0 && (fit.hides_residuals() || is_perfect)
}

/// `own` is the summary of the row alone, and `without` the fit of the others if there are any.
fn compare(fit: &Fit, without: Option<&Fit>, row: usize, own: &Moments) -> Result<Deleted> {
    let root_weight_in = |fit: &Fit| {
        scaled(own.weight.hi.sqrt(), (own.units.weight - fit.coefficients.units.weight) / 2)
    };
    let mut deleted = Deleted {
        row,
        root_weight: root_weight_in(fit),
        root_slack: 0.0,
        errors: vec![f64::NAN; fit.targets()],
        residual_norms: vec![f64::NAN; fit.targets()],
    };
    let Some(without) = without else { return Ok(deleted) };
    let model = &without.coefficients;
    let p = fit.features();
    let gap = |j: usize| {
        own.mean[j].scaled(own.units.columns[j] - model.units.columns[j]) - model.center[j]
    };
    let gaps: Vec<Dd> = (0..own.width).map(gap).collect();
    let weight_change = (model.units.weight - fit.coefficients.units.weight) / 2;
    for target in 0..fit.targets() {
        let change = model.target_exponent(target) - fit.coefficients.target_exponent(target);
        let error = gaps[p + target] - dot(model.slopes_of(target), &gaps);
        deleted.errors[target] = scaled(error.hi, change);
        let squares =
            if without.is_perfect(target) { 0.0 } else { without.squares[target].residual };
        deleted.residual_norms[target] = scaled(squares.sqrt(), change + weight_change);
    }
    if without.rank.independent >= fit.rank.independent {
        // With `g` the row's leverage under the other rows, one minus its own is `1 / (1 + g)`.
        let of_intercept = f64::from(model.has_intercept) / without.sample.weight.hi.sqrt();
        let whitening = without.bread()?.whitening()?;
        let whitened = whitening.chunks_exact(p.max(1)).map(|row| dot(row, &gaps).hi);
        let norm = whitened.fold(of_intercept, f64::hypot) * root_weight_in(without);
        deleted.root_slack = 1.0 / norm.hypot(1.0);
    }
    Ok(deleted)
}
