//! The products of a window's columns, kept up as rows come and go.
//!
//! They are plain sums about 0, in double-double. A row that leaves is subtracted, which leaves 1e-32
//! of the largest that a sum has been. That is counted in the error, and if a sum of squares falls
//! far below its peak, the window is summed afresh.

use super::Series;
use super::lanes::{Batch, Shape};
use super::plan::Windows;
use super::quad::{LANES, Quad};
use crate::Result;
use crate::batch::record::Status;
use crate::numeric::Units;
use crate::numeric::real::{Dd, scaled};
use crate::numeric::thresholds::{FADED_SQUARES, LEAST_SHARE_OF_PEAK};
use crate::runtime::{memory, threads};
use crate::table::{Data, Reader};
use std::ops::Range;

const TILE_ROWS: usize = 128;
/// The sums take a new unit when the weights have grown by 2 to this power.
const GROWTH_PER_UNIT: i64 = 32;

/// Reads the rows of a series in order, as the features, a 1 and the targets.
struct Cursor<'a> {
    reader: Reader<'a, f64>,
    shape: Shape,
    places: Range<usize>,
    rows: Vec<Quad>,
    /// Whether each has a value that is too large for plain sums, or that `f64` cannot hold.
    is_unusual: [bool; TILE_ROWS],
}

impl<'a> Cursor<'a> {
    fn new(data: &Data<'a>, plain: &'a Units, shape: Shape) -> Result<Self> {
        Ok(Self {
            reader: Reader::new(data, plain, TILE_ROWS)?,
            shape,
            places: 0..0,
            rows: memory::repeated(Quad::ZERO, TILE_ROWS * shape.blocks())?,
            is_unusual: [false; TILE_ROWS],
        })
    }

    #[inline(never)]
    fn load(&mut self, series: &Series, place: usize) {
        self.places = place..series.steps.len().min(place + TILE_ROWS);
        self.reader.read(series.data.rows.slice(self.places.clone()));
        self.is_unusual.fill(false);
        let p = self.shape.features;
        let blocks = self.shape.blocks();
        with_simd!(|_| for j in 0..self.shape.columns() {
            let source = if j == p { self.shape.columns() - 1 } else { j - usize::from(j > p) };
            let values = &self.reader.tile.column(source)[..self.places.len()];
            for (row, &value) in self.rows.chunks_exact_mut(blocks).zip(values) {
                row[j / LANES].0[j % LANES] = value;
            }
            for (is_unusual, value) in self.is_unusual.iter_mut().zip(values) {
                *is_unusual |= value.abs() > Units::ORDINARY;
            }
        });
        for (_, low) in self.reader.low_parts() {
            self.is_unusual.iter_mut().zip(low).for_each(|(own, &low)| *own |= low.abs() > 0.0);
        }
    }

    /// Loads a place's row if need be, and says whether it is unusual.
    #[inline(always)]
    fn reach(&mut self, series: &Series, place: usize) -> bool {
        if !self.places.contains(&place) {
            self.load(series, place);
        }
        self.is_unusual[place - self.places.start]
    }

    #[inline(always)]
    fn row(&self, place: usize) -> &[Quad] {
        let blocks = self.shape.blocks();
        &self.rows[(place - self.places.start) * blocks..][..blocks]
    }

    #[inline(always)]
    fn low_parts(&self, place: usize) -> impl Iterator<Item = (usize, f64)> {
        self.reader.low_parts().iter().map(move |(j, low)| (*j, low[place - self.places.start]))
    }
}

pub struct Sums {
    /// For each column in turn, its products with the blocks of columns up to its own.
    pub products: Vec<Dd<Quad>>,
    /// The largest that each sum of squares has been, and the number of changes since it was 0.
    pub peaks: Vec<f64>,
    pub changes: usize,
    /// The weights are in units of 2 to this power.
    pub exponent: i64,
    /// Each feature's value in the last present row, and one past the last place where it had another.
    pub last_values: Vec<f64>,
    pub constant_from: Vec<usize>,
    /// One past the last present row, and past the last one that the sums could not take.
    end_of_present: usize,
    end_of_unusual: usize,
    /// Whether a sum of squares has fallen far below its peak.
    has_shrunk: bool,
}

impl Sums {
    fn clear(&mut self) {
        self.products.fill(Dd::default());
        self.peaks.fill(0.0);
        self.constant_from.fill(0);
        (self.changes, self.end_of_present, self.end_of_unusual, self.has_shrunk) =
            (0, 0, 0, false);
    }

    /// Adds a row's products times a weight, which is negative to take them out.
    #[inline(always)]
    fn add(&mut self, row: &[Quad], weight: f64) {
        let mut rest = self.products.as_mut_slice();
        for (i, peak) in self.peaks.iter_mut().enumerate() {
            let Dd { hi, lo } = Dd::product(weight, row[i / LANES].0[i % LANES]);
            let factor = Dd { hi: Quad::splat(hi), lo: Quad::splat(lo) };
            let sums;
            (sums, rest) = rest.split_at_mut(i / LANES + 1);
            for (sum, &values) in sums.iter_mut().zip(row) {
                *sum = *sum + factor.times(values);
            }
            let squares = sums[i / LANES].hi.0[i % LANES];
            *peak = if squares > *peak { squares } else { *peak };
            self.has_shrunk |= squares < LEAST_SHARE_OF_PEAK * *peak;
        }
        self.changes += 1;
    }

