//! [`Moments`] of a table with categories, from counts and sums by level.
//!
//! The other columns are summarised on their own. A second pass then sums them by level, and sums
//! the weights by pair of levels, both in double-double. No dummy column is ever formed.

use super::Moments;
use super::accumulate::accumulate as accumulate_columns;
use crate::Result;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, add_multiple};
use crate::runtime::{memory, threads};
use crate::table::levels::{Category, Separated};
use crate::table::{Data, Reader, Rows};

const HEIGHT: usize = 128;
/// Sums by level are kept in groups of this many columns, which the compiler vectorises.
const GROUP: usize = 4;

type Group = Dd<[f64; GROUP]>;

/// Where each category's sums and each pair's counts lie.
struct Layout<'a> {
    categories: &'a [Category<'a>],
    /// The groups that hold one row of the other columns and its weight.
    groups: usize,
    /// For each category, the number of levels in those before it. The total comes last.
    level_starts: Vec<usize>,
    /// For each category, where its counts start: a row for each level, with an entry for each
    /// level of the later categories. The total comes last.
    pair_starts: Vec<usize>,
}

impl<'a> Layout<'a> {
    fn new(categories: &'a [Category<'a>], others: usize) -> Self {
        let mut level_starts = vec![0];
        for category in categories {
            level_starts.push(level_starts[level_starts.len() - 1] + category.levels);
        }
        let mut layout = Self {
            categories,
            groups: (others + 1).div_ceil(GROUP),
            level_starts,
            pair_starts: vec![0],
        };
        for (c, category) in categories.iter().enumerate() {
            layout.pair_starts.push(layout.pair_starts[c] + category.levels * layout.later(c));
        }
        layout
    }

    fn levels(&self) -> usize {
        self.level_starts[self.categories.len()]
    }

    fn pairs(&self) -> usize {
        self.pair_starts[self.categories.len()]
    }

    /// The number of levels in the categories after this one.
    #[inline(always)]
    fn later(&self, category: usize) -> usize {
        self.levels() - self.level_starts[category + 1]
    }

    /// The places of one level's counts with the levels of later categories.
    #[inline(always)]
    fn pair_row(&self, category: usize, level: usize) -> std::ops::Range<usize> {
        let start = self.pair_starts[category] + level * self.later(category);
        start..start + self.later(category)
    }
}

struct Sums {
    /// For each level, the weighted sums of the other columns about their means, then the weight.
    by_level: Vec<Group>,
    by_pair: Vec<Dd>,
}

#[inline(always)]
fn add_group(sum: &mut Group, value: &Group, normalize: bool) {
    let mut new = *sum;
    for k in 0..GROUP {
        let loose =
            Dd { hi: new.hi[k], lo: new.lo[k] }.loose_add(Dd { hi: value.hi[k], lo: value.lo[k] });
        let total = if normalize { loose.normalized() } else { loose };
        (new.hi[k], new.lo[k]) = (total.hi, total.lo);
    }
    *sum = new;
}

impl Sums {
    fn new(layout: &Layout) -> Result<Self> {
        let by_level = memory::repeated(Group::default(), layout.levels() * layout.groups)?;
        Ok(Self { by_level, by_pair: memory::zeros(layout.pairs())? })
    }

    fn get(&self, layout: &Layout, level: usize, column: usize) -> Dd {
        let group = &self.by_level[level * layout.groups + column / GROUP];
        Dd::sum(group.hi[column % GROUP], group.lo[column % GROUP])
    }

