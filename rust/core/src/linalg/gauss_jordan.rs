//! Blocked Gauss-Jordan elimination with partial pivoting.
//!
//! Step `k` picks a pivot row `r`, divides it by the pivot and clears the rest of column `k`. That
//! is multiplication by a matrix that differs from the identity only in column `r`, and this
//! column is stored in place of column `k`. The steps of a panel multiply out to one such matrix
//! with a column for each, so applying a panel is a matrix product. Rows are never swapped.

use super::combine::add_combinations;
use crate::numeric::simd::Vector;
use crate::runtime::threads;
use crate::table::Tile;
use crate::{Error, Result};
use pulp::Simd;

/// Panels up to this wide are eliminated a column at a time.
const LEAF: usize = 8;
/// Columns that one task updates.
const TASK_COLUMNS: usize = 32;
/// The low bits of a candidate pivot give way to its row number, so one maximum finds both.
const ROW_BITS: u64 = (1 << 20) - 1;

#[derive(Clone, Copy)]
struct Layout {
    rows: usize,
    pitch: usize,
}

/// The state of the search for pivots.
struct Pivots<'a> {
    /// For each row, the bits of a candidate that count: none once the row has been a pivot.
    masks: &'a mut [f64],
    numbers: &'a [f64],
    smallest: f64,
}

pub struct Elimination {
    /// The matrix, and after it two columns for [`Pivots`].
    tile: Tile,
    panel: usize,
    /// The pivot row of each column.
    pub pivot_rows: Vec<usize>,
    pub smallest_pivot: f64,
}

impl Elimination {
    pub fn new(size: usize) -> Result<Self> {
        let panel = if size <= 128 {
            LEAF
        } else if size <= 512 {
            32
        } else {
            64
        };
        Ok(Self {
            tile: Tile::new(size, size + 2)?,
            panel,
            pivot_rows: vec![0; size],
            smallest_pivot: 0.0,
        })
    }

    /// The matrix to eliminate is the leading columns of this tile. After inversion they hold
    /// `A⁻¹[k, pivot_rows[j]]` at row `pivot_rows[k]` of column `j`.
    pub fn tile(&mut self) -> &mut Tile {
        &mut self.tile
    }

    fn layout(&self) -> Layout {
        Layout { rows: self.tile.padded_rows(), pitch: self.tile.pitch() }
    }

    /// Eliminates every column. To `invert`, each panel is applied to those before it as well.
    pub fn run(&mut self, invert: bool) -> Result<()> {
        let size = self.pivot_rows.len();
        let panel = self.panel;
        let layout = self.layout();
        let pitch = layout.pitch;
        let (matrix, rest) = self.tile.values_mut().split_at_mut(size * pitch);
        let (masks, numbers) = rest.split_at_mut(pitch);
        masks[..size].fill(f64::from_bits(!ROW_BITS & !(1 << 63)));
        (0..size).for_each(|row| numbers[row] = f64::from_bits(row as u64));
        let mut pivots = Pivots { masks, numbers, smallest: f64::INFINITY };
        let mut weights = Vec::new();
        let first = panel.min(size);
        factor(
            layout,
            &mut matrix[..first * pitch],
            &mut self.pivot_rows[..first],
            &mut pivots,
            &mut weights,
        )?;
        for start in (0..size).step_by(panel) {
            let end = size.min(start + panel);
            let next_end = size.min(start + 2 * panel);
            let (before, rest) = matrix.split_at_mut(start * pitch);
            let (current, rest) = rest.split_at_mut((end - start) * pitch);
            let (rows, next_rows) = self.pivot_rows[start..next_end].split_at_mut(end - start);
            let before = if invert { before } else { &mut [] };
            let cycles = (before.len() + rest.len()) * panel / 12;
            if !threads::worth_splitting(cycles) {
                apply(layout, current, rows, before, &mut weights);
                apply(layout, current, rows, rest, &mut weights);
                factor(
                    layout,
                    &mut rest[..(next_end - end) * pitch],
                    next_rows,
                    &mut pivots,
                    &mut weights,
                )?;
                continue;
            }
            // The first task goes on to eliminate the next panel while the others still update.
            let (next, after) = rest.split_at_mut((next_end - end) * pitch);
            let mut tasks = vec![(next, Some((next_rows, &mut pivots)))];
            let others = after
                .chunks_mut(TASK_COLUMNS * pitch)
                .chain(before.chunks_mut(TASK_COLUMNS * pitch));
            tasks.extend(others.map(|columns| (columns, None)));
            threads::for_each(
                tasks.into_iter(),
                cycles,
                || Ok(Vec::new()),
                |weights, (columns, ahead)| {
                    apply(layout, current, rows, columns, weights);
                    ahead.map_or(Ok(()), |(rows, pivots)| {
                        factor(layout, columns, rows, pivots, weights)
                    })
                },
            )?;
        }
        self.smallest_pivot = pivots.smallest;
        Ok(())
    }

