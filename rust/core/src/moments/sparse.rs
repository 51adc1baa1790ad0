//! [`Moments`] of a sparse matrix, in time that follows its stored entries.
//!
//! Centring would fill the zeros in, so only columns that are mostly nonzero are shifted. In the
//! others the mean is no larger than the spread, and centring afterwards cancels at most one bit.

use super::Moments;
use crate::Result;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, scaled};
use crate::runtime::threads;
use crate::table::{Data, Reader, Rows, Sparse, Table};

/// Processor cycles for one scattered double-double product.
const PAIR_CYCLES: usize = 8;
const HEIGHT: usize = 256;

struct Source<'a> {
    matrix: &'a Sparse<'a>,
    /// The targets and weights alone, and their units.
    rest: Data<'a>,
    rest_units: Units,
    scales: Vec<f64>,
}

impl<'a> Source<'a> {
    /// The source for data whose `X` is sparse. `none` is a table with no columns.
    fn new(data: &Data<'a>, none: &'a Table<'a>, units: &Units) -> Option<Self> {
        let matrix = data.x.as_sparse()?;
        let (features, rest) = units.columns.split_at(data.features());
        Some(Self {
            matrix,
            rest: Data { x: none, ..*data },
            rest_units: Units { columns: rest.into(), ..*units },
            scales: features.iter().map(|&e| scaled(1.0, -e)).collect(),
        })
    }

    /// Calls `visit` with each present row's weight and its entries of `[X y]`. Returns the number
    /// of those rows and the sum of their weights' logarithms.
    #[inline(always)]
    fn each_row(
        &self,
        rows: Rows,
        mut visit: impl FnMut(f64, &[(usize, f64)]),
    ) -> Result<(u64, f64)> {
        let mut reader = Reader::<f64>::new(&self.rest, &self.rest_units, HEIGHT)?;
        let mut entries = Vec::new();
        let mut present = 0;
        let mut log_weight = 0.0;
        for rows in rows.chunks(HEIGHT) {
            threads::check()?;
            reader.read(rows);
            (present, log_weight) =
                (present + reader.present as u64, log_weight + reader.log_weight());
            for (i, &weight) in reader.weights()[..rows.len()].iter().enumerate() {
                if weight != 0.0 {
                    entries.clear();
                    entries.extend(
                        self.matrix.row(rows.get(i)).map(|(j, value)| (j, value * self.scales[j])),
                    );
                    entries.extend(
                        (0..self.rest.targets())
                            .map(|t| (self.scales.len() + t, reader.tile.get(i, t))),
                    );
                    visit(if weight < 0.0 { f64::NAN } else { weight }, &entries);
                }
            }
        }
        Ok((present, log_weight))
    }

    fn add_rows(&self, part: &mut Moments, rows: Rows) -> Result<()> {
        let features = part.features;
        let width = part.width;
        let mut shift = vec![0.0; width];
        let mut filled = vec![0.0; width];
        let mut total = 0.0;
        self.each_row(rows, |weight, entries| {
            total += weight;
            for &(j, value) in entries {
                shift[j] += weight * value;
                filled[j] += weight;
            }
        })?;
        (0..width)
            .for_each(|j| shift[j] = if filled[j] > total / 2.0 { shift[j] / total } else { 0.0 });
        let shifted: Vec<usize> = (0..width).filter(|&j| shift[j] != 0.0).collect();
        let mut sums = vec![Dd::ZERO; width + 1];
        let mut row = Vec::new();
        (part.rows, part.log_weight) = self.each_row(rows, |weight, entries| {
            row.clear();
            let mut pending = shifted.iter().copied().peekable();
            for &(j, value) in entries {
                while let Some(zero) = pending.next_if(|&column| column <= j) {
                    row.extend((zero < j).then(|| (zero, Dd::from(-shift[zero]))));
                }
                row.push((j, Dd::sum(value, -shift[j])));
            }
            row.extend(pending.map(|zero| (zero, Dd::from(-shift[zero]))));
            sums[width] = sums[width] + Dd::from(weight);
            with_simd!(|_| for (a, &(i, value)) in row.iter().enumerate() {
                let weighted = value * Dd::from(weight);
                let places = part.row(i);
                sums[i] = sums[i] + weighted;
                let products = &mut part.cross[places];
                for &(j, other) in &row[a..if i < features { row.len() } else { a + 1 }] {
                    // Columns are in order, unless another thread has changed them.
                    let product = &mut products[j.saturating_sub(i)];
                    *product = product.add_product(weighted, other);
                }
            });
        })?;
        part.depth = part.rows;
        part.finish_block(&shift, &sums);
        Ok(())
    }
}

/// The summary, if `X` is sparse enough that this is cheaper than `tile_cycles` for dense tiles.
pub(super) fn accumulate(
    data: &Data,
    units: &Units,
    tile_cycles: usize,
) -> Result<Option<Moments>> {
    let none = Table::new(data.x.rows());
    let Some(source) = Source::new(data, &none, units) else { return Ok(None) };
    let features = data.features();
    let rows = data.rows.len();
    let entries = (0..rows).map(|i| source.matrix.row(data.rows.get(i)).len() + data.targets() + 4);
    let cycles =
        entries.fold(0_usize, |sum, count| sum.saturating_add(count * count / 2 * PAIR_CYCLES));
    if cycles > tile_cycles {
        return Ok(None);
    }
    // Each task ends with a few passes over the whole matrix, which its rows must outweigh.
    let tasks = (cycles / (8 * features * features)).clamp(1, 16);
    let step = rows.div_ceil(1 << tasks.ilog2()).max(1);
    let mut total = Moments::for_data(data, units)?;
    threads::fold_in_order(
        data.rows.chunks(step),
        cycles,
        || Moments::for_data(data, units),
        |part, rows| {
            part.clear();
            source.add_rows(part, rows)
        },
        |part| {
            if total.rows == 0 {
                std::mem::swap(&mut total, part);
                return Ok(());
            }
            total.merge(part)
        },
    )?;
    Ok(Some(total))
}
