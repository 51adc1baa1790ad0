//! The one way from data to a fitted model. The solver is chosen here.

use super::{Fit, Objective, Spec, check_shape};
use crate::inference::sandwich;
use crate::moments::Moments;
use crate::numeric::thresholds::{ALWAYS_TALL_FEATURES, MOST_FEATURES_KEPT, MOST_FEATURES_RETRIED};
use crate::solvers::{dual, iterative, normal, positive};
use crate::table::Data;
use crate::{Result, require};
use std::sync::Arc;

/// Whether a table of this shape is better solved in the n×n form.
pub(crate) fn suits_dual_form(data: &Data) -> bool {
    data.features() > data.rows.len().max(ALWAYS_TALL_FEATURES)
}

/// Whether the p×p form is affordable where the n×n form has failed.
pub(crate) fn may_retry_as_tall(data: &Data) -> bool {
    data.features() <= MOST_FEATURES_RETRIED
}

/// Fits the rows.
pub fn fit(data: &Data, spec: &Spec) -> Result<Fit> {
    let is_mean = spec.intercept && !spec.positive && spec.alphas == [0.0];
    check_shape(data.rows.len(), data.features() + usize::from(is_mean), data.targets())?;
    let objectives = spec.objectives(data.targets())?;
    if spec.positive {
        return positive::fit_rows(data, &objectives);
    }
    if spec.sandwich.is_none()
        && !spec.omits_dependent
        && let Some(fit) = iterative::fit(data, &objectives)?
    {
        return Ok(fit);
    }
    let fit = fit_directly(data, &objectives)?;
    match spec.sandwich.filter(|_| fit.covariance.is_some()) {
        Some(kind) => sandwich::with_covariance(&fit, data, kind, 0),
        None => Ok(fit),
    }
}

/// Fits by eliminating the smaller of the two square matrices.
pub(crate) fn fit_directly(data: &Data, objectives: &[Objective]) -> Result<Fit> {
    if suits_dual_form(data) && !objectives[0].omits_dependent {
        let is_kept = data.features() <= MOST_FEATURES_KEPT;
        let moments = is_kept.then(|| Moments::from_data(data).map(Arc::new)).transpose()?;
        let fit = dual::fit(data, objectives, moments)?;
        if !may_retry_as_tall(data) || fit.is_accurate()? {
            return Ok(fit);
        }
    }
    normal::fit_rows(data, objectives)
}

/// Fits a summary whose rows are no longer at hand.
pub fn fit_moments(moments: &Arc<Moments>, spec: &Spec) -> Result<Fit> {
    check_shape(1, moments.features(), moments.targets())?;
    require!(spec.sandwich.is_none(), "a robust covariance needs the rows, not only their moments");
    let objectives = spec.objectives(moments.targets())?;
    if spec.positive {
        positive::fit(moments, &objectives)
    } else {
        normal::fit_summary(moments, &objectives)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::Precision;
    use crate::table::{Dense, Table};

    fn fitted(x: &[f64], features: usize, y: &[f64]) -> Fit {
        let x = Table::from(Dense::from_rows(x, features));
        let y = Table::from(Dense::from_rows(y, 1));
        fit(&Data::new(&x, &y, None).unwrap(), &Spec::default()).unwrap()
    }

    #[test]
    fn a_raw_polynomial_is_exact() {
        let x: Vec<f64> = (2010..=2020).flat_map(|t| [f64::from(t), f64::from(t * t)]).collect();
        let y: Vec<f64> = (2010..=2020).map(|t| f64::from((t - 2015) * (t - 2015))).collect();
        let line = fitted(&x, 2, &y).coefficients;
        assert_eq!(
            [line.slope(0, 0), line.slope(0, 1), line.intercept(0)],
            [-4030.0, 1.0, 4_060_225.0]
        );
    }

    #[test]
    fn a_repeated_column_shares_its_slope() {
        let fit = fitted(&[1.0, 1.0, 2.0, 2.0, 4.0, 4.0], 2, &[3.0, 5.0, 9.0]);
        assert_eq!([fit.coefficients.slope(0, 0), fit.coefficients.slope(0, 1)], [1.0, 1.0]);
        assert_eq!(fit.rank.identified, [false, false, true]);
    }

    #[test]
    fn the_precision_follows_the_condition_number() {
        let precision = |gap: f64| {
            let rows = (0..30_000).map(|k| (f64::from(k).sin(), f64::from(3 * k).cos()));
            let x: Vec<f64> = rows.clone().flat_map(|(a, b)| [a, a + gap * b]).collect();
            let y: Vec<f64> = rows.map(|(a, b)| 5.0 + 2.0 * a + b + a * b).collect();
            fitted(&x, 2, &y).accuracy.precision
        };
        assert_eq!([1.0, 5e-3, 1e-6].map(precision), Precision::ALL);
    }
}
