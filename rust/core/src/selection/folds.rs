//! The test error of each fold: from one summary for each, or by refitting a table too wide for that.

use crate::fit::{Fit, Spec, fit, fit_moments, suits_dual_form};
use crate::inference::predict::predict;
use crate::metrics::{self, Metric};
use crate::moments::{Moments, each_complement};
use crate::runtime::memory;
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
        let rest = if split.train.is_none() { other_rows(rows, split.test)? } else { Vec::new() };
        let train = data.select(split.train.unwrap_or(Rows::List(&rest)))?;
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

fn other_rows(count: usize, taken: Rows) -> Result<Vec<usize>> {
    let mut is_taken = memory::zeros::<bool>(count)?;
    (0..taken.len()).for_each(|i| is_taken[taken.get(i)] = true);
    let mut rows = memory::collect(0..count)?;
    rows.retain(|&row| !is_taken[row]);
    Ok(rows)
}

/// Whether each row is tested once, and each fold trains on the other folds' test rows.
fn is_partition(rows: usize, splits: &[Split]) -> Result<bool> {
    let tested: usize = splits.iter().map(|split| split.test.len()).sum();
    if tested != rows || splits.iter().any(|split| split.train.is_some()) {
        return Ok(false);
    }
    let mut is_tested = memory::zeros::<bool>(rows)?;
    for split in splits {
        match split.test {
            Rows::Span { start, end } => is_tested[start..end].fill(true),
            Rows::List(rows) => rows.iter().for_each(|&row| is_tested[row] = true),
        }
    }
    Ok(is_tested.iter().fold(true, |all, own| all & own))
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
    let summarize = |rows| Moments::from_data(&data.select(rows)?);
    let mut errors = FoldErrors::default();
    if suits_dual_form(data) {
        splits.iter().try_for_each(|split| errors.add_refits(data, split, &specs))?;
    } else if is_partition(data.x.rows(), splits)? {
        let tests = splits.iter().map(|split| summarize(split.test)).collect::<Result<Vec<_>>>()?;
        each_complement(
            summarize(Rows::first(0))?,
            0..tests.len(),
            &|moments, run| tests[run].iter().try_for_each(|test| moments.merge(test)),
            &mut |fold, train| errors.add_summaries(&train, &tests[fold], &specs),
        )?;
    } else {
        for split in splits {
            let train = match split.train {
                Some(rows) => summarize(rows)?,
                None => {
                    let rest = other_rows(data.x.rows(), split.test)?;
                    Moments::from_data(&data.select(Rows::List(&rest))?)?
                }
            };
            errors.add_summaries(&Arc::new(train), &summarize(split.test)?, &specs)?;
        }
    }
    Ok(errors)
}
