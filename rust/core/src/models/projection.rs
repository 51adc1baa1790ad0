//! The step that all work on rows shares: centre a tile and take linear combinations of it.

use super::Solution;
use crate::linalg::combine::combine_triangle;
use crate::real::{Dd, Real};
use crate::table::{Data, Reader, Rows, Tile};
use crate::{Result, memory, require, threads};

/// Columns, each times the root of the row's weight: first the whitened features and intercept if
/// asked for, then for each target its residual, or its prediction if the data has no targets.
/// Whitened predictions end with the remainder of each dependent column.
pub struct Projection<'a, T> {
    solution: &'a Solution,
    data: Data<'a>,
    shift: Vec<f64>,
    weights: Vec<T>,
    /// How many leading features each whitened column draws on.
    reaches: Vec<usize>,
    /// The number of whitened columns.
    pub whitened: usize,
    pub height: usize,
}

/// One thread's room for a [`Projection`].
pub struct Projected<'a, T> {
    pub reader: Reader<'a, T>,
    pub tile: Tile<T>,
    /// The leverage of each row, after [`Self::find_leverages`].
    pub leverages: Vec<T>,
}

/// Runs a function that is generic over the precision at the one that the solution's rows need.
macro_rules! at_row_precision {
    ($solution:expr, $function:ident($($argument:expr),*)) => {
        if $solution.factor.as_ref().is_some_and(|factor| factor.precise) {
            $function::<$crate::real::Dd>($($argument),*)
        } else {
            $function::<f64>($($argument),*)
        }
    };
}
pub(super) use at_row_precision;

impl<'a, T: Real> Projection<'a, T> {
    pub fn new(solution: &'a Solution, data: &Data<'a>, whiten: bool) -> Result<Self> {
        let (p, targets, width) = (solution.features, solution.targets(), data.width());
        require!(
            data.features() == p,
            "X has {} features, but the model expects {p}",
            data.features()
        );
        require!(
            [0, targets].contains(&data.targets()),
            "y has {} columns, but the model has {targets} targets",
            data.targets()
        );
        let (center, whitened) = (&solution.center, if whiten { solution.parameters() } else { 0 });
        let dependent =
            if whiten && width == p { solution.remainder_rows(false)? } else { Vec::new() };
        let mut weights =
            memory::zeros::<T>((whitened + targets + dependent.len() / p) * (width + 1))?;
        let mut rows = weights.chunks_exact_mut(width + 1);
        // The tile is shifted by the high parts of the centre. The column of ones takes the rest.
        let fill = |row: &mut [T], combination: &[Dd], constant: Dd| {
            let mut rest = 0.0;
            for ((weight, &value), center) in row.iter_mut().zip(combination).zip(center) {
                (*weight, rest) = (T::from_dd(value), rest + value.hi * center.lo);
            }
            row[width] = T::from_dd(constant - Dd::from(rest));
        };
        let mut reaches = Vec::new();
        if whiten {
            for (combination, row) in solution.whitening()?.chunks_exact(p).zip(rows.by_ref()) {
                fill(row, combination, Dd::ZERO);
                reaches.push(
                    combination.iter().rposition(|value| value.hi != 0.0).map_or(0, |j| j + 1),
                );
            }
            for row in rows.by_ref().take(solution.has_intercept.into()) {
                fill(row, &[], Dd::from(1.0) / solution.weight.sqrt());
                reaches.push(0);
            }
        }
        for (target, row) in rows.by_ref().take(targets).enumerate() {
            if width == p {
                fill(row, solution.slopes_of(target), center[p + target]);
            } else {
                fill(row, solution.slopes_of(target), Dd::from(center[p + target].lo));
                row.iter_mut().for_each(|weight| *weight = -*weight);
                row[p + target] = T::from(1.0);
            }
        }
        dependent
            .chunks_exact(p)
            .zip(rows)
            .for_each(|(combination, row)| fill(row, combination, Dd::ZERO));
        let shift = center[..width].iter().map(|value| value.hi).collect();
        let height = Reader::<T>::streaming_rows(data)
            .max(if whiten { 128 } else { 0 })
            .min(data.rows.len())
            .max(1);
        Ok(Self { solution, data: *data, shift, weights, reaches, whitened, height })
    }

