//! Windows of any magnitude or rank, by merging summaries in double-double and never subtracting.
//!
//! The windows that end in one segment of rows all contain a common core. Each is that core, a
//! tail that grows to the right, and a head from a stack of summaries that was built leftwards.
//! A window therefore costs two one-row updates and one merge, whatever its length.

use super::Series;
use crate::batch::predictor::{self, Predictor};
use crate::batch::record::Status;
use crate::fit::Objective;
use crate::moments::Moments;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, dot, scaled};
use crate::numeric::thresholds::{
    DERIVED_PROMISE, Goal, LONGEST_DECAY, PROMISE, PROMISED_CONDITION,
};
use crate::runtime::threads;
use crate::solvers::equations::NormalEquations;
use crate::solvers::estimate::Estimate;
use crate::solvers::normal;
use crate::table::{Data, Reader, Selected};
use crate::{Error, Result};
use std::ops::Range;
use std::sync::Arc;

/// The most bytes that the stack of summaries takes.
const STACK_BYTES: usize = 16 << 20;
const TILE_ROWS: usize = 256;

/// Reads the rows of a series in either direction.
struct Cursor<'a> {
    series: Series<'a>,
    reader: Reader<'a, f64>,
    places: Range<usize>,
    row: Vec<Dd>,
    /// The weights' exponents are counted from this.
    base: i64,
    /// While residuals are measured again, the slopes whose fitted values are taken off y.
    anchor: Vec<Dd>,
}

impl Cursor<'_> {
    fn read(&mut self, place: usize) {
        if !self.places.contains(&place) {
            let start = place / TILE_ROWS * TILE_ROWS;
            self.places = start..self.series.steps.len().min(start + TILE_ROWS);
            self.reader.read(self.series.data.rows.slice(self.places.clone()));
        }
        self.reader.copy_row(place - self.places.start, &mut self.row);
    }

    fn exponent(&self, place: usize) -> i32 {
        (self.series.steps[place].exponent - self.base).clamp(-1 << 29, 1 << 29) as i32
    }

    /// Adds a row to a summary.
    fn push(&mut self, place: usize, moments: &mut Moments) -> Result<()> {
        let weight = self.series.steps[place].weight;
        if weight == 0.0 {
            return Ok(());
        }
        self.read(place);
        let exponent = self.exponent(place);
        let Self { row, anchor, .. } = self;
        with_simd!(|_| {
            if !anchor.is_empty() {
                row[anchor.len()] = row[anchor.len()] - dot(anchor, row);
            }
            moments.push(row, weight, exponent)
        })?;
        if place.is_multiple_of(64) { threads::check() } else { Ok(()) }
    }
}

/// Fits windows of a series that has one target.
struct Roller<'a> {
    series: Series<'a>,
    cursor: Cursor<'a>,
    /// `heads[i]` holds the `i` rows before the core.
    heads: Vec<Moments>,
    tail: Moments,
    window: Moments,
    equations: NormalEquations<Dd>,
    estimate: Estimate,
    predictor: Vec<f64>,
    /// The windows whose residuals are too small for their summary to show, and the slopes of the
    /// first of them.
    hidden: Vec<usize>,
    hidden_slopes: Vec<Dd>,
}

impl<'a> Roller<'a> {
    fn new(series: Series<'a>, plain: &'a Units, rounding: &[f64]) -> Result<Self> {
        let p = series.data.features();
        let empty = || Moments::empty(rounding.to_vec(), 1, plain.clone());
        let reader = Reader::new(&series.data, plain, TILE_ROWS)?;
        let row = vec![Dd::ZERO; p + 1];
        Ok(Self {
            series,
            cursor: Cursor { series, reader, places: 0..0, row, base: 0, anchor: Vec::new() },
            heads: vec![empty()?],
            tail: empty()?,
            window: empty()?,
            equations: NormalEquations::with_room(
                p,
                &Objective::new(series.windows.intercept, 0.0, 1),
            )?,
            estimate: Estimate::default(),
            predictor: vec![0.0; predictor::length(p, 1)],
            hidden: Vec::new(),
            hidden_slopes: Vec::new(),
        })
    }

    fn start_of(&self, place: usize) -> usize {
        self.series.steps[place].start as usize
    }

