//! The normal equations `S` of the other effects' levels, once the largest effect is eliminated.
//!
//! A *group* is a level of the largest effect. With `d` a row's dummies for the other effects and
//! `d̄` their mean in its group, `S` is the weighted sum of `(d − d̄)(d − d̄)ᵀ` over the rows.

use super::{Lanes, Levels, add_times, lanes};
use crate::Result;
use crate::runtime::{memory, threads};
use crate::table::labels::Grouping;
use std::ops::Range;

/// `S` is formed only while it has no more entries than this for each row of the data.
const MOST_ENTRIES_PER_ROW: usize = 16;
const ALWAYS_FORMED_ENTRIES: usize = 1 << 22;

/// A sparse matrix by rows. Row `i` has the entries from `starts[i]` up to `starts[i + 1]`.
pub(super) struct Compressed {
    pub starts: Vec<usize>,
    pub indices: Vec<usize>,
    pub values: Vec<f64>,
}

impl Compressed {
    fn new() -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let range = self.starts[i]..self.starts[i + 1];
        self.indices[range.clone()].iter().copied().zip(self.values[range].iter().copied())
    }

    fn push_row(&mut self, entries: impl ExactSizeIterator<Item = (usize, f64)>) -> Result<()> {
        memory::reserve(&mut self.indices, entries.len())?;
        memory::reserve(&mut self.values, entries.len())?;
        memory::reserve(&mut self.starts, 1)?;
        for (index, value) in entries {
            self.indices.push(index);
            self.values.push(value);
        }
        self.starts.push(self.indices.len());
        Ok(())
    }
}

/// Sums by level, with a list of the levels that have one.
pub(super) struct Tally {
    pub sums: Vec<f64>,
    pub touched: Vec<usize>,
    is_touched: Vec<bool>,
}

impl Tally {
    pub fn new(size: usize) -> Result<Self> {
        let touched = memory::with_capacity(size)?;
        Ok(Self { sums: memory::zeros(size)?, touched, is_touched: memory::zeros(size)? })
    }

    #[inline(always)]
    fn add(&mut self, level: usize, value: f64) {
        if !std::mem::replace(&mut self.is_touched[level], true) {
            self.touched.push(level);
        }
        self.sums[level] += value;
    }

    pub fn clear(&mut self) {
        for level in self.touched.drain(..) {
            (self.sums[level], self.is_touched[level]) = (0.0, false);
        }
    }
}

pub(super) struct System {
    /// The number of the other effects' levels, and of those effects.
    pub size: usize,
    others: usize,
    /// The effect of each level.
    effect_of: Vec<u8>,
    /// The rows of the data by group, each group's heaviest first.
    pub grouping: Grouping,
    pub group_weights: Vec<f64>,
    /// For each place in that order, its level of each of the other effects.
    cells: Vec<u32>,
    /// For each place, its weight, or nothing if they are all 1.
    weights: Vec<f64>,
    pub diagonal: Vec<f64>,
    /// The number of products that forming `S` takes.
    pub forming_work: usize,
}

impl System {
    pub fn new(levels: &Levels) -> Result<Self> {
        let size = levels.groups().start;
        let others = levels.effects.len() - 1;
        let codes = levels.effects[levels.largest].codes;
        let is_weighted = (0..levels.rows).any(|row| levels.weight(row) != 1.0);
        let mut grouping = if is_weighted {
            let own = |row: usize| if levels.weight(row) == 0.0 { -1 } else { codes[row] };
            Grouping::new(&memory::collect((0..levels.rows).map(own))?, levels.groups().len())?
        } else {
            Grouping::new(codes, levels.groups().len())?
        };
        let mut weights = Vec::new();
        if is_weighted {
            grouping.move_first(|row| levels.weight(row));
            weights = memory::collect(grouping.all_rows().iter().map(|&row| levels.weight(row)))?;
        }
        let mut cells = memory::zeros::<u32>(grouping.all_rows().len() * others)?;
        let mut effect_of = memory::zeros::<u8>(size)?;
        for (e, effect) in levels.others().enumerate() {
            effect_of[effect.slots.clone()].fill(e as u8);
            for (cell, &row) in cells.chunks_exact_mut(others).zip(grouping.all_rows()) {
                cell[e] = effect.slot(row) as u32;
            }
        }
        let mut system = Self {
            size,
            others,
            effect_of,
            grouping,
            group_weights: memory::collect(levels.weights[levels.groups()].iter().copied())?,
            cells,
            weights,
            diagonal: memory::zeros(size)?,
            forming_work: 0,
        };
        system.find_diagonal()?;
        Ok(system)
    }

    #[inline(always)]
    pub fn cell(&self, place: usize) -> &[u32] {
        &self.cells[place * self.others..][..self.others]
    }

    #[inline(always)]
    pub fn weight(&self, place: usize) -> f64 {
        self.weights.get(place).copied().unwrap_or(1.0)
    }

    /// Each group that has a row, with its places.
    #[inline(always)]
    pub fn groups(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let all = (0..self.group_weights.len()).map(|group| (group, self.grouping.places(group)));
        all.filter(|(_, places)| !places.is_empty())
    }

    /// Sums the weight that some places have in each level.
    pub fn count_levels(&self, places: Range<usize>, tally: &mut Tally) {
        tally.clear();
        for place in places {
            let weight = self.weight(place);
            self.cell(place).iter().for_each(|&level| tally.add(level as usize, weight));
        }
    }

