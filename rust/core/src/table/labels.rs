//! Group labels: numbering them, and gathering the rows of each.

use crate::runtime::{memory, threads};
use crate::{Error, Result, require};
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// Numbers labels of `size` bytes each in order of appearance, and returns the first row of each.
pub fn number(labels: &[u8], size: usize, codes: &mut [i32]) -> Result<Vec<usize>> {
    require!(size > 0 && labels.len() == size * codes.len(), "labels and codes differ in length");
    match size {
        8 => {
            number_keys(labels.as_chunks::<8>().0.iter().map(|&key| u64::from_ne_bytes(key)), codes)
        }
        _ => number_keys(labels.chunks_exact(size), codes),
    }
}

fn number_keys<K: Hash + Eq>(
    keys: impl Iterator<Item = K>,
    codes: &mut [i32],
) -> Result<Vec<usize>> {
    const BATCH: usize = 4096;
    let mut seen = FxHashMap::default();
    let mut first_rows = Vec::new();
    for (row, (key, code)) in keys.zip(codes).enumerate() {
        if row % BATCH == 0 {
            require!(seen.len() + BATCH < i32::MAX as usize, "there are too many distinct labels");
            seen.try_reserve(BATCH).map_err(|_| Error::OutOfMemory { bytes: 48 * seen.len() })?;
            memory::reserve(&mut first_rows, BATCH)?;
            threads::check()?;
        }
        *code = *seen.entry(key).or_insert_with(|| {
            first_rows.push(row);
            first_rows.len() as i32 - 1
        });
    }
    Ok(first_rows)
}

/// Numbers integers in rising order, and returns the distinct ones, if they lie close enough
/// together for a table of them to be quicker than hashing.
pub fn number_integers(labels: &[i64], codes: &mut [i32]) -> Result<Option<Vec<i64>>> {
    require!(labels.len() == codes.len(), "labels and codes differ in length");
    let widen = |(low, high): (i64, i64), &label: &i64| (low.min(label), high.max(label));
    let (low, high) = with_simd!(|_| labels.iter().fold((i64::MAX, i64::MIN), widen));
    let span = high.abs_diff(low);
    if span > (4 * labels.len() as u64).min(i32::MAX as u64 - 1) {
        return Ok(None);
    }
    // Another thread may change a label meanwhile, so each place is kept within the table.
    let place = |label: i64| (label.wrapping_sub(low) as u64).min(span) as usize;
    let mut ranks = memory::zeros::<i32>(span as usize + 1)?;
    labels.iter().for_each(|&label| ranks[place(label)] = 1);
    let mut distinct = memory::with_capacity(ranks.len().min(labels.len()))?;
    for (offset, rank) in ranks.iter_mut().enumerate().filter(|(_, is_used)| **is_used == 1) {
        *rank = distinct.len() as i32;
        distinct.push(low + offset as i64);
    }
    codes.iter_mut().zip(labels).for_each(|(code, &label)| *code = ranks[place(label)]);
    Ok(Some(distinct))
}

/// The number of distinct codes, leaving out negative ones.
pub fn count_used(codes: &[i32]) -> Result<usize> {
    let last = codes.iter().copied().fold(0, i32::max) as usize;
    // Negative codes all go to one spare place.
    let mut is_used = memory::zeros::<bool>(last + 2)?;
    codes.iter().for_each(|&code| is_used[(code as usize).min(last + 1)] = true);
    Ok(is_used[..=last].iter().filter(|&&own| own).count())
}

/// A code for each distinct pair of codes. It is negative where either of the pair is.
pub(crate) fn intersect(first: &[i32], second: &[i32]) -> Result<Vec<i32>> {
    let mut codes = memory::zeros(first.len())?;
    let pairs = || first.iter().zip(second).map(|(&a, &b)| (a, b));
    number_keys(pairs(), &mut codes)?;
    codes.iter_mut().zip(pairs()).filter(|(_, (a, b))| a | b < 0).for_each(|(code, _)| *code = -1);
    Ok(codes)
}

/// The rows of each group, in their original order.
pub struct Grouping {
    rows: Vec<usize>,
    ends: Vec<usize>,
}

impl Grouping {
    /// Rows with a negative code are in no group.
    pub fn new(codes: &[i32], groups: usize) -> Result<Self> {
        let members = || {
            codes
                .iter()
                .enumerate()
                .filter_map(|(row, &code)| Some((row, usize::try_from(code).ok()?)))
        };
        let mut next = memory::zeros::<usize>(groups)?;
        for (row, group) in members() {
            require!(group < groups, "row {row} is in group {group}, but there are {groups}");
            next[group] += 1;
        }
        let mut total = 0;
        for slot in &mut next {
            total += std::mem::replace(slot, total);
        }
        let mut rows = memory::zeros(total)?;
        for (row, group) in members() {
            rows[next[group]] = row;
            next[group] += 1;
        }
        Ok(Self { rows, ends: next })
    }

    /// The rows of all the groups, one group after another.
    pub fn all_rows(&self) -> &[usize] {
        &self.rows
    }

    /// Where a group's rows lie among those.
    #[inline(always)]
    pub fn places(&self, group: usize) -> std::ops::Range<usize> {
        group.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[group]
    }

    pub fn rows(&self, group: usize) -> &[usize] {
        &self.rows[self.places(group)]
    }

    /// Puts first in each group the row whose `size` is greatest.
    pub(crate) fn move_first(&mut self, size: impl Fn(usize) -> f64) {
        for group in 0..self.ends.len() {
            let places = self.places(group);
            let by_size =
                |&a: &usize, &b: &usize| size(self.rows[a]).total_cmp(&size(self.rows[b]));
            if let Some(greatest) = places.clone().max_by(by_size) {
                self.rows.swap(places.start, greatest);
            }
        }
    }
}
