//! The summaries of each fold's training and test rows, from one pass where that is possible.

use super::folds::Split;
use crate::Result;
use crate::moments::{Moments, each_complement};
use crate::numeric::real::Real;
use crate::runtime::memory;
use crate::table::{Data, Rows};
use std::marker::PhantomData;
use std::sync::Arc;

/// Their sums are taken in `T`.
pub(crate) struct FoldSummaries<'a, T> {
    data: &'a Data<'a>,
    splits: &'a [Split<'a>],
    /// Those of the test rows, if they are a partition. The others then follow by merging.
    tests: Vec<Arc<Moments>>,
    precision: PhantomData<T>,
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

impl<'a, T: Real> FoldSummaries<'a, T> {
    pub fn new(data: &'a Data<'a>, splits: &'a [Split<'a>]) -> Result<Self> {
        let mut folds = Self { data, splits, tests: Vec::new(), precision: PhantomData };
        if is_partition(data.x.rows(), splits)? {
            let tests = splits.iter().map(|split| folds.summarize(split.test).map(Arc::new));
            folds.tests = tests.collect::<Result<_>>()?;
        }
        Ok(folds)
    }

    fn summarize(&self, rows: Rows) -> Result<Moments> {
        Moments::summed_in::<T>(&self.data.select(rows)?)
    }

    /// The summary of all the rows.
    pub fn whole(&self) -> Result<Moments> {
        let Some((first, rest)) = self.tests.split_first() else {
            return self.summarize(self.data.rows);
        };
        let mut whole = first.converted()?;
        rest.iter().try_for_each(|test| whole.merge(test))?;
        Ok(whole)
    }

    /// Calls `visit` with each fold's training and test summaries, in order.
    pub fn visit(
        &self,
        mut visit: impl FnMut(Arc<Moments>, Arc<Moments>) -> Result<()>,
    ) -> Result<()> {
        if self.tests.is_empty() {
            return self.splits.iter().try_for_each(|split| {
                let train = split.training_rows(self.data.x.rows())?;
                let train = self.summarize(Rows::List(&train))?;
                visit(Arc::new(train), Arc::new(self.summarize(split.test)?))
            });
        }
        each_complement(
            self.summarize(Rows::first(0))?,
            0..self.tests.len(),
            &|moments, run| self.tests[run].iter().try_for_each(|test| moments.merge(test)),
            &mut |fold, train| visit(train, self.tests[fold].clone()),
        )
    }
}