    #[inline(never)]
    fn take_unit(&mut self, exponent: i64) {
        let factor = scaled(1.0, (self.exponent - exponent).max(-2000) as i32);
        let faded =
            |value: f64| if (value * factor).abs() < FADED_SQUARES { 0.0 } else { value * factor };
        for sum in &mut self.products {
            *sum = Dd { hi: Quad(sum.hi.0.map(faded)), lo: Quad(sum.lo.0.map(faded)) };
        }
        self.peaks.iter_mut().for_each(|peak| *peak = faded(*peak));
        self.exponent = exponent;
    }

    /// A row's weight in the sums' unit, unless they cannot take the row.
    #[inline(always)]
    fn weight_of(&self, series: &Series, place: usize, is_unusual: bool) -> Option<f64> {
        let step = &series.steps[place];
        let power = (step.exponent - self.exponent).max(-1023);
        let unit = f64::from_bits(((1023 + power) as u64) << 52);
        (!is_unusual && Units::is_ordinary(step.weight)).then_some(step.weight * unit)
    }

    #[inline(always)]
    fn arrive(&mut self, series: &Series, place: usize, cursor: &mut Cursor) {
        let step = &series.steps[place];
        if step.weight == 0.0 {
            return;
        }
        if self.end_of_present == 0 {
            self.exponent = step.exponent;
        } else if step.exponent - self.exponent > GROWTH_PER_UNIT {
            self.take_unit(step.exponent);
        }
        let is_unusual = cursor.reach(series, place);
        let row = cursor.row(place);
        for (j, (last, from)) in
            self.last_values.iter_mut().zip(&mut self.constant_from).enumerate()
        {
            let value = row[j / LANES].0[j % LANES];
            *from = if value != *last { self.end_of_present } else { *from };
            *last = value;
        }
        self.end_of_present = place + 1;
        match self.weight_of(series, place, is_unusual) {
            Some(weight) => self.add(row, weight),
            None => self.end_of_unusual = place + 1,
        }
    }

    #[inline(always)]
    fn leave(&mut self, series: &Series, place: usize, cursor: &mut Cursor) {
        if series.steps[place].weight > 0.0 {
            let is_unusual = cursor.reach(series, place);
            if let Some(weight) = self.weight_of(series, place, is_unusual) {
                self.add(cursor.row(place), -weight);
            }
        }
    }

    /// Sums these places afresh.
    #[inline(never)]
    fn restart(
        &mut self,
        series: &Series,
        places: Range<usize>,
        cursor: &mut Cursor,
    ) -> Result<()> {
        self.clear();
        for start in places.clone().step_by(TILE_ROWS) {
            with_simd!(|_| for place in start..places.end.min(start + TILE_ROWS) {
                self.arrive(series, place, cursor);
            });
            threads::check()?;
        }
        Ok(())
    }
}

/// One thread's room.
pub struct Runner<'a> {
    arriving: Cursor<'a>,
    leaving: Cursor<'a>,
    sums: Sums,
    batch: Batch,
}

impl<'a> Runner<'a> {
    pub fn new(data: &Data<'a>, plain: &'a Units, windows: &Windows) -> Result<Self> {
        let shape = Shape { features: data.features(), targets: data.targets() };
        let blocks = (0..shape.columns()).map(|i| i / LANES + 1).sum();
        let sums = Sums {
            products: memory::repeated(Dd::default(), blocks)?,
            peaks: vec![0.0; shape.columns()],
            changes: 0,
            exponent: 0,
            last_values: vec![0.0; shape.features],
            constant_from: vec![0; shape.features],
            end_of_present: 0,
            end_of_unusual: 0,
            has_shrunk: false,
        };
        Ok(Self {
            arriving: Cursor::new(data, plain, shape)?,
            leaving: Cursor::new(data, plain, shape)?,
            sums,
            batch: Batch::new(shape, windows)?,
        })
    }

    /// Fits the windows that end at some places. Returns those that it could not fit as promised.
    pub fn run(&mut self, series: &Series, places: Range<usize>) -> Result<&[usize]> {
        let Self { arriving, leaving, sums, batch } = self;
        (arriving.places, leaving.places) = (0..0, 0..0);
        batch.missed.clear();
        let mut start = series.steps[places.start].start as usize;
        sums.restart(series, start..places.start, arriving)?;
        for first in places.clone().step_by(TILE_ROWS) {
            with_simd!(|_| {
                for place in first..places.end.min(first + TILE_ROWS) {
                    let step = &series.steps[place];
                    sums.arrive(series, place, arriving);
                    while start < step.start as usize {
                        sums.leave(series, start, leaving);
                        start += 1;
                    }
                    if sums.has_shrunk {
                        sums.restart(series, start..place + 1, arriving)?;
                    }
                    if step.status != Status::Ok {
                        (0..series.data.targets())
                            .for_each(|t| series.set_failure(place, t, step.status));
                        continue;
                    }
                    if arriving.reach(series, place) || sums.end_of_unusual > start {
                        batch.missed.push(place);
                        continue;
                    }
                    if !batch.take_window(series, place, sums, arriving.row(place)) {
                        continue;
                    }
                    if place + 1 < series.steps.len() {
                        arriving.reach(series, place + 1);
                        batch.take_next_row(arriving.row(place + 1), arriving.low_parts(place + 1));
                    }
                    if batch.is_full() {
                        batch.finish(series);
                    }
                }
                threads::check()
            })?;
        }
        batch.finish(series);
        batch.missed.sort_unstable();
        Ok(&batch.missed)
    }
}
