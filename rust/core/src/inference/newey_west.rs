//! Newey and West's meat, for noise that is correlated over time.
//!
//! With lag `L`, two scores `d` periods apart have Bartlett's weight `1 − d/(L + 1)`. That is the
//! share of the windows of `L + 1` periods around one score that hold the other too. So the meat is
//! the cross-products of every window's sum of scores, over `L + 1`. It costs the same for any lag,
//! and no variance can be negative.

use super::meat::Meat;
use super::projection::Projection;
use crate::fit::{Fit, Timeline};
use crate::numeric::real::Real;
use crate::runtime::{memory, threads};
use crate::table::{Data, Rows, Tile};
use crate::{Result, require};
use std::ops::Range;

/// A task also reads the rows within one lag before its own, so it should have many more than that.
const LEAST_TASK_ROWS: usize = 2048;
/// Periods and lags stay below this, so that their sums cannot overflow.
const MOST_PERIODS: i64 = 1 << 61;

/// Windows that hold the same rows.
struct Windows {
    /// Places on the timeline.
    rows: Range<usize>,
    root_count: f64,
}

impl Timeline<'_> {
    fn check(&self, data: &Data) -> Result<()> {
        let length = data.select(self.rows)?.rows.len();
        let is_in_range = |period: &i64| (0..MOST_PERIODS).contains(period);
        require!(is_in_range(&self.max_lag), "max_lag is out of range: {}", self.max_lag);
        let is_sound = |periods: &[i64]| {
            periods.len() == length
                && periods.iter().all(is_in_range)
                && periods.is_sorted_by(|a, b| a < b)
        };
        require!(self.periods.is_none_or(is_sound), "each row needs a later period than the last");
        Ok(())
    }

    #[inline(always)]
    fn period(&self, place: usize) -> i64 {
        self.periods.map_or(place as i64, |periods| periods[place])
    }

    /// The first place that shares a window with this one.
    fn earliest_partner(&self, place: usize) -> usize {
        let earliest = self.period(place) - self.max_lag;
        match self.periods {
            Some(periods) => periods.partition_point(|&period| period < earliest),
            None => earliest.max(0) as usize,
        }
    }

    /// Lists the windows whose last row is at one of these places.
    fn find_windows(&self, places: Range<usize>, found: &mut Vec<Windows>) -> Result<()> {
        let mut first = self.earliest_partner(places.start);
        found.clear();
        memory::reserve(found, 2 * (places.end - first))?;
        for last in places {
            let is_final = last + 1 == self.rows.len();
            let next_arrival = if is_final { i64::MAX } else { self.period(last + 1) };
            let mut window_end = self.period(last);
            while first <= last && window_end < next_arrival {
                let departure = self.period(first) + self.max_lag + 1;
                let change = departure.min(next_arrival);
                if change > window_end {
                    let count = change - window_end;
                    let root_count = if count == 1 { 1.0 } else { (count as f64).sqrt() };
                    found.push(Windows { rows: first..last + 1, root_count });
                    window_end = change;
                }
                first += usize::from(departure <= next_arrival);
            }
        }
        Ok(())
    }
}

/// For each target and whitened coordinate, the sum of the scores before each row, and of them all.
struct RunningSums<T> {
    values: Vec<T>,
    length: usize,
}

impl<T: Real> RunningSums<T> {
    fn start(&mut self, rows: usize, columns: usize) -> Result<()> {
        memory::check_matrix::<T>(rows, columns)?;
        self.length = rows + 1;
        if self.values.len() < self.length * columns {
            self.values = memory::zeros(self.length * columns)?;
        }
        self.values.iter_mut().step_by(self.length).for_each(|first| *first = T::ZERO);
        Ok(())
    }

    /// Takes in a projected tile that has `size` whitened columns and follows `done` rows.
    #[inline(always)]
    fn extend(&mut self, tile: &Tile<T>, size: usize, done: usize) {
        let columns = self.values.chunks_exact_mut(self.length);
        for (column, sums) in columns.take(size * (tile.columns() - size)).enumerate() {
            let (coordinate, residual) = (column % size, size + column / size);
            let mut sum = sums[done];
            for (i, stored) in sums[done + 1..][..tile.rows()].iter_mut().enumerate() {
                sum = sum + tile.get(i, coordinate) * tile.get(i, residual);
                *stored = sum;
            }
        }
    }

    /// Writes one target's sum of scores for each of the windows. The rows began at place `first`.
    #[inline(always)]
    fn write_windows(&self, target: usize, first: usize, windows: &[Windows], out: &mut Tile<T>) {
        out.values_mut().fill(0.0);
        out.set_rows(windows.len());
        for coordinate in 0..out.columns() {
            let sums = &self.values[(target * out.columns() + coordinate) * self.length..];
            for (i, Windows { rows, root_count }) in windows.iter().enumerate() {
                let sum = sums[rows.end - first] - sums[rows.start - first];
                out.set(i, coordinate, sum * T::from(*root_count));
            }
        }
    }
}

impl<T: Real> Meat<'_, T> {
    /// Adds the sum of the scores in each window of `max_lag + 1` periods.
    pub fn add_windows(&mut self, fit: &Fit, data: &Data, timeline: &Timeline) -> Result<()> {
        timeline.check(data)?;
        let projection = Projection::<T>::new(fit, data, true)?;
        let size = fit.parameters();
        let height = projection.height;
        let length = timeline.rows.len();
        let step = (timeline.max_lag as usize).saturating_mul(4).max(LEAST_TASK_ROWS);
        let loadings = self.loadings;
        let scratch = || {
            let part = Meat::new(fit, loadings)?;
            let sums = RunningSums::<T> { values: Vec::new(), length: 0 };
            Ok((part.scores(height)?, projection.room()?, sums, Vec::new(), part))
        };
        threads::fold_in_order(
            (0..length).step_by(step),
            2 * projection.cycles(),
            scratch,
            |(scores, room, sums, windows, part), start| {
                let end = start.saturating_add(step).min(length);
                let first = timeline.earliest_partner(start);
                let rows: Rows = timeline.rows.slice(first..end);
                sums.start(rows.len(), size * fit.targets())?;
                for (tile, rows) in rows.chunks(height).enumerate() {
                    threads::check()?;
                    projection.apply(room, rows);
                    with_simd!(|_| sums.extend(&room.tile, size, tile * height));
                }
                timeline.find_windows(start..end, windows)?;
                for windows in windows.chunks(height) {
                    threads::check()?;
                    for target in 0..fit.targets() {
                        let out = &mut scores.whitened;
                        with_simd!(|_| sums.write_windows(target, first, windows, out));
                        part.add_scores(target, scores)?;
                    }
                }
                Ok(())
            },
            |(.., part)| {
                self.take_from(part, 1.0);
                Ok(())
            },
        )
    }
}