    pub fn room(&self) -> Result<Projected<'a, T>> {
        Ok(Projected {
            reader: Reader::new(&self.data, &self.solution.units, self.height)?,
            tile: Tile::new(self.height, self.weights.len() / (self.data.width() + 1))?,
            leverages: Vec::new(),
        })
    }

    /// A rough cost of projecting every row.
    pub fn cycles(&self) -> usize {
        self.data
            .rows
            .len()
            .saturating_mul((self.data.width() + self.weights.len() / 12) * T::PARTS.pow(3))
    }

    /// The rows of one task, in whole tiles.
    pub fn task_rows(&self) -> usize {
        self.height * ((1 << 20) / (self.weights.len() * self.height)).clamp(1, 16)
    }

    pub fn apply(&self, room: &mut Projected<'a, T>, rows: Rows) {
        room.reader.read(rows);
        room.reader.center(&self.shift);
        combine_triangle(&room.reader.tile, &self.weights, &self.reaches, &mut room.tile);
    }

    /// Projects every tile and has `write` fill its share of `out`, which has the same number of
    /// values for each row.
    pub fn map_rows<Scratch>(
        &self,
        out: &mut [f64],
        scratch: impl Fn() -> Result<Scratch> + Sync,
        write: impl Fn(&mut Projected<'a, T>, &mut Scratch, Rows, &mut [f64]) + Sync,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let (per_row, step) = (out.len() / self.data.rows.len(), self.task_rows());
        let tasks = self.data.rows.chunks(step).zip(out.chunks_mut(step * per_row));
        threads::for_each(
            tasks,
            self.cycles(),
            || Ok((self.room()?, scratch()?)),
            |(room, scratch), (rows, out)| {
                for (rows, out) in
                    rows.chunks(self.height).zip(out.chunks_mut(self.height * per_row))
                {
                    self.apply(room, rows);
                    write(room, scratch, rows, out);
                }
                Ok(())
            },
        )
    }
}

impl<T: Real> Projected<'_, T> {
    /// Sums the squares of the first `whitened` columns in each row.
    pub fn find_leverages(&mut self, whitened: usize) {
        self.leverages.clear();
        self.leverages.resize(self.tile.padded_rows(), T::ZERO);
        let (values, pitch) =
            (&self.tile.values()[..whitened * self.tile.pitch()], self.tile.pitch());
        with_simd!(|_| for (block, leverages) in
            self.leverages.as_chunks_mut::<8>().0.iter_mut().enumerate()
        {
            let mut sums = [T::ZERO; 8];
            for column in values.chunks_exact(pitch) {
                let (hi, lo) = (
                    &column[8 * block..][..8],
                    &column[(T::PARTS - 1) * pitch / 2 + 8 * block..][..8],
                );
                for i in 0..8 {
                    let value = T::from_dd(Dd { hi: hi[i], lo: lo[i] });
                    sums[i] = sums[i].add_product(value, value);
                }
            }
            *leverages = sums;
        });
    }

    /// One minus a row's leverage.
    #[inline(always)]
    pub fn slack(&self, row: usize) -> f64 {
        (T::from(1.0) - self.leverages[row]).to_f64()
    }

    /// Copies as many leading columns as `out` has, rounded to `f64`.
    pub fn copy_into(&self, out: &mut Tile) {
        out.set_rows(self.tile.rows());
        (0..out.columns()).for_each(|c| out.column_mut(c).copy_from_slice(self.tile.column(c)));
    }
}

impl Solution {
    /// A row whose leverage is closer to 1 than this is fitted exactly, whatever its target.
    pub(super) fn least_slack(&self) -> f64 {
        self.factor.as_ref().map_or(0.0, |factor| 100.0 * factor.perturbation)
    }
}