    /// Visits the windows that end at some places, which must share a core.
    fn run(&mut self, places: &[usize]) -> Result<()> {
        let (Some(&first), Some(&last)) = (places.first(), places.last()) else { return Ok(()) };
        let core = self.start_of(last);
        self.cursor.base = self.series.steps[first].exponent;
        for row in (self.start_of(first)..core).rev() {
            if self.heads.len() <= core - row {
                self.heads.push(self.heads[0].converted()?);
            }
            let (shorter, longer) = self.heads.split_at_mut(core - row);
            longer[0].assign(&shorter[core - row - 1]);
            self.cursor.push(row, &mut longer[0])?;
        }
        self.tail.assign(&self.heads[0]);
        let mut next = core;
        for &place in places {
            (next..=place).try_for_each(|row| self.cursor.push(row, &mut self.tail))?;
            next = place + 1;
            self.window.assign(&self.tail);
            self.window.merge(&self.heads[core - self.series.steps[place].start as usize])?;
            if self.cursor.anchor.is_empty() {
                self.fit_window(place)?;
            } else {
                self.remeasure_window(place, place == first)?;
            }
            if self.window.features > 30 {
                threads::check()?;
            }
        }
        Ok(())
    }

    /// Fits the windows of one segment. Those that prove nearly perfect run again, with the residuals
    /// of one of them in place of y, to mend their standard errors.
    fn fit_segment(&mut self, places: &[usize]) -> Result<()> {
        self.run(places)?;
        while !self.hidden.is_empty() {
            self.cursor.anchor = std::mem::take(&mut self.hidden_slopes);
            let hidden = std::mem::take(&mut self.hidden);
            self.run(&hidden)?;
        }
        self.cursor.anchor.clear();
        Ok(())
    }

    fn note_hidden(&mut self, place: usize) {
        if self.hidden.is_empty() {
            let units = &self.window.units.columns;
            let p = self.window.features;
            let slope = |j: usize| {
                self.estimate.slopes[j].scaled(units[p] - units[j])
                    + self.cursor.anchor.get(j).copied().unwrap_or(Dd::ZERO)
            };
            self.hidden_slopes = (0..p).map(slope).collect();
        }
        self.hidden.push(place);
    }

    fn remeasure_window(&mut self, place: usize, is_anchor: bool) -> Result<()> {
        self.equations.solve(&self.window)?;
        self.estimate.read(&self.equations);
        let residual = self.estimate.residuals[0];
        let p = self.window.features;
        // The window whose own slopes are the anchor can do no better.
        if !is_anchor && residual.squares_error > Goal::VECTOR.squares * residual.squares {
            self.note_hidden(place);
        } else if self.equations.sweep.rank == p {
            let record = self.series.record(place);
            (0..=p).for_each(|j| {
                record.set_standard_error(self.series.first_target, j, self.standard_error(j))
            });
        }
        Ok(())
    }

    /// That of a slope of the solved window, or after those of the intercept.
    fn standard_error(&self, j: usize) -> f64 {
        let equations = &self.equations;
        let units = &self.window.units.columns;
        let p = self.window.features;
        let freedom = self.window.rows - p as u64 - u64::from(equations.intercept);
        let squares = self.estimate.residuals[0].known_squares();
        let variance = if freedom > 0 { squares / freedom as f64 } else { f64::NAN };
        let inverse =
            if j < p { equations.sweep.columns[j].inverse } else { equations.origin_variance };
        scaled(variance.sqrt() * inverse.sqrt(), units[p] - if j < p { units[j] } else { 0 })
    }

    fn fit_window(&mut self, place: usize) -> Result<()> {
        let is_plain = self.series.windows.alpha == 0.0 && {
            self.equations.solve(&self.window)?;
            self.equations.sweep.rank == self.window.features
        };
        let failure =
            if is_plain { self.write_solved(place) } else { self.write_whole_fit(place)? };
        if let Some(status) = failure {
            self.series.set_failure(place, 0, status);
            return Ok(());
        }
        let Self { series, cursor, .. } = self;
        let p = self.window.features;
        let predictor = Predictor::new(p, 1, &self.predictor);
        cursor.read(place);
        let was_fitted = series.steps[place].weight > 0.0;
        let [fitted, residual] = predictor.apply(0, &cursor.row, cursor.row[p], was_fitted);
        series.record(place).set_fitted(series.first_target, fitted, residual);
        if place + 1 < series.steps.len() {
            cursor.read(place + 1);
            let [forecast, _] = predictor.apply(0, &cursor.row, Dd::ZERO, false);
            series.record(place + 1).set_forecast(series.first_target, forecast);
        }
        Ok(())
    }

