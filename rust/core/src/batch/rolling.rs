//! A fit for the window that ends at each row, by merging and never by subtracting.
//!
//! The windows that end in one segment of rows all contain a common core. Each is that core, a
//! tail that grows to the right, and a head from a stack of summaries that was built leftwards.
//! A window therefore costs two one-row updates and one merge, whatever its length.

use super::record::{self, Record, Records, Status};
use crate::fit::ladder::{climb, must_climb};
use crate::fit::{Objective, Precision, check_shape};
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::numeric::thresholds::{DERIVED_PROMISE, Goal, PROMISE, PROMISED_CONDITION};
use crate::runtime::threads;
use crate::solvers::equations::NormalEquations;
use crate::solvers::estimate::Estimate;
use crate::table::{Data, Reader, Rows, scan};
use crate::{Result, require};

/// The most bytes that one thread's stack of summaries takes.
const STACK_BYTES: usize = 16 << 20;
const TASK_ROWS: usize = 2048;

#[derive(Clone, Copy)]
pub struct Windows {
    /// Rows in a window. One as long as the data gives expanding windows.
    pub length: usize,
    /// A window that spans fewer rows than this, present or not, is not fitted.
    pub least_span: usize,
    /// Nor is one with fewer rows present than this.
    pub least_rows: u64,
    pub intercept: bool,
}

struct Roller<'a, T> {
    data: Data<'a>,
    windows: Windows,
    reader: Reader<'a, f64>,
    row: Vec<Dd>,
    /// `heads[i]` holds the `i` rows before the core.
    heads: Vec<Moments<T>>,
    tail: Moments<T>,
    window: Moments<T>,
    equations: NormalEquations<T>,
    estimate: Estimate,
    /// The last rows of windows whose residuals are too small for their summary to show, and the
    /// slopes of the first of them.
    hidden: Vec<usize>,
    hidden_slopes: Vec<Dd>,
    /// While those are measured again: the slopes whose fitted values are taken off y, and the
    /// windows in question.
    anchor: Vec<Dd>,
    remeasured: Vec<usize>,
}

impl<'a, T: Real> Roller<'a, T> {
    fn new(data: &Data<'a>, plain: &'a Units, rounding: &[f64], windows: Windows) -> Result<Self> {
        let empty = || Moments::<T>::empty(rounding.to_vec(), 1, plain.clone());
        Ok(Self {
            data: *data,
            windows,
            reader: Reader::new(data, plain, 256)?,
            row: vec![Dd::ZERO; data.width()],
            heads: vec![empty()?],
            tail: empty()?,
            window: empty()?,
            equations: NormalEquations::with_room(
                data.features(),
                &Objective::new(windows.intercept, 0.0, 1),
            )?,
            estimate: Estimate::default(),
            hidden: Vec::new(),
            hidden_slopes: Vec::new(),
            anchor: Vec::new(),
            remeasured: Vec::new(),
        })
    }

    /// Adds row `i` of the reader's tile to a summary.
    fn push(
        moments: &mut Moments<T>,
        reader: &Reader<f64>,
        i: usize,
        row: &mut [Dd],
        anchor: &[Dd],
    ) -> Result<()> {
        let weight = reader.weights()[i];
        if weight == 0.0 {
            return Ok(());
        }
        reader.copy_row(i, row);
        with_simd!(|_| {
            if !anchor.is_empty() {
                row[anchor.len()] = row[anchor.len()] - dot(anchor, row);
            }
            moments.push(row, weight)
        })
    }