    /// Adds the rows that the reader holds, which are centred but not weighted.
    #[inline(always)]
    fn add_tile<T: Real>(
        &mut self,
        layout: &Layout,
        reader: &Reader<Dd>,
        rows: Rows,
        is_weighted: bool,
        values: &mut [Group],
    ) -> Result<()> {
        let weights = &reader.weights()[..rows.len()];
        let groups = layout.groups;
        for j in 0..reader.tile.columns() {
            let (high, low) = reader.tile.parts(j);
            for (i, row) in values.chunks_exact_mut(groups).take(rows.len()).enumerate() {
                let value = Dd { hi: high[i], lo: low[i] };
                let value = if is_weighted { value.loose_mul(weights[i].into()) } else { value };
                (row[j / GROUP].hi[j % GROUP], row[j / GROUP].lo[j % GROUP]) = (value.hi, value.lo);
            }
        }
        let mut levels = vec![0; layout.categories.len()];
        for (i, (&weight, row)) in weights.iter().zip(values.chunks_exact(groups)).enumerate() {
            if weight == 0.0 {
                continue;
            }
            for (c, category) in layout.categories.iter().enumerate() {
                levels[c] = layout.level_starts[c] + category.level(rows.get(i))?;
                let sums = &mut self.by_level[levels[c] * groups..][..groups];
                for (sum, value) in sums.iter_mut().zip(row) {
                    add_group(sum, value, T::IS_DOUBLE_DOUBLE);
                }
            }
            for c in 0..levels.len() - 1 {
                let first_later = layout.level_starts[c + 1];
                let counts =
                    &mut self.by_pair[layout.pair_row(c, levels[c] - layout.level_starts[c])];
                for &other in &levels[c + 1..] {
                    let count = &mut counts[other - first_later];
                    if is_weighted {
                        *count = *count + Dd::from(weight);
                    } else {
                        count.hi += 1.0;
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds these sums to the totals, and starts again from 0.
    #[inline(always)]
    fn empty_into(&mut self, total: &mut Self) {
        for (total, own) in total.by_level.iter_mut().zip(&mut self.by_level) {
            add_group(total, &std::mem::take(own), true);
        }
        for (total, own) in total.by_pair.iter_mut().zip(&mut self.by_pair) {
            *total = *total + std::mem::take(own);
        }
    }
}

/// The sums about `shift`, and the most rows that one of them took in at a stretch.
fn sum_by_level<T: Real>(
    others: &Data,
    units: &Units,
    layout: &Layout,
    shift: &[f64],
) -> Result<(Sums, usize)> {
    let rows = others.rows.len();
    let count = layout.categories.len();
    let cycles = rows.saturating_mul(5 * others.width() + count * (6 * layout.groups + count + 4));
    // Each task ends with a pass over all the sums, which its rows must outweigh.
    let size = layout.pairs() + layout.levels() * layout.groups * GROUP;
    let tasks = (cycles / (16 * size)).clamp(1, (rows / 8192).max(2));
    let step = rows.div_ceil(1 << tasks.ilog2()).max(1);
    let mut total = Sums::new(layout)?;
    let scratch = || {
        let values = vec![Group::default(); HEIGHT.min(rows) * layout.groups];
        Ok((Sums::new(layout)?, Reader::<Dd>::new(others, units, HEIGHT)?, values))
    };
    threads::fold_in_order(
        others.rows.chunks(step),
        cycles,
        scratch,
        |(part, reader, values), rows| {
            rows.chunks(HEIGHT).try_for_each(|rows| {
                reader.read(rows);
                reader.forget_roots();
                reader.center(shift);
                let is_weighted = others.weights.is_some();
                with_simd!(|_| part.add_tile::<T>(layout, reader, rows, is_weighted, values))?;
                threads::check()
            })
        },
        |(part, ..)| {
            with_simd!(|_| part.empty_into(&mut total));
            Ok(())
        },
    )?;
    Ok((total, step))
}

pub(super) fn accumulate<T: Real>(
    data: &Data,
    parts: &Separated,
    units: &Units,
) -> Result<Moments> {
    let places: Vec<usize> =
        parts.places.iter().copied().chain(data.features()..data.width()).collect();
    let others = Data { x: &parts.others, ..*data };
    let other_units = units.select(places.iter().copied());
    let inner = accumulate_columns::<T>(&others, &other_units)?;
    let mut total = Moments::for_data(data, units)?;
    (total.rows, total.log_weight) = (inner.rows, inner.log_weight);
    if inner.weight.hi == 0.0 {
        return Ok(total);
    }
    let shift: Vec<f64> = inner.mean.iter().map(|mean| mean.hi).collect();
    let layout = Layout::new(&parts.categories, places.len());
    let (sums, longest) = sum_by_level::<T>(&others, &other_units, &layout, &shift)?;
    total.depth = inner.depth.max(longest.min(data.rows.len()) as u64 / 64);

    // Every row is in one level of the first category, so its levels add up to the whole.
    let whole = |column| {
        (0..parts.categories[0].levels)
            .fold(Dd::ZERO, |sum, level| sum + sums.get(&layout, level, column))
    };
    total.weight = whole(places.len());
    let offsets: Vec<Dd> = (0..places.len()).map(|j| whole(j) / total.weight).collect();
    for (i, &place) in places.iter().enumerate() {
        total.mean[place] = Dd::from(shift[i]) + offsets[i];
        total.noise[place] = inner.noise[i];
        for (at, &later) in inner.row(i).zip(&places[i..]) {
            let own = total.place(place, later);
            total.cross[own] = inner.cross[at];
        }
    }
    let level_weight = |level| sums.get(&layout, level, places.len());
    for (category, start) in parts.categories.iter().zip(&layout.level_starts) {
        for (column, level) in category.columns().zip(start + 1..) {
            total.mean[column] = level_weight(level) / total.weight;
        }
    }
    for (c, category) in parts.categories.iter().enumerate() {
        let start = layout.level_starts[c];
        for (column, level) in category.columns().zip(1..) {
            threads::check()?;
            let weight = level_weight(start + level);
            let row = &mut total.cross[column * total.width..][..total.width];
            let counts = &sums.by_pair[layout.pair_row(c, level)];
            let share = total.mean[column];
            row[column] = share * (total.weight - weight);
            with_simd!(|_| {
                let siblings = column + 1..category.columns().end;
                for (product, &mean) in row[siblings.clone()].iter_mut().zip(&total.mean[siblings])
                {
                    *product = -weight * mean;
                }
                for (later, first) in parts.categories.iter().zip(&layout.level_starts).skip(c + 1)
                {
                    let counts = &counts[first - layout.level_starts[c + 1]..][1..later.levels];
                    row[later.columns()].copy_from_slice(counts);
                    add_multiple(&mut row[later.columns()], -weight, &total.mean[later.columns()]);
                }
            });
            for (j, &place) in places.iter().enumerate() {
                let at = total.place(column.min(place), column.max(place));
                total.cross[at] = sums.get(&layout, start + level, j) - weight * offsets[j];
            }
        }
    }
    Ok(total)
}
