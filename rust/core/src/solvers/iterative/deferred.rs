//! The rows of an iterated fit, kept so that a direct solver can add to it what needs the inverse.

use crate::fit::{Fit, Objective, Solver, fit_directly};
use crate::numeric::real::Dd;
use crate::runtime::memory;
use crate::table::{Block, Data, Dense, Rows, SparseRows, Table, scan};
use crate::{Error, Result};
use std::sync::OnceLock;

/// A copy of the present rows, in another order. It is never pickled or saved.
#[derive(Debug)]
pub struct Deferred {
    pub(super) x: SparseRows,
    /// The high and low parts of each target, and the rounding of their types.
    pub(super) targets: Vec<[Vec<f64>; 2]>,
    rounding: Vec<f64>,
    pub(super) weights: Vec<f64>,
    pub(super) objectives: Vec<Objective>,
    completed: OnceLock<Fit>,
}

impl Deferred {
    pub(super) fn new(data: &Data, objectives: &[Objective]) -> Result<Self> {
        let no_columns = Table::new(data.x.rows());
        scan::units(&Data { x: &no_columns, ..*data })?;
        let present = data.present_rows()?;
        let rows = data.x.sorted_by_length(present.as_deref().map_or(data.rows, Rows::List))?;
        let data = Data { rows: Rows::List(&rows), ..*data };
        let x = data.x.sparse_rows(data.rows)?.expect("only a sparse table is iterated on");
        if let Some((row, column, value)) = x.first_not_finite() {
            return Err(Error::NotFinite { argument: "X", row: data.rows.get(row), column, value });
        }
        let room = || memory::with_capacity(data.rows.len());
        let targets = (0..data.targets()).map(|_| Ok([room()?, room()?]));
        let mut targets = targets.collect::<Result<Vec<_>>>()?;
        let mut values = vec![Dd::default(); data.targets()];
        scan::each_tile(&Data { x: &no_columns, ..data }, |rows, reader| {
            for i in 0..rows.len() {
                reader.copy_row(i, &mut values);
                for ([high, low], value) in targets.iter_mut().zip(&values) {
                    high.push(value.hi);
                    low.push(value.lo);
                }
            }
            Ok(())
        })?;
        Ok(Self {
            x,
            targets,
            rounding: Data { x: &no_columns, ..data }.rounding(),
            weights: data.all_weights()?,
            objectives: objectives.to_vec(),
            completed: OnceLock::new(),
        })
    }

    /// Calls `work` with the targets and weights, and with X if it is wanted.
    pub(super) fn with_data<R>(
        &self,
        has_x: bool,
        work: impl FnOnce(&Data) -> Result<R>,
    ) -> Result<R> {
        let mut x = Table::new(self.x.rows());
        let mut y = x.clone();
        if has_x {
            x.push(self.x.block()?)?;
        }
        for [high, low] in &self.targets {
            y.push(Block::Split(Dense::from_rows(high, 1), low))?;
        }
        y.set_rounding(self.rounding.clone());
        work(&Data::new(&x, &y, Some(&Dense::from_rows(&self.weights, 1).into()))?)
    }
}

impl Fit {
    /// The fit with all that a direct solver gives it: the rank, any covariance and any moments.
    /// That is done once, when it is first asked for. The coefficients stay as they are.
    pub fn completed(&self) -> Result<&Self> {
        let Some(rows) = &self.deferred else {
            if self.is_iterated() {
                // It was saved as it stood. If its size was the cause, that is the thing to say.
                let size = self.features().min(self.sample.rows as usize);
                memory::check_matrix::<Dd>(size, size)?;
            }
            return Ok(self);
        };
        if let Some(fit) = rows.completed.get() {
            return Ok(fit);
        }
        let direct = rows.with_data(true, |data| fit_directly(data, &rows.objectives))?;
        Ok(rows
            .completed
            .get_or_init(|| Self { coefficients: self.coefficients.clone(), ..direct }))
    }

    /// What to pickle or save, as the rows cannot be. Least squares is completed first if that gives
    /// a covariance within the memory limit. Ridge would gain only its moments, which are large.
    pub fn for_saving(&self) -> Result<&Self> {
        let Some(rows) = &self.deferred else { return Ok(self) };
        let p = self.features();
        let is_worthwhile = rows.objectives.iter().all(|objective| objective.alpha == 0.0)
            && p <= rows.x.rows()
            && memory::check_matrix::<Dd>(p, p + self.targets()).is_ok();
        if is_worthwhile || rows.completed.get().is_some() { self.completed() } else { Ok(self) }
    }

    pub fn is_iterated(&self) -> bool {
        matches!(self.solver, Solver::Iterative | Solver::IterativeLeastNorm)
    }

    /// Whether the fit knows only that its rank is no more than it says.
    pub fn has_bound_as_rank(&self) -> bool {
        self.solver == Solver::IterativeLeastNorm
    }
}