    /// Fits the windows that end at `first` and the rows after it, one for each record. Returns
    /// false, leaving the records unfinished, if this precision is not enough.
    fn run(&mut self, first: usize, records: &mut Records) -> Result<bool> {
        let length = record::length(self.data.features());
        let end = first + records.count();
        let start_of = |last: usize| (last + 1).saturating_sub(self.windows.length);
        let earliest = start_of(first);
        let core = start_of(end - 1);
        while self.heads.len() <= core - earliest {
            self.heads.push(self.heads[0].converted()?);
        }
        for stop in (earliest + 1..=core).rev().step_by(256) {
            let start = stop.saturating_sub(256).max(earliest);
            self.reader.read(Rows::Span { start, end: stop });
            for row in (start..stop).rev() {
                let (shorter, longer) = self.heads.split_at_mut(core - row);
                longer[0].assign(&shorter[core - row - 1]);
                Self::push(&mut longer[0], &self.reader, row - start, &mut self.row, &self.anchor)?;
            }
        }
        self.tail.assign(&self.heads[0]);
        if !self.anchor.is_empty() {
            for rows in (Rows::Span { start: core.min(first), end: first }).chunks(256) {
                self.reader.read(rows);
                for i in 0..rows.len() {
                    Self::push(&mut self.tail, &self.reader, i, &mut self.row, &self.anchor)?;
                }
                threads::check()?;
            }
        } else if core < first {
            let mut middle =
                Moments::from_data(&self.data.select(Rows::Span { start: core, end: first })?)?;
            middle.rounding.clone_from(&self.tail.rounding);
            self.tail.merge(&middle)?;
        }
        for (rows, mut records) in
            (Rows::Span { start: first, end }).chunks(256).zip(records.chunks(256))
        {
            self.reader.read(rows);
            for (i, record) in records.each().enumerate() {
                let last = rows.get(i);
                let start = (rows.get(i) + 1).saturating_sub(self.windows.length);
                Self::push(&mut self.tail, &self.reader, i, &mut self.row, &self.anchor)?;
                self.window.assign(&self.tail);
                self.window.merge(&self.heads[core - start])?;
                if !self.anchor.is_empty() {
                    self.remeasure_window(last, record)?;
                } else if !self.fit_window(last, last + 1 - start, record)? {
                    return Ok(false);
                }
                if i == 255 || length > 100 {
                    threads::check()?;
                }
            }
        }
        Ok(true)
    }

    /// Mends the standard errors of the windows that [`Self::run`] found nearly perfect, by running
    /// again with the residuals of one of them in place of y.
    fn reveal_hidden_residuals(&mut self, first: usize, records: &mut Records) -> Result<()> {
        while let (Some(&start), Some(&last)) = (self.hidden.first(), self.hidden.last()) {
            self.remeasured = std::mem::take(&mut self.hidden);
            self.anchor = std::mem::take(&mut self.hidden_slopes);
            self.run(start, &mut records.slice(start - first..last + 1 - first))?;
        }
        self.anchor.clear();
        Ok(())
    }

    fn note_hidden(&mut self, last: usize) {
        if self.hidden.is_empty() {
            let units = &self.window.units.columns;
            let p = self.window.features;
            let slope = |j: usize| {
                self.estimate.slopes[j].scaled(units[p] - units[j])
                    + self.anchor.get(j).copied().unwrap_or(Dd::ZERO)
            };
            self.hidden_slopes = (0..p).map(slope).collect();
        }
        self.hidden.push(last);
    }

    fn remeasure_window(&mut self, last: usize, record: Record) -> Result<()> {
        let Ok(position) = self.remeasured.binary_search(&last) else { return Ok(()) };
        self.equations.solve(&self.window)?;
        self.estimate.read(&self.equations);
        let residual = self.estimate.residuals[0];
        // The first has its own slopes for an anchor, so it can do no better.
        if position > 0 && residual.squares_error > Goal::VECTOR.squares * residual.squares {
            self.note_hidden(last);
        } else if self.equations.sweep.rank == self.window.features {
            record::write_errors(record, self.standard_errors());
        }
        Ok(())
    }

    /// The standard error of each slope of the solved window, and then of the intercept.
    #[inline(always)]
    fn standard_errors(&self) -> impl Fn(usize) -> f64 {
        let equations = &self.equations;
        let units = &self.window.units.columns;
        let p = self.window.features;
        let freedom = self.window.rows - p as u64 - u64::from(equations.intercept);
        let squares = self.estimate.residuals[0].known_squares();
        let variance = if freedom > 0 { squares / freedom as f64 } else { f64::NAN };
        move |j| {
            let inverse =
                if j < p { equations.sweep.columns[j].inverse } else { equations.origin_variance };
            scaled((variance * inverse).sqrt(), units[p] - if j < p { units[j] } else { 0 })
        }
    }

