//! The test error of each fold: from one summary for each, or by refitting a table too wide for that.

use super::summaries::FoldSummaries;
use crate::fit::{Fit, Spec, fit, fit_moments, suits_dual_form};
use crate::inference::predict::predict;
use crate::metrics::{self, Metric};
use crate::moments::Moments;
use crate::numeric::real::Dd;
use crate::runtime::memory;
use crate::solvers::iterative;
use crate::table::{Data, Dense, Rows, Table};
use crate::{Result, require};
use std::sync::Arc;

/// One fold. A row that is given twice counts twice.
#[derive(Clone, Copy)]
pub struct Split<'a> {
    /// `None` for all the rows that are not tested.
    pub train: Option<Rows<'a>>,
    pub test: Rows<'a>,
}

impl Split<'_> {
    /// Those of a table with so many rows.
    pub(crate) fn training_rows(&self, count: usize) -> Result<Vec<usize>> {
        if let Some(train) = self.train {
            return memory::collect((0..train.len()).map(|i| train.get(i)));
        }
        let mut is_tested = memory::zeros::<bool>(count)?;
        (0..self.test.len()).for_each(|i| is_tested[self.test.get(i)] = true);
        let mut rows = memory::collect(0..count)?;
        rows.retain(|&row| !is_tested[row]);
        Ok(rows)
    }
}

#[derive(Default)]
pub struct FoldErrors {
    /// By fold, penalty and target.
    pub mean_squares: Vec<f64>,
    /// The variance of the test rows, by fold and target. It is NaN for fewer than two rows.
    pub variances: Vec<f64>,
    /// The first of the fits that deserves a warning.
    pub fit_to_warn_of: Option<Fit>,
}

impl FoldErrors {
    fn add(&mut self, fit: Fit, mean_squares: Vec<f64>) -> Result<()> {
        self.mean_squares.extend(mean_squares);
        if self.fit_to_warn_of.is_none()
            && (fit.rank.independent < fit.features() || !fit.is_accurate()?)
        {
            self.fit_to_warn_of = Some(fit);
        }
        Ok(())
    }

    fn add_variances(&mut self, rows: u64, deviations: &[f64]) {
        self.variances
            .extend(deviations.iter().map(|sd| if rows > 1 { sd * sd } else { f64::NAN }));
    }

    fn add_summaries(
        &mut self,
        train: &Arc<Moments>,
        test: &Moments,
        specs: &[Spec],
    ) -> Result<()> {
        self.add_variances(test.rows, &test.deviations()[test.features..]);
        specs.iter().try_for_each(|spec| {
            let fit = fit_moments(train, spec)?;
            let mean_squares = fit.mean_squared_errors(test)?;
            self.add(fit, mean_squares)
        })
    }

    fn add_refits(&mut self, data: &Data, split: &Split, specs: &[Spec]) -> Result<()> {
        let rows = data.x.rows();
        let targets = data.targets();
        let train = split.training_rows(rows)?;
        let train = data.select(Rows::List(&train))?;
        let none = Table::new(rows);
        let test = Moments::from_data(&Data { x: &none, ..data.select(split.test)? })?;
        self.add_variances(test.rows, &test.deviations());
        let given = data.all_weights()?;
        let mut weights = memory::zeros::<f64>(rows)?;
        (0..split.test.len()).map(|i| split.test.get(i)).for_each(|row| weights[row] += given[row]);
        let weights = Table::from(Dense::from_rows(&weights, 1));
        let mut predictions = memory::zeros(rows * targets)?;
        specs.iter().try_for_each(|spec| {
            let fit = fit(&train, spec)?;
            if test.rows == 0 {
                return self.add(fit, vec![f64::NAN; targets]);
            }
            predict(&fit, data.x, &mut predictions)?;
            let predictions = Table::from(Dense::from_rows(&predictions, targets));
            self.add(
                fit,
                metrics::score(Metric::MeanSquared, data.y, &predictions, Some(&weights))?.0,
            )
        })
    }
}

/// Fits each fold's training rows with each penalty, and scores its test rows.
pub fn fold_errors(
    data: &Data,
    splits: &[Split],
    intercept: bool,
    alphas: &[f64],
) -> Result<FoldErrors> {
    require!(!splits.is_empty(), "cv gave no splits");
    splits.iter().try_for_each(|split| data.select(split.test).map(drop))?;
    let spec = |alphas| Spec { intercept, alphas, ..Spec::default() };
    let specs: Vec<Spec> = alphas.chunks(1).map(spec).collect();
    let mut errors = FoldErrors::default();
    if suits_dual_form(data) || iterative::affordable_steps(data).is_some() {
        splits.iter().try_for_each(|split| errors.add_refits(data, split, &specs))?;
    } else {
        FoldSummaries::<Dd>::new(data, splits)?
            .visit(|train, test| errors.add_summaries(&train, &test, &specs))?;
    }
    Ok(errors)
}