    fn find_diagonal(&mut self) -> Result<()> {
        let mut diagonal = std::mem::take(&mut self.diagonal);
        let mut tally = Tally::new(self.size)?;
        let mut work = 0_usize;
        for (group, places) in self.groups() {
            self.count_levels(places, &mut tally);
            work = work.saturating_add(tally.touched.len().pow(2));
            let total = self.group_weights[group];
            for &level in &tally.touched {
                let own = tally.sums[level];
                let mut rest = total - own;
                if rest < own && !self.weights.is_empty() {
                    // The difference may have cancelled.
                    let is_sibling =
                        |&&other: &&usize| other != level && self.are_siblings(level, other);
                    rest = tally.touched.iter().filter(is_sibling).map(|&i| tally.sums[i]).sum();
                }
                diagonal[level] += own * (rest / total);
            }
        }
        (self.diagonal, self.forming_work) = (diagonal, work);
        threads::check()
    }

    fn are_siblings(&self, first: usize, second: usize) -> bool {
        self.effect_of[first] == self.effect_of[second]
    }

    /// The number of values that a pass over the groups reads.
    pub fn pass_work(&self) -> usize {
        self.cells.len()
    }

    /// The sum of the values of a place's levels.
    #[inline(always)]
    fn sum_at(&self, place: usize, values: &[Lanes]) -> Lanes {
        let mut sum = Lanes::default();
        self.cell(place).iter().for_each(|&level| add_times(&mut sum, 1.0, values[level as usize]));
        sum
    }

    /// Sets `out` to `S` times `values`.
    #[inline(always)]
    pub fn apply(&self, values: &[Lanes], out: &mut [Lanes]) {
        out.fill(Lanes::default());
        for (group, places) in self.groups() {
            // Differences from the heaviest row do not cancel, and are 0 where a group never moves.
            let first = self.sum_at(places.start, values);
            let difference = |place: usize| {
                let sum = self.sum_at(place, values);
                lanes(|lane| sum[lane] - first[lane])
            };
            let mut total = Lanes::default();
            for place in places.start + 1..places.end {
                add_times(&mut total, self.weight(place), difference(place));
            }
            for place in places {
                let mut deviation = difference(place);
                add_times(&mut deviation, -1.0 / self.group_weights[group], total);
                for &level in self.cell(place) {
                    add_times(&mut out[level as usize], self.weight(place), deviation);
                }
            }
        }
    }

    /// Takes out of each level's sum of residuals what the groups' `means` account for.
    #[inline(always)]
    pub fn remove_means(&self, means: &[Lanes], sums: &mut [Lanes]) {
        for (group, places) in self.groups() {
            for place in places {
                for &level in self.cell(place) {
                    add_times(&mut sums[level as usize], -self.weight(place), means[group]);
                }
            }
        }
    }

    /// Takes out of each group's mean what the other levels' `values` account for.
    #[inline(always)]
    pub fn correct_means(&self, values: &[Lanes], means: &mut [Lanes]) {
        for (group, places) in self.groups() {
            let mut total = Lanes::default();
            for place in places {
                add_times(&mut total, self.weight(place), self.sum_at(place, values));
            }
            add_times(&mut means[group], -1.0 / self.group_weights[group], total);
        }
    }

    /// The entries of `S` off its diagonal, unless there are too many.
    pub fn form(&self) -> Result<Option<Compressed>> {
        let rows = self.grouping.all_rows().len();
        self.form_up_to((MOST_ENTRIES_PER_ROW * rows).max(ALWAYS_FORMED_ENTRIES))
    }

    pub fn form_up_to(&self, most_entries: usize) -> Result<Option<Compressed>> {
        let places = self.grouping.all_rows().len();
        let mut tally = Tally::new(self.size)?;
        // A level that no group leaves has a row and a column of zeros.
        let is_linked = |level: usize| self.diagonal[level] > 0.0;
        let mut shares = Compressed::new();
        let mut share_of = memory::zeros::<u32>(places)?;
        for (group, places) in self.groups() {
            share_of[places.clone()].fill(shares.starts.len() as u32 - 1);
            self.count_levels(places, &mut tally);
            let share = |&level: &usize| (level, tally.sums[level] / self.group_weights[group]);
            shares.push_row(tally.touched.iter().map(share))?;
        }
        let codes = memory::collect(self.cells.iter().map(|&level| level as i32))?;
        let by_level = Grouping::new(&codes, self.size)?;
        let mut matrix = Compressed::new();
        for level in 0..self.size {
            threads::check()?;
            tally.clear();
            let entries = if is_linked(level) { by_level.rows(level) } else { &[] };
            let share_at = |&entry: &usize| share_of[entry / self.others] as usize;
            for run in entries.chunk_by(|a, b| share_at(a) == share_at(b)) {
                let mut own = 0.0;
                for place in run.iter().map(|entry| entry / self.others) {
                    let weight = self.weight(place);
                    own += weight;
                    self.cell(place).iter().for_each(|&other| tally.add(other as usize, weight));
                }
                for (other, share) in shares.row(share_at(&run[0])) {
                    tally.add(other, -own * share);
                }
            }
            let mut kept = tally.touched.clone();
            kept.retain(|&other| other != level && is_linked(other) && tally.sums[other] != 0.0);
            kept.sort_unstable();
            matrix.push_row(kept.iter().map(|&other| (other, tally.sums[other])))?;
            if matrix.values.len() > most_entries {
                return Ok(None);
            }
        }
        Ok(Some(matrix))
    }

    /// A lower bound on the least eigenvalue other than 0 of `S`, scaled to a unit diagonal.
    ///
    /// With two effects `S` is a graph's Laplacian, and no two levels are joined by a path of more
    /// than `2·size` rows. With more effects there is no such theorem, and the same figure is used.
    pub fn least_eigenvalue(&self) -> f64 {
        let lightest = self.weights.iter().copied().reduce(f64::min).unwrap_or(1.0);
        let volume: f64 = self.diagonal.iter().sum();
        (lightest / (2.0 * self.size as f64 * volume)).min(1.0)
    }
}
