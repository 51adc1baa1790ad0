//! Checks of a fit's assumptions: collinearity, uneven noise, and noise that persists.

use super::influence::is_residual;
use super::predict::predict;
use super::projection::{Projected, Projection};
use crate::fit::ladder::climb;
use crate::fit::{Coefficients, Fit, Objective};
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::runtime::memory;
use crate::solvers::normal;
use crate::table::{Data, Dense, Rows, Table};
use crate::{Result, require};

/// Statistics of one target's residuals, each times the root of its weight.
pub struct ResidualChecks {
    /// Koenker's form: the rows times the R² of the squared residuals on the features.
    pub breusch_pagan: f64,
    pub breusch_pagan_freedom: usize,
    pub durbin_watson: f64,
}

/// Writes each row's residual for each target. These keep their digits beside a large offset, which
/// `y` less a prediction would not.
pub fn residuals(fit: &Fit, data: &Data, out: &mut [f64]) -> Result<()> {
    require!(data.targets() > 0, "y has no columns");
    let unweighted = Data { weights: None, ..*data };
    climb!(fit.row_precision(), |T| {
        let write = |room: &mut Projected<T>, _: &mut (), _: Rows, out: &mut [f64]| {
            for target in 0..fit.targets() {
                let exponent = fit.coefficients.target_exponent(target);
                let rows = out.chunks_exact_mut(fit.targets()).zip(room.tile.column(target));
                rows.for_each(|(out, &residual)| out[target] = scaled(residual, exponent));
            }
        };
        Projection::<T>::new(fit, &unweighted, false)?.map_rows(out, || Ok(()), write).map(Some)
    })
}

/// Checks the [`residuals`] of the fitted rows, which `order` lists in time. Gives `None` if they
/// do not add up as those of the fit do.
pub fn check_residuals(
    fit: &Fit,
    data: &Data,
    residuals: &[f64],
    order: Rows,
) -> Result<Option<Vec<ResidualChecks>>> {
    let present = data.select(order)?.present_rows()?;
    let rows = present.as_deref().map_or(order, Rows::List);
    let weights = data.select(rows)?.all_weights()?;
    let model = &fit.coefficients;
    let mut checks = Vec::new();
    for target in 0..fit.targets() {
        let weighted = |i: usize| {
            let residual = residuals[rows.get(i) * fit.targets() + target];
            scaled(residual, -model.target_exponent(target))
                * scaled(weights[i], -model.units.weight).sqrt()
        };
        let series = memory::collect((0..rows.len()).map(weighted))?;
        let squares = dot(&series, &series);
        let is_same = fit.is_perfect(target) && squares <= 2.0 * rounding_of_rows(fit, target)
            || is_residual(fit, target, squares);
        if rows.len() as u64 != fit.sample.rows || !is_same {
            return Ok(None);
        }
        let steps: f64 = series.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
        let spread = fit_squares(data, rows, &series, squares)?;
        let unless_perfect = |value| if fit.is_perfect(target) { f64::NAN } else { value };
        checks.push(ResidualChecks {
            breusch_pagan: unless_perfect(rows.len() as f64 * spread.r2(0)),
            breusch_pagan_freedom: spread.rank.independent,
            durbin_watson: unless_perfect(steps / squares),
        });
    }
    Ok(Some(checks))
}

/// The most that rounding leaves of the squared residuals of a perfect fit.
fn rounding_of_rows(fit: &Fit, target: usize) -> f64 {
    let squares = fit.squares[target];
    squares.rounding + f64::EPSILON * squares.total()
}

/// The regression of the squared residuals on the features and an intercept.
fn fit_squares(data: &Data, rows: Rows, series: &[f64], total: f64) -> Result<Fit> {
    let mut squares = memory::zeros::<f64>(data.x.rows())?;
    for (i, residual) in series.iter().enumerate().filter(|_| total > 0.0) {
        squares[rows.get(i)] = residual / total * residual;
    }
    let y = Table::from(Dense::from_rows(&squares, 1));
    let objective = Objective { omits_dependent: true, ..Objective::new(true, 0.0, 1) };
    normal::fit_rows(&Data { y: &y, weights: None, rows, ..*data }, &[objective])
}

/// How many times larger each slope's classical variance is than if the other features were
/// uncorrelated with its own. It is infinite for a dependent feature, and NaN for an omitted one.
pub fn variance_inflation(fit: &Fit) -> Result<Vec<f64>> {
    let moments = fit.summary()?;
    let variances = &fit.bread()?.variances;
    let of_dependent = if fit.rank.omits_dependent { f64::NAN } else { f64::INFINITY };
    let inflation = |j: usize| match fit.rank.identified[j] {
        true => variances[j] * moments.squares(j, fit.coefficients.has_intercept),
        false => of_dependent,
    };
    Ok((0..fit.features()).map(inflation).collect())
}

/// Writes what is left of one feature in each row, after its regression on all the others.
pub fn partial_feature(fit: &Fit, feature: usize, x: &Table, out: &mut [f64]) -> Result<()> {
    let p = fit.features();
    require!(feature < p && fit.rank.identified[feature], "feature {feature} has no estimate");
    let q = fit.parameters();
    let loadings = fit.loadings::<Dd>(&fit.bread()?.whitening()?)?;
    // The regression is the feature's column of the inverse, over its entry on the diagonal.
    let inverse = |j: usize| dot(&loadings[j * q..][..q], &loadings[feature * q..][..q]);
    let diagonal = inverse(feature);
    let model = &fit.coefficients;
    let coefficients = Coefficients {
        features: p,
        has_intercept: model.has_intercept,
        units: model.units.select((0..p).chain([feature])),
        center: model.center[..p].iter().copied().chain([Dd::ZERO]).collect(),
        slopes: (0..p).map(|j| inverse(j) / diagonal).collect(),
    };
    predict(&Fit::predicting(coefficients), x, out).map(drop)
}
