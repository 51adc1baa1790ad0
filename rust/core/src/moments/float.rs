//! [`Moments`] summed in `f64`, about one typical row.
//!
//! The typical row holds each column's median in a small sample. It is near the mean, so centring
//! afterwards cancels little. It also keeps whole numbers whole, so that their products are exact,
//! and leaves a rare dummy all zeros in most tiles, which then skip it.

use super::Moments;
use super::accumulate::task_rows;
use crate::Result;
use crate::linalg::gram::{Sink, bordered_gram, tile_rows};
use crate::numeric::Units;
use crate::numeric::real::{Dd, PerColumn, Real};
use crate::numeric::thresholds::{FLOAT_SUM_ROUNDOFFS, MAX_CANCELLATION};
use crate::runtime::{memory, threads};
use crate::table::{Data, Reader, Rows};

/// The sums of some rows about the shift. `cross` is laid out as in [`Moments`].
struct Part {
    features: usize,
    width: usize,
    rows: u64,
    log_weight: f64,
    cross: Vec<f64>,
    /// Of each column, and then of the weights.
    sums: PerColumn<f64>,
    nonzero: Vec<usize>,
}

impl Sink<f64> for Part {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: f64) {
        if i < self.features {
            self.cross[i * self.width + j] += product;
        } else if i == j {
            self.cross[self.features * self.width + i - self.features] += product;
        }
    }

    #[inline(always)]
    fn take_block<const A: usize, const B: usize>(
        &mut self,
        lefts: [usize; A],
        rights: [usize; B],
        products: [[f64; B]; A],
    ) {
        for a in 0..A {
            let row = &mut self.cross[lefts[a] * self.width..][..self.width];
            for b in 0..B {
                row[rights[b]] += products[a][b];
            }
        }
    }
}

impl Part {
    fn new(data: &Data) -> Result<Self> {
        let features = data.features();
        let width = data.width();
        Ok(Self {
            features,
            width,
            rows: 0,
            log_weight: 0.0,
            cross: memory::zeros(features * width + data.targets())?,
            sums: PerColumn::from_elem(0.0, width + 1),
            nonzero: Vec::with_capacity(width),
        })
    }

    fn add_tile(&mut self, reader: &mut Reader<f64>, rows: Rows, shift: &[f64]) -> Result<()> {
        reader.read(rows);
        self.rows += reader.present as u64;
        self.log_weight += reader.log_weight();
        let mut columns = std::mem::take(&mut self.nonzero);
        reader.center_and_sum(shift, &mut self.sums, &mut columns);
        let features = columns.partition_point(|&j| j < self.features);
        bordered_gram(&reader.tile, &columns, features, self)?;
        self.nonzero = columns;
        Ok(())
    }

    /// Adds these sums to the totals, and starts again from 0.
    #[inline(always)]
    fn empty_into(&mut self, total: &mut Moments, sums: &mut [Dd]) {
        let is_first = total.depth == 0;
        total.depth += 1;
        total.rows += std::mem::take(&mut self.rows);
        total.log_weight += std::mem::take(&mut self.log_weight);
        for (total, own) in sums.iter_mut().zip(&mut self.sums) {
            *total = *total + Dd::from(std::mem::take(own));
        }
        for i in 0..self.width {
            let row = total.row(i);
            for (total, own) in total.cross[row.clone()].iter_mut().zip(&mut self.cross[row]) {
                let own = Dd::from(std::mem::take(own));
                // Writing without reading spares fresh pages a second fault.
                *total = if is_first { own } else { *total + own };
            }
        }
    }
}

/// For each column, the median of medians of a few present rows.
fn typical_row(reader: &mut Reader<f64>, rows: Rows, width: usize) -> PerColumn<f64> {
    const MOST: usize = 27;
    let count = if rows.len() < 2048 { MOST / 3 } else { MOST };
    let sample: smallvec::SmallVec<[usize; MOST]> = rows.sample(count).collect();
    reader.read(Rows::List(&sample));
    let present: smallvec::SmallVec<[usize; MOST]> =
        (0..sample.len()).filter(|&i| reader.weights()[i] != 0.0).collect();
    let median = |j: usize| {
        let mut values = [0.0; MOST];
        let column = reader.tile.column(j);
        values.iter_mut().zip(&present).for_each(|(value, &i)| *value = column[i]);
        let mut count = present.len();
        while count >= 3 {
            count /= 3;
            for k in 0..count {
                let (a, b, c) = (values[3 * k], values[3 * k + 1], values[3 * k + 2]);
                let (low, high) = if a < b { (a, b) } else { (b, a) };
                let capped = if c < high { c } else { high };
                values[k] = if capped > low { capped } else { low };
            }
        }
        values[0]
    };
    (0..width).map(median).collect()
}

/// The summary, and whether centring it cancelled too much.
fn accumulate_about<'a>(
    data: &Data<'a>,
    units: &'a Units,
    shift: &[f64],
    cycles: usize,
    reader: Option<Reader<'a, f64>>,
) -> Result<(Moments, bool)> {
    let width = data.width();
    let height = tile_rows::<f64>(width);
    let mut total = Moments::for_data(data, units)?;
    let mut sums = PerColumn::from_elem(Dd::ZERO, width + 1);
    let spare_reader = std::sync::Mutex::new(reader);
    let scratch = || {
        let spare = spare_reader.lock().ok().and_then(|mut reader| reader.take());
        Ok((Part::new(data)?, spare.map_or_else(|| Reader::new(data, units, height), Ok)?))
    };
    threads::fold_in_order(
        data.rows.chunks(task_rows(data.rows.len(), width, height, cycles)),
        cycles,
        scratch,
        |(part, reader), rows| {
            rows.chunks(height).try_for_each(|rows| {
                if width > 100 {
                    threads::check()?;
                }
                part.add_tile(reader, rows, shift)
            })
        },
        |(part, _)| {
            with_simd!(|_| part.empty_into(&mut total, &mut sums));
            Ok(())
        },
    )?;
    for j in 0..width {
        total.noise[j] = FLOAT_SUM_ROUNDOFFS * f64::ROUNDOFF * total.squares(j, true);
    }
    total.finish_block(shift, &sums);
    let cancelled = (0..width).any(|j| {
        total.noise[j]
            > MAX_CANCELLATION * FLOAT_SUM_ROUNDOFFS * f64::ROUNDOFF * total.squares(j, true)
    });
    Ok((total, cancelled))
}

pub(super) fn accumulate(data: &Data, units: &Units, cycles: usize) -> Result<Moments> {
    let mut reader = Reader::new(data, units, tile_rows::<f64>(data.width()))?;
    let shift = typical_row(&mut reader, data.rows, data.width());
    let (moments, cancelled) = accumulate_about(data, units, &shift, cycles, Some(reader))?;
    if !cancelled {
        return Ok(moments);
    }
    let means: Vec<f64> = moments.mean.iter().map(|mean| mean.hi).collect();
    drop(moments);
    Ok(accumulate_about(data, units, &means, cycles, None)?.0)
}
