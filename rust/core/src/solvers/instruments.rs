//! Two-stage least squares.
//!
//! The features are the exogenous `W`, the endogenous `E`, and the excluded instruments `Z`. With
//! `Ê` the fit of `E` on `[W Z]`, the slopes `β` are those of `y` on `[W Ê]`, but the residuals are
//! `y − [W E]β`. Those are also the residuals of `y − (E − Ê)β` on `[W Ê]`. So one ordinary fit
//! has the right slopes, bread and residuals, and every covariance and test follows from it.
//!
//! Each regression is of combinations of the same columns, so one summary serves them all. Only a
//! robust covariance reads the rows again.

use super::normal::fit_summary;
use crate::fit::{Fit, Objective, Sandwich};
use crate::inference::combinations::Combinations;
use crate::inference::hypothesis::FTest;
use crate::inference::recipe::Recipe;
use crate::moments::{Combination, Combined, Moments};
use crate::numeric::real::{Dd, Real};
use crate::table::Data;
use crate::{Result, require};
use std::ops::Range;
use std::sync::Arc;

/// How many of the last features are endogenous, and then how many are excluded instruments.
#[derive(Clone, Copy, Debug)]
pub struct Instruments {
    pub endogenous: usize,
    pub excluded: usize,
}

/// A test, with the degrees of freedom of its denominator.
#[derive(Clone, Copy)]
pub struct Test {
    pub result: FTest,
    pub test_freedom: u64,
}

/// What two-stage least squares finds beside its fit.
pub struct Stages {
    /// Of each endogenous feature on `[W Z]`.
    pub first: Fit,
    /// For each, the test that the excluded instruments add nothing.
    pub strength: Vec<Test>,
    /// The test that all instruments agree. `f` times `freedom` is Sargan's or Hansen's χ².
    pub overidentification: Test,
    /// The test that least squares would do as well.
    pub endogeneity: Test,
    /// Of `y` on `[W E]`.
    pub least_squares: Fit,
}

struct Regressions<'a> {
    data: &'a Data<'a>,
    moments: Moments,
    intercept: bool,
}

fn columns(range: Range<usize>) -> Vec<Combination> {
    range.map(Combination::column).collect()
}

fn test_of(fit: &Fit, target: usize, features: Range<usize>) -> Result<Test> {
    let result = Combinations::new(fit, target)?.test_leaving_out(&[features.collect()])?[0];
    Ok(Test { result, test_freedom: fit.covariance.as_ref().map_or(0, |own| own.test_freedom) })
}

/// A target's slope in the user's units.
fn slope(fit: &Fit, target: usize, j: usize) -> Dd {
    let model = &fit.coefficients;
    model.slopes_of(target)[j].scaled(model.target_exponent(target) - model.units.columns[j])
}

impl Regressions<'_> {
    fn fit(&self, features: &[Combination], targets: &[Combination]) -> Result<Fit> {
        let moments = Arc::new(self.moments.combined(features, targets)?);
        let objective = Objective::new(self.intercept, 0.0, targets.len());
        fit_summary(&moments, &[Objective { omits_dependent: true, ..objective }])
    }

    /// The fit with the covariance of the recipe.
    fn finish(
        &self,
        fit: Fit,
        (features, targets): (&[Combination], &[Combination]),
        recipe: &Recipe,
    ) -> Result<Fit> {
        if recipe.sandwich.is_none() {
            return recipe.apply(fit, self.data);
        }
        let x = Combined::new(self.data, features)?;
        let y = Combined::new(self.data, targets)?;
        recipe.apply(fit, &Data::new(&x.table()?, &y.table()?, self.data.weights)?)
    }

    fn fit_with(&self, sides: (&[Combination], &[Combination]), recipe: &Recipe) -> Result<Fit> {
        self.finish(self.fit(sides.0, sides.1)?, sides, recipe)
    }

    /// The score test that the instruments do not explain the residuals: the Wald test of their
    /// regression, with the covariance that it would have if its slopes were 0.
    fn overidentification(
        &self,
        features: &[Combination],
        residuals: Combination,
        tested: Range<usize>,
        recipe: &Recipe,
    ) -> Result<Test> {
        let targets = [residuals];
        let mut fit = self.fit(features, &targets)?;
        let independent = tested.clone().filter(|&j| fit.rank.identified[j]).count();
        if independent == 0 {
            return test_of(&fit, 0, 0..0);
        }
        let estimates = fit.coefficients.clone();
        fit.coefficients.slopes.fill(Dd::ZERO);
        fit.squares[0].residual = fit.squares[0].total();
        fit.squares[0].explained = 0.0;
        let sandwich = recipe.sandwich.map(|sandwich| match sandwich {
            Sandwich::Hc1 | Sandwich::Hc2 | Sandwich::Hc3 => Sandwich::Hc0,
            other => other,
        });
        let fit = self.finish(fit, (features, &targets), &recipe.with_sandwich(sandwich))?;
        let mut test = test_of(&Fit { coefficients: estimates, ..fit.clone() }, 0, tested)?;
        // The statistic has none of the covariance's corrections for few rows or clusters. It only
        // allows for the share of the residuals that the effects have taken.
        let rows = fit.sample.rows as f64;
        let freedom = fit.residual_freedom as f64;
        let nested = recipe.nested_parameters;
        let correction = match sandwich {
            Some(Sandwich::Cluster(_)) => {
                (1.0 + 1.0 / test.test_freedom as f64) * (rows - 1.0) / (freedom + nested as f64)
            }
            None | Some(Sandwich::NeweyWest(_)) => rows / freedom,
            Some(_) => 1.0,
        };
        let absorbed = recipe.absorbed_parameters - nested - u64::from(nested > 0);
        test.result.f *= correction * (1.0 - absorbed as f64 / rows);
        Ok(test)
    }
}

