//! One pass from rows to [`Moments`], by whichever way suits the table and the precision.

use super::{Moments, float, levels, sparse};
use crate::Result;
use crate::linalg::gram::{Sink, bordered_gram, row_cycles, tile_rows};
use crate::numeric::Units;
use crate::numeric::real::{Dd, PerColumn, Real};
use crate::numeric::thresholds::NOTABLE_ROUNDING;
use crate::runtime::{memory, threads};
use crate::table::{Data, Reader, Rows, scan};

/// Receives a tile's cross-products. Its last column holds the roots of the weights, so the
/// products with that one are the weighted sums.
struct Block<'a> {
    moments: &'a mut Moments,
    sums: &'a mut [Dd],
}

impl Sink<Dd> for Block<'_> {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: Dd) {
        if j == self.moments.width {
            self.sums[i] = product;
        } else if i < self.moments.features || i == j {
            let at = self.moments.place(i, j);
            self.moments.cross[at] = self.moments.cross[at] + product;
        }
    }
}

impl Moments {
    pub(super) fn for_data(data: &Data, units: &Units) -> Result<Self> {
        Self::empty(data.rounding(), data.targets(), units.clone())
    }

    /// Takes in rows in double-double, each tile about its own means.
    fn add_rows(&mut self, reader: &mut Reader<Dd>, rows: Rows, height: usize) -> Result<()> {
        let mut shift = PerColumn::from_elem(0.0, self.width);
        let mut sums = PerColumn::from_elem(Dd::ZERO, self.width + 1);
        let columns: PerColumn<usize> = (0..=self.width).collect();
        for rows in rows.chunks(height) {
            if self.rows > 0 && self.width > 100 {
                threads::check()?;
            }
            reader.read(rows);
            self.rows += reader.present as u64;
            self.log_weight += reader.log_weight();
            if reader.weights().iter().any(|&weight| weight != 0.0) {
                reader.center_on_means(&mut shift);
                let features = self.features;
                let mut block = Block { moments: self, sums: &mut sums };
                bordered_gram(&reader.tile, &columns, features, &mut block)?;
                self.finish_block(&shift, &sums);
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

pub(super) fn accumulate<T: Real>(data: &Data, units: &Units) -> Result<Moments> {
    if let Some(parts) = data.x.separated(units) {
        return levels::accumulate::<T>(data, &parts, units);
    }
    let width = data.width();
    let rows = data.rows.len();
    let pairs = (data.features() + 2) * (width + 1 - data.features() / 2);
    let cycles = rows.saturating_mul(row_cycles::<T>(width, pairs));
    if let Some(moments) = sparse::accumulate(data, units, cycles)? {
        return Ok(moments);
    }
    if !T::IS_DOUBLE_DOUBLE {
        return float::accumulate(data, units, cycles);
    }
    let height = tile_rows::<Dd>(width);
    let step = task_rows(rows, width, height, cycles);
    let scratch = || Ok((Moments::for_data(data, units)?, Reader::new(data, units, height)?));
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
        let mut moments = accumulate::<T>(data, &Units::plain(data.width()))?;
        if !moments.is_ordinary() {
            let units = scan::units(data)?;
            if !units.is_plain() {
                moments = accumulate::<T>(data, &units)?;
            }
        }
        moments.settle_constant_columns();
        let rounding_matters =
            |j| moments.input_error(j).powi(2) > NOTABLE_ROUNDING * moments.squares(j, true);
        if T::IS_DOUBLE_DOUBLE && (0..moments.features).any(rounding_matters) {
            moments.find_exact_columns(data)?;
        }
        Ok(moments)
    }

    /// Notes the columns of the summarised rows that hold only whole numbers.
    pub(crate) fn find_exact_columns(&mut self, data: &Data) -> Result<()> {
        self.rounding = scan::rounding(data)?;
        Ok(())
    }
}