    /// For a penalty, or for dependent columns. Returns the status if there are no estimates.
    fn write_whole_fit(&mut self, place: usize) -> Result<Option<Status>> {
        let Series { steps, windows, first_target, .. } = self.series;
        let mut moments = self.window.converted::<Dd>()?;
        moments.settle_constant_columns();
        // The penalty is beside weights that are 1 now, and after a long gap it outweighs them all.
        let newest =
            steps[place].newest.min(LONGEST_DECAY) + f64::from(self.cursor.exponent(place) & 1);
        let whole = newest.floor() as i32 & !1;
        moments.units.weight -= (self.cursor.exponent(place) & !1) + whole;
        let alpha = windows.alpha * (newest - f64::from(whole)).exp2();
        let fit = match normal::fit_summary(
            &Arc::new(moments),
            &[Objective::new(windows.intercept, alpha, 1)],
        ) {
            Err(Error::SlopeOutOfRange { .. } | Error::InterceptOutOfRange) => {
                return Ok(Some(Status::OutOfRange));
            }
            fit => fit?,
        };
        if !self.series.record(place).set_fit(first_target, &fit, alpha)? {
            return Ok(Some(Status::TooFewRows));
        }
        predictor::write_fit(&mut self.predictor, &fit).map(|()| None)
    }

    /// For equations of full rank, without the cost of a whole fit.
    fn write_solved(&mut self, place: usize) -> Option<Status> {
        self.estimate.read(&self.equations);
        let (moments, equations, estimate) = (&self.window, &self.equations, &self.estimate);
        let p = moments.features;
        let slopes = &estimate.slopes;
        let residual = estimate.residuals[0];
        let units = &moments.units.columns;
        let center = |j: usize| if equations.intercept { moments.mean[j] } else { Dd::ZERO };
        let offset = with_simd!(|_| center(p) - dot(slopes, &moments.mean)).hi;
        let value = |j: usize| match j < p {
            true => scaled(slopes[j].hi, units[p] - units[j]),
            false if equations.intercept => scaled(offset, units[p]),
            false => 0.0,
        };
        if !(0..=p).all(|j| value(j).is_finite()) {
            return Some(Status::OutOfRange);
        }
        let is_inaccurate = equations.inflation() > PROMISED_CONDITION * PROMISED_CONDITION / 10.0
            && (equations.relative_error(0, slopes, residual.error_variance) > PROMISE
                || equations.sweep.perturbation > DERIVED_PROMISE);
        let record = self.series.record(place);
        let target = self.series.first_target;
        (0..=p).for_each(|j| record.set_estimate(target, j, value(j), self.standard_error(j)));
        let total = moments.squares(p, equations.spans_constant(moments));
        record.set_r2(target, 1.0 - residual.known_squares() / total);
        record.set_status(
            target,
            moments.rows,
            if is_inaccurate { Status::Inaccurate } else { Status::Ok },
        );
        let is_hidden = moments.rows > p as u64 + u64::from(equations.intercept)
            && residual.relative_error(0.0, equations.term_squares(0, slopes))
                > Goal::VECTOR.squares;
        predictor::write(
            &mut self.predictor,
            (0..=p).map(|j| center(j).scaled(units[j])),
            (0..p).map(value),
        );
        if is_hidden {
            self.note_hidden(place);
        }
        None
    }
}

/// Fits the windows that end at some places, in rising order. `rounding` is of `[X y]`, with all the
/// targets.
pub fn fit_windows(series: &Series, rounding: &[f64], places: &[usize]) -> Result<()> {
    let p = series.data.features();
    let most_heads =
        (STACK_BYTES / (size_of::<Moments>() + size_of::<Dd>() * (p + 3) * (p + 1))).max(1);
    let plain = Units::plain(p + 1);
    for target in 0..if places.is_empty() { 0 } else { series.data.targets() } {
        let selected = Selected::new(series.data.y, &[target])?;
        let y = selected.table()?;
        let first_target = series.first_target + target;
        let own = Series { data: Data { y: &y, ..series.data }, first_target, ..*series };
        let mut roller =
            Roller::new(own, &plain, &[&rounding[..p], &[rounding[p + first_target]]].concat())?;
        let mut rest = places;
        while let Some(&first) = rest.first() {
            let latest_core = first.min(roller.start_of(first) + most_heads);
            let segment;
            (segment, rest) =
                rest.split_at(rest.partition_point(|&own| roller.start_of(own) <= latest_core));
            roller.fit_segment(segment)?;
        }
    }
    Ok(())
}