    fn fit_window(&mut self, last: usize, span: usize, record: Record) -> Result<bool> {
        let moments = &self.window;
        let p = self.window.features;
        let intercept = self.windows.intercept;
        let rows = moments.rows;
        let parameters = p as u64 + u64::from(intercept);
        if span < self.windows.least_span || rows < parameters.max(self.windows.least_rows) {
            record::write_failure(record, rows, Status::TooFewRows);
            return Ok(true);
        }
        let equations = &mut self.equations;
        let estimate = &mut self.estimate;
        equations.solve(moments)?;
        if must_climb::<T>(
            !equations.has_collinear && equations.sweep.perturbation <= DERIVED_PROMISE,
        ) {
            return Ok(false);
        }
        if equations.sweep.rank < p {
            record::write_failure(record, rows, Status::Dependent);
            return Ok(true);
        }
        estimate.read(equations);
        if !T::IS_DOUBLE_DOUBLE && !estimate.is_within(0, Goal::VECTOR, equations, moments) {
            return Ok(false);
        }
        let equations = &self.equations;
        let estimate = &self.estimate;
        let slopes = &estimate.slopes;
        let target = &estimate.residuals[0];
        let inaccurate = T::IS_DOUBLE_DOUBLE
            && equations.inflation() > PROMISED_CONDITION * PROMISED_CONDITION / 10.0
            && (equations.relative_error(0, slopes, target.error_variance) > PROMISE
                || equations.sweep.perturbation > DERIVED_PROMISE);
        let offset = if intercept {
            with_simd!(|_| moments.mean[p] - dot(slopes, &moments.mean)).hi
        } else {
            0.0
        };
        let status = if inaccurate { Status::Inaccurate } else { Status::Ok };
        let units = &moments.units.columns;
        let total = moments.squares(p, equations.spans_constant(moments));
        let standard_error = self.standard_errors();
        record::write(record, rows, status, 1.0 - target.known_squares() / total, move |j| {
            let value = if j < p {
                scaled(slopes[j].hi, units[p] - units[j])
            } else {
                scaled(offset, units[p])
            };
            (value, standard_error(j))
        });
        if T::IS_DOUBLE_DOUBLE
            && rows > parameters
            && target.relative_error(0.0, equations.term_squares(0, slopes)) > Goal::VECTOR.squares
        {
            self.note_hidden(last);
        }
        Ok(true)
    }
}

/// Writes a [`record`] for each row. Rows whose weight is not 0 must be finite.
pub fn fit_rolling(data: &Data, windows: Windows, out: &mut Records) -> Result<()> {
    let rows = data.rows.len();
    let p = data.features();
    check_shape(rows, p, data.targets())?;
    require!(
        data.targets() == 1 && windows.length > 0,
        "rolling fits take one target and a window of 1 or more"
    );
    let summary_bytes = size_of::<Moments>() + size_of::<Dd>() * (p + 3) * (p + 1);
    // Every segment sums its core afresh, so long windows get long segments.
    let longest = if windows.length >= rows {
        (rows / 16).max(TASK_ROWS)
    } else {
        (STACK_BYTES / summary_bytes).max(1)
    };
    let segment = windows.length.min(longest);
    let step = TASK_ROWS.next_multiple_of(segment);
    let plain = Units::plain(p + 1);
    let cycles = rows.saturating_mul(500 + p * p * p / 8);
    let rounding = scan::rounding(data)?;
    let scratch = || {
        Ok((
            Roller::<f64>::new(data, &plain, &rounding, windows)?,
            Roller::<Dd>::new(data, &plain, &rounding, windows)?,
        ))
    };
    threads::for_each(
        out.chunks(step).enumerate(),
        cycles,
        scratch,
        |(quick, precise), (task, mut records)| {
            // Where `f64` has failed once it is likely to fail again, so the task stays precise.
            let mut rung = Precision::Float;
            for (index, mut records) in records.chunks(segment).enumerate() {
                let records = &mut records;
                let first = task * step + index * segment;
                rung = climb!(rung, |T| {
                    let is_done = if T::IS_DOUBLE_DOUBLE {
                        precise.run(first, records)
                    } else {
                        quick.run(first, records)
                    };
                    Ok(is_done?.then_some(Precision::of::<T>(false)))
                })?;
                precise.reveal_hidden_residuals(first, records)?;
            }
            Ok(())
        },
    )
}