    /// Applies an elimination that did not invert to right-hand sides. Unknown `k` ends up in row
    /// `pivot_rows[k]`.
    pub fn apply_to(&self, sides: &mut Tile) -> Result<()> {
        let layout = self.layout();
        let cycles = self.tile.values().len() / 12 * sides.columns();
        let tasks = sides.values_mut().chunks_mut(TASK_COLUMNS * layout.pitch);
        threads::for_each(
            tasks,
            cycles,
            || Ok(Vec::new()),
            |weights, columns| {
                let panels = self.tile.values().chunks(self.panel * layout.pitch);
                for (panel, rows) in panels.zip(self.pivot_rows.chunks(self.panel)) {
                    apply(layout, &panel[..rows.len() * layout.pitch], rows, columns, weights);
                }
                Ok(())
            },
        )
    }
}

/// Multiplies `columns` by the transformation that an eliminated panel stands for.
fn apply(
    layout: Layout,
    panel: &[f64],
    pivot_rows: &[usize],
    columns: &mut [f64],
    weights: &mut Vec<f64>,
) {
    if columns.is_empty() {
        return;
    }
    weights.clear();
    weights.reserve(columns.len() / layout.pitch * pivot_rows.len());
    for column in columns.chunks_exact_mut(layout.pitch) {
        weights.extend(pivot_rows.iter().map(|&row| std::mem::take(&mut column[row])));
    }
    add_combinations(layout.rows, layout.pitch, panel, weights, columns);
}

/// Eliminates a panel in place, by halves.
fn factor(
    layout: Layout,
    panel: &mut [f64],
    rows: &mut [usize],
    pivots: &mut Pivots,
    weights: &mut Vec<f64>,
) -> Result<()> {
    if rows.len() <= LEAF {
        return with_simd!(|simd| factor_leaf(simd, layout, panel, rows, pivots));
    }
    let half = (rows.len() / 2).next_multiple_of(LEAF);
    let ((left, right), (left_rows, right_rows)) =
        (panel.split_at_mut(half * layout.pitch), rows.split_at_mut(half));
    factor(layout, left, left_rows, pivots, weights)?;
    apply(layout, left, left_rows, right, weights);
    factor(layout, right, right_rows, pivots, weights)?;
    apply(layout, right, right_rows, left, weights);
    Ok(())
}

#[inline(always)]
fn factor_leaf<S: Simd>(
    simd: S,
    Layout { rows, pitch }: Layout,
    panel: &mut [f64],
    pivot_rows: &mut [usize],
    pivots: &mut Pivots,
) -> Result<()> {
    let lanes = Vector::<S>::LANES;
    let width = pivot_rows.len();
    assert!(width <= LEAF && panel.len() == width * pitch && rows <= pitch);
    for k in 0..width {
        let mut best = Vector::splat(simd, 0.0);
        let candidates =
            panel[k * pitch..][..rows].chunks_exact(lanes).zip(pivots.masks.chunks_exact(lanes));
        for ((values, masks), numbers) in candidates.zip(pivots.numbers.chunks_exact(lanes)) {
            let masks = Vector::load(simd, masks, 0);
            let numbers = Vector::load(simd, numbers, 0);
            best = best.max(Vector::load(simd, values, 0).mask_and_tag(masks, numbers));
        }
        let best = best.largest();
        if !best.is_normal() {
            return Err(Error::Singular);
        }
        let row = (best.to_bits() & ROW_BITS) as usize;
        (pivot_rows[k], pivots.masks[row], pivots.smallest) = (row, 0.0, pivots.smallest.min(best));
        let reciprocal = 1.0 / panel[k * pitch + row];
        // The pivot row after division. Column `k` stands in for a column of the identity.
        let mut quotients = [0.0; LEAF];
        for j in 0..width {
            quotients[j] = if j == k { reciprocal } else { panel[j * pitch + row] * reciprocal };
        }
        let start = panel.as_mut_ptr();
        let mut i = 0;
        while i < rows {
            // SAFETY: the panel has `width` columns of `rows` values, in whole vectors.
            unsafe {
                let cleared = -Vector::read(simd, start.add(k * pitch + i));
                Vector::splat(simd, 0.0).write(start.add(k * pitch + i));
                for j in 0..LEAF {
                    if j < width {
                        let at = start.add(j * pitch + i);
                        cleared
                            .mul_add(Vector::splat(simd, quotients[j]), Vector::read(simd, at))
                            .write(at);
                    }
                }
            }
            i += lanes;
        }
        for j in 0..width {
            panel[j * pitch + row] = quotients[j];
        }
    }
    Ok(())
}