/// Fits the one target. The result has the features `[W E]`.
pub(crate) fn fit(
    data: &Data,
    intercept: bool,
    counts: Instruments,
    recipe: &Recipe,
) -> Result<(Fit, Stages)> {
    let all = data.features();
    require!(data.targets() == 1, "instruments need one target, but y has {}", data.targets());
    require!(
        counts.endogenous > 0 && counts.endogenous.saturating_add(counts.excluded) <= all,
        "there must be an endogenous term, and no more terms than X has"
    );
    let p = all - counts.excluded;
    let exogenous = p - counts.endogenous;
    let regressions = Regressions { data, moments: Moments::from_data(data)?, intercept };
    let y = [Combination::column(all)];
    let least_squares = regressions.fit(&columns(0..p), &y)?;
    let needed = (exogenous..p).filter(|&j| least_squares.rank.identified[j]).count();

    let instruments = [columns(0..exogenous), columns(p..all)].concat();
    let excluded = exogenous..instruments.len();
    let first = regressions.fit_with((&instruments, &columns(exogenous..p)), recipe)?;
    let usable = excluded.clone().filter(|&j| first.rank.identified[j]).count();
    require!(
        usable >= needed,
        "there are {needed} endogenous terms but {usable} instruments{}; each needs one",
        if usable < counts.excluded { " that add to the other terms and effects" } else { "" }
    );
    let strength = (0..counts.endogenous).map(|target| test_of(&first, target, excluded.clone()));
    let strength = strength.collect::<Result<_>>()?;

    let predicted = |target: usize| {
        // A term that the others or the effects absorb stays out.
        if !least_squares.rank.identified[exogenous + target] {
            return Combination::default();
        }
        let terms = (0..exogenous).chain(p..all).enumerate();
        let parts = terms.map(|(j, column)| (column, slope(&first, target, j))).collect();
        Combination { constant: first.coefficients.precise_intercept(target), parts }
    };
    let predicted: Vec<Combination> = (0..counts.endogenous).map(predicted).collect();
    let features = [columns(0..exogenous), predicted.clone()].concat();
    let second = regressions.fit(&features, &y)?;
    let identified = (exogenous..p).filter(|&j| second.rank.identified[j]).count();
    require!(
        identified == needed,
        "there are {needed} endogenous terms, but the {usable} instruments identify only \
         {identified} of them"
    );

    let mut corrected = y[0].clone();
    let mut residuals = y[0].clone();
    residuals.constant = -second.coefficients.precise_intercept(0);
    for j in 0..p {
        residuals.add(-slope(&second, 0, j), &Combination::column(j));
    }
    for (j, own) in (exogenous..).zip(&predicted) {
        corrected.add(-slope(&second, 0, j), &Combination::column(j));
        corrected.add(slope(&second, 0, j), own);
    }
    let fit = regressions.fit_with((&features, &[corrected]), recipe)?;

    let with_instruments = [features, columns(p..all)].concat();
    let overidentification =
        regressions.overidentification(&with_instruments, residuals, p..all, recipe)?;
    let controlled = regressions.fit_with((&[columns(0..p), predicted].concat(), &y), recipe)?;
    let endogeneity = test_of(&controlled, 0, p..p + counts.endogenous)?;
    Ok((fit, Stages { first, strength, overidentification, endogeneity, least_squares }))
}
