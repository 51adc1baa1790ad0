//! A fit for the window that ends at each row, by merging and never by subtracting.
//!
//! The windows that end in one segment of rows all contain a common core. Each is that core, a
//! tail that grows to the right, and a head from a stack of summaries that was built leftwards.
//! A window therefore costs two one-row updates and one merge, whatever its length.

use super::record::{self, Status};
use crate::fit::ladder::{climb, must_climb};
use crate::fit::thresholds::{DERIVED_PROMISE, PROMISE, PROMISED_CONDITION};
use crate::fit::{Objective, Precision, check_shape};
use crate::moments::Moments;
use crate::real::{Dd, Real, dot, scaled};
use crate::solvers::estimate::Estimate;
use crate::solvers::system::{Goal, System};
use crate::table::{Data, Reader, Rows, Units, scan};
use crate::{Result, require, threads};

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
    system: System<T>,
    estimate: Estimate,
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
            system: System::with_room(data.features(), &Objective::new(windows.intercept, 0.0, 1))?,
            estimate: Estimate::default(),
        })
    }

    /// Adds row `i` of the reader's tile to a summary.
    fn push(
        moments: &mut Moments<T>,
        reader: &Reader<f64>,
        i: usize,
        row: &mut [Dd],
    ) -> Result<()> {
        let weight = reader.weights()[i];
        if weight == 0.0 {
            return Ok(());
        }
        reader.copy_row(i, row);
        with_simd!(|_| moments.push(row, weight))
    }

    /// Fits the windows that end at `first` and the rows after it, one for each record. Returns
    /// false, leaving the records unfinished, if this precision is not enough.
    fn run(&mut self, first: usize, records: &mut [f64]) -> Result<bool> {
        let length = record::length(self.data.features());
        let end = first + records.len() / length;
        let start_of = |last: usize| (last + 1).saturating_sub(self.windows.length);
        let (earliest, core) = (start_of(first), start_of(end - 1));
        while self.heads.len() <= core - earliest {
            self.heads.push(self.heads[0].converted()?);
        }
        for stop in (earliest + 1..=core).rev().step_by(256) {
            let start = stop.saturating_sub(256).max(earliest);
            self.reader.read(Rows::Span { start, end: stop });
            for row in (start..stop).rev() {
                let (shorter, longer) = self.heads.split_at_mut(core - row);
                longer[0].assign(&shorter[core - row - 1]);
                Self::push(&mut longer[0], &self.reader, row - start, &mut self.row)?;
            }
        }
        self.tail.assign(&self.heads[0]);
        if core < first {
            let mut middle =
                Moments::from_data(&self.data.select(Rows::Span { start: core, end: first })?)?;
            middle.rounding.clone_from(&self.tail.rounding);
            self.tail.merge(&middle)?;
        }
        for (rows, records) in
            (Rows::Span { start: first, end }).chunks(256).zip(records.chunks_mut(256 * length))
        {
            self.reader.read(rows);
            for (i, record) in records.chunks_exact_mut(length).enumerate() {
                let (last, start) =
                    (rows.get(i), (rows.get(i) + 1).saturating_sub(self.windows.length));
                Self::push(&mut self.tail, &self.reader, i, &mut self.row)?;
                self.window.assign(&self.tail);
                self.window.merge(&self.heads[core - start])?;
                if !self.fit_window(last + 1 - start, record)? {
                    return Ok(false);
                }
                if i == 255 || length > 100 {
                    threads::check()?;
                }
            }
        }
        Ok(true)
    }

    fn fit_window(&mut self, span: usize, record: &mut [f64]) -> Result<bool> {
        let (moments, p, intercept) = (&self.window, self.window.features, self.windows.intercept);
        let (rows, parameters) = (moments.rows, p as u64 + u64::from(intercept));
        if span < self.windows.least_span || rows < parameters.max(self.windows.least_rows) {
            record::write_failure(record, rows, Status::TooFewRows);
            return Ok(true);
        }
        let (system, estimate) = (&mut self.system, &mut self.estimate);
        system.solve(moments)?;
        if must_climb::<T>(!system.has_collinear && system.sweep.perturbation <= DERIVED_PROMISE) {
            return Ok(false);
        }
        if system.sweep.rank < p {
            record::write_failure(record, rows, Status::Dependent);
            return Ok(true);
        }
        estimate.read(system);
        if !T::WIDE && !estimate.meets(0, Goal::VECTOR, system, moments) {
            return Ok(false);
        }
        let (slopes, target, columns) =
            (&estimate.slopes, &estimate.residuals[0], &system.sweep.columns);
        let inaccurate = T::WIDE
            && system.inflation() > PROMISED_CONDITION * PROMISED_CONDITION / 10.0
            && (system.relative_error(0, slopes, target.error_variance) > PROMISE
                || system.sweep.perturbation > DERIVED_PROMISE);
        let squares = if target.squares > target.resolution { target.squares } else { 0.0 };
        let variance =
            if rows > parameters { squares / (rows - parameters) as f64 } else { f64::NAN };
        let offset = if intercept {
            with_simd!(|_| moments.mean[p] - dot(slopes, &moments.mean)).hi
        } else {
            0.0
        };
        let status = if inaccurate { Status::Inaccurate } else { Status::Ok };
        let units = &moments.units.columns;
        record::write(record, rows, status, 1.0 - squares / columns[p].size, |j| {
            let (value, inverse, exponent) = if j < p {
                (slopes[j].hi, columns[j].inverse, units[p] - units[j])
            } else {
                (offset, system.origin_variance, units[p])
            };
            (scaled(value, exponent), scaled((variance * inverse).sqrt(), exponent))
        });
        Ok(true)
    }
}

/// Writes a [`record`] for each row. Rows whose weight is not 0 must be finite.
pub fn fit_rolling(data: &Data, windows: Windows, out: &mut [f64]) -> Result<()> {
    let (rows, p) = (data.rows.len(), data.features());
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
    let (step, length, plain) =
        (TASK_ROWS.next_multiple_of(segment), record::length(p), Units::plain(p + 1));
    let cycles = rows.saturating_mul(500 + p * p * p / 8);
    let rounding = scan::rounding(data)?;
    let scratch = || {
        Ok((
            Roller::<f64>::new(data, &plain, &rounding, windows)?,
            Roller::<Dd>::new(data, &plain, &rounding, windows)?,
        ))
    };
    threads::for_each(
        out.chunks_mut(step * length).enumerate(),
        cycles,
        scratch,
        |(quick, precise), (task, records)| {
            // Where `f64` has failed once it is likely to fail again, so the task stays precise.
            let mut rung = Precision::Float;
            for (index, records) in records.chunks_mut(segment * length).enumerate() {
                let first = task * step + index * segment;
                rung = climb!(rung, |T| {
                    let is_done = if T::WIDE {
                        precise.run(first, records)
                    } else {
                        quick.run(first, records)
                    };
                    Ok(is_done?.then_some(Precision::of::<T>(false)))
                })?;
            }
            Ok(())
        },
    )
}
