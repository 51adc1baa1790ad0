//! One pass from rows to [`Moments`]: each tile about its own means, merged in a fixed order.

use super::{Moments, sparse};
use crate::linalg::gram::{Sink, bordered_gram, row_cycles, tile_rows};
use crate::linalg::matmul::add_gram;
use crate::real::{Dd, PerColumn, Real};
use crate::table::{Data, Reader, Rows, Units, scan};
use crate::{Result, memory, threads};

/// The error of a cross-product summed in `f64`, in roundoffs of the two columns' norms.
const FLOAT_ERROR: f64 = 4.0;

/// From here on faer's product, which packs its operands, is the faster one.
const MANY_FEATURES: usize = 256;

/// Receives a tile's cross-products. Its last column holds the roots of the weights, so the
/// products with that one are the weighted sums.
struct Block<'a, T> {
    moments: &'a mut Moments<T>,
    sums: &'a mut [T],
}

impl<T: Real> Sink<T> for Block<'_, T> {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: T) {
        if j == self.moments.width {
            self.sums[i] = product;
        } else if i < self.moments.features || i == j {
            let at = self.moments.place(i, j);
            self.moments.cross[at] = self.moments.cross[at] + product;
        }
    }
}

impl<T: Real> Moments<T> {
    pub(super) fn for_data(data: &Data, units: &Units) -> Result<Self> {
        Self::empty(data.x.rounding(), data.targets(), units.clone())
    }

    fn add_rows(&mut self, reader: &mut Reader<T>, rows: Rows, height: usize) -> Result<()> {
        let mut shift = PerColumn::from_elem(0.0, self.width);
        let mut sums = PerColumn::from_elem(T::ZERO, self.width + 1);
        for rows in rows.chunks(height) {
            if self.rows > 0 && self.width > 100 {
                threads::check()?;
            }
            reader.read(rows);
            self.rows += reader.present as u64;
            self.log_weight += reader.log_weight();
            if reader.weights().iter().any(|&weight| weight != 0.0) {
                reader.center_on_means(&mut shift);
                let (p, by_faer) = (self.features, !T::WIDE && self.features >= MANY_FEATURES);
                if by_faer {
                    add_gram(
                        &reader.tile,
                        p,
                        bytemuck::cast_slice_mut(&mut self.cross),
                        self.width,
                    )?;
                }
                bordered_gram(
                    &reader.tile,
                    p,
                    !by_faer,
                    &mut Block { moments: self, sums: &mut sums },
                )?;
                self.finish_block(&shift, &sums);
            }
        }
        if !T::WIDE {
            for j in 0..self.width {
                self.noise[j] = FLOAT_ERROR * T::ROUNDOFF * self.product(j, j, true).hi.abs();
            }
        }
        Ok(())
    }

    /// Whether the sums show that the data was finite and needed no scaling.
    fn is_ordinary(&self) -> bool {
        let root_mean_square = |j| (self.raw_squares(j) / self.weight.hi).sqrt();
        Units::is_ordinary(self.weight.hi / self.rows as f64)
            && (0..self.width).all(|j| Units::is_ordinary(root_mean_square(j)))
    }
}

/// The rows in one task: whole tiles, few enough that `f64` sums stay short, and an even number
/// of tasks of equal size.
pub(crate) fn task_rows(rows: usize, width: usize, height: usize, cycles: usize) -> usize {
    let most = ((1 << 17) / (width + 1)).clamp(4096, 32 * height.max(128));
    let tasks = rows.div_ceil(most).max(1);
    let tasks = if threads::worth_splitting(cycles) { tasks.next_multiple_of(2) } else { tasks };
    rows.div_ceil(tasks).max(1).next_multiple_of(8)
}

fn accumulate<T: Real>(data: &Data, units: &Units) -> Result<Moments> {
    let (width, rows) = (data.width(), data.rows.len());
    let pairs = (data.features() + 2) * (width + 1 - data.features() / 2);
    let cycles = rows.saturating_mul(row_cycles::<T>(width, pairs));
    if let Some(moments) = sparse::accumulate(data, units, cycles)? {
        return Ok(moments);
    }
    let height = tile_rows::<T>(width);
    let step = task_rows(rows, width, height, cycles);
    let scratch = || Ok((Moments::<T>::for_data(data, units)?, Reader::new(data, units, height)?));
    let mut total = Moments::for_data(data, units)?;
    threads::fold_in_order(
        data.rows.chunks(step),
        cycles,
        scratch,
        |(part, reader), rows| {
            // Writing first also spares fresh pages a second fault after their first read.
            part.clear();
            part.add_rows(reader, rows, height)
        },
        |(part, _)| {
            with_simd!(|_| total.add(part));
            Ok(())
        },
    )?;
    Ok(total)
}

impl Moments {
    /// Summarises the rows in double-double, which keeps the accuracy promise whatever they are
    /// merged with later.
    pub fn from_data(data: &Data) -> Result<Self> {
        Self::summed_in::<Dd>(data)
    }

    /// Summarises the rows with sums taken in `T`.
    pub(crate) fn summed_in<T: Real>(data: &Data) -> Result<Self> {
        memory::check_matrix::<Dd>(data.features(), data.width())?;
        let moments = accumulate::<T>(data, &Units::plain(data.width()))?;
        if moments.is_ordinary() {
            return Ok(moments);
        }
        let units = scan::units(data)?;
        if units.is_plain() { Ok(moments) } else { accumulate::<T>(data, &units) }
    }
}
